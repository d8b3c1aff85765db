/* Git LFS installs its hooks whenever it runs, and without them a push leaves the large files behind. */

#include "lib/vet/git/git.h"

#define HOOK_BYTES_MAX 1024

static bool skip(const char **text, const char *wanted)
{
    bool found = strncmp(*text, wanted, strlen(wanted)) == 0;
    *text += found ? strlen(wanted) : 0;
    return found;
}

/* The words change from release to release. The shell must find nothing in them to expand. */
static bool skip_message(const char **text)
{
    if (!skip(text, " \""))
        return false;
    do
        *text += strcspn(*text, "\"$`\\\n");
    while (skip(text, "\\n"));
    return skip(text, "\"");
}

bool is_git_lfs_hook(const char *name, struct blob content)
{
    if (content.size == 0 || content.size > HOOK_BYTES_MAX || memchr(content.data, '\0', content.size))
        return false;
    AUTO_FREE char *whole = format_text("%.*s", (int)content.size, (const char *)content.data);
    AUTO_FREE char *end = format_text("; exit 2; }\ngit lfs %s \"$@\"\n", name);
    const char *text = whole;
    return skip(&text, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ") &&
           (skip(&text, "echo >&2") || skip(&text, "printf >&2 \"\\n%s\\n\\n\"")) && skip_message(&text) &&
           strcmp(text, end) == 0;
}

int vet_git_lfs_hook(const struct change *change, struct error *error)
{
    const char *name = strrchr(change->path, '/') + 1;
    if (change->before.size > 0 && !is_git_lfs_hook(name, change->before))
        return fail(error, EACCES, "it would replace a hook that is not Git LFS's");
    return change->after.size == 0 || is_git_lfs_hook(name, change->after)
               ? 0
               : fail(error, EACCES, "it is not the hook that Git LFS installs");
}

/* A shell outside that is running the hook would read on in the new text, from the middle of a line. */
bool amend_git_lfs_hook(const struct change *change, struct buffer *amended)
{
    if (change->before.size == 0 || vet_git_lfs_hook(change, &(struct error){0}) < 0)
        return false;
    buffer_add(amended, change->before.data, change->before.size);
    return true;
}
