/*
 * Holds an exec in a cgroup that matches one of the daemon's patterns, until the daemon has confined it. By
 * then a service manager or a container runtime has finished its set-up, and the program has not begun.
 *
 * This is an object of its own, loaded only where there are patterns.
 */
#include "bounds.h"
#include "cgroup_match.h"
#include "shared/kernel.h"

#define SIGSTOP 19
#define MANAGER_CGROUP "init.scope"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct kernfs_node___named {
    const char *name;
} KERNEL_TYPE;

struct task_struct___forked {
    void *vfork_done;
} KERNEL_TYPE;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, CGROUP_PATTERNS_MAX);
    __type(key, __u32);
    __type(value, struct cgroup_pattern);
} patterns SEC(".maps");

/* By cgroup id. For an entry that was pushed out, the daemon is merely asked again. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4 * SANDBOXES_MAX);
    __type(key, __u64);
    __type(value, struct exec_answer);
} exec_answers SEC(".maps");

/* The pids that are held. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} held_execs SEC(".maps");

static __always_inline const char *name_of(struct cgroup *cgroup)
{
    struct kernfs_node___named *node = (void *)BPF_CORE_READ(cgroup, kn);
    return BPF_CORE_READ(node, name);
}

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

static __always_inline bool reads_as(const char *text, const union affix *affix, __u32 length)
{
    union affix found = {0};
    opaque(length);
    if (length > AFFIX_BYTES || bpf_probe_read_kernel(&found, length, text) < 0)
        return false;
    __u64 difference = 0;
    for (int word = 0; word < AFFIX_WORDS; word++)
        difference |= found.words[word] ^ affix->words[word];
    return !difference;
}

int name_matches(__u32 index, __u32 level);

/* Whether the name of the current cgroup's ancestor at `level` + 1 is as that pattern wants it. */
__noinline int name_matches(__u32 index, __u32 level)
{
    const struct cgroup_pattern *pattern = bpf_map_lookup_elem(&patterns, &index);
    if (!pattern || level >= CGROUP_PATTERN_DEPTH_MAX)
        return false;
    const struct name_pattern *wanted = &pattern->names[level];
    struct cgroup *cgroup = cgroup_of((void *)bpf_get_current_task());
    __u64 ancestors = (__u64)cgroup + bpf_core_field_offset(cgroup->ancestors);
    bpf_probe_read_kernel(&cgroup, sizeof(__u64), (void *)(ancestors + (level + 1) * sizeof(__u64)));
    const char *name = name_of(cgroup);
    char copy[CGROUP_NAME_BYTES];
    __u32 length = bpf_probe_read_kernel_str(copy, sizeof copy, name) - 1;
    return name_length_fits(wanted, length) && reads_as(name, &wanted->prefix, wanted->prefix_length) &&
           reads_as(name + length - wanted->suffix_length, &wanted->suffix, wanted->suffix_length);
}

static __always_inline bool path_matches(__u32 index, __u32 depth)
{
    __u32 level = 0;
    while (level < depth && level < CGROUP_PATTERN_DEPTH_MAX && name_matches(index, level))
        level++;
    return level == depth;
}

struct pattern_search {
    __u32 least; /* the depth of the outermost match so far */
};

static long try_pattern(__u32 index, struct pattern_search *search)
{
    const struct cgroup_pattern *pattern = bpf_map_lookup_elem(&patterns, &index);
    __u32 depth = pattern ? pattern->depth : 0;
    if (depth && depth < search->least && bpf_get_current_ancestor_cgroup_id((int)depth) &&
        path_matches(index, depth))
        search->least = depth;
    return !depth;
}

/* The id of the outermost ancestor that matches, or zero. */
static __always_inline __u64 find_match(void)
{
    struct pattern_search search = {CGROUP_PATTERN_DEPTH_MAX + 1};
    bpf_loop(CGROUP_PATTERNS_MAX, try_pattern, &search, 0);
    return search.least > CGROUP_PATTERN_DEPTH_MAX ? 0
                                                   : bpf_get_current_ancestor_cgroup_id((int)search.least);
}

/*
 * From version 256, systemd starts a helper inside the cgroup to do its set-up, and sleeps until that exec is
 * over. The unit's own program is the next exec.
 */
static __always_inline bool starts_managers_helper(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    char name[sizeof MANAGER_CGROUP + 1] = {0};
    if (!BPF_CORE_READ((struct task_struct___forked *)task, vfork_done))
        return false;
    bpf_probe_read_kernel_str(name, sizeof name, name_of(cgroup_of(BPF_CORE_READ(task, real_parent))));
    char difference = 0;
    for (unsigned i = 0; i < sizeof MANAGER_CGROUP; i++)
        difference |= (char)(name[i] ^ MANAGER_CGROUP[i]);
    return !difference;
}

static __always_inline int hold(void)
{
    __u32 *pid = bpf_ringbuf_reserve(&held_execs, sizeof *pid, 0);
    if (!pid)
        return -EPERM;
    *pid = bpf_get_current_pid_tgid() >> 32;
    /* The stop comes first, so that the daemon's SIGCONT cannot overtake it. */
    long sent = bpf_send_signal_thread(SIGSTOP);
    bpf_ringbuf_submit(pid, 0);
    return sent ? -EPERM : -ERESTARTNOINTR;
}

SEC("lsm/bprm_check_security")
int BPF_PROG(hold_exec, void *program, int earlier)
{
    if (earlier)
        return earlier;
    __u64 cgroup = find_match();
    if (!cgroup)
        return 0;
    const struct exec_answer *answer = bpf_map_lookup_elem(&exec_answers, &cgroup);
    if (answer && !answer->refused_until)
        return 0;
    if (starts_managers_helper())
        return 0;
    return answer && bpf_ktime_get_boot_ns() < answer->refused_until ? -EPERM : hold();
}
