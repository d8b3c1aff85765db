#include "client/explain/verdict.h"
#include "lib/base/escape.h"

static const char *fix_without_flags(const struct ruling *ruling)
{
    if (strcmp(ruling->rule, "builtin:unexpected") == 0)
        return "add it to exec.expect in a policy file";
    if (ruling->verdict == VERDICT_ASK)
        return "answer with `agentguard approve`, outside the sandbox";
    if (strcmp(ruling->rule, "builtin:agentguard") == 0)
        return "none: a sandbox never reaches its own policy or events";
    if (strncmp(ruling->rule, "builtin:", strlen("builtin:")) == 0 || strcmp(ruling->rule, "default") == 0)
        return "none with this profile";
    return "remove or narrow that rule; no grant overrides it";
}

void ruling_describe(const struct ruling *ruling, const char *sandbox, struct buffer *out)
{
    static const char *const HEADINGS[VERDICT_COUNT] = {
        [VERDICT_ALLOW] = "allowed",
        [VERDICT_DENY] = "denied",
        [VERDICT_WOULD_DENY] = "allowed only by audit mode",
        [VERDICT_FLAG] = "allowed and flagged",
        [VERDICT_ASK] = "held for an answer",
    };
    buffer_format(out, "%s: %s ", HEADINGS[ruling->verdict], ruling->action);
    buffer_add_escaped(out, ruling->target);
    if (ruling->rule) {
        buffer_add_text(out, "\n  rule: ");
        buffer_add_escaped(out, ruling->rule);
        buffer_add_text(out, strcmp(ruling->rule, "default") == 0 ? " (nothing grants it)" : "");
    }
    if (ruling->note)
        buffer_format(out, "\n  note: %s", ruling->note);
    if (ruling->flags && sandbox && ruling->kind != KIND_SOCKET) {
        buffer_add_text(out, "\n  fix:  outside the sandbox, run: agentguard allow ");
        buffer_add_quoted(out, sandbox);
        buffer_format(out, " %s", ruling->flags);
    } else if (ruling->flags) {
        buffer_format(out, "\n  fix:  %s", ruling->flags);
    } else if (ruling->rule && ruling->verdict != VERDICT_ALLOW && ruling->verdict != VERDICT_FLAG) {
        buffer_format(out, "\n  fix:  %s", fix_without_flags(ruling));
    }
    buffer_add_text(out, "\n");
}
