/*
 * A hook cannot sleep, and a stopped thread would show as a stopped job. So for the few milliseconds that
 * vetting takes, the call keeps starting again.
 */
#include "shared/hold.h"

#define SIGCONT 18
#define SIGSTOP 19
#define SIGTSTP 20
#define SIGNAL_BIT(number) (1ULL << ((number)-1))
#define JOBCTL_STOP_PENDING (1 << 17)
/* The supervisor moves the deadline when it takes the question up. */
#define PATIENCE_NANOSECONDS (10 * 1000000000ULL)
/* Long enough that a tracer is not flooded, and short enough for the locks that the call holds. */
#define POLL_NANOSECONDS 500000
#define IN_PLACE_NANOSECONDS (2 * 1000000000ULL)
/* No question has this ticket. */
#define IN_PLACE_TICKET (~0ULL)

struct poll {
    __u64 ticket;
    __u64 until;
};

static long is_over(__u32 round, const struct poll *poll)
{
    struct hold *hold = bpf_map_lookup_elem(&holds, &poll->ticket);
    return !hold || read_once(hold->answer) != HOLD_PENDING || bpf_ktime_get_boot_ns() > poll->until;
}

__noinline int open_hold(__u64 ticket)
{
    struct hold asked = {.deadline = bpf_ktime_get_boot_ns() + PATIENCE_NANOSECONDS};
    return bpf_map_update_elem(&holds, &ticket, &asked, BPF_NOEXIST) == 0;
}

static __always_inline int poll_answer(__u64 ticket, __u64 nanoseconds)
{
    __u64 now = bpf_ktime_get_boot_ns();
    struct poll poll = {ticket, now + nanoseconds};
    bpf_loop(1 << 23, is_over, &poll, 0);

    struct hold *hold = bpf_map_lookup_elem(&holds, &poll.ticket);
    if (!hold)
        return HOLD_PENDING;
    int answer = now > hold->deadline ? HOLD_FAILED : (int)read_once(hold->answer);
    return answer != HOLD_PENDING && bpf_map_delete_elem(&holds, &poll.ticket) == 0 ? answer : HOLD_PENDING;
}

__noinline int await_answer(__u64 ticket, int unsent)
{
    if (!unsent)
        return poll_answer(ticket, POLL_NANOSECONDS);
    bpf_map_delete_elem(&holds, &ticket);
    return HOLD_FAILED;
}

/* The wait may keep its processor, so one thread waits at a time, and the supervisor gets another. */
__noinline int await_in_place(__u64 ticket)
{
    __u64 turn = IN_PLACE_TICKET;
    if (!open_hold(turn))
        return HOLD_FAILED;
    int answer = poll_answer(ticket, IN_PLACE_NANOSECONDS);
    bpf_map_delete_elem(&holds, &turn);
    return answer;
}

/* The second signal takes the first back, and leaves the thread on its way through the signal code. */
__noinline int restart_call(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    /* The thread is on its way there already, and SIGCONT would call off the stop of its process. */
    if (task->jobctl & JOBCTL_STOP_PENDING)
        return -ERESTARTNOINTR;
    __u64 stops = task->signal->shared_pending.signal.sig[0];
    if (bpf_send_signal_thread(SIGSTOP) != 0)
        return -EACCES;
    bpf_send_signal_thread(SIGCONT);
    /* That has also taken back a Ctrl-Z that had just come. */
    if (stops & (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP)))
        bpf_send_signal(stops & SIGNAL_BIT(SIGSTOP) ? SIGSTOP : SIGTSTP);
    return -ERESTARTNOINTR;
}
