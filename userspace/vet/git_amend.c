/* Some settings are harmless only in another form, which means the same to git. That form is saved. */
#include <string.h>

#include "vet/git.h"
#include "vet/git_remotes.h"

#define PUSH_OFF_LINE "[url \"" NO_REPOSITORY "\"] pushInsteadOf = "
#define PUSH_OFF_REASON " # agentguard: a sandbox could plant hooks there\n"
/* As git writes them. Any other spelling is left for the vetter to refuse. */
#define WORK_TREE_LINE "\tworktree = "
#define URL_LINE "\turl = "

static bool starts_with(struct blob line, const char *start)
{
    return line.size >= strlen(start) && memcmp(line.data, start, strlen(start)) == 0;
}

static void add_value(struct buffer *out, const char *value)
{
    buffer_add_text(out, "\"");
    for (; *value; value++)
        buffer_format(out, strchr("\"\\", *value) ? "\\%c" : "%c", *value);
    buffer_add_text(out, "\"");
}

static const char *new_url(const struct remote_amendments *remotes, struct blob line)
{
    CLEANUP(git_settings_clear) git_settings alone = {0};
    if (starts_with(line, URL_LINE) && git_config_parse(line, &alone) == 0 && alone.count == 1 &&
        alone.items[0].value)
        vector_foreach (replacement, &remotes->urls)
            if (strcmp(replacement->key, alone.items[0].value) == 0)
                return replacement->value;
    return NULL;
}

/*
 * A sandbox could later put a link where core.worktree leads, and a checkout outside would write through it.
 * Git finds a submodule's work tree by its `.git` file as well, so a new setting is saved as a comment.
 */
static void add_line(struct buffer *out, struct blob line, bool hides_work_tree,
                     const struct remote_amendments *remotes)
{
    const char *url = new_url(remotes, line);
    if (url) {
        buffer_add_text(out, URL_LINE);
        add_value(out, url);
        buffer_add_text(out, "\n");
        return;
    }
    if ((hides_work_tree && starts_with(line, "#" WORK_TREE_LINE)) ||
        (starts_with(line, PUSH_OFF_LINE) &&
         memmem(line.data, line.size, PUSH_OFF_REASON, strlen(PUSH_OFF_REASON))))
        return;
    buffer_add_text(out, hides_work_tree && starts_with(line, WORK_TREE_LINE) ? "#" : "");
    buffer_add(out, line.data, line.size);
}

bool amend_git_config(const struct change *change, struct buffer *amended)
{
    CLEANUP(git_settings_clear) git_settings before = {0};
    CLEANUP(git_settings_clear) git_settings after = {0};
    git_config_parse(change->before, &before);
    if (git_config_parse(change->after, &after) != 0 || after.count == 0)
        return false;
    bool hides_work_tree = false;
    vector_foreach (setting, &after)
        hides_work_tree |=
            git_names_submodule_folder(change, setting) && !git_settings_have(&before, setting);
    CLEANUP(remote_amendments_clear) struct remote_amendments remotes = {0};
    amend_git_remotes(change, &before, &after, &remotes);

    char *text = change->after.data;
    for (size_t at = 0, length; at < change->after.size; at += length) {
        const char *end = memchr(text + at, '\n', change->after.size - at);
        length = end ? (size_t)(end + 1 - text) - at : change->after.size - at;
        add_line(amended, (struct blob){text + at, length}, hides_work_tree, &remotes);
    }
    vector_foreach (address, &remotes.push_off) {
        bool in_line = amended->length > 0 && amended->data[amended->length - 1] != '\n';
        buffer_format(amended, "%s" PUSH_OFF_LINE, in_line ? "\n" : "");
        add_value(amended, *address);
        buffer_add_text(amended, PUSH_OFF_REASON);
    }
    return amended->length > 0 &&
           (amended->length != change->after.size || memcmp(amended->data, text, amended->length) != 0);
}
