/* Git LFS installs its hooks whenever it runs, and without them a push leaves the large files behind. */
#include "lib/base/scan.h"
#include "lib/vet/git/git.h"

#define HOOK_BYTES_MAX 1024

/* The words change from release to release. The shell must find nothing in them to expand. */
static bool skip_message(const char **text)
{
    if (!scan_past(text, " \""))
        return false;
    do
        *text += strcspn(*text, "\"$`\\\n");
    while (scan_past(text, "\\n"));
    return scan_past(text, "\"");
}

bool is_git_lfs_hook(const char *name, struct blob content)
{
    if (content.size == 0 || content.size > HOOK_BYTES_MAX || memchr(content.data, '\0', content.size))
        return false;
    AUTO_FREE char *whole = blob_to_text(content);
    AUTO_FREE char *end = format_text("; exit 2; }\ngit lfs %s \"$@\"\n", name);
    const char *text = whole;
    return scan_past(&text, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ") &&
           (scan_past(&text, "echo >&2") || scan_past(&text, "printf >&2 \"\\n%s\\n\\n\"")) &&
           skip_message(&text) && strcmp(text, end) == 0;
}

int vet_git_lfs_hook(const struct change *change, struct error *error)
{
    const char *name = basename(change->path);
    if (change->before.size > 0 && !is_git_lfs_hook(name, change->before))
        return fail(error, EACCES, "it would replace a hook that is not Git LFS's");
    return change->after.size == 0 || is_git_lfs_hook(name, change->after)
               ? 0
               : fail(error, EACCES, "it is not the hook that Git LFS installs");
}

/* A shell outside that is running the hook would read on in the new text, from the middle of a line. */
int amend_and_vet_git_lfs_hook(const struct change *change, struct buffer *amended, struct error *error)
{
    TRY(vet_git_lfs_hook(change, error));
    if (change->before.size > 0)
        buffer_add(amended, change->before.data, change->before.size);
    return 0;
}
