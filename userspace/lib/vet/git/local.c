#include "lib/vet/git/local.h"

#include "lib/compiled_policy/files_query.h"
#include "lib/vet/git/address.h"
#include "lib/vet/git/git.h"

static const struct file_state *state_at(const struct compiled_policy *compiled, const struct mounts *mounts,
                                         const char *path)
{
    return files_state(compiled->files, files_locate(compiled->files, mounts, path));
}

static bool may_change(const struct file_state *state)
{
    return (state->rights | state->owned_rights) & RIGHT_CHANGE;
}

static bool may_become_pointer(const struct file_state *state)
{
    return may_change(state) && !(state->flags & FILE_VETTED);
}

/* Whether no sandbox can put a link on the way to the folder or a pointer in its place, or make it bare. */
static bool is_out_of_reach(const struct compiled_policy *compiled, const char *path)
{
    CLEANUP(mounts_clear) struct mounts mounts = {0};
    mounts_parse(compiled->mounts, &mounts);
    AUTO_FREE char *real = copy_text("/");
    /* Git tries this name too. */
    AUTO_FREE char *suffixed = format_text("%s.git", path);
    if (git_name_is_ordinary(suffixed))
        return false;
    for (size_t length; path += strspn(path, "/"), (length = strcspn(path, "/")) > 0; path += length) {
        AUTO_FREE char *next = format_text("%s/%.*s", real[1] ? real : "", (int)length, path);
        bool is_dots = length <= 2 && strspn(path, ".") == length;
        const struct file_state *state = is_dots ? NULL : state_at(compiled, &mounts, next);
        /* Links in these two lead elsewhere for each process. */
        if ((state && may_change(state) && !(state->flags & FILE_NO_LINK)) || path_within(next, "/proc") ||
            path_within(next, "/dev") || (is_dots && access(real, F_OK) < 0))
            return false;
        free(real);
        real = resolve_path(next);
        if (!real)
            return false;
    }
    AUTO_FREE char *head = path_from(real, "HEAD");
    return !may_change(state_at(compiled, &mounts, head)) &&
           !may_become_pointer(state_at(compiled, &mounts, real));
}

bool git_local_stays_guarded(const struct compiled_policy *compiled, const char *address)
{
    AUTO_FREE char *path = copy_text(git_address_path(address));
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    /* Git undoes the escapes of a URL, and skips what it takes for a host in brackets. */
    if (git_matches("@(file://*[%[]*|[[~]*|*@[[]*)", address))
        return false;
    /* A relative path leads elsewhere from each work tree, and a sandbox can make one anywhere. */
    return git_remote_is_guarded(path) ||
           (path[0] == '/' && compiled->files.size && is_out_of_reach(compiled, path));
}

char *git_local_push_address(const struct compiled_policy *compiled, const char *path)
{
    static const char *const SUFFIXES[] = {"/.git", "", ".git"};
    for (size_t index = 0; index < COUNT_OF(SUFFIXES); index++) {
        AUTO_FREE char *tried = format_text("%s%s", path, SUFFIXES[index]);
        AUTO_FREE char *real = realpath(tried, NULL);
        if (real && git_local_stays_guarded(compiled, real))
            return TAKE(real, NULL);
    }
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? copy_text(NO_REPOSITORY) : NULL;
}
