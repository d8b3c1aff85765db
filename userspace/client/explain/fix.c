#include "client/explain/fix.h"

#include "lib/base/escape.h"
#include "lib/protocol/policy_request.h"

void fix_clear(struct fix *fix)
{
    vector_foreach (flag, &fix->flags) {
        free(flag->target);
        free(flag->wildcard);
    }
    free(fix->flags.items);
    free(fix->reason);
    *fix = (struct fix){0};
}

void fix_add(struct fix *fix, enum rule_kind kind, const char *target, const char *wildcard)
{
    vector_foreach (flag, &fix->flags)
        if (flag->kind == kind && !strcmp(flag->target, target) &&
            !strcmp(flag->wildcard ?: "", wildcard ?: ""))
            return;
    vector_push(&fix->flags,
                (struct fix_flag){kind, copy_text(target), wildcard ? copy_text(wildcard) : NULL});
}

void fix_give_up(struct fix *fix, char *reason)
{
    fix_clear(fix);
    fix->reason = reason;
}

bool event_changes_file(const struct event *event)
{
    return event->kind == KIND_FILE && !words_have(WORDS("read", "exec"), event->op);
}

const char *event_program(const struct event *event)
{
    return basename(event->exe ?: "");
}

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

bool folder_is_shared(const char *folder, const char *home, const char *workspace)
{
    const char *const *system = WORDS("", "/*", "/home/*", "/var/*", "/proc/*", "/usr/*", "/dev/shm",
                                      "/run/user", "/run/user/*", "/dev/pts");
    const char *const *own =
        WORDS("/.config", "/.cache", "/.local", "/.local/*", "/Documents", "/Desktop", "/Downloads", "/snap");
    if ((home && path_within(home, folder)) ||
        (workspace && path_within(workspace, folder) && strcmp(workspace, folder) != 0))
        return true;
    bool in_home = home && path_within(folder, home);
    for (const char *const *pattern = in_home ? own : system; *pattern; pattern++)
        if (fnmatch(*pattern, folder + (in_home ? strlen(home) : 0), FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* A process has another number in the next run. */
static char *pattern_for(const struct fix_flag *flag, const char *path)
{
    struct buffer pattern = {0};
    const char *process = text_after(path, "/proc/");
    if (process && isdigit((unsigned char)*process)) {
        buffer_add_text(&pattern, "/proc/*");
        path = strchrnul(process, '/');
    }
    add_literal_path(&pattern, path, flag->target[0] == '/' ? "*?{}[]$\\" : "");
    buffer_add_text(&pattern, flag->wildcard ?: "");
    return pattern.data;
}

char *fix_flag_value(const struct fix_flag *flag)
{
    return pattern_for(flag, flag->target);
}

static void add_flag(struct buffer *out, const struct fix_flag *flag, const struct fix_context *context)
{
    /* From any other folder, ./ would not mean what it seems to. */
    const char *start = context->start ?: context->workspace;
    bool is_current = !context->directory || !strcmp(context->directory, start ?: "");
    AUTO_BUFFER struct buffer brief = {0};
    shorten_path(flag->target, context->home, is_current ? start : NULL, &brief);
    const char *in_home = text_after(brief.data, "~/");
    AUTO_FREE char *value = pattern_for(flag, brief.data);
    buffer_format(out, "--%s %s", flag_name(flag->kind), in_home ? "~/" : "");
    buffer_add_quoted(out, value + (in_home ? strlen("~/") : 0));
}

bool fix_describe(const struct fix *fix, const struct fix_context *context, struct buffer *out)
{
    if (fix->profile) {
        buffer_format(out, "--profile %s", fix->profile);
        return true;
    }
    vector_foreach (flag, &fix->flags) {
        buffer_add_text(out, flag == fix->flags.items ? "" : " ");
        add_flag(out, flag, context);
    }
    buffer_add_escaped(out, fix->reason ?: "");
    return !fix->reason;
}
