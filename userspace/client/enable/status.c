/* Which of the user's agents run guarded when their plain command is typed. */
#include "client/enable/enable.h"
#include "client/output.h"

json_t *agents_status(const char *home)
{
    AUTO_STRINGS strings enabled = launchers_list(home), agents = strings_copy(&enabled);
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        if (builtin->class == BUILTIN_AGENTS && !strings_have(&agents, builtin->name))
            vector_push(&agents, copy_text(builtin->name));
    json_t *list = json_array();
    vector_foreach (agent, &agents) {
        bool is_enabled = strings_have(&enabled, *agent);
        AUTO_FREE char *program = launcher_find_agent(*agent);
        AUTO_STRINGS strings shells = is_enabled ? shells_without(home, *agent) : (strings){0};
        if (program || is_enabled)
            json_array_append_new(list, json_pack("{so so sb sb so}", "name", json_for_people(*agent),
                                                  "program", json_for_people(program), "enabled", is_enabled,
                                                  "guarded", is_enabled && !shells.count, "unguarded_in",
                                                  json_from_strings(&shells)));
    }
    return list;
}
