/* Calls on a served file that the kernel does not pass to the file server. Neither holds a wall up. */
#include <libgen.h>
#include <sys/inotify.h>
#include <sys/xattr.h>

#include "fileserver/calls/syscall_server.h"
#include "fileserver/fuse/file_verdict.h"
#include "fileserver/fuse/server.h"
#include "fileserver/thread.h"

/* It asks the file server nothing. */
static bool is_served(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) == 0 &&
           identity_of(&status).device == helper_shared->tree_device;
}

int files_map_shared(const struct held_call *call)
{
    AUTO_FREE char *path = format_text("/proc/%d/fd/%d", call->thread, (int)call->arguments[4]);
    if (is_served(path) && getxattr(path, HINT_MAPPED, NULL, 0) < 0 && errno == ENODEV)
        return -ENODEV;
    return call->arguments[2] & PROT_EXEC ? programs_judge_mapping(call) : CALL_GO_ON;
}

static bool is_link(pid_t thread, const char *path)
{
    AUTO_FREE char *above = copy_text(path), *name = copy_text(path);
    AUTO_CLOSE int folder = thread_open(thread, AT_FDCWD, dirname(above));
    struct statx status;
    return read_status(folder, basename(name), &status) == 0 && S_ISLNK(status.stx_mode);
}

/* The real file, if the sandbox may read it. */
static int open_real_file(pid_t thread, int served)
{
    AUTO_FREE char *path = thread_host_path(thread, served);
    AUTO_CLOSE int real = path ? open_exactly(path) : -1;
    struct statx status;
    if (real < 0 || read_status(real, "", &status) < 0)
        return -1;
    struct place place = place_of_path(path);
    const struct file_facts facts = {OP_READ, FILE_TYPE(status.stx_mode), .owned = place.owned};
    return file_answer(place.state, &facts) == ANSWER_ALLOW ? TAKE(real, -1) : -1;
}

/* A watch on a served file would tell only of the sandbox's own changes, so it is put on the real one. */
int files_watch(const struct held_call *call)
{
    uint32_t mask = call->arguments[2];
    AUTO_BUFFER struct buffer path = {0};
    if (thread_read_text(call->thread, call->arguments[1], PATH_MAX, &path) < 0 || !*path.data ||
        (mask & IN_DONT_FOLLOW && is_link(call->thread, path.data)))
        return CALL_GO_ON;
    AUTO_CLOSE int served = thread_open(call->thread, AT_FDCWD, path.data);
    AUTO_CLOSE int real =
        served >= 0 && is_served(DESCRIPTOR_PATH(served)) ? open_real_file(call->thread, served) : -1;
    AUTO_CLOSE int inotify = real < 0 ? -1 : thread_copy_descriptor(call->thread, (int)call->arguments[0]);
    if (inotify < 0 || !call_waits(call->id))
        return CALL_GO_ON;
    getxattr(DESCRIPTOR_PATH(served), HINT_WATCHED, NULL, 0);
    int watch = inotify_add_watch(inotify, DESCRIPTOR_PATH(real), mask & ~IN_DONT_FOLLOW);
    if (watch < 0)
        return -errno;
    call_return(call->id, watch);
    return CALL_ANSWERED;
}
