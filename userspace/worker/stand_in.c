/* Answers one call of git's on a hidden file from the index, by changing the call's argument. */
#include <elf.h>
#include <sys/ptrace.h>

#include "lib/vet/git/git.h"
#include "worker/jobs.h"

/* Where a call's first two arguments lie among the general registers. */
#ifdef __x86_64__
#include <sys/reg.h>
#define ARGUMENT_REGISTER(number) ((number) ? RSI : RDI)
#define REGISTERS 27
#else
#define ARGUMENT_REGISTER(number) (number)
#define REGISTERS 34
#endif
/* A function may use a little of what lies beneath its stack pointer. */
#define RED_ZONE 256
/* A signal's handler may make calls of its own in between. */
#define CALLS_MAX 64
#define CALL_STOP (SIGTRAP | 0x80)

static pid_t thread;

void stand_in_seize(void)
{
    AUTO_FREE char *folder = read_link(AT_FDCWD, DESCRIPTOR_PATH(WORKER_FILE));
    pid_t number = folder ? (pid_t)strtol(basename(folder), NULL, 10) : 0;
    /* If the folder still has its files, the number has not gone to another thread. */
    if (ptrace(PTRACE_SEIZE, number, 0, PTRACE_O_TRACESYSGOOD) == 0 &&
        faccessat(WORKER_FILE, "stat", F_OK, 0) == 0)
        thread = number;
}

/* Waits until it enters or leaves a call. It gets its signals, and is let go if it stops for one. */
static bool await_call(struct __ptrace_syscall_info *call)
{
    for (int status; waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status);) {
        if (WSTOPSIG(status) == CALL_STOP)
            return ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof *call, call) > 0;
        bool is_event = status >> 16;
        if (is_event && WSTOPSIG(status) != SIGTRAP)
            return false;
        ptrace(PTRACE_SYSCALL, thread, 0, is_event ? 0 : WSTOPSIG(status));
    }
    return false;
}

/* Which of its arguments is a path from the current folder, or -1. */
static int path_argument(const struct __ptrace_syscall_info *call)
{
    uint64_t number = call->entry.nr;
    if (call->op != PTRACE_SYSCALL_INFO_ENTRY)
        return -1;
#ifdef SYS_open
    if (number == SYS_open || number == SYS_stat || number == SYS_lstat)
        return 0;
#endif
    bool has_folder = number == SYS_openat || number == SYS_newfstatat || number == SYS_statx;
    return has_folder && (int)call->entry.args[0] == AT_FDCWD ? 1 : -1;
}

static bool names_file(int memory, uint64_t address, const char *path)
{
    char text[PATH_MAX + 1] = {0};
    AUTO_FREE char *current = path_from(DESCRIPTOR_PATH(WORKER_FILE), "cwd");
    AUTO_FREE char *named =
        pread(memory, text, PATH_MAX, (off_t)address) > 0 ? path_from(current, text) : NULL;
    return named && is_one_file(named, path);
}

static bool set_argument(int number, uint64_t value)
{
    uint64_t registers[REGISTERS];
    struct iovec whole = {registers, sizeof registers};
    if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &whole) < 0 || whole.iov_len != sizeof registers)
        return false;
    registers[ARGUMENT_REGISTER(number)] = value;
    return ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &whole) == 0;
}

/* Stops it as it enters the call on that file. */
static bool find_call(int memory, const char *path, struct __ptrace_syscall_info *call)
{
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    for (int calls = 0; calls < CALLS_MAX && await_call(call); calls++) {
        if (path_argument(call) >= 0 && names_file(memory, call->entry.args[path_argument(call)], path))
            return true;
        ptrace(PTRACE_SYSCALL, thread, 0, 0);
    }
    return false;
}

/* At the end it is stopped where the call returns. */
static bool turn_call(int memory, const struct __ptrace_syscall_info *call, const char *path)
{
    int number = path_argument(call);
    uint64_t room = call->stack_pointer - RED_ZONE - strlen(path) - 1;
    return pwrite(memory, path, strlen(path) + 1, (off_t)room) > 0 && set_argument(number, room) &&
           ptrace(PTRACE_SYSCALL, thread, 0, 0) == 0 && await_call(&(struct __ptrace_syscall_info){0}) &&
           set_argument(number, call->entry.args[number]);
}

static bool asks_for_status(const struct __ptrace_syscall_info *call)
{
#ifdef SYS_stat
    if (call->entry.nr == SYS_stat || call->entry.nr == SYS_lstat)
        return true;
#endif
    return call->entry.nr == SYS_newfstatat;
}

/* The call succeeds on another path, and its answer is then replaced. */
static bool give_status(int memory, const struct __ptrace_syscall_info *call, const struct statx *noted)
{
    const struct stat status = {
        .st_ino = noted->stx_ino,
        .st_mode = noted->stx_mode,
        .st_nlink = noted->stx_nlink,
        .st_uid = noted->stx_uid,
        .st_gid = noted->stx_gid,
        .st_size = (off_t)noted->stx_size,
        .st_mtim = {noted->stx_mtime.tv_sec, noted->stx_mtime.tv_nsec},
        .st_ctim = {noted->stx_ctime.tv_sec, noted->stx_ctime.tv_nsec},
    };
    return turn_call(memory, call, "/") &&
           pwrite(memory, &status, sizeof status, (off_t)call->entry.args[path_argument(call) + 1]) > 0;
}

static bool answer_call(const struct compiled_policy *compiled, int folder, const char *path)
{
    AUTO_CLOSE int memory = openat(WORKER_FILE, "mem", O_RDWR | O_CLOEXEC);
    struct __ptrace_syscall_info call;
    struct statx status;
    AUTO_FREE char *copy = NULL;
    if (!git_find_stand_in(compiled, folder, basename(path), &status, &copy) ||
        !find_call(memory, path, &call))
        return false;
    return asks_for_status(&call) ? give_status(memory, &call, &status)
                                  : copy && turn_call(memory, &call, copy);
}

int job_stand_in(struct job_input *input, struct error *error)
{
    const char *path = json_get_bytes(input->arguments, "path") ?: "";
    AUTO_FREE char *above = strchr(path, '/') ? path_folder(path) : NULL;
    AUTO_CLOSE int folder = above ? open(above, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    return folder >= 0 && thread && answer_call(&input->saved.compiled, folder, path)
               ? 0
               : fail(error, EACCES, "git gets no stand-in");
}
