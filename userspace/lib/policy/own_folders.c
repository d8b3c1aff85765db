#include "lib/policy/own_folders.h"

#include "lib/base/sha256.h"
#include "lib/compiled_policy/gates.h"

char *own_cache_folder(const char *home, const char *workspace)
{
    return format_text("%s/" CACHES_FOLDER "/%.32s", home, SHA256_HEX(workspace, strlen(workspace)));
}

/* Short, to leave room for a socket's path. The home counts too, since users may share a workspace. */
char *own_temp_name(const char *cache)
{
    AUTO_FREE char *owner = format_text("%u %s", geteuid(), cache);
    return format_text("agws.%.14s", SHA256_HEX(owner, strlen(owner)));
}

void own_folders_choose(struct policy *policy, const char *shared_temp)
{
    policy->cache = own_cache_folder(policy->home, policy->workspace);
    AUTO_FREE char *name = own_temp_name(policy->cache), *above = realpath(shared_temp ?: "/tmp", NULL);
    bool is_usable = above && (!shared_temp || shared_temp[0] == '/') && strcmp(above, "/") != 0 &&
                     !path_within(above, policy->workspace) && access(above, W_OK | X_OK) == 0;
    policy->temp = path_from(is_usable ? above : "/tmp", name);
    gates_add(&policy->gates, WORKSPACE_SECTION, "temp", policy->temp);
}

static void note_beside(const char *cache, const char *suffix, const char *target)
{
    AUTO_FREE char *link = format_text("%s%s", cache, suffix), *present = read_link(AT_FDCWD, link);
    if (present && strcmp(present, target) == 0)
        return;
    unlink(link);
    /* Without it, the folder is only listed with less about it. */
    if (symlink(target, link) < 0)
        errno = 0;
}

/* Anybody can take a name in /tmp, and would then see and change all of the sandbox's temp files. */
static int make_temp(const char *path, struct error *error)
{
    struct stat status;
    if (mkdir(path, S_IRWXU) == 0 || lstat(path, &status) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fail(error, EEXIST,
                    "%s should be this workspace's temp folder, but is not a folder of yours; have it "
                    "removed, or set TMPDIR to another place",
                    path);
    if ((status.st_mode & ALLPERMS) != S_IRWXU && fchmodat(AT_FDCWD, path, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_system(error, errno, "cannot make %s private", path);
    return 0;
}

int own_folders_make(const struct policy *policy, struct error *error)
{
    TRY(make_temp(policy->temp, error));
    make_folders(policy->cache, S_IRWXU);
    note_beside(policy->cache, WORKSPACE_LINK, policy->workspace);
    note_beside(policy->cache, TEMP_LINK, policy->temp);
    vector_foreach (path, &policy->folders)
        make_folders(*path, S_IRWXU);
    return 0;
}
