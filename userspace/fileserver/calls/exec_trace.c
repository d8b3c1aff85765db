#include "fileserver/calls/exec_trace.h"

#include <sys/ptrace.h>
#include <sys/signalfd.h>

#include "fileserver/programs.h"

struct trace {
    pid_t thread;
    pid_t process; /* which an exec makes the thread's own number */
    uint64_t expected;
};

static int signals;
static VECTOR(struct trace) traces;
static VECTOR(struct held_call) deferred;

int exec_trace_open(void)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    return signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
}

static struct trace *trace_of(pid_t process)
{
    vector_foreach (trace, &traces)
        if (trace->process == process)
            return trace;
    return NULL;
}

bool exec_trace_defers(const struct held_call *call, pid_t process)
{
    const struct trace *trace = trace_of(process);
    if (!trace || trace->thread == call->thread)
        return false;
    vector_push(&deferred, *call);
    return true;
}

bool exec_trace_start(const struct held_call *call, pid_t process, uint64_t expected)
{
    /* After an exec that failed, the next can come before the thread has stopped. */
    struct trace *trace = trace_of(process);
    if (trace)
        trace->expected = expected;
    else if (ptrace(PTRACE_SEIZE, call->thread, 0, PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0)
        vector_push(&traces, (struct trace){call->thread, process, expected});
    else
        return false;
    call_finish(call->id, CALL_GO_ON);
    /* Only a stopped thread can be let go, and an exec that fails stops nothing. */
    ptrace(PTRACE_INTERRUPT, call->thread, 0, 0);
    return true;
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
    if (event == PTRACE_EVENT_EXEC && !programs_confirm_exec(stopped, trace->expected)) {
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
