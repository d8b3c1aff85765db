#include "client/commands.h"
#include "client/explain/advice.h"
#include "client/explain/hook.h"
#include "client/policy_view.h"

static int answer_hook(const struct policy_view *view, const char *sandbox, struct error *error)
{
    json_t *input = json_loadf(stdin, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(input))
        return fail(error, EINVAL, "--hook reads the JSON object that Claude Code gives to a hook");
    json_t *answer = hook_answer(&view->context, sandbox, input);
    if (answer)
        print_json(answer);
    return EXIT_SUCCESS;
}

/* A running sandbox takes no profile, and its request is not known here. */
static void take_advice(const struct options *options, const struct policy_view *view,
                        struct explanation *explanation)
{
    if (explanation->verdict == VERDICT_ALLOW || explanation->verdict == VERDICT_ASK)
        return;
    const struct event event = {.kind = explanation->kind,
                                .op = explanation->action,
                                .verdict = explanation->verdict,
                                .target = explanation->target,
                                .rule = explanation->rule};
    const struct fix_context context = {.home = view->context.home,
                                        .workspace = view->compiled.workspace,
                                        .start = options->request.start,
                                        .directory = view->context.directory};
    struct advice advice = {.event = &event};
    advise(&advice, 1, &options->request, &context);
    AUTO_BUFFER struct buffer text = {0};
    free(explanation->flags);
    explanation->flags = fix_describe(&advice.fix, &context, &text) ? TAKE(text.data, NULL) : NULL;
    if (advice.fix.reason && !strcmp(explanation->rule, "default"))
        explanation->note = format_text("No flag is advised: %s.", advice.fix.reason);
    fix_clear(&advice.fix);
}

static int explain(const struct options *options, const struct policy_view *view, const char *sandbox,
                   struct error *error)
{
    struct explanation explanation;
    TRY(explanation_make(&view->context, options->operands[0], options->operands + 1, &explanation, error));
    if (!sandbox)
        take_advice(options, view, &explanation);
    if (strings_have(&view->compiled.profiles, "claude"))
        hook_allow_for_saving(&view->context, &explanation);
    struct buffer text = {0};
    explanation_describe(&explanation, sandbox, &text);
    if (options->json)
        print_json(json_pack("{ss so ss sb so ss? ss? sb so}", "action", explanation.action, "target",
                             json_for_people(explanation.target), "verdict",
                             verdict_names[explanation.verdict], "allowed", explanation_permits(&explanation),
                             "rule", json_for_people(explanation.rule), "fix", explanation.flags, "note",
                             explanation.note, "held", explanation.held, "tool",
                             json_for_people(explanation.tool)));
    else
        fputs(text.data, stdout);
    return explanation_permits(&explanation) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_why(struct options *options, struct error *error)
{
    const struct policy_request *request = &options->request;
    int count = options->operand_count;
    if (options->hook ? count > 0 : count < 2 || (count > 2 && strcmp(options->operands[0], "exec") != 0))
        return fail_with_usage(options->command, error);
    /* The same settings serve sessions that run unconfined. */
    if (options->hook && !getenv(SANDBOX_VARIABLE))
        return EXIT_SUCCESS;

    const char *sandbox = options->name ?: getenv(SANDBOX_VARIABLE);
    if (sandbox &&
        (request->files.count || request->profiles.count || request->rules.count || request->audit))
        return fail(error, EINVAL,
                    "a running sandbox has its policy already; leave out the options that add to one");
    struct policy_view view = {0};
    int result = (sandbox ? policy_view_of_sandbox : policy_view_open)(options, &view, error);
    if (!options->quiet)
        show_notices(&view.policy.notices);
    TRY(result);
    return options->hook ? answer_hook(&view, sandbox, error) : explain(options, &view, sandbox, error);
}
