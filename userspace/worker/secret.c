/* Decides whether a command may have a secret. That means reading an agent's options, so root does not. */
#include "lib/compiled_policy/commands_query.h"
#include "lib/compiled_policy/gates.h"
#include "worker/jobs.h"

static void add_list(struct buffer *text, const strings *gates, const char *section, const char *key)
{
    AUTO_STRINGS strings items = gates_values(gates, section, key);
    vector_foreach (item, &items)
        buffer_format(text, "%s%s", item == items.items ? "" : ", ", *item);
    buffer_add_text(text, items.count ? "" : "none");
}

static char *explain_refusal(const strings *gates, const char *section, const char *secret)
{
    if (!gates_value(gates, section, "commands"))
        return format_text("the policy has no secret named %s", secret);
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "the command must start with one of these: ");
    add_list(&text, gates, section, "commands");
    buffer_add_text(&text, "; options that it may add: ");
    add_list(&text, gates, section, "options");
    return TAKE(text, (struct buffer){0}).data;
}

/* The program has not been looked for yet, so a rule that names a path counts by its last name, as for a
 * script. */
static struct decision decide_command(struct blob table, const strings *argv)
{
    AUTO_FREE char **script = allocate(argv->count + 2, sizeof *script);
    script[0] = "sh";
    memcpy(script + 1, argv->items, argv->count * sizeof *script);
    return graver(commands_decide(table, false, "sh", RULE_DEFAULT, script),
                  commands_decide(table, false, script[1], RULE_DEFAULT, script + 1));
}

/* The sandbox's own rules on commands hold here too. */
int job_decide_secret(struct job_input *input, struct error *)
{
    static strings argv;
    const struct compiled_policy *compiled = &input->saved.compiled;
    const char *secret = json_get_bytes(input->arguments, "secret");
    char *section = SECRET_SECTION(secret), *rule = section, *refusal = NULL;
    json_to_strings(json_object_get(input->arguments, "argv"), SIZE_MAX, &argv);
    struct decision decision = decide_command(compiled->commands, &argv);
    if (!secret_permits(&compiled->gates, section, &argv)) {
        refusal = explain_refusal(&compiled->gates, section, secret);
    } else if (decision.verdict == VERDICT_DENY || decision.verdict == VERDICT_ASK) {
        rule = decision.rule < compiled->origins.count ? compiled->origins.items[decision.rule] : section;
        refusal = decision.verdict == VERDICT_DENY ? "exec.deny names this command" : NULL;
    }
    bool asks = decision.verdict == VERDICT_ASK || gates_switch(&compiled->gates, section, "ask");
    char *line = json_line(json_pack("{so so sb}", "rule", json_from_bytes(rule), "refusal",
                                     json_from_bytes(refusal), "ask", asks));
    return write_whole(WORKER_OUTPUT, line, strlen(line));
}
