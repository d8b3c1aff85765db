#include "daemon/instance.h"

#include <sys/random.h>

#include "daemon/log/event_log.h"
#include "daemon/log/store.h"
#include "daemon/walls/enforcer.h"
#include "lib/base/cgroup.h"
#include "lib/namespace/join_protocol.h"
#include "lib/protocol/control.h"
#include "lib/protocol/saved_state.h"

#define DEATH_MILLISECONDS 2000

char *make_id(void)
{
    unsigned long long random = 0;
    if (getrandom(&random, sizeof random, GRND_INSECURE) < 0)
        abort();
    return format_text("%0*llx", ID_LENGTH, random >> (64 - 4 * ID_LENGTH));
}

static int lock_folder(const char *folder, int how)
{
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || flock(fd, how) < 0 ? -errno : TAKE(fd, -1);
}

static void name_instance(const char *name, struct instance *instance)
{
    *instance = (struct instance){copy_text(name), format_text(STATE_DIRECTORY "/%s", name),
                                  format_text(RUN_DIRECTORY "/%s" SOCKET_SUFFIX, name), -1};
}

int instance_open(const char *name, struct instance *instance, struct error *error)
{
    name_instance(name, instance);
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

void instance_close(struct instance *instance)
{
    close_descriptor(&instance->lock);
    free(instance->name);
    free(instance->folder);
    free(instance->socket);
    *instance = (struct instance){.lock = -1};
}

char *instance_file(const struct instance *instance, const char *stem, const char *suffix)
{
    return format_text("%s/%s%s", instance->folder, stem, suffix);
}

static void find(const char *folder, const char *pattern, strings *paths)
{
    AUTO_FREE char *whole = format_text("%s/%s", folder, pattern);
    glob_t found = {0};
    glob(whole, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        vector_push(paths, copy_text(found.gl_pathv[i]));
    globfree(&found);
}

void instance_saved_states(const struct instance *instance, strings *paths)
{
    find(instance->folder, "*" SAVED_STATE_SUFFIX, paths);
}

void instance_remove_drafts(const struct instance *instance)
{
    CLEANUP(strings_clear) strings drafts = {0};
    find(instance->folder, "*" SAVED_STATE_SUFFIX DRAFT_SUFFIX, &drafts);
    vector_foreach (draft, &drafts)
        unlink(*draft);
}

void instance_remove(const struct instance *instance)
{
    CLEANUP(strings_clear) strings files = {0};
    find(instance->folder, "*", &files);
    unlink(instance->socket);
    vector_foreach (file, &files)
        unlink(*file);
    rmdir(instance->folder);
}

static bool bury_sandbox(const char *path)
{
    struct error ignored;
    CLEANUP(saved_state_clear) struct saved_state saved = {0};
    if (saved_state_load(path, &saved, &ignored) < 0 || !saved.placement.holder)
        return false;
    AUTO_CLOSE int cgroup = cgroup_open(saved.placement.cgroup, &ignored);
    if (cgroup >= 0 && saved.confined && helper_end_sandbox(cgroup) == 0)
        cgroup_wait_empty(cgroup, DEATH_MILLISECONDS);
    return cgroup_remove(saved.placement.holder) == 0;
}

bool instance_store_events(const struct instance *instance)
{
    struct error ignored;
    struct store *store;
    AUTO_FREE char *spool = instance_file(instance, SPOOL_FILE, "");
    if (access(spool, F_OK) < 0)
        return true;
    if (store_open(LOG_DIRECTORY, spool, 0, &store, &ignored) < 0)
        return false;
    bool complete = store_flush(store);
    store_close(store);
    return complete;
}

static void bury(const struct instance *instance)
{
    CLEANUP(strings_clear) strings states = {0};
    instance_saved_states(instance, &states);
    vector_foreach (path, &states)
        if (!bury_sandbox(*path))
            return;
    struct error ignored;
    if (enforcer_remove(instance->name, &ignored) == 0 && instance_store_events(instance))
        instance_remove(instance);
}

void instance_bury_dead(void)
{
    CLEANUP(strings_clear) strings folders = {0};
    AUTO_CLOSE int all = lock_folder(STATE_DIRECTORY, LOCK_EX);
    find(STATE_DIRECTORY, STANDALONE_PREFIX "*", &folders);
    close_descriptor(&all);
    vector_foreach (folder, &folders) {
        CLEANUP(instance_close) struct instance instance;
        name_instance(basename(*folder), &instance);
        instance.lock = lock_folder(instance.folder, LOCK_EX | LOCK_NB);
        if (instance.lock >= 0)
            bury(&instance);
    }
}
