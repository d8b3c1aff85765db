#include "fileserver/fuse/watcher.h"

#include <sys/inotify.h>

#include "fileserver/fuse/caching.h"
#include "fileserver/fuse/node_files.h"
#include "fileserver/thread.h"
#include "hash.h"

#define LOST_NAME_EVENTS (IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define NAME_EVENTS (LOST_NAME_EVENTS | IN_CREATE)
#define ALL_EVENTS (NAME_EVENTS | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)
#define WATCH_BUCKETS 4096
/* The user's editor and other sandboxes need watches too. */
#define SHARE_OF_WATCHES 16
#define WATCHES_MAX 32768

static struct {
    int inotify;
    size_t room;
    bool ran_short;
    struct mounts mounts;
    VECTOR(uint64_t) expected;
    struct node *watched[WATCH_BUCKETS];
} watcher;

int watcher_open(void)
{
    AUTO_BUFFER struct buffer limit = {0};
    watcher.inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watcher.inotify >= 0 && read_regular_file("/proc/sys/fs/inotify/max_user_watches", 32, &limit) == 0)
        watcher.room = strtoul(limit.data, NULL, 10) / SHARE_OF_WATCHES;
    if (watcher.room > WATCHES_MAX)
        watcher.room = WATCHES_MAX;
    return watcher.inotify;
}

static int add_watch(int fd, uint32_t events)
{
    return inotify_add_watch(watcher.inotify, DESCRIPTOR_PATH(fd),
                             events | IN_MASK_ADD | IN_ONLYDIR | IN_EXCL_UNLINK);
}

void watcher_add(struct node *folder, int fd)
{
    if (folder->watch >= 0 || folder->unwatchable)
        return;
    if (!watcher.room) {
        watcher.ran_short = true;
        return;
    }
    folder->watch = add_watch(fd, LOST_NAME_EVENTS);
    folder->unwatchable = folder->watch < 0;
    if (folder->unwatchable)
        return;
    watcher.room--;
    folder->next_watched = TAKE(watcher.watched[folder->watch % WATCH_BUCKETS], folder);
}

/* Each write to a device would be an event, the server's own replies among them. */
static bool holds_devices(const struct node *folder)
{
    return folder->parent && !folder->parent->parent && strcmp(folder->name, "dev") == 0;
}

bool watcher_tells_of_attributes(struct node *folder)
{
    if (folder->watch < 0 || folder->fully_watched || holds_devices(folder))
        return folder->fully_watched;
    int fd = node_descriptor(folder);
    folder->fully_watched = fd >= 0 && add_watch(fd, ALL_EVENTS) == folder->watch;
    return false;
}

/* Two nodes share a watch when a folder is mounted twice, or has just been moved. */
void watcher_remove(struct node *folder)
{
    if (folder->watch < 0)
        return;
    bool shared = false;
    for (struct node **link = &watcher.watched[folder->watch % WATCH_BUCKETS]; *link;) {
        if (*link == folder) {
            *link = folder->next_watched;
            continue;
        }
        shared |= (*link)->watch == folder->watch;
        link = &(*link)->next_watched;
    }
    if (!shared)
        inotify_rm_watch(watcher.inotify, folder->watch);
    folder->watch = -1;
    folder->fully_watched = false;
    watcher.room++;
}

bool watcher_ran_short(void)
{
    return TAKE(watcher.ran_short, false);
}

static uint64_t key_of(const struct node *folder, const char *name)
{
    return hash_bytes((uint64_t)folder, name, strlen(name));
}

void watcher_expect(const struct node *folder, const char *name)
{
    if (folder->watch >= 0)
        vector_push(&watcher.expected, key_of(folder, name));
}

static bool was_expected(const struct node *folder, const char *name)
{
    vector_foreach (key, &watcher.expected) {
        if (*key == key_of(folder, name)) {
            *key = watcher.expected.items[--watcher.expected.count];
            return true;
        }
    }
    return false;
}

static void apply_event(struct node *folder, const struct inotify_event *event)
{
    if (event->mask & NAME_EVENTS && was_expected(folder, event->name))
        return;
    struct node *node = event->len ? node_find(folder, event->name) : folder;
    if (event->mask & NAME_EVENTS) {
        /* A storm of renames must not keep the server from its requests. */
        bool first = cache_note_contention(folder);
        if (node)
            node_check_name(node, first);
    } else if (node) {
        node->content = 0;
        cache_drop_attributes(node);
        if (!event->len && event->mask & IN_ATTRIB)
            cache_check_folder(node);
    }
}

typedef VECTOR(struct node *) node_list;

static void add_to_list(struct node *node, void *list)
{
    node->references++;
    vector_push((node_list *)list, node);
}

static void recover_from_overflow(void)
{
    node_list all = {0};
    nodes_visit(add_to_list, &all);
    vector_foreach (node, &all) {
        (*node)->followed = false;
        (*node)->content = 0;
        cache_drop_name(*node);
        node_drop_backing(*node);
        node_release(*node, 1);
    }
    free(all.items);
}

static void take_event(const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        return recover_from_overflow();
    /* Applying one may add and remove watches. */
    static node_list folders;
    folders.count = 0;
    for (struct node *each = watcher.watched[event->wd % WATCH_BUCKETS]; each; each = each->next_watched)
        if (each->watch == event->wd)
            add_to_list(each, &folders);
    vector_foreach (folder, &folders) {
        apply_event(*folder, event);
        node_release(*folder, 1);
    }
}

void watcher_read(void)
{
    _Alignas(struct inotify_event) char events[16384];
    /* Whatever comes meanwhile sends a signal of its own. */
    int queued = 0;
    ioctl(watcher.inotify, FIONREAD, &queued);
    for (ssize_t size; queued > 0 && (size = read(watcher.inotify, events, sizeof events)) > 0;
         queued -= (int)size)
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const void *)&events[at];
            at += (ssize_t)(sizeof *event + event->len);
            take_event(event);
            node_files_trim();
        }
    watcher.expected.count = 0;
}

void watcher_read_expected(void)
{
    if (watcher.expected.count)
        watcher_read();
}

int watcher_open_mounts(void)
{
    int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    thread_mounts(getpid(), &watcher.mounts);
    return fd;
}

static void check_mount_points(const struct mounts *mounts)
{
    vector_foreach (mount, &mounts->list) {
        AUTO_FREE char *point = copy_text(mount->point);
        struct node *node = node_of(FUSE_ROOT_ID);
        char *rest;
        for (const char *name = strtok_r(point, "/", &rest); name && node; name = strtok_r(NULL, "/", &rest))
            node = node_find(node, name);
        if (node && node->parent)
            node_check_name(node, true);
    }
}

void watcher_read_mounts(void)
{
    CLEANUP(mounts_clear) struct mounts before = watcher.mounts;
    thread_mounts(getpid(), &watcher.mounts);
    check_mount_points(&before);
    check_mount_points(&watcher.mounts);
}
