/*
 * The system calls that start a program or map its code. The kernel reads an exec's path and arguments again
 * after the server has, and they may have changed. So the server traces the thread for the rest of the call,
 * and sees the program before its first instruction.
 */
#include <sys/ptrace.h>
#include <sys/signalfd.h>

#include "fileserver/calls/syscall_server.h"
#include "fileserver/programs.h"
#include "fileserver/thread.h"
#include "lib/base/clock.h"

#define HELD_MAX 256
#define ANSWER_MICROSECONDS (5 * MICROSECONDS)

struct held_exec {
    struct held_call call;
    uint64_t command;
    uint64_t digest; /* of what the person was shown */
};

/* A search of PATH and a wrapper script each come back at once with the same command. */
struct last_answer {
    pid_t thread;
    uint64_t command;
    uint64_t until;
    bool allowed;
};

struct trace {
    pid_t thread;
    pid_t process; /* which an exec makes the thread's own number */
    uint64_t expected;
};

static VECTOR(struct held_exec) holds;
static struct last_answer answers[HELD_MAX];
static VECTOR(struct trace) traces;
static VECTOR(struct held_call) deferred;
static int signals;

static int read_call(const struct held_call *call, struct exec *exec)
{
    bool at = call->number == SYS_execveat;
    AUTO_BUFFER struct buffer path = {0};
    int result = thread_read_text(call->thread, call->arguments[at], PATH_MAX, &path);
    TRY(result == -E2BIG ? -ENAMETOOLONG : result);
    if (!*path.data && !(at && call->arguments[4] & AT_EMPTY_PATH))
        return -ENOENT;
    int folder = at ? (int)call->arguments[0] : AT_FDCWD;
    exec->path = folder == AT_FDCWD || *path.data == '/'
                     ? copy_text(path.data)
                     : format_text("/dev/fd/%d%s%s", folder, *path.data ? "/" : "", path.data);
    TRY(exec_add_path(exec, folder, path.data));
    for (uintptr_t address = call->arguments[at + 1], argument; address; address += sizeof argument) {
        TRY(thread_read(call->thread, address, &argument, sizeof argument));
        if (!argument)
            break;
        if (exec->arguments.length > COMMAND_BYTES_MAX)
            return -E2BIG;
        TRY(thread_read_text(call->thread, argument, COMMAND_BYTES_MAX, &exec->arguments));
    }
    return call_waits(call->id) ? 0 : -EINTR;
}

static int refuse(const struct exec *exec, struct exec_file *program, struct decision decision)
{
    program->decision = decision;
    exec_report(exec, program, 0);
    return -decision.error;
}

/* A debugger can make its process run anything in any case. */
static void report_unconfirmed(const struct exec *exec)
{
    struct exec_file program = exec->chain[0];
    program.decision = flagged(RULE_BOUND, SEVERITY_INFO);
    exec_report(exec, &program, 0);
}

static struct trace *trace_of(pid_t process)
{
    vector_foreach (trace, &traces)
        if (trace->process == process)
            return trace;
    return NULL;
}

static int let_through(const struct held_call *call, pid_t process, const struct exec *exec)
{
    exec_report_chain(exec);
    /* After an exec that failed, the next can come before the thread has stopped. */
    struct trace *trace = trace_of(process);
    if (trace) {
        trace->expected = exec_expected_start(exec);
    } else if (ptrace(PTRACE_SEIZE, call->thread, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0) {
        vector_push(&traces, (struct trace){call->thread, process, exec_expected_start(exec)});
    } else {
        report_unconfirmed(exec);
        return CALL_GO_ON;
    }
    call_finish(call->id, CALL_GO_ON);
    /* Only a stopped thread can be let go, and an exec that fails stops nothing. */
    ptrace(PTRACE_INTERRUPT, call->thread, 0, 0);
    return CALL_ANSWERED;
}

static uint64_t ticket_of(const struct held_call *call)
{
    return call->id % HELPER_TICKETS + 1;
}

static void remember(const struct held_exec *held, bool allowed)
{
    answers[held->call.thread % HELD_MAX] = (struct last_answer){
        held->call.thread, held->command, boot_microseconds() + ANSWER_MICROSECONDS, allowed};
}

/* `command` is the same whichever of a rule's programs runs it. `digest` covers every file and word. */
static struct held_exec describe_question(const struct held_call *call, const struct exec *exec,
                                          const struct exec_file *program)
{
    const struct buffer *arguments = &exec->arguments;
    size_t first = arguments->length ? strlen(arguments->data) + 1 : 0;
    AUTO_CLOSE int folder = thread_open(call->thread, AT_FDCWD, ".");
    uint64_t subject = program->decision.rule == RULE_UNEXPECTED ? program->key : program->decision.rule;
    uint64_t command = hash_bytes(hash_word(inode_digest(folder), subject), arguments->data + first,
                                  arguments->length - first);
    uint64_t digest = hash_bytes(command, arguments->data, arguments->length);
    for (size_t i = 0; i < exec->length; i++)
        digest = hash_word(digest, exec->chain[i].key);
    return (struct held_exec){*call, command, digest};
}

/* Zero if it is approved. */
static int ask(const struct held_call *call, const struct exec *exec, struct exec_file *program,
               const struct held_exec *approved)
{
    struct held_exec held = describe_question(call, exec, program);
    if (approved && approved->digest == held.digest) {
        remember(approved, true);
        return 0;
    }
    const struct last_answer *last = &answers[call->thread % HELD_MAX];
    if (!approved && last->thread == call->thread && last->command == held.command &&
        boot_microseconds() <= last->until)
        return last->allowed ? 0 : -EACCES;
    /* Nobody can approve a command that they are shown only the start of. */
    if (holds.count == HELD_MAX || exec->arguments.length >= EVENT_ARGV_MAX ||
        !exec_report(exec, program, ticket_of(call)))
        return refuse(exec, program, UNCHECKED_EXEC_DENIED);
    vector_push(&holds, held);
    return CALL_ANSWERED;
}

static int judge_exec(const struct held_call *call, const struct held_exec *approved)
{
    pid_t process = (pid_t)thread_actor(call->thread).pid;
    /* Tracing two threads of a process could leave the server and the kernel waiting for each other. */
    const struct trace *trace = trace_of(process);
    if (trace && trace->thread != call->thread) {
        vector_push(&deferred, *call);
        return CALL_ANSWERED;
    }
    AUTO_EXEC struct exec exec = {.thread = call->thread};
    TRY(read_call(call, &exec));
    exec_decide_chain(&exec);
    /* In the kernel's order. One approval covers the whole chain. */
    bool asked = false;
    for (struct exec_file *program = exec.chain; program < exec.chain + exec.length; program++) {
        if (program->decision.verdict == VERDICT_DENY)
            return refuse(&exec, program, program->decision);
        int outcome =
            program->decision.question && !TAKE(asked, true) ? ask(call, &exec, program, approved) : 0;
        if (outcome)
            return outcome;
    }
    return let_through(call, process, &exec);
}

int programs_judge_exec(const struct held_call *call)
{
    return judge_exec(call, NULL);
}

void programs_answer(uint64_t ticket, bool allow)
{
    for (size_t i = holds.count; i-- > 0;) {
        struct held_exec held = holds.items[i];
        if (ticket && ticket != ticket_of(&held.call))
            continue;
        holds.items[i] = holds.items[--holds.count];
        if (ticket && !allow)
            remember(&held, false);
        call_finish(held.call.id, ticket && !allow ? -EACCES : judge_exec(&held.call, ticket ? &held : NULL));
    }
}

/* Whether the program that a process has just become may run. */
static bool confirm(pid_t process, uint64_t expected)
{
    AUTO_EXEC struct exec started = {.thread = process};
    AUTO_CLOSE int found = thread_open_program(process);
    thread_arguments(process, &started.arguments);
    /* The kernel hides a program that may be run but not read. */
    if (found < 0) {
        report_unconfirmed(&started);
        return true;
    }
    if (hash_bytes(inode_digest(found), started.arguments.data, started.arguments.length) == expected)
        return true;
    exec_add_file(&started, found);
    exec_decide_chain(&started);
    if (started.chain->decision.error)
        return refuse(&started, started.chain, without_answer(started.chain->decision)) == 0;
    exec_report_chain(&started);
    return true;
}

int exec_trace_open(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    return signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* False once the thread is no longer traced. One that is killed still is, until it has been waited for. */
static bool advance(const struct trace *trace)
{
    int status;
    pid_t stopped = waitpid(trace->thread, &status, WNOHANG | __WALL);
    if (stopped < 0)
        stopped = waitpid(trace->process, &status, WNOHANG | __WALL);
    if (stopped <= 0 || !WIFSTOPPED(status))
        return stopped == 0;
    int event = status >> 16;
    if (event == PTRACE_EVENT_EXEC && !confirm(stopped, trace->expected)) {
        kill(stopped, SIGKILL);
        return true;
    }
    return ptrace(PTRACE_DETACH, stopped, 0, event ? 0 : WSTOPSIG(status)) < 0;
}

void exec_trace_collect(void)
{
    struct signalfd_siginfo ignored;
    (void)!read(signals, &ignored, sizeof ignored);
    for (size_t i = traces.count; i-- > 0;)
        if (!advance(&traces.items[i]))
            traces.items[i] = traces.items[--traces.count];
    __typeof__(deferred) waiting = TAKE(deferred, (__typeof__(deferred)){0});
    vector_foreach (call, &waiting)
        call_finish(call->id, programs_judge_exec(call));
    free(waiting.items);
}

static int judge_protection(const struct held_call *call)
{
    AUTO_FREE char *path = format_text("/proc/%d/maps", call->thread);
    AUTO_FCLOSE FILE *maps = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    int result = maps ? CALL_GO_ON : -EACCES;
    for (size_t capacity = 0; result == CALL_GO_ON && getline(&line, &capacity, maps) > 0;) {
        char *at;
        uint64_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);
        char *name = strchr(at, '/');
        if (!name || end <= call->arguments[0] || start >= call->arguments[0] + call->arguments[1])
            continue;
        name[strcspn(name, "\n")] = '\0';
        AUTO_CLOSE int found = thread_open(call->thread, AT_FDCWD, name);
        result = found < 0 ? -EACCES : programs_judge_code(call->thread, found) ?: CALL_GO_ON;
    }
    return result;
}

int programs_judge_mapping(const struct held_call *call)
{
    if (call->number != SYS_mmap)
        return judge_protection(call);
    if (call->arguments[3] & MAP_ANONYMOUS)
        return CALL_GO_ON;
    AUTO_CLOSE int found = thread_open(call->thread, (int)call->arguments[4], "");
    return found < 0 ? -EBADF : programs_judge_code(call->thread, found) ?: CALL_GO_ON;
}
