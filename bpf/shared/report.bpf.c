/*
 * From a wall's report to a record in the ring. Every report is sent, added to its twin's count, or
 * counted as lost: exactly one of the three.
 */
#include "hash.h"
#include "shared/sandbox.h"

#define NAME_BYTES 256
#define ARGUMENTS_MAX 256
#define DATA_BYTES 16384
#define DRAFTS 48
#define SWAP_TRIES 8
#define FUSE_SUPER_MAGIC 0x65735546

_Static_assert(EVENT_PATH_MAX + EVENT_EXE_MAX + EVENT_TEXT_MAX + EVENT_ARGV_MAX + 8 <= DATA_BYTES, "");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} ring SEC(".maps");

/* These programs can be preempted, so scratch space is taken from a pool, never per CPU. */
struct draft {
    __u64 busy;
    __u64 cursor; /* a dentry, or a place in an array of arguments */
    __u64 hash;
    __u32 used; /* of `data` */
    __u32 room; /* left in the part being written */
    __u32 path_start;
    __u32 argv_width;
    struct record record;
    char data[DATA_BYTES];
    /* Last, as the room after `data` that the verifier wants and no record reaches. */
    char path[EVENT_PATH_MAX + NAME_BYTES];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, DRAFTS);
    __type(key, __u32);
    __type(value, struct draft);
} drafts SEC(".maps");

static __always_inline struct draft *draft_at(__u32 index)
{
    return bpf_map_lookup_elem(&drafts, &index);
}

static __always_inline char *data_end(struct draft *draft)
{
    return &draft->data[draft->used & (DATA_BYTES - 1)];
}

static long try_draft(__u32 attempt, __u32 *index)
{
    *index = (*index + 1) % DRAFTS;
    struct draft *draft = draft_at(*index);
    if (draft && __sync_val_compare_and_swap(&draft->busy, 0, 1) == 0)
        return 1;
    if (attempt == DRAFTS - 1)
        *index = DRAFTS;
    return 0;
}

/* Gives DRAFTS if all are taken. */
__noinline int take_draft(void)
{
    __u32 index = bpf_get_smp_processor_id();
    bpf_loop(DRAFTS, try_draft, &index, 0);
    return (int)index;
}

static long prepend_name(__u32 depth, const __u32 *index)
{
    struct draft *draft = draft_at(*index);
    if (!draft)
        return 1;
    struct dentry *dentry = (struct dentry *)draft->cursor;
    struct dentry *parent = READ_KERNEL(dentry, d_parent);
    /* What has no folder (a pipe, a memfd) still has a name worth showing. */
    if (parent == dentry && (depth > 0 || dentry == READ_KERNEL(dentry, d_sb, s_root))) {
        draft->cursor = 0;
        return 1;
    }
    __u32 length = (READ_KERNEL(dentry, d_name.hash_len) >> 32) & (NAME_BYTES - 1);
    if (length + 1 > draft->room)
        return 1;
    draft->room -= length + 1;
    draft->path_start -= length + 1;
    char *name = &draft->path[draft->path_start & (EVENT_PATH_MAX - 1)];
    name[0] = '/';
    bpf_probe_read_kernel(name + 1, length, READ_KERNEL(dentry, d_name.name));
    draft->cursor = (__u64)parent;
    return 0;
}

/* Returns the length. The draft's cursor is left at zero if the path is whole. */
__noinline int append_path(__u32 index, __u64 dentry, __u32 room)
{
    struct draft *draft = draft_at(index);
    if (!draft)
        return 0;
    draft->cursor = dentry;
    if (!dentry)
        return 0;
    draft->room = room - 1;
    draft->path_start = EVENT_PATH_MAX - 1;
    bpf_loop(EVENT_PATH_MAX, prepend_name, &index, 0);

    __u32 start = draft->path_start & (EVENT_PATH_MAX - 1);
    __u32 length = (EVENT_PATH_MAX - 1 - start) & (EVENT_PATH_MAX - 1);
    bpf_probe_read_kernel(data_end(draft), length, &draft->path[start]);
    draft->used += length;
    return (int)length;
}

static long append_argument(__u32 number, const __u32 *index)
{
    struct draft *draft = draft_at(*index);
    if (!draft)
        return 1;
    __u64 argument = 0;
    __u32 width = draft->argv_width == 4 ? 4 : 8;
    bpf_probe_read_user(&argument, width, (void *)(draft->cursor + (__u64)number * width));
    long length =
        bpf_probe_read_user_str(data_end(draft), draft->room & (EVENT_ARGV_MAX - 1), (void *)argument);
    if (length <= 0)
        return 1;
    draft->used += length;
    draft->room -= length;
    return 0;
}

static long hash_data(__u32 word, const __u32 *index)
{
    struct draft *draft = draft_at(*index);
    if (!draft)
        return 1;
    draft->hash = hash_word(draft->hash, *(__u64 *)&draft->data[(word * 8) & (DATA_BYTES - 8)]);
    return 0;
}

static __always_inline __u64 hash_facts(const struct record *record, __u64 hash)
{
    const __u64 *words = (const __u64 *)record;
    hash = hash_word(hash, record->ticket ^ record->actor.pid);
#pragma unroll
    for (__u32 word = __builtin_offsetof(struct record, peer) / 8; word < sizeof *record / 8; word++)
        hash = hash_word(hash, words[word]);
    return hash;
}

static __always_inline int sign_draft(__u32 *index, struct draft *draft, const struct machine *machine)
{
    __u64 padding = 0;
    bpf_probe_read_kernel(data_end(draft), sizeof padding, &padding);
    draft->hash = hash_facts(&draft->record, machine->name_key);
    bpf_loop((draft->used + 7) / 8, hash_data, index, 0);
    draft->record.signature = (draft->hash | (1ULL << 63)) & ~REPEAT_COUNT_MASK;
    return 0;
}

/* Apart from write_draft, whose frame lies on the deepest chain of calls that Linux 6.1 allows. */
__noinline int note_devices(__u32 index, __u64 target, __u64 exe)
{
    struct draft *draft = draft_at(index);
    if (!draft)
        return 0;
    draft->record.target_device = target ? READ_KERNEL((struct dentry *)target, d_sb, s_dev) : 0;
    draft->record.exe_device = exe ? READ_KERNEL((struct dentry *)exe, d_sb, s_dev) : 0;
    draft->record.exe_is_served = READ_KERNEL((struct dentry *)exe, d_sb, s_magic) == FUSE_SUPER_MAGIC;
    return 0;
}

__noinline int write_draft(__u32 index, const struct report *report)
{
    struct draft *draft = draft_at(index);
    struct machine *machine = the_machine();
    struct slot *slot = report ? slot_at(report->slot) : NULL;
    if (!draft || !machine || !report || !slot)
        return 0;
    struct record *record = &draft->record;
    /* Field by field: a compound literal would take stack that the network programs cannot spare. */
    __builtin_memset(record, 0, sizeof *record);
    record->time = bpf_ktime_get_boot_ns();
    record->sandbox = slot->id;
    record->ticket = report->ticket;
    record->actor = report->actor;
    record->peer = report->peer;
    record->slot = report->slot;
    record->generation = slot->generation;
    record->rule = report->rule;
    record->number = report->number;
    record->text_length = report->text_length;
    record->kind = report->kind;
    record->operation = report->operation;
    record->verdict = report->verdict;
    record->severity = report->severity;
    record->question = report->question;
    note_devices(index, report->dentry, report->exe);

    draft->used = 0;
    record->target_length = append_path(index, report->dentry, EVENT_PATH_MAX);
    record->cut = draft->cursor != 0;
    record->exe_length = append_path(index, report->exe, EVENT_EXE_MAX);
    bpf_probe_read_kernel(data_end(draft), report->text_length, (void *)report->text);
    draft->used += report->text_length;

    draft->cursor = report->argv;
    draft->argv_width = report->argv_width;
    draft->room = EVENT_ARGV_MAX - 1;
    __u32 packed = (report->argv && !report->argv_width ? report->number : 0) & (EVENT_ARGV_MAX - 1);
    bpf_probe_read_kernel(data_end(draft), packed, (void *)report->argv);
    draft->used += packed;
    draft->room -= packed;
    bpf_loop(report->argv && report->argv_width ? ARGUMENTS_MAX : 0, append_argument, &index, 0);
    record->argv_length = EVENT_ARGV_MAX - 1 - draft->room;

    return sign_draft(&index, draft, machine);
}

enum tally {
    TALLY_FIRST,   /* the slot now waits for this record's repeats */
    TALLY_COUNTED, /* it is a repeat */
    TALLY_TAKEN,   /* the slot is counting another record */
};

/* A slot that has counted nothing yet may be taken over. */
__noinline int tally(__u32 slot_index, __u32 repeat_slot, __u64 signature)
{
    struct slot *slot = slot_at(slot_index);
    if (!slot)
        return TALLY_TAKEN;
    __u64 *word = &slot->repeats[repeat_slot % REPEAT_SLOTS];
#pragma nounroll
    for (int attempt = 0; attempt < SWAP_TRIES; attempt++) {
        __u64 seen = read_once(*word);
        __u64 count = seen & REPEAT_COUNT_MASK;
        bool twin = seen - count == signature;
        if (twin ? count == REPEAT_COUNT_MASK : count > 0)
            break;
        if (__sync_val_compare_and_swap(word, seen, twin ? seen + 1 : signature) == seen)
            return twin ? TALLY_COUNTED : TALLY_FIRST;
    }
    return TALLY_TAKEN;
}

static __always_inline bool output(struct slot *slot, struct draft *draft)
{
    struct record *record = &draft->record;
    bool rare = record->severity == SEVERITY_CRITICAL || record->kind == KIND_EXEC || record->ticket;
    __u32 lane = rare ? LANE_RARE : LANE_COMMON;
    record->lane = lane;
    if ((__s64)(slot->sent[lane] - slot->drained[lane]) > LANE_BYTES)
        return false;
    if (!rare && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_BYTES / 2)
        return false;
    __u64 size = sizeof *record + (draft->used & (DATA_BYTES - 1));
    if (bpf_ringbuf_output(&ring, record, size, 0))
        return false;
    __sync_fetch_and_add(&slot->sent[lane], size);
    return true;
}

__noinline int send_draft(__u32 index)
{
    struct draft *draft = draft_at(index);
    struct slot *slot = draft ? slot_at(draft->record.slot) : NULL;
    if (!draft || !slot)
        return -ENOSPC;
    struct record *record = &draft->record;
    int outcome = TALLY_TAKEN;
    __u32 repeat_slot = (record->signature >> REPEAT_COUNT_BITS) % REPEAT_SLOTS;
    if (!record->ticket) {
        outcome = tally(record->slot, repeat_slot, record->signature);
        if (outcome == TALLY_TAKEN) {
            repeat_slot = (record->signature >> 40) % REPEAT_SLOTS;
            outcome = tally(record->slot, repeat_slot, record->signature);
        }
    }
    if (outcome == TALLY_COUNTED)
        return 0;
    record->repeat_slot = outcome == TALLY_FIRST ? repeat_slot : NO_REPEAT_SLOT;
    if (output(slot, draft))
        return 0;
    /* Repeats of a lost record would never be read. Any that were counted meanwhile are swept as lost. */
    if (outcome == TALLY_FIRST)
        __sync_val_compare_and_swap(&slot->repeats[repeat_slot % REPEAT_SLOTS], record->signature, 0);
    return -ENOSPC;
}

__noinline int describe_current(struct report *report)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    if (!report)
        return 0;
    report->actor.pid = READ_KERNEL(task, tgid);
    report->actor.tid = READ_KERNEL(task, pid);
    report->actor.ppid = READ_KERNEL(task, real_parent, tgid);
    report->actor.uid = READ_KERNEL(task, real_cred, uid.val);
    report->exe = (__u64)READ_KERNEL(task, mm, exe_file, f_path.dentry);
    return 0;
}

static __always_inline void count_lost(struct slot *slot, bool critical)
{
    if (critical)
        __sync_fetch_and_or(&slot->lost, LOST_CRITICAL);
    __sync_fetch_and_add(&slot->lost, 1);
}

__noinline int send_report(struct report *report)
{
    struct slot *slot = report ? slot_at(report->slot) : NULL;
    if (!report || !slot)
        return -EINVAL;
    if (!report->actor.tid)
        describe_current(report);

    int result = -ENOSPC;
    __u32 index = take_draft();
    struct draft *draft = draft_at(index);
    if (draft) {
        write_draft(index, report);
        result = send_draft(index);
        __sync_lock_test_and_set(&draft->busy, 0);
    }
    /* A question that was not sent is no event: its call is refused, and that is reported. */
    if (result && !report->ticket)
        count_lost(slot, report->severity == SEVERITY_CRITICAL);
    return result;
}

static __always_inline bool is_sound(const struct record *record)
{
    return record->target_length < EVENT_PATH_MAX && record->exe_length < EVENT_EXE_MAX &&
           record->text_length < EVENT_TEXT_MAX && record->argv_length < EVENT_ARGV_MAX &&
           (record->kind <= KIND_PROCESS || (record->kind == KIND_SANDBOX && record->operation == OP_FAIL)) &&
           record->operation < OP_COUNT && record->verdict < VERDICT_COUNT &&
           record->severity < SEVERITY_COUNT;
}

static __always_inline bool copy_draft(struct draft *draft, const char *source)
{
    struct record *record = &draft->record;
    if (bpf_probe_read_user(record, sizeof *record, source) || !is_sound(record))
        return false;
    draft->used = record->target_length + record->exe_length + record->text_length + record->argv_length;
    return bpf_probe_read_user(draft->data, draft->used & (DATA_BYTES - 1), source + sizeof *record) == 0;
}

/* The namespace back end's helper runs this on a record of its own making. It can speak for no other sandbox.
 */
SEC("syscall")
int relay_report(const __u64 *address)
{
    __u32 slot_index = current_sandbox();
    struct slot *slot = slot_at(slot_index);
    struct machine *machine = the_machine();
    if (!slot || !machine)
        return -EINVAL;
    int result = -ENOSPC;
    __u32 index = take_draft();
    struct draft *draft = draft_at(index);
    bool copied = draft && copy_draft(draft, (const char *)*address);
    bool question = copied && draft->record.ticket;
    bool critical = copied && draft->record.severity == SEVERITY_CRITICAL;
    if (copied) {
        draft->record.time = bpf_ktime_get_boot_ns();
        draft->record.sandbox = slot->id;
        draft->record.slot = slot_index;
        sign_draft(&index, draft, machine);
        result = send_draft(index);
    }
    if (draft)
        __sync_lock_test_and_set(&draft->busy, 0);
    if (result && !question)
        count_lost(slot, critical);
    return result;
}
