/*
 * The kernel's side of include/save_channel.h. A change to a file that the sandbox made, or that is copied
 * already, is only noted. Any other waits until the saver has answered.
 */
#include "file/save.h"
#include "shared/hold.h"

#define SHARED_CELLS 4093
#define SAVER_PATIENCE (10 * 1000000000ULL)
/* An answer says that a file was saved as it was just then. */
#define ANSWER_LIFE 1000000000ULL
#define SPIN_MAX (1 << 20)
#define RECEIVE_PATIENCE (2 * 1000000000ULL)
/* What cannot wait goes on to use the rest. */
#define RING_FULL_BYTES (SAVE_RING_BYTES / 2)
#define RING_WAKE_BYTES (SAVE_RING_BYTES / 4)

struct save_ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, SAVE_RING_BYTES);
};

struct save_area_map {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct save_area));
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, SANDBOXES_MAX);
    __type(key, __u32);
    __array(values, struct save_ring);
} save_rings SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, SANDBOXES_MAX);
    __type(key, __u32);
    __array(values, struct save_area_map);
} save_areas SEC(".maps");

MAP(shared_files, ARRAY, SHARED_CELLS, __u32, __u64, 0);

DEFINE_TAKE(take_save_draft, save_drafts, SAVE_DRAFTS)

static __always_inline struct save_area *area_of(__u32 slot)
{
    __u32 only = 0;
    void *map = bpf_map_lookup_elem(&save_areas, &slot);
    return map ? bpf_map_lookup_elem(map, &only) : NULL;
}

static __always_inline void *ring_of(__u32 slot)
{
    return bpf_map_lookup_elem(&save_rings, &slot);
}

__noinline int begin_note(__u32 slot, enum change_kind kind, int may_concern_holder)
{
    struct save_area *area = area_of(slot);
    __u64 sandbox = sandbox_id(slot);
    if (!area || area->sandbox != sandbox ||
        (area->undo_is_off && !may_concern_holder && !area->folder_moves) || acts_for_kernel())
        return NOBODY_LISTENS;
    __u32 index = take_save_draft();
    struct save_draft *draft = bpf_map_lookup_elem(&save_drafts, &index);
    if (draft) {
        __builtin_memset(&draft->note, 0, sizeof draft->note);
        draft->note.sandbox = sandbox;
        draft->note.kind = draft->asked_kind = kind;
        draft->dentries[0] = draft->dentries[1] = draft->claim = 0;
        draft->review[0] = draft->review[1] = 0;
        draft->folder_moves = area->folder_moves;
        draft->undo_is_off = area->undo_is_off;
        draft->slot = slot;
        draft->used = 0;
    }
    return (int)(index & 0xffff);
}

__noinline int await_draft(enum change_kind kind)
{
    return kind == CHANGE_CREATE || kind > CHANGE_OPEN ? 0 : restart_call();
}

enum own_state {
    NOT_OWN,
    OWN_CLOSED,
    OWN_OPEN,
};

static __always_inline __u64 closed_digest(__u64 key, const struct noted_file *file)
{
    return hash_word(key + file->size, file->modified + ((__u64)file->mode << 48));
}

static __always_inline enum own_state own_state(const struct save_draft *draft, int side)
{
    __u64 key = draft->keys[side], *cell = own_cell(key);
    const struct noted_file *file = &draft->note.files[side];
    __u64 digest = cell && (file->mode & S_IFMT) == S_IFREG ? read_once(*cell) : 0;
    return !digest                              ? NOT_OWN
           : digest == key                      ? OWN_OPEN
           : digest == closed_digest(key, file) ? OWN_CLOSED
                                                : NOT_OWN;
}

static __always_inline __u64 *shared_cell(__u64 inode)
{
    __u32 index = inode % SHARED_CELLS;
    return bpf_map_lookup_elem(&shared_files, &index);
}

__noinline int note_sharing(__u64 inode, int shared)
{
    __u64 *cell = shared_cell(inode);
    if (cell && (shared || *cell == inode))
        *cell = shared ? inode : 0;
    return 0;
}

static long append_name(__u32 depth, struct save_draft **context)
{
    struct save_draft *draft = *context;
    struct dentry_head *head = &draft->head;
    read_head(head, draft->cursor);
    /* A name that leads to nothing may get a new dentry each time that the call starts again. */
    draft->digest = head->inode ? hash_word(draft->digest + head->sequence, draft->cursor)
                                : hash_word(draft->digest + head->name_length, head->name_hash);
    if (head->parent == draft->cursor) {
        draft->cursor = 0;
        return 1;
    }
    __u32 used = draft->used;
    opaque(used);
    if (used >= SAVE_PATH_BYTES - SAVE_NAME_BYTES)
        return 1;
    long length = bpf_probe_read_kernel_str(&draft->paths[used], SAVE_NAME_BYTES, (const void *)head->name);
    draft->used = used + (length > 0 ? length : 0);
    draft->cursor = head->parent;
    return 0;
}

/* False if they are too long. */
__noinline int write_paths(struct save_draft *draft)
{
    if (!draft)
        return false;
    struct save_draft *context = draft;
    draft->used = 0;
    /* An answer that the holder had no part in must not count once it has to be asked. */
    draft->digest = (draft->note.files[0].inode ? draft->keys[0] : 0) + draft->asked_kind +
                    (draft->note.files[0].for_holder << 8) + draft->claim + bpf_get_current_pid_tgid();
    draft->cursor = draft->dentries[0];
    bpf_loop(SAVE_PATH_BYTES, append_name, &context, 0);
    draft->note.files[0].path_length = draft->used;
    if (draft->cursor || !draft->dentries[1])
        return !draft->cursor;
    draft->digest += draft->note.files[1].inode;
    draft->cursor = draft->dentries[1];
    bpf_loop(SAVE_PATH_BYTES, append_name, &context, 0);
    draft->note.files[1].path_length = draft->used - draft->note.files[0].path_length;
    return !draft->cursor;
}

static __always_inline bool is_full(void *ring)
{
    return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > RING_FULL_BYTES;
}

/* The saver looks at the ring now and then while it is awake, so most notes cost no wake-up. */
__noinline int send_note(struct save_draft *draft, int can_wait)
{
    struct save_area *area = draft ? area_of(draft->slot) : NULL;
    void *ring = area ? ring_of(draft->slot) : NULL;
    if (!ring)
        return false;
    __u64 waiting = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    /* Until the first note with a path, no open file is of interest. */
    if (can_wait ? waiting > RING_FULL_BYTES : draft->note.kind > CHANGE_OPEN && !waiting && !area->used)
        return false;
    bool wakes = draft->note.question || waiting > RING_WAKE_BYTES || read_once(area->asleep);
    /* The saver needs it for what it cannot see for itself. */
    if (draft->note.kind != CHANGE_CLOSE || draft->note.files[0].rough)
        draft->note.time = bpf_ktime_get_boot_ns();
    return bpf_ringbuf_output(ring, &draft->note, sizeof draft->note + (draft->used & (SAVE_PATH_BYTES - 1)),
                              wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0;
}

/* For a refusal, or else for a warning. */
__noinline int report_saving(__u32 slot, __u64 dentry, __u32 operation, __u32 rule, int error)
{
    send_report(&(struct report){.dentry = dentry,
                                 .slot = slot,
                                 .rule = rule,
                                 .kind = KIND_FILE,
                                 .operation = operation,
                                 .verdict = error ? VERDICT_DENY : VERDICT_FLAG,
                                 .severity = SEVERITY_WARNING});
    return -error;
}

static __always_inline bool saver_is_gone(const struct save_area *area, __u64 since, __u64 now)
{
    return (__s64)(now - since) > (__s64)SAVER_PATIENCE &&
           (__s64)(now - read_once(area->heartbeat)) > (__s64)SAVER_PATIENCE;
}

__noinline int is_moving_folder(__u32 slot)
{
    struct save_area *area = area_of(slot);
    return area && read_once(area->folder_moves) && !saver_is_gone(area, 0, bpf_ktime_get_boot_ns());
}

static long withdraw_question(__u32 index, struct save_area **area)
{
    (*area)->answers[index % SAVE_ANSWERS].asked = 0;
    return 0;
}

__noinline int withdraw_questions(__u32 slot)
{
    struct save_area *area = area_of(slot);
    if (area)
        bpf_loop(SAVE_ANSWERS, withdraw_question, &area, 0);
    return 0;
}

/* What the next functions give, besides zero and a negative errno. Their caller's frame is smaller. */
#define START_AGAIN 1
#define OUTCOME(rule, error) ((int)(((rule)-RULE_FIXED_FIRST) << 16 | (error) << 1))

/* While the ring is full. Whoever waits for room shares one cell, which says since when. */
__noinline int wait_or_fail(__u32 slot)
{
    struct save_area *area = area_of(slot);
    if (!area)
        return START_AGAIN;
    __u64 now = bpf_ktime_get_boot_ns();
    if (area->full_since <= area->heartbeat)
        area->full_since = now;
    return saver_is_gone(area, area->full_since, now) ? OUTCOME(RULE_UNDO_FAILED, ENOSPC) : START_AGAIN;
}

struct spin {
    struct save_answer *answer;
    __u64 question;
    __u64 until;
};

static long is_answered(__u32 round, const struct spin *spin)
{
    return read_once(spin->answer->answered) == spin->question || bpf_ktime_get_boot_ns() > spin->until;
}

__noinline int ask_saver(struct save_draft *draft, int can_restart)
{
    struct save_area *area = draft ? area_of(draft->slot) : NULL;
    if (!area)
        return START_AGAIN;
    __u64 question = draft->digest | 1, now = bpf_ktime_get_boot_ns();
    struct save_answer *answer = SAVE_ANSWER(area, question);
    bool answered = read_once(answer->answered) == question;
    if (answer->asked != question || (answered && (__s64)(now - answer->time) > (__s64)ANSWER_LIFE)) {
        *answer = (struct save_answer){.asked = question, .time = now};
        draft->note.question = question;
        answered = false;
        if (!send_note(draft, true)) {
            answer->asked = 0;
            return wait_or_fail(draft->slot);
        }
        draft->note.question = 0;
    }
    if (!answered) {
        struct spin spin = {answer, question, now + (can_restart ? area->spin % SPIN_MAX : RECEIVE_PATIENCE)};
        bpf_loop(1 << 23, is_answered, &spin, 0);
        if (read_once(answer->answered) != question)
            return saver_is_gone(area, answer->time, now) ? OUTCOME(RULE_UNDO_FAILED, ENOSPC) : START_AGAIN;
        /* A folder above it may have moved meanwhile, and then another file was saved. */
        if (!write_paths(draft) || (draft->digest | 1) != question)
            return START_AGAIN;
    }
    __u64 *cell = own_cell(draft->keys[0]);
    if (answer->copied && cell)
        *cell = closed_digest(draft->keys[0], &draft->note.files[0]);
    draft->note.files[0].inode = answer->inode;
    int outcome = OUTCOME(RULE_FIXED_FIRST + (answer->rule & 0xff), answer->error & 0xff);
    answer->asked = answer->answered = 0;
    return outcome;
}

static __always_inline bool is_uncovered(const struct save_draft *draft, const struct save_area *area,
                                         int side)
{
    __u64 folder = draft->note.files[side].folder;
    return draft->in_temp[side] || SAVE_HINT(area, folder) == folder;
}

/* Where nothing is covered, a file that is changed in place may still have another name that is. */
__noinline int needs_note(const struct save_draft *draft)
{
    struct save_area *area = draft ? area_of(draft->slot) : NULL;
    if (!area)
        return false;
    const struct noted_file *file = &draft->note.files[0];
    __u64 kind = draft->note.kind;
    bool shared = (IS_IN_PLACE(kind) || kind == CHANGE_OPEN) && (file->mode & S_IFMT) == S_IFREG &&
                  file->links > !file->nameless;
    return shared || !is_uncovered(draft, area, 0) || (draft->dentries[1] && !is_uncovered(draft, area, 1));
}

static __always_inline void set_own(const struct save_draft *draft, __u64 digest)
{
    __u64 *cell = own_cell(draft->keys[0]);
    if (cell)
        *cell = digest;
}

__noinline int note_handle(struct save_draft *draft)
{
    if (!draft || draft->undo_is_off)
        return 0;
    struct noted_file *file = &draft->note.files[0];
    __u64 *cell = shared_cell(draft->inode);
    file->shared = cell && *cell == draft->inode;
    /* If the writer that is left is the sandbox's own, it is still open. */
    if (draft->note.kind == CHANGE_CLOSE && own_state(draft, 0) == OWN_OPEN &&
        (file->shared || !file->has_writers))
        set_own(draft, file->rough || file->shared ? 0 : closed_digest(draft->keys[0], file));

    send_note(draft, false);
    return 0;
}

__noinline int take_approval(const struct save_draft *draft)
{
    struct save_area *area = draft ? area_of(draft->slot) : NULL;
    if (!area)
        return false;
    __u64 digest = approval_digest(&draft->note.files[0]);
    __u64 *ways = &APPROVAL(area, digest, 0);
#pragma unroll
    for (int way = 0; way < APPROVAL_WAYS; way++)
        if (ways[way] == digest)
            return __sync_val_compare_and_swap(&ways[way], digest, 0) == digest;
    return false;
}

/* A saver that starts again reads all that is still in the ring, so that much can be built on. */
__noinline int note_creation(struct save_draft *draft)
{
    struct save_area *area = draft ? area_of(draft->slot) : NULL;
    void *ring = area ? ring_of(draft->slot) : NULL;
    if (!ring)
        return 0;
    struct noted_file *file = &draft->note.files[0];
    struct sent_folder *sent = &area->sent[SENT_FOLDER(file->folder)];
    __u64 position = bpf_ringbuf_query(ring, BPF_RB_PROD_POS);
    if (sent->folder == file->folder && sent->position >= bpf_ringbuf_query(ring, BPF_RB_CONS_POS)) {
        long length = bpf_probe_read_kernel_str(draft->paths, SAVE_NAME_BYTES, (const void *)draft->name);
        draft->used = file->path_length = length > 0 ? length : 0;
        file->same_folder = true;
    } else if (!write_paths(draft)) {
        return 0;
    }
    if (send_note(draft, false) && !file->same_folder)
        *sent = (struct sent_folder){file->folder, position};
    return 0;
}

/* Whether it is a new folder or link that only gets its mode or time, as it does when an archive is unpacked.
 */
__noinline int is_finishing_new_name(const struct save_draft *draft)
{
    __u64 *cell = draft ? own_cell(draft->name_key) : NULL;
    if (!cell || (draft->note.files[0].mode & S_IFMT) == S_IFREG)
        return false;
    bool is_new = read_once(*cell) == draft->name_key;
    if (draft->note.kind == CHANGE_MAKE || (is_new && !IS_IN_PLACE(draft->note.kind)))
        *cell = draft->note.kind == CHANGE_MAKE ? draft->name_key : 0;
    return is_new && IS_IN_PLACE(draft->note.kind);
}

static __always_inline int outcome_of_closing(int error)
{
    return error == EAGAIN   ? START_AGAIN
           : error == ESTALE ? OUTCOME(RULE_FIXED_FIRST, ESTALE)
           : error == EXDEV  ? OUTCOME(RULE_MOVE, EXDEV)
           : error == ENOSPC ? OUTCOME(RULE_HOLD_FAILED, ENOSPC)
           : error           ? OUTCOME(RULE_HOLD_FAILED, EACCES)
                             : 0;
}

static __always_inline int ask_first(struct save_draft *draft, int can_restart, bool closes)
{
    if (draft->asked_kind == CHANGE_OPEN)
        draft->note.kind = CHANGE_WRITE;
    int outcome = ask_saver(draft, can_restart);
    draft->note.kind = draft->asked_kind;
    draft->note.files[0].for_holder = false;
    if (closes && !(outcome & 0x1ff))
        outcome = outcome_of_closing(close_before_change(draft)) ?: outcome;
    if (outcome == 0 && draft->asked_kind == CHANGE_OPEN && !draft->undo_is_off)
        send_note(draft, false);
    return outcome;
}

__noinline int note_change(struct save_draft *draft, int can_restart)
{
    if (!draft)
        return 0;
    __u64 kind = draft->note.kind;
    const struct noted_file *files = draft->note.files;
    if (draft->undo_is_off || (kind == CHANGE_MAKE && !files->inode && files->in_use))
        return 0;
    if (kind == CHANGE_CREATE)
        set_own(draft, draft->keys[0]);
    if (kind == CHANGE_MAKE && files->inode)
        set_own(draft, closed_digest(draft->keys[0], files));
    if (!needs_note(draft) || (kind == CHANGE_REMOVE && !files->in_use && take_approval(draft)))
        return 0;
    if (kind == CHANGE_CREATE)
        return files->nameless ? 0 : note_creation(draft);
    /* A folder's times are not put back. */
    if (kind == CHANGE_TIMES && (files->mode & S_IFMT) == S_IFDIR)
        return 0;
    enum own_state own = is_finishing_new_name(draft) ? OWN_CLOSED : own_state(draft, 0);
    if (kind == CHANGE_WRITE && own != NOT_OWN)
        return 0;
    if (!write_paths(draft))
        return OUTCOME(RULE_BOUND, ENOSPC);
    bool destroys =
        (kind != CHANGE_MAKE && own == NOT_OWN) || (files[1].mode && own_state(draft, 1) == NOT_OWN);
    if (!destroys)
        return send_note(draft, true) ? 0 : wait_or_fail(draft->slot);
    return ask_first(draft, can_restart, false);
}

__noinline int note_held_change(struct save_draft *draft, int can_restart)
{
    if (!draft)
        return 0;
    if (!claim_move(draft))
        return START_AGAIN;
    is_finishing_new_name(draft);
    draft->note.files[0].for_holder = true;
    draft->note.files[0].alone = draft->writers == 1 && !READ_KERNEL((struct dentry *)draft->dentries[0],
                                                                     d_inode, i_readcount.counter);
    return write_paths(draft) ? ask_first(draft, can_restart, true) : OUTCOME(RULE_BOUND, ENOSPC);
}

static __always_inline int conclude(int outcome, __u32 slot, __u64 dentry, enum operation operation)
{
    if (outcome == START_AGAIN)
        return restart_call();
    int error = outcome >> 1 & 0xff;
    return outcome >> 16 ? report_saving(slot, dentry, operation, RULE_FIXED_FIRST + (outcome >> 16), error)
                         : -error;
}

static __always_inline bool is_linked_file(const struct save_draft *draft, int side)
{
    const struct noted_file *file = &draft->note.files[side];
    return file->links > !file->nameless && (file->mode & S_IFMT) == S_IFREG &&
           own_state(draft, side) == NOT_OWN;
}

/* Another of its names may need review, or lie in a package manager's store. */
static __always_inline bool changes_linked_file(const struct save_draft *draft)
{
    __u8 kind = draft->asked_kind;
    if (HAS_TWO_NAMES(kind))
        return draft->changes_rules &&
               (is_linked_file(draft, 0) || (kind == CHANGE_EXCHANGE && is_linked_file(draft, 1)));
    return kind != CHANGE_TIMES && (IS_IN_PLACE(kind) || kind == CHANGE_OPEN) && is_linked_file(draft, 0);
}

__noinline int needs_holder(const struct save_draft *draft)
{
    return draft && (changes_linked_file(draft) ||
                     ((draft->review[0] | draft->review[1] | draft->folder_moves) && concerns_holder(draft)));
}

__noinline int finish_note(struct save_draft *draft, enum operation operation)
{
    if (!draft)
        return 0;
    __u64 kind = draft->note.kind;
    draft->note.handle = draft->keys[0] | 1;
    int outcome = kind > CHANGE_OPEN    ? note_handle(draft)
                  : needs_holder(draft) ? note_held_change(draft, operation != OP_RECEIVE)
                                        : note_change(draft, operation != OP_RECEIVE);
    /* Its vetter has it open for writing too, so the count of writers says nothing. */
    if (outcome == 0 && (kind == CHANGE_OPEN || kind == CHANGE_CREATE) && draft->note.files[0].vetted) {
        set_own(draft, 0);
        note_sharing(draft->inode, false);
    } else if (outcome == 0 && kind == CHANGE_OPEN && own_state(draft, 0) == OWN_CLOSED) {
        set_own(draft, draft->keys[0]);
        note_sharing(draft->inode, draft->writers > 1);
    }
    if (outcome == START_AGAIN && operation == OP_RECEIVE)
        outcome = OUTCOME(RULE_UNDO_FAILED, ENOSPC);
    __u32 slot = draft->slot;
    __u64 dentry = draft->dentries[0];
    __sync_lock_test_and_set(&draft->busy, 0);
    return conclude(outcome, slot, dentry, operation);
}

__noinline int await_room(__u32 slot, __u64 dentry)
{
    struct save_area *area = area_of(slot);
    void *ring = ring_of(slot);
    if (!area || !ring || area->sandbox != sandbox_id(slot))
        return 0;
    return area->folder_moves ? MUST_ASK
           : is_full(ring)    ? conclude(wait_or_fail(slot), slot, dentry, OP_CREATE)
                              : 0;
}

/* It comes when the last descriptor and the last mapping of an open file are gone. Every process pays for it,
 * and this way to attach costs least. */
SEC("fentry/bpf_lsm_file_free_security")
int BPF_PROG(note_close, struct file *file)
{
    if (~file->f_mode & (FMODE_WRITE | FMODE_OPENED))
        return 0;
    struct inode *inode = file->f_inode;
    if (!inode || (inode->i_mode & S_IFMT) != S_IFREG)
        return 0;
    int slot = current_sandbox();
    if (slot != OUTSIDE)
        note_use(slot, CHANGE_CLOSE, inode);
    return 0;
}
