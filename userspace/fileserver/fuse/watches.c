/* The inotify watches on the host's folders. */
#include <sys/inotify.h>

#include "fileserver/fuse/caching.h"

#define LOST_NAME_EVENTS (IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define ALL_EVENTS (LOST_NAME_EVENTS | IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)
#define WATCH_BUCKETS 4096
/* The user's editor and other sandboxes need watches too. */
#define SHARE_OF_WATCHES 16
#define WATCHES_MAX 32768

int watches_inotify;

static struct {
    size_t room;
    bool ran_short;
    struct node *watched[WATCH_BUCKETS];
} watches;

void watches_open(void)
{
    AUTO_BUFFER struct buffer limit = {0};
    watches_inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (watches_inotify >= 0 && read_regular_file("/proc/sys/fs/inotify/max_user_watches", 32, &limit) == 0)
        watches.room = MIN(strtoul(limit.data, NULL, 10) / SHARE_OF_WATCHES, WATCHES_MAX);
}

static int add_watch(int fd, uint32_t events)
{
    return inotify_add_watch(watches_inotify, DESCRIPTOR_PATH(fd),
                             events | IN_MASK_ADD | IN_ONLYDIR | IN_EXCL_UNLINK);
}

void watch_add(struct node *folder, int fd)
{
    if (folder->watch >= 0 || folder->unwatchable)
        return;
    if (!watches.room) {
        watches.ran_short = true;
        return;
    }
    folder->watch = add_watch(fd, LOST_NAME_EVENTS);
    folder->unwatchable = folder->watch < 0;
    if (folder->unwatchable)
        return;
    watches.room--;
    folder->next_watched = TAKE(watches.watched[folder->watch % WATCH_BUCKETS], folder);
}

/* Each write to a device would be an event, the server's own replies among them. */
static bool holds_devices(const struct node *folder)
{
    return folder->parent && !folder->parent->parent && strcmp(folder->name, "dev") == 0;
}

bool watch_tells_of_attributes(struct node *folder)
{
    if (folder->watch < 0 || folder->fully_watched || holds_devices(folder))
        return folder->fully_watched;
    int fd = node_descriptor(folder);
    folder->fully_watched = fd >= 0 && add_watch(fd, ALL_EVENTS) == folder->watch;
    return false;
}

/* Two nodes share a watch when a folder is mounted twice, or has just been moved. */
struct node *watch_next_folder(int watch, const struct node *folder)
{
    struct node *next = folder ? folder->next_watched : watches.watched[watch % WATCH_BUCKETS];
    while (next && next->watch != watch)
        next = next->next_watched;
    return next;
}

void watch_remove(struct node *folder)
{
    if (folder->watch < 0)
        return;
    struct node **link = &watches.watched[folder->watch % WATCH_BUCKETS];
    while (*link != folder)
        link = &(*link)->next_watched;
    *link = folder->next_watched;
    if (!watch_next_folder(folder->watch, NULL))
        inotify_rm_watch(watches_inotify, folder->watch);
    folder->watch = -1;
    folder->fully_watched = false;
    watches.room++;
}

bool watches_ran_short(void)
{
    return TAKE(watches.ran_short, false);
}
