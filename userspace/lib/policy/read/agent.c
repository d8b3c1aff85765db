/* What an agent's profile needs beyond plain rules: its code, its note, and the files that its settings name.
 */
#include "lib/policy/read/agent.h"

#include "lib/compiled_policy/routine.h"
#include "lib/policy/agent_programs.h"

#define INSTALL_GROUP "builtin:agent"

static const char NOTE[] =
    "# Sandbox\n\n"
    "You are running in an agentguard sandbox, which limits the files, hosts and commands that you can use.\n"
    "When something is refused, or a file or a host seems to be missing, run `agentguard why read PATH`,\n"
    "`agentguard why write PATH`, `agentguard why connect HOST` or `agentguard why exec -- COMMAND`. It "
    "names the\n"
    "rule and the fix. Do not try to get round a refusal. Only the user can lift one, from outside the "
    "sandbox,\n"
    "so tell them the fix and carry on with what you can do.\n";

/*
 * Every sandbox in the workspace can write the usual caches, so the launcher keeps this agent's copy where
 * only this agent's sandboxes can. Under node_modules, no file of a package is held back.
 */
static void imply_launcher_rules(struct loader *loader, const struct launcher *launcher, const char *agent)
{
    static const char *const VARIABLES[][6][2] = {
        [RUN_BY_NPM] = {{"npm_config_cache", "npm"}},
        [RUN_BY_BUN] = {{"BUN_INSTALL_CACHE_DIR", "bun"}, {"TMPDIR", ""}},
        [RUN_BY_PNPM] = {{"pnpm_config_cache_dir", "pnpm"},
                         {"npm_config_cache_dir", "pnpm"},
                         {"pnpm_config_store_dir", "pnpm-store"},
                         {"npm_config_store_dir", "pnpm-store"},
                         {"COREPACK_HOME", "corepack"}},
    };
    char *folder = format_text("%s" AGENTS_SUFFIX "/%s/node_modules", loader->places.cache, agent);
    vector_push(&loader->policy->folders, folder);
    add_path_rule(loader, FILES_WRITE, folder, INSTALL_GROUP);
    add_path_rule(loader, EXEC_EXPECT, folder, INSTALL_GROUP);
    for (const char *const(*row)[2] = VARIABLES[launcher->family]; (*row)[0]; row++) {
        AUTO_FREE char *value = format_text("%s/%s", folder, (*row)[1]);
        policy_add_rule(loader->policy, (struct rule){ENV_SET, .text = copy_text((*row)[0]), .detail = value,
                                                      .origin = INSTALL_GROUP, .firm = true});
    }
}

static void grant_code(struct loader *loader, const char *path)
{
    add_path_rule(loader, FILES_READ, path, INSTALL_GROUP);
    add_path_rule(loader, EXEC_SYSTEM, path, INSTALL_GROUP);
}

/* An agent from npm needs the packages beside it, and one from PyPI its virtual environment. */
static void grant_installation(struct loader *loader, char *program)
{
    char *packages = strstr(program, "/node_modules/");
    if (!packages) {
        AUTO_FREE char *folder = path_folder(program), *above = *folder ? path_folder(folder) : copy_text("");
        AUTO_FREE char *marker = format_text("%s/pyvenv.cfg", above);
        bool is_environment = *above && !path_within(loader->places.home, above) && access(marker, F_OK) == 0;
        grant_code(loader, is_environment ? above : program);
        return;
    }
    packages[strlen("/node_modules")] = '\0';
    grant_code(loader, program);
    /* Gemini CLI looks at the project that it was installed in. */
    if (packages > program) {
        *packages = '\0';
        add_path_rule(loader, FILES_LIST, program, INSTALL_GROUP);
        AUTO_FREE char *manifest = path_from(program, "package.json");
        add_path_rule(loader, FILES_READ, manifest, INSTALL_GROUP);
    }
}

/* The command's own, if that is the agent under whatever name. Else the one on the PATH. */
static struct trail trail_of_agent(const struct loader *loader, const char *agent)
{
    const struct policy_request *request = loader->request;
    const char *directory = request->directory ?: loader->places.workspace;
    const char *command = request->command ?: agent;
    AUTO_FREE char *found = find_program(command, loader->policy->search_path, directory);
    AUTO_TRAIL struct trail trail = found ? trail_follow(found) : (struct trail){0};
    if (strcmp(agent_of_name(command) ?: agent_of_trail(&trail) ?: "", agent) == 0)
        return TAKE(trail, (struct trail){0});
    AUTO_FREE char *usual = find_program(agent, loader->policy->search_path, directory);
    return usual ? trail_follow(usual) : (struct trail){0};
}

void imply_install_rules(struct loader *loader, const char *agent)
{
    const struct launcher *launcher = launcher_of(loader->request->command ?: "");
    if (launcher)
        imply_launcher_rules(loader, launcher, agent);
    AUTO_TRAIL struct trail trail = trail_of_agent(loader, agent);
    char *program = trail.real;
    snprintf(loader->agent_program, sizeof loader->agent_program, "%s", program ? basename(program) : agent);
    struct stat status;
    if (!program || stat(program, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & S_IXUSR || strstr(program, "/node_modules/")))
        return;
    /* A link in the workspace may have been planted. */
    vector_foreach (link, &trail.links)
        if (path_within(*link, loader->places.workspace) && !path_within(loader->places.workspace, *link))
            return;
    if (!path_within(program, loader->places.workspace) && !path_within(program, "/usr"))
        grant_installation(loader, program);
}

/* Calls `take` for each entry of a map. */
static int read_entries(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *map,
                        int (*take)(struct loader *loader, const char *name, const struct yaml_node *value))
{
    struct loader *loader = reader->context;
    if (map->type != NODE_MAP)
        return REJECT(reader, map, "%s takes a mapping", key->name);
    for (size_t index = 0; index < map->children.count && may_grant(loader); index += 2)
        TRY(take(loader, map->children.items[index]->text, map->children.items[index + 1]));
    return 0;
}

/* The value lists the user's files that the note would hide. See `put_own_files` in disk/agent_state.c. */
static int take_note(struct loader *loader, const char *name, const struct yaml_node *hidden)
{
    char *path;
    TRY(expand_value(&loader->places, name, &path, loader->error));
    vector_push(&loader->policy->own_files, (struct own_file){path, copy_text(NOTE)});
    vector_foreach (source, &hidden->children)
        TRY(add_rule(loader, STATE_COPY, (*source)->text, name, loader->source.group));
    return 0;
}

static int take_default(struct loader *loader, const char *name, const struct yaml_node *value)
{
    return request_variable(loader->request, name)
               ? 0
               : add_rule(loader, ENV_SET, name, value->text, loader->source.group);
}

static int take_naming_file(struct loader *loader, const char *name, const struct yaml_node *list)
{
    AUTO_FREE char *path = NULL;
    AUTO_STRINGS strings keys = {0};
    TRY(expand_value(&loader->places, name, &path, loader->error));
    vector_foreach (key, &list->children)
        vector_push(&keys, copy_text((*key)->text));
    if (path[0] == '/')
        imply_named_files(loader, path, &keys);
    return 0;
}

static int read_part(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *map)
{
    typeof(take_note) *const takers[] = {take_note, take_default, take_naming_file};
    return read_entries(reader, key, map, takers[key->argument]);
}

/* Takes back what the defaults set, so that the agent gets the user's value or none. */
static int read_unchanged(struct yaml_reader *reader, const struct yaml_key *key,
                          const struct yaml_node *list)
{
    struct loader *loader = reader->context;
    TRY(check_list(reader, key, list));
    for (size_t index = 0; index < list->children.count && may_grant(loader); index++)
        vector_foreach (rule, &loader->policy->rules)
            if (rule->kind == ENV_SET && !rule->firm &&
                strcmp(rule->text, list->children.items[index]->text) == 0) {
                rule->kind = ENV_KEEP;
                free((char *)TAKE(rule->detail, NULL));
            }
    return 0;
}

/* A launcher that is a script itself is older than the agent's first process. It follows the routine entries.
 */
static int read_launched(struct yaml_reader *reader, const struct yaml_key *key,
                         const struct yaml_node *value)
{
    struct loader *loader = reader->context;
    const struct launcher *launcher = launcher_of(loader->request->command ?: "");
    int on = read_switch(reader, key, value);
    if (on <= 0 || !launcher || launcher->family == RUN_BY_BUN)
        return on;
    vector_foreach (rule, &loader->policy->rules) {
        const char *name = rule->kind == ROUTINE_PROGRAM ? text_after(rule->text, PROGRAM_RELAUNCHED) : NULL;
        if (name)
            free(TAKE(rule->text, format_text(PROGRAM_LAUNCHED "%s", name)));
        name = rule->kind == ROUTINE_PROGRAM ? text_after(rule->text, PROGRAM_FIRST) : NULL;
        if (name)
            free(TAKE(rule->text, format_text(PROGRAM_SECOND "%s", name)));
    }
    return 0;
}

/* No rule lets a sandbox make a folder and yet keeps it from filling that as it likes. */
static int read_main_folders(struct yaml_reader *reader, const struct yaml_key *key,
                             const struct yaml_node *list)
{
    struct loader *loader = reader->context;
    TRY(check_list(reader, key, list));
    const char *common = loader->places.git_common;
    if (!common || strcmp(basename(common), ".git") != 0 || !may_grant(loader))
        return 0;
    AUTO_FREE char *checkout = path_folder(common);
    vector_foreach (name, &list->children)
        vector_push(&loader->policy->folders, format_text("%s/%s", checkout, (*name)->text));
    return 0;
}

const struct yaml_key AGENT_KEYS[] = {
    {"create_in_main_checkout", .read = read_main_folders},
    {"relaunches", .read = read_launched},
    {"unchanged", .read = read_unchanged},
    {"note", read_part, .argument = 0},
    {"unless_set", read_part, .argument = 1},
    {"open_named_in", read_part, .argument = 2},
    {0},
};
