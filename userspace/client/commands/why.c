
#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/explain/hook.h"
#include "client/policy_view.h"
#include "client/run/environment.h"
#include "lib/events/event.h"

#define EXAMPLE "use: agentguard why [OPTIONS] read|write|connect|exec TARGET"

static bool describes_a_policy(const struct policy_request *request)
{
    return request->files.count || request->profiles.count || request->rules.count || request->audit;
}

/* Sets `*sandbox` if the policy is that of a running one. */
static int open_policy(struct options *options, struct policy_view *view, const char **sandbox,
                       struct error *error)
{
    *sandbox = options->name ?: getenv(SANDBOX_VARIABLE);
    if (*sandbox && describes_a_policy(&options->request))
        return fail(error, EINVAL,
                    "a running sandbox has its policy already; leave out the options that add to one");
    if (!*sandbox) {
        int result = policy_view_open(options, view, error);
        policy_view_show_notices(options, &view->policy.notices);
        return result;
    }
    int result = client_policy(options->name, &view->compiled, error);
    if (result == 0)
        result = policy_view_become_user(options, error);
    policy_view_convene(options, view);
    view->court.inside = !options->name;
    return result;
}

static int answer_hook(const struct policy_view *view, const char *sandbox, struct error *error)
{
    json_auto_t *input = json_loadf(stdin, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(input))
        return fail(error, EINVAL, "--hook reads the JSON object that Claude Code gives to a hook");
    json_t *answer = hook_answer(&view->court, sandbox, input);
    if (answer)
        print_json(answer);
    return EXIT_SUCCESS;
}

static int answer_question(const struct options *options, const struct policy_view *view, const char *sandbox,
                           struct error *error)
{
    CLEANUP(ruling_clear) struct ruling ruling;
    TRY(ruling_make(&view->court, options->operands[0], options->operands + 1, &ruling, error));
    AUTO_BUFFER struct buffer text = {0};
    ruling_describe(&ruling, sandbox, &text);
    if (options->json)
        print_json(json_pack("{ss so ss sb so ss? ss?}", "action", ruling.action, "target",
                             json_for_people(ruling.target), "verdict", verdict_names[ruling.verdict],
                             "allowed", ruling_permits(&ruling), "rule", json_for_people(ruling.rule), "fix",
                             ruling.flags, "note", ruling.note));
    else
        fputs(text.data, stdout);
    return ruling_permits(&ruling) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int why(struct options *options, bool hook, struct error *error)
{
    bool several = options->operand_count > 2 && strcmp(options->operands[0], "exec") == 0;
    if (options->operand_count != (hook ? 0 : 2) && (hook || !several))
        return fail(error, EINVAL, EXAMPLE);
    /* The same settings serve sessions that run unconfined. */
    if (hook && !getenv(SANDBOX_VARIABLE))
        return EXIT_SUCCESS;
    CLEANUP(policy_view_clear) struct policy_view view = {0};
    const char *sandbox;
    TRY(open_policy(options, &view, &sandbox, error));
    return hook ? answer_hook(&view, sandbox, error) : answer_question(options, &view, sandbox, error);
}

int command_why(int argc, char **argv)
{
    struct error error;
    bool hook = false;
    const struct own_option own[] = {{"hook", NULL, &hook}, {0}};
    CLEANUP(options_clear) struct options options = {0};
    int result = options_parse(argc, argv, OPERANDS_MIXED, own, &options, &error);
    if (result == 0)
        result = why(&options, hook, &error);
    if (result >= 0)
        return result;
    complain_of(&error);
    return EXIT_USAGE;
}
