#include "client/explain/suggested_fix.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "client/explain/fix_hosts.h"
#include "client/explain/fix_paths.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/redact/redact.h"

char *why_no_flag(const char *rule)
{
    static const char *const reasons[][2] = {
        {"builtin:isolation", "no policy allows this"},
        {"builtin:agentguard", "no policy allows this"},
        {"builtin:move", "copy it instead"},
        {"builtin:closed-folder",
         "the folder could not be listed at the start; run chmod u+rwx on it outside"},
        {"builtin:bound", "past a limit, so it could not be judged"},
        {"builtin:unexpected", "not under exec.expect"},
        {"builtin:unreadable", "the client hides which host it wants"},
        {"limits.upload", "past limits.upload"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (!strcmp(rule, reasons[i][0]))
            return copy_text(reasons[i][1]);
    if (undo_advice(rule))
        return copy_text(undo_advice(rule));
    bool is_own = strcmp(rule, "default") != 0 && !text_after(rule, "builtin:");
    return is_own ? format_text("remove or narrow the rule %s", rule) : NULL;
}

static bool is_host(const char *text)
{
    static const char bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:[]";
    return *text && *text != '-' && words_have(WORDS("", "/udp", "/in"), text + strspn(text, bytes));
}

static void suggest_for_host(const struct event *event, const struct fix_context *context, struct fix *fix)
{
    /* The name is listed, and the detail says what went wrong. */
    if (!is_host(event->target) || (event->kind == KIND_DNS && event->detail))
        return;
    if (event->kind == KIND_DNS && fnmatch("*.arpa", event->target, 0) != 0)
        fix_add_looked_up(fix, event, context);
    else if (event->kind == KIND_NET)
        fix_add(fix, NETWORK_ALLOW, event->target, NULL);
}

/* Exposing a file lifts the built-in rule, and grants only reading. */
static void expose_target(const struct event *event, const struct fix_context *context, struct fix *fix)
{
    CLEANUP(fix_clear) struct fix grants = TAKE(*fix, (struct fix){0});
    vector_foreach (flag, &grants.flags) {
        bool is_sibling = !flag->wildcard && !path_within(event->target, flag->target);
        /* Whether the rule covers a sibling too is for a trial to say. */
        if (!is_sibling)
            fix_add(fix, FILES_EXPOSE, flag->target, flag->wildcard);
        if (flag->kind == FILES_WRITE &&
            (is_sibling || !context->workspace || !path_within(flag->target, context->workspace)))
            fix_add(fix, FILES_WRITE, flag->target, flag->wildcard);
    }
}

/* Past the rule on the kernel's files lies a wall that no policy opens. */
static bool is_walled_off(const struct event *event, const struct fix_context *context)
{
    struct statfs volume;
    return event_changes_file(event) && statfs(event->target, &volume) == 0 &&
           (volume.f_type == CGROUP2_SUPER_MAGIC || volume.f_type == BPF_FS_MAGIC ||
            (context->namespaces && path_within(event->target, "/sys")));
}

static void suggest_for_file(const struct event *event, const struct fix_context *context, struct fix *fix)
{
    fix_add_paths(fix, event, context);
    vector_foreach (flag, &fix->flags)
        if (!flag->wildcard && context->home && path_within(context->home, flag->target)) {
            fix_give_up(fix, copy_text(OPENS_HOME));
            return;
        }
    if (!fix->reason && strcmp(event->rule, "default") != 0)
        expose_target(event, context, fix);
}

void fix_suggest(const struct event *event, const struct fix_context *context, struct fix *fix)
{
    *fix = (struct fix){.reason =
                            why_no_flag(is_walled_off(event, context) ? "builtin:isolation" : event->rule)};
    if (fix->reason)
        return;
    bool is_path = event->target[0] == '/' && !strstr(event->target, REDACTED);
    bool is_abstract = event->kind == KIND_SOCKET && event->target[0] == '@';
    if (event->verdict == VERDICT_FLAG)
        ;
    else if (is_path &&
             (event->kind == KIND_FILE || (event->kind == KIND_EXEC && !strcmp(event->rule, "default"))))
        suggest_for_file(event, context, fix);
    else if (is_abstract && context->namespaces)
        fix->reason = copy_text("the namespace back end reaches no abstract socket outside");
    else if (is_abstract || (is_path && event->kind == KIND_SOCKET))
        fix_add(fix, NETWORK_SOCKET, event->target, NULL);
    else if (event->kind == KIND_DNS || event->kind == KIND_NET)
        suggest_for_host(event, context, fix);
    if (!fix->reason && !fix->flags.count)
        fix->reason = format_text("rule %s", event->rule);
}

bool suggest_fix(const struct event *event, const char *home, const char *workspace, struct buffer *out)
{
    const struct fix_context context = {.home = home, .workspace = workspace};
    CLEANUP(fix_clear) struct fix fix;
    fix_suggest(event, &context, &fix);
    return fix_describe(&fix, &context, out);
}
