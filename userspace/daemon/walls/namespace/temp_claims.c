#include "daemon/walls/namespace/temp_claims.h"

#include <sha2.h>

#include "daemon/walls/ledgers.h"
#include "lib/namespace/file_set.h"

#define SET_PREFIX "/run/agentguard/helpers/claims-"

int claim_set_open(const struct walls *walls)
{
    const char *workspace = walls->spec.compiled->workspace;
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)workspace, strlen(workspace), digest);
    AUTO_FREE char *path = format_text(SET_PREFIX "%u-%s", walls->spec.user->uid, digest);
    AUTO_CLOSE int set = -1;
    /* Another supervisor may prune it before we have the lock. */
    for (struct stat status = {0}; !status.st_nlink;) {
        close_descriptor(&set);
        set = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (set < 0 || flock(set, LOCK_SH) < 0 || fstat(set, &status) < 0)
            return -1;
    }
    ledger_describe(path, walls->spec.user, &walls->spec.compiled->temp_roots);
    return ftruncate(set, sizeof(struct file_set)) < 0 || futimens(set, NULL) < 0 ? -1 : TAKE(set, -1);
}

/* True too if the folder cannot be listed, since then it may. */
static bool holds_member(const char *folder, const struct file_set *set)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno != ENOENT && errno != ENOTDIR;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(listing));) {
        struct statx status;
        if (read_status(dirfd(listing), entry->d_name, &status) < 0)
            continue;
        struct identity identity = identity_of(&status);
        found = file_set_has(set, file_key(&identity));
    }
    closedir(listing);
    return found;
}

static bool has_a_file_left(const struct ledger_task *task)
{
    if (task->content.length != sizeof(struct file_set))
        return false;
    vector_foreach (folder, &task->folders)
        if (holds_member(*folder, (const struct file_set *)task->content.data))
            return true;
    return false;
}

void claim_sets_prune(struct enforcer *enforcer)
{
    ledgers_prune(enforcer, SET_PREFIX "*", has_a_file_left);
}
