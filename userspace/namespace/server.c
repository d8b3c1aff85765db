#include "namespace/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "namespace/caching.h"
#include "namespace/helper.h"
#include "namespace/locks.h"
#include "namespace/mappings.h"
#include "namespace/node_files.h"
#include "namespace/notifier.h"
#include "namespace/privileged.h"
#include "namespace/rules.h"
#include "namespace/watcher.h"

#define PAGE_BYTES 4096
#define RETRY_MILLISECONDS 2
#define IDLE_MILLISECONDS 100
/* A node takes about 200 bytes. */
#define NODES_MAX 250000
#define PRUNE_FOR_WATCHES_MICROSECONDS (30 * MICROSECONDS)

#define FEATURES                                                                                             \
    (FUSE_ASYNC_READ | FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES |         \
     FUSE_DONT_MASK | FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO |                   \
     FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS | FUSE_HANDLE_KILLPRIV_V2 |                 \
     FUSE_HAS_IOCTL_DIR | FUSE_INIT_EXT | FUSE_PASSTHROUGH)

/* In the order in which they are served, so that a request sees each change that was made before it. */
enum source {
    SOURCE_MOUNTS,
    SOURCE_CHANGES,
    SOURCE_SIGNALS,
    SOURCE_PRIVILEGED,
    SOURCE_REQUESTS,
    SOURCE_COUNT,
};

struct waiting {
    struct fuse_in_header *message;
    uint64_t since;
};

static struct {
    VECTOR(struct waiting) waiting;
    uint64_t retry_at;
    uint32_t generation;
    size_t prune_at_count;
    uint64_t prune_for_watches_at;
} server;

static int serve_init(const struct request *request)
{
    const struct fuse_init_in *offer = request->body;
    uint64_t features = (offer->flags | (uint64_t)offer->flags2 << 32) & FEATURES;
    helper_shared->passthrough = features & FUSE_PASSTHROUGH;
    const struct init_reply answer = {
        .major = FUSE_KERNEL_VERSION,
        .minor = PROTOCOL_MINOR,
        .max_readahead = offer->max_readahead,
        .flags = (uint32_t)features,
        .flags2 = features >> 32,
        /* A close waits in the background queue, and must not be overtaken by the rename that follows it. */
        .max_background = UINT16_MAX,
        .congestion_threshold = UINT16_MAX,
        .max_write = TRANSFER_BYTES_MAX,
        .max_pages = TRANSFER_BYTES_MAX / PAGE_BYTES,
        .time_gran = 1,
        .max_stack_depth = 2, /* so that the real file may lie on overlayfs */
    };
    return reply(request, &answer, sizeof answer);
}

static int serve_forget(const struct request *request)
{
    node_release(request->node, ((const struct fuse_forget_in *)request->body)->nlookup);
    return REPLIED;
}

static int serve_forget_many(const struct request *request)
{
    const struct fuse_batch_forget_in *batch = request->body;
    const struct fuse_forget_one *each = (const void *)(batch + 1);
    for (uint32_t i = 0; i < batch->count; i++)
        node_release(node_of(each[i].nodeid), each[i].nlookup);
    return REPLIED;
}

static void stop_waiting(size_t index)
{
    free(server.waiting.items[index].message);
    memmove(&server.waiting.items[index], &server.waiting.items[index + 1],
            (--server.waiting.count - index) * sizeof(struct waiting));
}

/* A page that cannot be read would kill its reader, and the wait for one is short. */
static int serve_interrupt(const struct request *request)
{
    uint64_t unique = ((const struct fuse_interrupt_in *)request->body)->unique;
    for (size_t i = server.waiting.count; i-- > 0;) {
        const struct fuse_in_header *message = server.waiting.items[i].message;
        if (message->unique == unique && message->opcode != FUSE_READ) {
            reply_result(unique, -EINTR);
            stop_waiting(i);
        }
    }
    return REPLIED;
}

/* The kernel tries a call again after ESTALE only if it was given a path. */
enum way_in {
    BY_DESCRIPTOR,
    BY_PATH,
    BY_EITHER,
};

static const struct {
    int (*serve)(const struct request *request);
    enum way_in way;
} OPERATIONS_SERVED[] = {
    [FUSE_INIT] = {serve_init},
    [FUSE_FORGET] = {serve_forget},
    [FUSE_BATCH_FORGET] = {serve_forget_many},
    [FUSE_INTERRUPT] = {serve_interrupt},
    [FUSE_LOOKUP] = {serve_lookup, BY_PATH},
    [FUSE_MKNOD] = {serve_mknod, BY_PATH},
    [FUSE_MKDIR] = {serve_mkdir, BY_PATH},
    [FUSE_SYMLINK] = {serve_symlink, BY_PATH},
    [FUSE_UNLINK] = {serve_unlink, BY_PATH},
    [FUSE_RMDIR] = {serve_rmdir, BY_PATH},
    [FUSE_RENAME] = {serve_rename, BY_PATH},
    [FUSE_RENAME2] = {serve_rename, BY_PATH},
    [FUSE_LINK] = {serve_link, BY_PATH},
    [FUSE_OPEN] = {serve_open, BY_PATH},
    [FUSE_CREATE] = {serve_create, BY_PATH},
    [FUSE_TMPFILE] = {serve_create, BY_PATH},
    [FUSE_OPENDIR] = {serve_opendir, BY_PATH},
    [FUSE_ACCESS] = {serve_access, BY_PATH},
    [FUSE_READLINK] = {serve_readlink, BY_PATH},
    [FUSE_GETATTR] = {serve_getattr, BY_EITHER},
    [FUSE_SETATTR] = {serve_setattr, BY_EITHER},
    [FUSE_STATFS] = {serve_statfs, BY_EITHER},
    [FUSE_GETXATTR] = {serve_getxattr, BY_EITHER},
    [FUSE_LISTXATTR] = {serve_getxattr, BY_EITHER},
    [FUSE_SETXATTR] = {serve_setxattr, BY_EITHER},
    [FUSE_REMOVEXATTR] = {serve_removexattr, BY_EITHER},
    [FUSE_IOCTL] = {serve_ioctl},
    [FUSE_READ] = {serve_read},
    [FUSE_WRITE] = {serve_write},
    [FUSE_FALLOCATE] = {serve_fallocate},
    [FUSE_LSEEK] = {serve_lseek},
    [FUSE_COPY_FILE_RANGE] = {serve_copy},
    [FUSE_FSYNC] = {serve_fsync},
    [FUSE_FSYNCDIR] = {serve_fsync},
    [FUSE_FLUSH] = {serve_flush},
    [FUSE_RELEASE] = {serve_release},
    [FUSE_RELEASEDIR] = {serve_release},
    [FUSE_READDIR] = {serve_readdir},
    [FUSE_READDIRPLUS] = {serve_readdir},
    [FUSE_GETLK] = {serve_test_lock},
    [FUSE_SETLK] = {serve_set_lock},
    [FUSE_SETLKW] = {serve_set_lock},
};

static int dispatch(const struct request *request)
{
    uint32_t opcode = request->header->opcode;
    if (opcode >= COUNT_OF(OPERATIONS_SERVED) || !OPERATIONS_SERVED[opcode].serve)
        return -ENOSYS;
    enum way_in way = OPERATIONS_SERVED[opcode].way;
    if ((way == BY_PATH || (way == BY_EITHER && !request->node->handles)) &&
        cache_may_have_misled(request->node, request->thread))
        return -ESTALE;
    return OPERATIONS_SERVED[opcode].serve(request);
}

/* False if it is to be tried again. */
static bool serve(const struct fuse_in_header *message, uint64_t waited)
{
    rules_refresh();
    nodes_epoch += TAKE(server.generation, rules_now()->generation) != rules_now()->generation;
    int result = dispatch(
        &(struct request){message, message + 1, node_of(message->nodeid), (pid_t)message->pid, waited});
    if (result <= 0)
        reply_result(message->unique, result);
    watcher_read_expected();
    return result != TRY_LATER;
}

static int take_request(void)
{
    static _Alignas(struct fuse_in_header) char bytes[TRANSFER_BYTES_MAX + PAGE_BYTES];
    ssize_t size = read(fuse_device, bytes, sizeof bytes);
    if (size < 0)
        return errno == EAGAIN || errno == ENOENT ? 0 : -errno;
    if (!serve((const void *)bytes, 0))
        vector_push(&server.waiting,
                    (struct waiting){memcpy(allocate(size, 1), bytes, size), boot_microseconds()});
    return 0;
}

/* A process does not wait for the pages that it sends as it ends. */
static void take_last_requests(void)
{
    while (poll(&(struct pollfd){fuse_device, POLLIN, 0}, 1, 0) > 0 && take_request() == 0)
        ;
}

void server_retry_soon(void)
{
    server.retry_at = 0;
}

/* Nothing tells when an outsider gives up a lock or a lease. */
static void retry_waiting(void)
{
    uint64_t now = boot_microseconds();
    if (now < server.retry_at)
        return;
    server.retry_at = now + RETRY_MILLISECONDS * 1000ULL;
    for (size_t i = 0; i < server.waiting.count;) {
        if (serve(server.waiting.items[i].message, now - server.waiting.items[i].since))
            stop_waiting(i);
        else
            i++;
    }
}

/* The kernel forgets names only when memory is short, and each costs the server memory or a watch. */
static void bound_nodes(void)
{
    if (nodes_count() < NODES_MAX)
        server.prune_at_count = NODES_MAX;
    if (nodes_count() >= server.prune_at_count)
        server.prune_at_count = nodes_count() + NODES_MAX / 8;
    else if (!watcher_ran_short() || boot_microseconds() < server.prune_for_watches_at)
        return;
    server.prune_for_watches_at = boot_microseconds() + PRUNE_FOR_WATCHES_MICROSECONDS;
    privileged_prune();
}

/* False once the warden has died, or has said that the sandbox's processes are gone. */
static bool take_signal(int signals, pid_t warden)
{
    struct signalfd_siginfo taken = {0};
    if (read(signals, &taken, sizeof taken) > 0 && taken.ssi_signo == SIGIO)
        mappings_check_leases();
    if (getppid() != warden)
        helper_report_death("the warden");
    return getppid() == warden && taken.ssi_signo != SIGTERM;
}

static void serve_for_ever(int sources, int signals, pid_t warden)
{
    for (int timeout = -1;;) {
        struct epoll_event events[SOURCE_COUNT];
        int count = epoll_wait(sources, events, SOURCE_COUNT, timeout);
        bool ready[SOURCE_COUNT] = {0};
        for (int i = 0; i < count; i++)
            ready[events[i].data.u32] = true;
        if (ready[SOURCE_MOUNTS])
            watcher_read_mounts();
        if (ready[SOURCE_CHANGES])
            watcher_read();
        if (ready[SOURCE_SIGNALS] && !take_signal(signals, warden)) {
            take_last_requests();
            return;
        }
        if (ready[SOURCE_PRIVILEGED] || (ready[SOURCE_REQUESTS] && take_request() < 0))
            return;
        bool flushing = mappings_advance();
        if (server.waiting.count)
            retry_waiting();
        bound_nodes();
        bool holding = node_files_trim(count == 0);
        timeout = flushing || server.waiting.count ? RETRY_MILLISECONDS : holding ? IDLE_MILLISECONDS : -1;
    }
}

/* They tell that a lease is being broken, that the warden has died, and that the sandbox has ended. */
static int open_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGIO);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

void server_run(const struct server_spec *spec)
{
    fuse_device = spec->device;
    inherited_listen(spec->inbox);
    privileged_connect(spec->privileged);
    node_files_open();
    const struct {
        int fd;
        uint32_t events;
    } wanted[SOURCE_COUNT] = {
        [SOURCE_MOUNTS] = {watcher_open_mounts(), EPOLLPRI},
        [SOURCE_CHANGES] = {watcher_open(), EPOLLIN},
        [SOURCE_SIGNALS] = {open_signals(), EPOLLIN},
        [SOURCE_PRIVILEGED] = {spec->privileged, EPOLLRDHUP},
        [SOURCE_REQUESTS] = {fuse_device, EPOLLIN},
    };
    int sources = epoll_create1(EPOLL_CLOEXEC);
    int result = nodes_open() ?: notifier_start(spec->second_device, spec->tree);
    for (uint32_t source = 0; source < SOURCE_COUNT && result == 0; source++)
        if (source != SOURCE_CHANGES || wanted[source].fd >= 0)
            result = epoll_ctl(sources, EPOLL_CTL_ADD, wanted[source].fd,
                               &(struct epoll_event){wanted[source].events, {.u32 = source}});
    if (result == 0 && getppid() == spec->warden)
        serve_for_ever(sources, wanted[SOURCE_SIGNALS].fd, spec->warden);
}
