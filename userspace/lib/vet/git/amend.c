/* Some settings are harmless only in another form, which means the same to git. That form is saved. */

#include "lib/vet/git/git.h"
#include "lib/vet/git/remotes.h"

#define REWRITE_COMMENT " # agentguard: a sandbox could put hooks of its own there\n"
/* As git writes it. Any other spelling is left for the vetter to refuse. */
#define WORK_TREE_LINE "\tworktree = "

struct amending {
    struct remote_amendments remotes;
    bool hides_work_tree;
    struct blob heading; /* the last line that began a section */
};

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

/* False if the line sets no address that is to be replaced. */
static bool add_address(struct buffer *out, struct blob line, const struct amending *amending)
{
    const struct remote_amendments *remotes = &amending->remotes;
    if (remotes->refused.count == 0 || !amending->heading.size || !starts_with(line, "\t"))
        return false;
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, amending->heading.data, amending->heading.size);
    buffer_add(&text, line.data, line.size);
    CLEANUP(git_settings_clear) git_settings read = {0};
    git_config_parse((struct blob){text.data, text.length}, &read);
    for (size_t index = 0; read.count == 1 && index < remotes->refused.count; index++)
        if (git_settings_equal(read.items, &remotes->refused.items[index])) {
            buffer_format(out, "\t%s = ", strrchr(read.items->key, '.') + 1);
            add_value(out, remotes->addresses.items[index]);
            buffer_add_text(out, "\n");
            return true;
        }
    return false;
}

/*
 * A sandbox could later put a link where core.worktree leads, and a checkout outside would write through it.
 * Git finds a submodule's work tree by its `.git` file as well, so a new setting is saved as a comment.
 */
static void add_line(struct buffer *out, struct blob line, struct amending *amending)
{
    bool hides = amending->hides_work_tree;
    /* Our own lines are written afresh, so that none outlasts its reason. */
    if ((hides && starts_with(line, "#" WORK_TREE_LINE)) ||
        memmem(line.data, line.size, REWRITE_COMMENT, strlen(REWRITE_COMMENT)) ||
        add_address(out, line, amending))
        return;
    if (starts_with(line, "["))
        amending->heading = line;
    buffer_add_text(out, hides && starts_with(line, WORK_TREE_LINE) ? "#" : "");
    buffer_add(out, line.data, line.size);
}

static void add_rewrite_line(struct buffer *out, const struct git_setting *rewrite)
{
    buffer_add_text(out, out->length > 0 && out->data[out->length - 1] != '\n' ? "\n[url " : "[url ");
    add_value(out, rewrite->key);
    buffer_add_text(out, "] pushInsteadOf = ");
    add_value(out, rewrite->value);
    buffer_add_text(out, REWRITE_COMMENT);
}

bool amend_git_config(const struct change *change, struct buffer *amended)
{
    CLEANUP(git_settings_clear) git_settings before = {0};
    CLEANUP(git_settings_clear) git_settings after = {0};
    git_config_parse(change->before, &before);
    if (git_config_parse(change->after, &after) != 0 || after.count == 0)
        return false;
    struct amending amending = {0};
    vector_foreach (setting, &after)
        amending.hides_work_tree |=
            git_names_submodule_folder(change, setting) && !git_settings_have(&before, setting);
    amend_git_remotes(change, &before, &after, &amending.remotes);

    char *text = change->after.data;
    for (size_t at = 0, length; at < change->after.size; at += length) {
        const char *end = memchr(text + at, '\n', change->after.size - at);
        length = end ? (size_t)(end + 1 - text) - at : change->after.size - at;
        add_line(amended, (struct blob){text + at, length}, &amending);
    }
    vector_foreach (rewrite, &amending.remotes.rewrites)
        add_rewrite_line(amended, rewrite);
    remote_amendments_clear(&amending.remotes);
    return amended->length > 0 &&
           (amended->length != change->after.size || memcmp(amended->data, text, amended->length) != 0);
}
