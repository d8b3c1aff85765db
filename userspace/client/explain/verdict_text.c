#include "client/explain/verdict.h"
#include "lib/base/escape.h"

static const char *fix_without_flags(const struct explanation *explanation)
{
    if (strcmp(explanation->rule, "builtin:unexpected") == 0)
        return "add it to exec.expect in a policy file";
    if (explanation->verdict == VERDICT_ASK)
        return "answer with `agentguard approve`, outside the sandbox";
    if (strcmp(explanation->rule, "builtin:agentguard") == 0)
        return "none: a sandbox never reaches its own policy or events";
    if (strncmp(explanation->rule, "builtin:", strlen("builtin:")) == 0 ||
        strcmp(explanation->rule, "default") == 0)
        return "none";
    return "remove or narrow that rule; no grant overrides it";
}

void explanation_describe(const struct explanation *explanation, const char *sandbox, struct buffer *out)
{
    static const char *const HEADINGS[VERDICT_COUNT] = {
        [VERDICT_ALLOW] = "allowed",
        [VERDICT_DENY] = "denied",
        [VERDICT_WOULD_DENY] = "allowed only by audit mode",
        [VERDICT_FLAG] = "allowed and flagged",
        [VERDICT_ASK] = "held for an answer",
    };
    buffer_format(out, "%s%s: %s ", HEADINGS[explanation->verdict],
                  explanation->held ? ", and held for review" : "", explanation->action);
    buffer_add_escaped(out, explanation->target);
    if (explanation->rule) {
        buffer_add_text(out, "\n  rule: ");
        buffer_add_escaped(out, explanation->rule);
        buffer_add_text(out, strcmp(explanation->rule, "default") == 0 ? " (nothing grants it)" : "");
    }
    if (explanation->tool) {
        buffer_add_text(out, "\n  tool: ");
        buffer_add_escaped(out, explanation->tool);
    }
    if (explanation->note)
        buffer_format(out, "\n  note: %s", explanation->note);
    if (explanation->flags && sandbox && explanation->kind != KIND_SOCKET) {
        buffer_add_text(out, "\n  fix:  outside the sandbox, run: agentguard allow ");
        buffer_add_quoted(out, sandbox);
        buffer_format(out, " %s", explanation->flags);
    } else if (explanation->flags) {
        buffer_format(out, "\n  fix:  %s", explanation->flags);
    } else if (explanation->rule && explanation->verdict != VERDICT_ALLOW &&
               explanation->verdict != VERDICT_FLAG) {
        buffer_format(out, "\n  fix:  %s", fix_without_flags(explanation));
    }
    buffer_add_text(out, "\n");
}
