#include "daemon/instance.h"

#include "daemon/log/store.h"
#include "daemon/walls/programs.h"
#include "lib/base/cgroup.h"
#include "lib/events/log_names.h"
#include "lib/namespace/join_protocol.h"
#include "lib/protocol/saved_state.h"

#define STATE_DIRECTORY RUN_DIRECTORY "/state"
#define DEATH_MILLISECONDS 2000

char *make_id(void)
{
    uint64_t random;
    arc4random_buf(&random, sizeof random);
    return format_text("%012" PRIx64, random >> 16);
}

static int lock_folder(const char *folder, int how)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, how) < 0 ? -errno : TAKE(fd, -1);
}

int instance_open(const char *name, struct instance *instance, struct error *error)
{
    *instance = (struct instance){copy_text(name), format_text(STATE_DIRECTORY "/%s", name),
                                  format_text(RUN_DIRECTORY "/%s" SOCKET_SUFFIX, name), -1};
    if (mkdir(RUN_DIRECTORY, 0755) == 0)
        chmod(RUN_DIRECTORY, 0755);
    mkdir(STATE_DIRECTORY, 0700);
    /* A folder that is made and not yet locked must not be taken for a dead one's. */
    AUTO_CLOSE int all = lock_folder(STATE_DIRECTORY, LOCK_SH);
    if (all < 0 || (mkdir(instance->folder, 0700) < 0 && errno != EEXIST))
        return fail_system(error, all < 0 ? all : errno, "cannot create %s", instance->folder);
    instance->lock = lock_folder(instance->folder, LOCK_EX | LOCK_NB);
    if (instance->lock == -EWOULDBLOCK)
        return fail(error, EBUSY, "a daemon is running already");
    return instance->lock < 0 ? fail_system(error, instance->lock, "cannot lock %s", instance->folder) : 0;
}

char *instance_file(const struct instance *instance, const char *stem, const char *suffix)
{
    return format_text("%s/%s%s", instance->folder, stem, suffix);
}

strings instance_saved_states(const struct instance *instance)
{
    AUTO_STRINGS strings drafts = glob_paths("%s/*" SAVED_STATE_SUFFIX DRAFT_SUFFIX, instance->folder);
    vector_foreach (draft, &drafts)
        unlink(*draft);
    return glob_paths("%s/*" SAVED_STATE_SUFFIX, instance->folder);
}

void instance_remove(const struct instance *instance)
{
    unlink(instance->socket);
    remove_tree(instance->folder);
}

bool instance_store_events(const struct instance *instance)
{
    struct store *store;
    AUTO_FREE char *spool = instance_file(instance, SPOOL_FILE, "");
    if (access(spool, F_OK) < 0)
        return true;
    if (store_open(LOG_DIRECTORY, spool, 0, &store, NO_ERROR) < 0)
        return false;
    bool complete = store_flush(store);
    store_close(store);
    return complete;
}

static bool end_sandbox(const char *path)
{
    CLEANUP(saved_state_clear) struct saved_state saved = {0};
    if (saved_state_load(path, &saved, NO_ERROR) < 0 || !saved.placement.holder)
        return false;
    AUTO_CLOSE int cgroup = cgroup_open(saved.placement.cgroup, NO_ERROR);
    if (cgroup >= 0 && saved.confined && helper_end_sandbox(cgroup) == 0)
        cgroup_wait_empty(cgroup, DEATH_MILLISECONDS);
    return cgroup_remove(saved.placement.holder) == 0;
}

static void clean_up(const struct instance *instance)
{
    AUTO_STRINGS strings states = instance_saved_states(instance);
    vector_foreach (path, &states)
        if (!end_sandbox(*path))
            return;
    if (programs_unpin(instance->name, NO_ERROR) == 0 && instance_store_events(instance))
        instance_remove(instance);
}

void instances_clean_up(void)
{
    int all = lock_folder(STATE_DIRECTORY, LOCK_EX);
    AUTO_STRINGS strings folders = glob_paths(STATE_DIRECTORY "/" STANDALONE_PREFIX "*");
    close_descriptor(&all);
    vector_foreach (folder, &folders) {
        AUTO_FREE char *socket = format_text(RUN_DIRECTORY "/%s" SOCKET_SUFFIX, basename(*folder));
        AUTO_CLOSE int lock = lock_folder(*folder, LOCK_EX | LOCK_NB);
        if (lock >= 0)
            clean_up(&(struct instance){basename(*folder), *folder, socket, lock});
    }
}
