#include "client/explain/suggested_fix.h"

#include "lib/base/escape.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/redact/redact.h"

/* What follows `folder` and a slash in `path`, or NULL. */
static const char *beneath(const char *path, const char *folder)
{
    const char *rest = folder && *folder ? text_after(path, folder) : NULL;
    return rest ? text_after(rest, "/") : NULL;
}

void shorten_path(const char *path, const char *home, const char *workspace, struct buffer *out)
{
    const char *rest = beneath(path, workspace);
    if (rest)
        buffer_add_text(out, "./");
    else if ((rest = beneath(path, home)))
        buffer_add_text(out, "~/");
    buffer_add_text(out, rest ? rest : path);
}

void add_literal_path(struct buffer *out, const char *path, const char *special)
{
    buffer_add_text(out, "");
    for (; *path; path++)
        buffer_format(out, "%s%c", strchr(special, *path) ? "\\" : "", *path);
}

static void add_path_flag(struct buffer *out, const char *flag, const char *path)
{
    AUTO_BUFFER struct buffer literal = {0};
    const char *in_home = text_after(path, "~/");
    add_literal_path(&literal, in_home ?: path, "*?{}[]$\\");
    buffer_format(out, "--%s %s", flag, in_home ? "~/" : "");
    buffer_add_quoted(out, literal.data);
}

static const char *why_no_flag(const struct event *event)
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
        if (!strcmp(event->rule, reasons[i][0]))
            return reasons[i][1];
    return undo_advice(event->rule);
}

static bool is_host(const char *text)
{
    static const char bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:[]";
    return *text && *text != '-' && !text[strspn(text, bytes)];
}

/* NULL if no flag lifts the event's rule, or if its target is not whole. */
static const char *flag_for(const struct event *event)
{
    bool ungranted = !strcmp(event->rule, "default");
    bool built_in = text_after(event->rule, "builtin:");
    bool is_path = event->target[0] == '/' && !strstr(event->target, REDACTED);
    if (event->kind == KIND_FILE && is_path && built_in)
        return "expose";
    if (event->kind == KIND_FILE && is_path && ungranted)
        return !strcmp(event->op, "read") || !strcmp(event->op, "exec") ? "read" : "write";
    if (event->kind == KIND_EXEC && is_path && ungranted)
        return "read";
    if (event->kind == KIND_SOCKET && (is_path || event->target[0] == '@') && (ungranted || built_in))
        return "socket";
    bool outward = event->kind == KIND_DNS || (event->kind == KIND_NET && strcmp(event->op, "accept") != 0);
    return outward && (ungranted || built_in) && is_host(event->target) ? "host" : NULL;
}

bool suggest_fix(const struct event *event, const char *home, const char *workspace, struct buffer *out)
{
    const char *reason = why_no_flag(event);
    const char *flag = reason ? NULL : flag_for(event);
    if (!flag) {
        buffer_add_text(out, reason ? "" : "rule ");
        buffer_add_escaped(out, reason ? reason : event->rule);
        return false;
    }
    if (!strcmp(flag, "host") || event->target[0] == '@') {
        buffer_format(out, "--%s ", flag);
        buffer_add_quoted(out, event->target);
        return true;
    }
    AUTO_BUFFER struct buffer path = {0};
    shorten_path(event->target, home, workspace, &path);
    add_path_flag(out, flag, path.data);
    /* Exposing a file grants only reading. */
    bool changing = strcmp(event->op, "read") != 0 && strcmp(event->op, "exec") != 0;
    if (!strcmp(flag, "expose") && changing && !beneath(event->target, workspace)) {
        buffer_add_text(out, " ");
        add_path_flag(out, "write", path.data);
    }
    return true;
}
