/*
 * Matches a program's arguments against the rules on commands, and holds the exec if one of them asks. A gate
 * stops mistakes: a copy of the program under another name is not recognised.
 *
 * The arguments are read from the caller's memory, which another thread can change. So the kernel's own copy
 * is judged too once that is in place, before the program's first instruction.
 */
#include "exec/exec.h"
#include "shared/hold.h"

#include "command_rule.h"

#define SIGKILL 9
#define EXTRA_WORDS_MAX 16
/* Of a command, as an event or a question shows it. */
#define COMMAND_BYTES EVENT_ARGV_MAX
#define PATH_BYTES 4096

MAP(gate_rules, HASH, GATE_RULES_MAX, struct gate_key, struct command_rule, BPF_F_NO_PREALLOC);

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

MAP(exec_gates, TASK_STORAGE, 0, int, struct gate, BPF_F_NO_PREALLOC);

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
    bool in_user;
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

/* The key of a path's last name. */
__noinline __u64 key_of_name(__u64 path, bool in_user)
{
    struct name_scan scan = {path, WORD_SEED, in_user};
    bpf_loop(PATH_BYTES, hash_name_byte, &scan, 0);
    return scan.hash;
}

static __always_inline __u64 argument_at(__u64 array, __u32 number)
{
    __u64 argument = 0;
    command_read_pointer(&argument, pointer_width(), array + (__u64)number * pointer_width());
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

/* Gives an `enum answer`. */
static __always_inline int ask_for_approval(const struct exec *exec, struct gate *gate)
{
    struct report *report = &gate->report;
    *report =
        REPORT(exec->slot, KIND_EXEC, OP_EXEC, exec->decision, .dentry = exec->dentry, .argv = exec->words,
               .number = exec->words_size, .ticket = gate->ticket, .question = QUESTION_COMMAND);
    describe_current(report);
    report->exe = current_folder();
    return ask_supervisor(report);
}

__noinline int hold_exec(struct exec *exec, struct gate *gate)
{
    if (!exec || !gate)
        return -EACCES;
    __u32 rule = exec->decision.rule;
    struct inode *inode = READ_KERNEL((struct dentry *)exec->dentry, d_inode);
    __u64 file = hash_word((__u64)inode, change_time(inode));
    gate->shown = gate->digest;
    digest_from(gate, 0);
    __u64 whole = hash_word(gate->digest, file);
    digest_from(gate, gate->command.match.arguments.bytes ?: gate->first_size);
    __u64 command =
        hash_word(hash_word(gate->digest, current_folder()), rule == RULE_UNEXPECTED ? file : rule);
    __u64 subject = hash_word(command, whole);
    int answer = HOLD_REFUSED;
    if (gate->answered != command) {
        if (gate->subject != subject)
            gate->ticket = new_ticket();
        gate->subject = subject;
        answer = ask_for_approval(exec, gate);
        if (answer == HOLD_PENDING)
            return restart_call();
        gate->subject = 0;
        gate->answered = command;
        gate->approved = answer == HOLD_ALLOWED;
    }
    gate->asked = 1;
    /* The supervisor reports the answers that it gives. */
    exec->decision = answer == HOLD_FAILED ? without_answer(exec->decision) : ALLOWED;
    return gate->approved || answer == HOLD_FAILED ? 0 : -EACCES;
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
__noinline int retry_exec(struct exec *exec)
{
    open_hold(ticket_of_thread());
    if (!exec || await_answer(ticket_of_thread(), false) == HOLD_PENDING)
        return restart_call();
    exec->decision = UNCHECKED_EXEC_DENIED;
    exec->decision.error = ENOMEM;
    return 0;
}

/* The key of the program's place, or zero. */
__noinline __u64 key_of_mark(__u64 owner, __u32 mark)
{
    return mark == RULE_DEFAULT ? 0 : command_marked_program(owner, mark);
}

__noinline int has_rules(__u64 owner, __u64 program)
{
    return command_rule_at(owner, program, 0) != NULL;
}

static __always_inline void copy_for_report(struct exec *exec, struct gate *gate)
{
    copy_arguments(gate);
    exec->words = address_of(gate->text);
    exec->words_size = gate->used;
}

__noinline int apply_match(struct exec *exec, struct gate *gate)
{
    if (!exec || !gate)
        return -EACCES;
    __u64 ticket = ticket_of_thread();
    bpf_map_delete_elem(&holds, &ticket);
    const struct command_match *match = &gate->command.match;
    exec->decision = exec_decide(&exec->facts, command_decide(match->action, match->rule, exec->facts.audit));
    if (exec->decision.question && gate->asked)
        exec->decision = ALLOWED;
    if (is_event(exec->decision))
        copy_for_report(exec, gate);
    /* Nobody can approve what cannot be shown. */
    if (exec->decision.question && gate->truncated)
        exec->decision = UNCHECKED_EXEC_DENIED;
    return 0;
}

__noinline int apply_command_rules(struct exec *exec)
{
    struct slot *slot = exec ? slot_at(exec->slot) : NULL;
    if (!exec || !slot)
        return -EACCES;
    struct linux_binprm *program = (struct linux_binprm *)exec->program;
    bool is_interpreter = READ_KERNEL(program, interp) != READ_KERNEL(program, filename);
    __u64 owner = GATE_OWNER(exec->slot, exec->generation);
    __u64 file_name = key_of_name((__u64)READ_KERNEL((struct dentry *)exec->dentry, d_name.name), false);
    __u64 marked = key_of_mark(owner, exec->mark);
    bool named = exec->decision.question || marked || has_rules(owner, file_name) ||
                 has_rules(owner, key_of_name(is_interpreter ? 0 : argument_at(exec_arguments(), 0), true));
    struct gate *gate = current_gate(named ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);
    if (gate && !is_interpreter)
        gate->argc = gate->asked = 0;
    if (!named)
        return read_once(slot->generation) == exec->generation ? 0 : restart_call();
    if (!gate)
        return retry_exec(exec);

    struct command *command = &gate->command;
    command->owner = owner;
    command->address = exec_arguments();
    command->width = pointer_width();
    /* The script's arguments are not its interpreter's, which so matches only a rule on the whole program. */
    command->count = is_interpreter ? 0 : READ_KERNEL(program, argc);
    command->renamed = false;
    command_judge(command, file_name, marked);
    if (!is_interpreter) {
        gate->argc = command->count;
        gate->audit = exec->facts.audit;
        gate->file_name = file_name;
        gate->marked = marked;
        gate->action = command->match.action;
    }
    if (command->unreadable)
        return retry_exec(exec);
    if (read_once(slot->generation) != exec->generation)
        return restart_call();
    apply_match(exec, gate);
    return exec->decision.question ? hold_exec(exec, gate) : 0;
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
__noinline int confirm(struct exec *exec, struct gate *gate)
{
    if (!exec || !gate)
        return 0;
    const struct command *command = &gate->command;
    if (!command->unreadable && command->match.action <= gate->action && !gate->asked)
        return 0;
    copy_for_report(exec, gate);
    if (command->unreadable || (gate->asked && gate->digest != gate->shown))
        exec->decision = UNCHECKED_EXEC_DENIED;
    else if (command->match.action > gate->action)
        exec->decision =
            without_answer(command_decide(command->match.action, command->match.rule, gate->audit));
    else
        return 0;
    if (exec->decision.error)
        bpf_send_signal(SIGKILL);
    report_exec(exec, OP_EXEC);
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
        struct exec exec = {.dentry = (__u64)READ_KERNEL(program, file, f_path.dentry), .slot = slot};
        judge_again(gate, program->p, program->argc);
        confirm(&exec, gate);
    }
    gate->argc = 0;
    if (!gate->approved)
        bpf_task_storage_delete(&exec_gates, bpf_get_current_task_btf());
    return 0;
}
