/* A thread for those notices to the kernel that may first wait for a request's answer. */
#include <semaphore.h>

#include "fileserver/fuse/caching.h"

/* With no node, the name is a path to look up. With no name, the node is a file to flush. */
struct notice {
    uint64_t node;
    char *name;
};
typedef VECTOR(struct notice) notices;

static struct {
    sem_t started;
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    notices waiting;
    uint64_t queued;
    uint64_t done;
} notifier = {.lock = PTHREAD_MUTEX_INITIALIZER, .arrived = PTHREAD_COND_INITIALIZER};

static void send_one(const struct notice *notice)
{
    if (!notice->node) {
        statx(HELPER_TREE, notice->name + 1, AT_SYMLINK_NOFOLLOW | AT_STATX_DONT_SYNC, 0, &(struct statx){0});
    } else if (notice->name) {
        struct entry_notice entry = {notice->node, strlen(notice->name), FUSE_EXPIRE_ONLY};
        send_notice(HELPER_SECOND_DEVICE, FUSE_NOTIFY_INVAL_ENTRY, (struct blob){&entry, sizeof entry},
                    notice->name);
    } else {
        struct fuse_notify_inval_inode_out content = {.ino = notice->node};
        send_notice(HELPER_SECOND_DEVICE, FUSE_NOTIFY_INVAL_INODE, (struct blob){&content, sizeof content},
                    NULL);
    }
}

/*
 * If the server is killed, this thread may wait beyond any signal for a request that the server had taken.
 * That request ends only when the server's device closes, so this thread must not hold it open.
 */
static void *send_all(void *unused)
{
    if (unshare(CLONE_FILES) < 0)
        abort();
    close_all_but((int[]){HELPER_SECOND_DEVICE, HELPER_TREE}, 2);
    sem_post(&notifier.started);
    for (;;) {
        pthread_mutex_lock(&notifier.lock);
        while (!notifier.waiting.count)
            pthread_cond_wait(&notifier.arrived, &notifier.lock);
        notices batch = TAKE(notifier.waiting, (notices){0});
        pthread_mutex_unlock(&notifier.lock);
        vector_foreach (notice, &batch) {
            send_one(notice);
            free(notice->name);
            __atomic_add_fetch(&notifier.done, 1, __ATOMIC_RELEASE);
        }
        free(batch.items);
    }
    return unused;
}

int notifier_start(void)
{
    sem_init(&notifier.started, 0, 0);
    TRY(run_in_thread(send_all, NULL));
    TEMP_FAILURE_RETRY(sem_wait(&notifier.started));
    close(HELPER_SECOND_DEVICE);
    close(HELPER_TREE);
    return 0;
}

static uint64_t add(uint64_t node, const char *name)
{
    pthread_mutex_lock(&notifier.lock);
    vector_push(&notifier.waiting, (struct notice){node, name ? copy_text(name) : NULL});
    pthread_mutex_unlock(&notifier.lock);
    pthread_cond_signal(&notifier.arrived);
    return ++notifier.queued;
}

void notifier_expire(const struct node *folder, const char *name)
{
    add(node_id(folder), name);
}

void notifier_look_up(const char *path)
{
    add(0, path);
}

uint64_t notifier_flush(const struct node *file)
{
    return add(node_id(file), NULL);
}

bool notifier_has_done(uint64_t number)
{
    return __atomic_load_n(&notifier.done, __ATOMIC_ACQUIRE) >= number;
}
