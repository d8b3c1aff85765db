#include "client/policy_view.h"

#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/escape.h"
#include "lib/policy/read/load.h"

int policy_view_become_user(struct options *options, struct error *error)
{
    CLEANUP(user_clear) struct user user = {0};
    if (options->request.uid == getuid())
        return 0;
    int result = options_choose_user(options, &user, error);
    return result < 0 ? result : user_become(&user, error);
}

int policy_view_open(struct options *options, struct policy_view *view, struct error *error)
{
    int result = policy_view_become_user(options, error);
    if (result == 0)
        result = policy_load(&options->request, &view->policy, error);
    if (result == 0)
        result = policy_compile(&view->policy, &view->compiled, error);
    if (result == 0)
        policy_view_convene(options, view);
    return result;
}

void policy_view_convene(const struct options *options, struct policy_view *view)
{
    view->court = (struct court){
        .compiled = &view->compiled,
        .policy = view->policy.workspace ? &view->policy : NULL,
        .home = view->policy.home ?: options->request.home,
        .directory = options->request.directory ?: view->compiled.workspace,
        .search_path = request_variable(&options->request, "PATH") ?: DEFAULT_PATH,
    };
}

void policy_view_show_notices(const struct options *options, const strings *notices)
{
    for (size_t index = 0; !options->quiet && index < notices->count; index++) {
        AUTO_FREE char *text = escape_text(notices->items[index]);
        complain("%s", text);
    }
}

void policy_view_clear(struct policy_view *view)
{
    policy_clear(&view->policy);
    compiled_policy_clear(&view->compiled);
}

json_t *json_for_people(const char *text)
{
    AUTO_FREE char *safe = text ? escape_text(text) : NULL;
    return safe ? json_string(safe) : json_null();
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(value);
}
