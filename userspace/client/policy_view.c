#include "client/policy_view.h"

#include "client/connection.h"
#include "lib/policy/read/load.h"

int policy_view_become_user(struct options *options, struct error *error)
{
    struct user user;
    if (options->request.uid == getuid())
        return 0;
    return options_take_user(options, &user, error) ?: user_become(&user, error);
}

static void set_context(const struct options *options, struct policy_view *view, bool running)
{
    view->context = (struct policy_context){
        .compiled = &view->compiled,
        .policy = running ? NULL : &view->policy,
        .home = view->policy.home ?: options->request.home,
        .directory = options->request.directory ?: view->compiled.workspace,
        .search_path = request_variable(&options->request, "PATH") ?: DEFAULT_PATH,
        .inside = running && !options->name,
    };
}

int policy_view_open(struct options *options, struct policy_view *view, struct error *error)
{
    TRY(policy_view_become_user(options, error));
    TRY(policy_load(&options->request, &view->policy, error));
    TRY(policy_compile(&view->policy, &view->compiled, error));
    set_context(options, view, false);
    return 0;
}

int policy_view_of_sandbox(struct options *options, struct policy_view *view, struct error *error)
{
    TRY(client_policy(options->name, &view->compiled, error));
    set_context(options, view, true);
    return policy_view_become_user(options, error);
}
