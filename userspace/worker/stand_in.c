/* Turns one call of git's from a hidden file to the index's version of it, by changing the call's argument.
 */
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

/* At the end it is stopped where the call returns, or not at all. */
static bool turn_call(const char *path, const char *stand_in)
{
    AUTO_CLOSE int memory = openat(WORKER_FILE, "mem", O_RDWR | O_CLOEXEC);
    struct __ptrace_syscall_info call;
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
    for (int calls = 0; calls < CALLS_MAX && await_call(&call); calls++) {
        int number = path_argument(&call);
        if (number >= 0 && names_file(memory, call.entry.args[number], path)) {
            uint64_t original = call.entry.args[number],
                     room = call.stack_pointer - RED_ZONE - strlen(stand_in) - 1;
            return pwrite(memory, stand_in, strlen(stand_in) + 1, (off_t)room) > 0 &&
                   set_argument(number, room) && ptrace(PTRACE_SYSCALL, thread, 0, 0) == 0 &&
                   await_call(&call) && set_argument(number, original);
        }
        ptrace(PTRACE_SYSCALL, thread, 0, 0);
    }
    return false;
}

int job_stand_in(struct job_input *input, struct error *error)
{
    const char *path = json_get_bytes(input->arguments, "path") ?: "", *name = strrchr(path, '/');
    AUTO_FREE char *above = name ? path_folder(path) : NULL;
    AUTO_CLOSE int folder = above ? open(above, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder >= 0 && git_index_matches(folder, name + 1))
        return STAND_IN_NEEDLESS;
    AUTO_FREE char *stand_in =
        folder >= 0 && thread ? git_make_stand_in(&input->saved.compiled, folder, name + 1) : NULL;
    return stand_in && turn_call(path, stand_in) ? STAND_IN_GIVEN
                                                 : fail(error, EACCES, "git gets no stand-in");
}
