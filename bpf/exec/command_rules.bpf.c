/*
 * Matches a program's arguments against the rules on commands, and holds the exec if one of them asks. A gate
 * stops mistakes: a copy of the program under another name is not recognised.
 *
 * The arguments are read from the caller's memory, which another thread can change. So the kernel's own copy
 * is judged too once that is in place, before the program's first instruction.
 */
#include "exec/command_rules.h"

#include "command_rule.h"
#include "gate_key.h"
#include "shared/hold.h"
#include "shared/syscall.h"

#define SIGKILL 9
#define EXTRA_WORDS_MAX 16
/* Of a command, as an event or a question shows it. */
#define COMMAND_BYTES EVENT_ARGV_MAX
#define PATH_BYTES 4096

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, GATE_RULES_MAX);
    __type(key, struct gate_key);
    __type(value, struct command_rule);
} gate_rules SEC(".maps");

SHARED_FUNCTION const struct command_rule *command_rule_at(__u64 owner, __u64 program, __u32 number)
{
    struct gate_key key = {program, owner, number};
    return bpf_map_lookup_elem(&gate_rules, &key);
}

SHARED_FUNCTION bool command_read_pointer(__u64 *pointer, __u32 width, __u64 address)
{
    return bpf_probe_read_user(pointer, width == 4 ? 4 : 8, (void *)address) == 0;
}

SHARED_FUNCTION bool command_read_text(char *text, __u32 size, __u64 address)
{
    return bpf_probe_read_user_str(text, size, (void *)address) > 0;
}

/* One for each thread that is starting a program which some rule names. A child does not inherit it. */
struct gate {
    /* Each word ends with a NUL. The verifier wants room after the last. */
    char text[COMMAND_BYTES + COMMAND_BYTES / 2];
    struct command command;
    __u64 file_name;
    __u64 marked;
    /*
     * The last answer, which holds for the same command in this thread. A wrapper becomes the real program,
     * and execvp goes on through PATH after a refusal; neither should ask again.
     */
    __u64 answered;
    __u64 approved;
    __u64 subject; /* all that the open question is about */
    __u64 ticket;
    __u64 shown; /* the digest of the text after its first word, as the question showed it */
    __u64 cursor;
    __u64 digest;
    __u32 argc;   /* zero unless there are arguments to confirm */
    __u32 action; /* what they were judged to need */
    __u32 audit;
    __u32 used;           /* of the text */
    __u32 truncated;      /* that text */
    __u32 first_size;     /* of its first word */
    __u32 asked;          /* about this exec, so not about its interpreter too */
    struct report report; /* here, because the stack is short */
};
/* Linux 7 allocates a task's storage, with its header, from slabs of at most 8 KB. */
_Static_assert(sizeof(struct gate) < 7900, "it would never be allocated");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct gate);
} exec_gates SEC(".maps");

struct timespec64 {
    long long tv_sec;
    long tv_nsec;
} KERNEL_TYPE;

struct inode___timespec {
    struct timespec64 i_ctime;
} KERNEL_TYPE;

struct inode___hidden {
    struct timespec64 __i_ctime;
} KERNEL_TYPE;

struct inode___split {
    long long i_ctime_sec;
    __u32 i_ctime_nsec;
} KERNEL_TYPE;

struct fs_struct {
    struct path pwd;
} KERNEL_TYPE;

struct task_struct___folder {
    struct fs_struct *fs;
} KERNEL_TYPE;

static __always_inline __u64 change_time(void *inode)
{
    struct inode___split *split = inode;
    struct inode___hidden *hidden = inode;
    struct inode___timespec *plain = inode;
    if (bpf_core_field_exists(split->i_ctime_sec))
        return READ_KERNEL(split, i_ctime_sec) << 32 | READ_KERNEL(split, i_ctime_nsec);
    if (bpf_core_field_exists(hidden->__i_ctime))
        return READ_KERNEL(hidden, __i_ctime.tv_sec) << 32 | READ_KERNEL(hidden, __i_ctime.tv_nsec);
    return READ_KERNEL(plain, i_ctime.tv_sec) << 32 | READ_KERNEL(plain, i_ctime.tv_nsec);
}

static __always_inline __u64 current_folder(void)
{
    return (__u64)READ_KERNEL((struct task_struct___folder *)bpf_get_current_task(), fs, pwd.dentry);
}

struct name_scan {
    __u64 address;
    __u64 hash;
    __u64 in_user;
};

static long hash_name_byte(__u32 at, struct name_scan *scan)
{
    __u8 byte = 0;
    if (scan->in_user)
        bpf_probe_read_user(&byte, 1, (void *)(scan->address + at));
    else
        bpf_probe_read_kernel(&byte, 1, (void *)(scan->address + at));
    if (byte)
        scan->hash = byte == '/' ? WORD_SEED : word_hash_step(scan->hash, byte);
    return !byte;
}

/* Sets the hash to that of the path's last name. */
__noinline int hash_name(struct name_scan *given)
{
    if (!given)
        return 0;
    struct name_scan scan = *given;
    bpf_loop(PATH_BYTES, hash_name_byte, &scan, 0);
    given->hash = scan.hash;
    return 0;
}

static __always_inline __u64 argument_at(__u64 array, __u32 number)
{
    __u64 argument = 0;
    __u32 width = in_compat_call() ? 4 : 8;
    bpf_probe_read_user(&argument, width, (void *)(array + (__u64)number * width));
    return argument;
}

/* Where a copy that ends within the text begins. This also shows the verifier how far it can reach. */
static __always_inline char *text_at(struct gate *gate, __u64 start, __u64 *length)
{
    bool early = start < COMMAND_BYTES / 2;
    opaque(start);
    opaque(*length);
    if (early) {
        *length %= COMMAND_BYTES;
        start %= COMMAND_BYTES / 2;
        opaque(start);
    } else {
        *length %= COMMAND_BYTES / 2;
        start %= COMMAND_BYTES;
    }
    return &gate->text[start];
}

static long copy_argument(__u32 number, struct gate **context)
{
    struct gate *gate = *context;
    __u32 start = gate->used % COMMAND_BYTES;
    __u64 argument = gate->command.width ? argument_at(gate->cursor, number) : gate->cursor + start;
    __u64 room = COMMAND_BYTES - 1 - start;
    char *text = text_at(gate, start, &room);
    long length = bpf_probe_read_user_str(text, room, (void *)argument);
    if (length <= 0)
        return 1;
    gate->used = start + length;
    if (!number)
        gate->first_size = length;
    gate->truncated = gate->used >= COMMAND_BYTES - 1;
    return gate->truncated;
}

static long digest_word(__u32 step, struct gate **context)
{
    struct gate *gate = *context;
    __u64 word = 0;
    __u32 at = (gate->cursor + step * sizeof word) % COMMAND_BYTES;
    __builtin_memcpy(&word, &gate->text[at], sizeof word);
    gate->digest = hash_word(gate->digest, word);
    return 0;
}

/* Sets `digest` to that of the text from this byte on. */
__noinline int digest_from(struct gate *gate, __u32 start)
{
    struct machine *machine = the_machine();
    if (!gate || !machine)
        return 0;
    __u32 length = start < gate->used ? gate->used - start : 0;
    __builtin_memset(&gate->text[gate->used % COMMAND_BYTES], 0, sizeof(__u64));
    gate->cursor = start;
    gate->digest = hash_word(machine->name_key, length);
    bpf_loop((length + 7) / 8, digest_word, &gate, 0);
    return 0;
}

/* Copies as much of the command as can be shown, and sets `digest` to that of its arguments. */
__noinline int copy_arguments(struct gate *gate)
{
    if (!gate)
        return 0;
    gate->used = gate->truncated = gate->first_size = 0;
    gate->cursor = gate->command.address;
    bpf_loop(gate->argc, copy_argument, &gate, 0);
    return digest_from(gate, gate->first_size);
}

static __always_inline void describe(const struct launch *launch, struct gate *gate, __u32 rule, __u8 verdict)
{
    struct report *report = &gate->report;
    __builtin_memset(report, 0, sizeof *report);
    report->dentry = launch->dentry;
    report->argv = address_of(gate->text);
    report->number = gate->used;
    report->slot = launch->slot;
    report->rule = rule;
    report->kind = KIND_EXEC;
    report->operation = OP_EXEC;
    report->verdict = verdict;
    report->severity = SEVERITY_WARNING;
}

/* Reports it, and gives the hook's result. */
static __always_inline int tell(const struct launch *launch, struct gate *gate, __u32 rule, __u8 verdict)
{
    describe(launch, gate, rule, verdict);
    send_report(&gate->report);
    return verdict == VERDICT_DENY ? -EACCES : 0;
}

/* Gives an `enum answer`. */
static __always_inline int put_question(const struct launch *launch, struct gate *gate, __u32 rule)
{
    describe(launch, gate, rule, VERDICT_ASK);
    describe_current(&gate->report);
    gate->report.exe = current_folder();
    gate->report.ticket = gate->ticket;
    gate->report.question = QUESTION_COMMAND;
    return ask_supervisor(&gate->report);
}

__noinline int hold_exec(const struct launch *launch, struct gate *gate, __u32 rule)
{
    if (!launch || !gate)
        return -EACCES;
    /* Nobody can approve what cannot be shown. */
    if (gate->truncated)
        return tell(launch, gate, RULE_BOUND, VERDICT_DENY);
    struct inode *inode = READ_KERNEL((struct dentry *)launch->dentry, d_inode);
    __u64 file = hash_word((__u64)inode, change_time(inode));
    digest_from(gate, 0);
    __u64 whole = hash_word(gate->digest, file);
    digest_from(gate, gate->command.match.arguments.bytes ?: gate->first_size);
    __u64 command =
        hash_word(hash_word(gate->digest, current_folder()), rule == RULE_UNEXPECTED ? file : rule);
    __u64 subject = hash_word(command, whole);
    if (gate->answered != command) {
        if (gate->subject != subject)
            gate->ticket = new_ticket();
        gate->subject = subject;
        int answer = put_question(launch, gate, rule);
        if (answer == HOLD_PENDING)
            return restart_call();
        gate->subject = 0;
        gate->answered = command;
        gate->approved = answer == HOLD_ALLOWED;
        if (answer == HOLD_FAILED)
            tell(launch, gate, rule, VERDICT_DENY);
    }
    gate->asked = 1;
    return gate->approved ? 0 : -EACCES;
}

static __always_inline __u8 verdict_of(__u32 action, bool audit)
{
    if (action == COMMAND_FLAG)
        return VERDICT_FLAG;
    if (audit && action != COMMAND_FIRM_DENY)
        return VERDICT_WOULD_DENY;
    return action == COMMAND_ASK ? VERDICT_ASK : VERDICT_DENY;
}

static __always_inline int apply_match(const struct launch *launch, struct gate *gate)
{
    __u32 action = gate->command.match.action;
    __u32 rule = gate->command.match.rule;
    if (action < COMMAND_ASK && launch->must_ask) {
        action = COMMAND_ASK;
        rule = RULE_UNEXPECTED;
    }
    if (action == COMMAND_NONE || (action == COMMAND_ASK && gate->asked))
        return 0;
    copy_arguments(gate);
    __u8 verdict = verdict_of(action, launch->audit);
    if (verdict != VERDICT_ASK)
        return tell(launch, gate, rule, verdict);
    gate->shown = gate->digest;
    return hold_exec(launch, gate, rule);
}

static __always_inline struct gate *current_gate(__u64 flags)
{
    return bpf_task_storage_get(&exec_gates, bpf_get_current_task_btf(), NULL, flags);
}

/* No question has such a ticket. */
static __always_inline __u64 ticket_of_thread(void)
{
    return bpf_get_current_pid_tgid() | 1ULL << 63;
}

/* Task storage can be busy for a moment, and a page of the arguments swapped out. Neither may last. */
__noinline int retry_exec(void)
{
    open_hold(ticket_of_thread());
    return await_answer(ticket_of_thread(), false) == HOLD_PENDING ? restart_call() : -ENOMEM;
}

/* Sets the keys that the program is known by. True if a rule may be about it. */
__noinline int find_keys(struct launch *launch, bool is_interpreter)
{
    if (!launch)
        return true;
    __u64 owner = GATE_OWNER(launch->slot, launch->generation);
    struct name_scan file = {(__u64)READ_KERNEL((struct dentry *)launch->dentry, d_name.name), WORD_SEED,
                             false};
    struct name_scan called = {is_interpreter ? 0 : argument_at(exec_arguments(), 0), WORD_SEED, true};
    hash_name(&file);
    hash_name(&called);
    launch->file_name = file.hash;
    launch->marked = launch->mark == RULE_DEFAULT ? 0 : command_marked_program(owner, launch->mark);
    return launch->must_ask || launch->marked || command_rule_at(owner, file.hash, 0) ||
           command_rule_at(owner, called.hash, 0);
}

/* The script's arguments are not its interpreter's, which so matches only a rule on the whole program. */
static __always_inline void judge_launch(const struct launch *launch, struct gate *gate, bool is_interpreter)
{
    struct command *command = &gate->command;
    command->owner = GATE_OWNER(launch->slot, launch->generation);
    command->address = exec_arguments();
    command->width = in_compat_call() ? 4 : 8;
    command->count = is_interpreter ? 0 : READ_KERNEL((struct linux_binprm *)launch->program, argc);
    command->renamed = false;
    command_judge(command, launch->file_name, launch->marked);
    if (is_interpreter)
        return;
    gate->argc = command->count;
    gate->audit = launch->audit;
    gate->file_name = launch->file_name;
    gate->marked = launch->marked;
    gate->action = command->match.action;
}

__noinline int pass_gate(struct launch *launch)
{
    struct slot *slot = launch ? slot_at(launch->slot) : NULL;
    if (!launch || !slot)
        return -EACCES;
    struct linux_binprm *program = (struct linux_binprm *)launch->program;
    bool is_interpreter = READ_KERNEL(program, interp) != READ_KERNEL(program, filename);
    bool named = find_keys(launch, is_interpreter);
    struct gate *gate = current_gate(named ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
    if (gate && !is_interpreter)
        gate->argc = gate->asked = 0;
    if (!named)
        return read_once(slot->generation) == launch->generation ? 0 : restart_call();
    if (!gate)
        return retry_exec();
    judge_launch(launch, gate, is_interpreter);
    if (gate->command.unreadable)
        return retry_exec();
    __u64 ticket = ticket_of_thread();
    bpf_map_delete_elem(&holds, &ticket);
    return read_once(slot->generation) == launch->generation ? apply_match(launch, gate) : restart_call();
}

static long skip_word(__u32 step, struct gate **context)
{
    return !command_read_word(&(*context)->command);
}

__noinline int judge_again(struct gate *gate, __u64 first_word, __u32 argc)
{
    if (!gate)
        return 0;
    struct command *command = &gate->command;
    command->address = first_word;
    command->count = argc;
    command->width = command->unreadable = command->at.words = command->at.bytes = 0;
    /* Interpreters have put their own words in the place of the first. */
    command->renamed = argc != gate->argc;
    bpf_loop((argc - gate->argc) % EXTRA_WORDS_MAX, skip_word, &gate, 0);
    command->address += command->at.bytes;
    command->count = gate->argc;
    command_judge(command, gate->file_name, gate->marked);
    return 0;
}

/* It is too late to refuse or to ask, so a program whose arguments were changed for the worse is killed. */
__noinline int confirm(const struct launch *launch, struct gate *gate)
{
    if (!launch || !gate)
        return 0;
    __u32 action = gate->command.match.action, rule = gate->command.match.rule;
    if (!gate->command.unreadable && action <= gate->action && !gate->asked)
        return 0;
    copy_arguments(gate);
    if (gate->command.unreadable || (gate->asked && gate->digest != gate->shown)) {
        action = COMMAND_FIRM_DENY;
        rule = RULE_BOUND;
    } else if (action <= gate->action) {
        return 0;
    }
    __u8 verdict = verdict_of(action, gate->audit);
    if (verdict == VERDICT_ASK || verdict == VERDICT_DENY) {
        bpf_send_signal(SIGKILL);
        verdict = VERDICT_DENY;
    }
    tell(launch, gate, rule, verdict);
    return 0;
}

SEC("lsm/bprm_committed_creds")
int BPF_PROG(confirm_arguments, struct linux_binprm *program)
{
    int slot = current_sandbox();
    struct gate *gate = slot == OUTSIDE ? NULL : current_gate(0);
    if (!gate)
        return 0;
    if (gate->argc) {
        struct launch launch = {.dentry = (__u64)READ_KERNEL(program, file, f_path.dentry), .slot = slot};
        judge_again(gate, program->p, program->argc);
        confirm(&launch, gate);
    }
    gate->argc = 0;
    if (!gate->approved)
        bpf_task_storage_delete(&exec_gates, bpf_get_current_task_btf());
    return 0;
}
