/* The system call server's part of programs.h. */
#include <sys/random.h>

#include "fileserver/calls/exec_trace.h"
#include "fileserver/programs.h"
#include "fileserver/thread.h"
#include "hash.h"
#include "lib/base/clock.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/namespace/helper.h"

#define SHEBANG_BYTES 256
/* A script's interpreter may be a script. The kernel goes no deeper. */
#define CHAIN_MAX 6
#define ARGUMENT_BYTES_MAX (8 << 20)
#define HELD_MAX 256
#define ANSWER_MICROSECONDS (5 * MICROSECONDS)

struct program {
    char *path; /* on the host, or else only a name to show */
    char *shebang;
    struct place place;
    uint64_t key;
    uint64_t inode; /* with its device, as the sandbox sees them */
    struct ruling ruling;
};

struct launching {
    const struct held_call *call;
    pid_t process;
    struct program chain[CHAIN_MAX];
    size_t length;
    struct buffer arguments;
    char *path; /* as an interpreter is given it */
};

struct held {
    struct held_call call;
    uint64_t command;
    uint64_t digest; /* of what the person was shown */
};

/* A search of PATH and a wrapper script each come back at once with the same command. */
struct answered {
    pid_t thread;
    uint64_t command;
    uint64_t until;
    bool allowed;
};

static VECTOR(struct held) holds;
static struct answered answers[HELD_MAX];

static void program_clear(struct program *program)
{
    free(program->path);
    free(program->shebang);
}

static void launching_clear(struct launching *launching)
{
    for (size_t i = 0; i < launching->length; i++)
        program_clear(&launching->chain[i]);
    buffer_free(&launching->arguments);
    free(launching->path);
}

/* Secret, so that the sandbox cannot make a second command with the digest of the first. */
static uint64_t digest_key(void)
{
    static uint64_t key;
    while (!key)
        (void)!getrandom(&key, sizeof key, 0);
    return key;
}

static uint64_t inode_of(int fd)
{
    struct statx status = {0};
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status);
    return hash_word(hash_word(hash_word(digest_key(), status.stx_ino), status.stx_dev_major),
                     status.stx_dev_minor);
}

static char *read_shebang(int found)
{
    char start[SHEBANG_BYTES + 1] = "";
    AUTO_CLOSE int fd = open(DESCRIPTOR_PATH(found), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, start, SHEBANG_BYTES) < 2 || strncmp(start, "#!", 2) != 0)
        return NULL;
    return format_text("%.*s", (int)strcspn(start + 2, "\n"), start + 2);
}

/* One with no path on the host lies in memory, or in a filesystem that was mounted inside. */
static int describe(pid_t thread, int inside, struct program *program)
{
    struct statx status;
    program->inode = inode_of(inside);
    program->path = thread_host_path(thread, inside);
    AUTO_CLOSE int outside = program->path ? open_exactly(program->path) : -1;
    int found = outside < 0 ? inside : outside;
    if (read_status(found, "", &status) < 0 || !S_ISREG(status.stx_mode) ||
        !(status.stx_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        program->key = 0;
    else
        program->key = program_key(&status);
    if (program->path) {
        program->place = place_of_path(program->path);
    } else {
        program->path = read_link(AT_FDCWD, DESCRIPTOR_PATH(inside)) ?: copy_text("");
        program->place.state =
            files_state(rules_table(), files_root(rules_table(), PSEUDO_DEVICE(ROOT_ANONYMOUS)));
    }
    if (!program->key)
        return -EACCES;
    if (place_rights(&program->place) & RIGHT_READ || rules_now()->compiled.audit)
        program->shebang = read_shebang(found);
    return 0;
}

static int add_to_chain(struct launching *launching, int folder, const char *path)
{
    AUTO_CLOSE int found = thread_open(launching->call->thread, folder, path);
    if (found < 0 || launching->length == CHAIN_MAX)
        return found < 0 ? found : -ELOOP;
    struct program *program = &launching->chain[launching->length++];
    int result = describe(launching->call->thread, found, program);
    if (result < 0 || !program->shebang)
        return result;
    const char *start = program->shebang + strspn(program->shebang, " \t");
    AUTO_FREE char *interpreter = format_text("%.*s", (int)strcspn(start, " \t"), start);
    return *interpreter ? add_to_chain(launching, AT_FDCWD, interpreter) : 0;
}

static int find_programs(struct launching *launching)
{
    const struct held_call *call = launching->call;
    bool at = call->number == SYS_execveat;
    AUTO_BUFFER struct buffer path = {0};
    int result = thread_read_text(call->thread, call->arguments[at], PATH_MAX, &path);
    if (result < 0)
        return result == -E2BIG ? -ENAMETOOLONG : result;
    if (!*path.data && !(at && call->arguments[4] & AT_EMPTY_PATH))
        return -ENOENT;
    int folder = at ? (int)call->arguments[0] : AT_FDCWD;
    launching->path = folder == AT_FDCWD || *path.data == '/'
                          ? copy_text(path.data)
                          : format_text("/dev/fd/%d%s%s", folder, *path.data ? "/" : "", path.data);
    return add_to_chain(launching, folder, path.data);
}

static int read_arguments(struct launching *launching)
{
    const struct held_call *call = launching->call;
    uint64_t address = call->arguments[call->number == SYS_execveat ? 2 : 1];
    for (uintptr_t argument; address; address += sizeof argument) {
        int result = thread_read(call->thread, address, &argument, sizeof argument);
        if (result < 0 || !argument)
            return result;
        if (launching->arguments.length > ARGUMENT_BYTES_MAX)
            return -E2BIG;
        result = thread_read_text(call->thread, argument, ARGUMENT_BYTES_MAX, &launching->arguments);
        if (result < 0)
            return result;
    }
    return 0;
}

static int weight(enum verdict verdict)
{
    static const int weights[VERDICT_COUNT] = {
        [VERDICT_FLAG] = 1, [VERDICT_WOULD_DENY] = 2, [VERDICT_ASK] = 3, [VERDICT_DENY] = 4};
    return weights[verdict];
}

static void prefer(struct ruling *kept, struct ruling other)
{
    if (weight(other.verdict) > weight(kept->verdict))
        *kept = other;
}

static struct ruling rule_on_command(const struct program *program, const struct buffer *arguments)
{
    VECTOR(char *) words = {0};
    for (size_t at = 0; at < arguments->length; at += strlen(arguments->data + at) + 1)
        vector_push(&words, arguments->data + at);
    vector_push(&words, NULL);
    const struct file_state *state = program->place.state;
    struct decision decision =
        commands_decide(rules_now()->compiled.commands, rules_now()->compiled.audit, program->path,
                        state->flags & FILE_GATED ? state->note_rule : RULE_DEFAULT, words.items);
    free(words.items);
    return (struct ruling){decision.verdict, SEVERITY_WARNING, decision.rule};
}

static void rule_on_program(struct program *program)
{
    struct blob table = rules_table();
    const char *name = basename(program->path);
    const struct file_state *by_place = program->place.state;
    const struct file_state *by_name = files_state(
        table, files_step(table, files_root(table, PSEUDO_DEVICE(ROOT_PROGRAMS)), name, strlen(name)));
    if ((by_place->flags | by_name->flags) & FILE_FLAGGED)
        program->ruling = (struct ruling){VERDICT_FLAG, SEVERITY_WARNING,
                                          (by_place->flags & FILE_FLAGGED ? by_place : by_name)->note_rule};
    if (place_rights(&program->place) & RIGHT_EXPECTED)
        return;
    struct ruling unexpected = program_unexpected(&program->place);
    if (unexpected.verdict != VERDICT_FLAG || !file_set_has(&helper_shared->programs, program->key))
        prefer(&program->ruling, unexpected);
}

static bool is_readable(const struct program *program)
{
    return place_rights(&program->place) & RIGHT_READ ||
           verdict_for(program->place.state->flags & FILE_FIRM_READ) != VERDICT_DENY;
}

static void rule_on_chain(struct launching *launching)
{
    /* The file server refuses one that may not be read, and reports that. */
    for (size_t i = 0; i < launching->length && is_readable(&launching->chain[i]); i++) {
        struct program *program = &launching->chain[i];
        rule_on_program(program);
        /* A script's arguments are not its interpreter's, which so matches only a rule on the whole program.
         */
        prefer(&program->ruling, rule_on_command(program, i ? &(struct buffer){0} : &launching->arguments));
    }
}

static int examine(struct launching *launching)
{
    int result = find_programs(launching);
    if (result == 0)
        result = read_arguments(launching);
    if (result == 0)
        rule_on_chain(launching);
    return result == 0 && !call_waits(launching->call->id) ? -EINTR : result;
}

static bool tell(const struct launching *launching, const struct program *program, uint64_t ticket)
{
    const struct ruling *ruling = &program->ruling;
    return report(&(struct finding){launching->call->thread, KIND_EXEC, OP_EXEC, ruling->verdict,
                                    ruling->severity, ruling->rule, program->path, program->shebang,
                                    .argv = {launching->arguments.data, launching->arguments.length},
                                    .ticket = ticket});
}

/* The same whichever program of the rule's runs it. */
static uint64_t command_digest(const struct launching *launching, const struct program *program)
{
    const struct buffer *arguments = &launching->arguments;
    size_t first = arguments->length ? strlen(arguments->data) + 1 : 0;
    AUTO_CLOSE int folder = thread_open(launching->call->thread, AT_FDCWD, ".");
    uint64_t subject = program->ruling.rule == RULE_UNEXPECTED ? program->key : program->ruling.rule;
    return hash_bytes(hash_word(inode_of(folder), subject), arguments->data + first,
                      arguments->length - first);
}

static uint64_t digest_of(const struct launching *launching, uint64_t command)
{
    uint64_t digest = hash_bytes(command, launching->arguments.data, launching->arguments.length);
    for (size_t i = 0; i < launching->length; i++)
        digest = hash_word(digest, launching->chain[i].key);
    return digest;
}

static uint64_t ticket_of(const struct held_call *call)
{
    return call->id % HELPER_TICKETS + 1;
}

static int hold(const struct launching *launching, struct program *program, uint64_t command)
{
    /* Nobody can approve a command that they are shown only the start of. */
    if (holds.count < HELD_MAX && launching->arguments.length < EVENT_ARGV_MAX &&
        tell(launching, program, ticket_of(launching->call))) {
        vector_push(&holds, (struct held){*launching->call, command, digest_of(launching, command)});
        return CALL_ANSWERED;
    }
    program->ruling = (struct ruling){VERDICT_DENY, SEVERITY_WARNING, RULE_BOUND};
    tell(launching, program, 0);
    return -EACCES;
}

static void add_word(struct buffer *words, const char *word, size_t length)
{
    buffer_add(words, word, length);
    buffer_add(words, "", 1);
}

/* The interpreter, and the rest of the line as one word. */
static void add_shebang(struct buffer *words, const char *line)
{
    line += strspn(line, " \t");
    size_t length = strcspn(line, " \t");
    add_word(words, line, length);
    line += length + strspn(line + length, " \t");
    for (length = strlen(line); length && strchr(" \t", line[length - 1]);)
        length--;
    if (length)
        add_word(words, line, length);
}

/* Of the file and the words that the kernel will start, if nothing changes. */
static uint64_t expected_start(const struct launching *launching)
{
    const struct buffer *arguments = &launching->arguments;
    size_t last = launching->length - 1;
    AUTO_BUFFER struct buffer words = {0};
    for (size_t i = last; i-- > 0;)
        add_shebang(&words, launching->chain[i].shebang);
    const char *first = arguments->length ? arguments->data : "";
    add_word(&words, last ? launching->path : first, strlen(last ? launching->path : first));
    if (arguments->length)
        buffer_add(&words, first + strlen(first) + 1, arguments->length - strlen(first) - 1);
    return hash_bytes(launching->chain[last].inode, words.data, words.length);
}

static void tell_of_chain(const struct launching *launching)
{
    for (const struct program *program = launching->chain; program < launching->chain + launching->length;
         program++) {
        enum verdict verdict = program->ruling.verdict;
        if (verdict == VERDICT_ASK || (verdict != VERDICT_ALLOW && tell(launching, program, 0)))
            file_set_add(&helper_shared->programs, program->key);
    }
}

/* A debugger can make its process run anything in any case. */
static void tell_unconfirmed(const struct launching *launching)
{
    struct program program = launching->chain[0];
    program.ruling = (struct ruling){VERDICT_FLAG, SEVERITY_INFO, RULE_BOUND};
    tell(launching, &program, 0);
}

static int let_through(const struct launching *launching)
{
    tell_of_chain(launching);
    if (exec_trace_start(launching->call, launching->process, expected_start(launching)))
        return CALL_ANSWERED;
    tell_unconfirmed(launching);
    return CALL_GO_ON;
}

static struct program *gravest(struct launching *launching)
{
    struct program *found = launching->chain;
    for (size_t i = 1; i < launching->length; i++)
        if (weight(launching->chain[i].ruling.verdict) > weight(found->ruling.verdict))
            found = &launching->chain[i];
    return found;
}

static void remember(const struct held *held, bool allowed)
{
    answers[held->call.thread % HELD_MAX] = (struct answered){
        held->call.thread, held->command, boot_microseconds() + ANSWER_MICROSECONDS, allowed};
}

static int ask(const struct launching *launching, struct program *program, const struct held *approved)
{
    uint64_t command = command_digest(launching, program);
    if (approved && approved->digest == digest_of(launching, command)) {
        remember(approved, true);
        return let_through(launching);
    }
    const struct answered *last = &answers[launching->call->thread % HELD_MAX];
    if (approved || last->thread != launching->call->thread || last->command != command ||
        boot_microseconds() > last->until)
        return hold(launching, program, command);
    return last->allowed ? let_through(launching) : -EACCES;
}

static int judge_exec(const struct held_call *call, const struct held *approved)
{
    CLEANUP(launching_clear)
    struct launching launching = {.call = call, .process = (pid_t)thread_actor(call->thread).pid};
    if (exec_trace_defers(call, launching.process))
        return CALL_ANSWERED;
    TRY(examine(&launching));
    struct program *program = gravest(&launching);
    if (program->ruling.verdict == VERDICT_ASK)
        return ask(&launching, program, approved);
    if (program->ruling.verdict != VERDICT_DENY)
        return let_through(&launching);
    tell(&launching, program, 0);
    return -EACCES;
}

int programs_judge_exec(const struct held_call *call)
{
    return judge_exec(call, NULL);
}

bool programs_confirm_exec(pid_t process, uint64_t expected)
{
    CLEANUP(launching_clear)
    struct launching started = {.call = &(struct held_call){.thread = process}, .length = 1};
    struct program *program = started.chain;
    AUTO_CLOSE int found = thread_open_program(process);
    thread_arguments(process, &started.arguments);
    /* The kernel hides a program that may be run but not read. */
    if (found < 0) {
        tell_unconfirmed(&started);
        return true;
    }
    if (hash_bytes(inode_of(found), started.arguments.data, started.arguments.length) == expected)
        return true;
    describe(process, found, program);
    rule_on_chain(&started);
    /* It is too late to ask. */
    if (program->ruling.verdict == VERDICT_ASK)
        program->ruling.verdict = VERDICT_DENY;
    if (program->ruling.verdict == VERDICT_DENY)
        tell(&started, program, 0);
    else
        tell_of_chain(&started);
    return program->ruling.verdict != VERDICT_DENY;
}

void programs_answer(uint64_t ticket, bool allow)
{
    for (size_t i = holds.count; i-- > 0;) {
        struct held held = holds.items[i];
        if (ticket && ticket != ticket_of(&held.call))
            continue;
        holds.items[i] = holds.items[--holds.count];
        if (ticket && !allow)
            remember(&held, false);
        call_finish(held.call.id, ticket && !allow ? -EACCES : judge_exec(&held.call, ticket ? &held : NULL));
    }
}

static int judge_mapped(const struct held_call *call, int found)
{
    CLEANUP(program_clear) struct program program = {0};
    describe(call->thread, found, &program);
    struct ruling ruling = program_unexpected(&program.place);
    if (place_rights(&program.place) & RIGHT_EXPECTED ||
        files_header(rules_table())->unexpected != UNEXPECTED_DENY)
        return CALL_GO_ON;
    report(&(struct finding){call->thread, KIND_EXEC, OP_MAP, ruling.verdict, ruling.severity, ruling.rule,
                             .target = program.path});
    return ruling.verdict == VERDICT_DENY ? -EACCES : CALL_GO_ON;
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
        result = found < 0 ? -EACCES : judge_mapped(call, found);
    }
    return result;
}

/* Where unexpected programs are denied, the dynamic loader must not run them either. */
int programs_judge_mapping(const struct held_call *call)
{
    if (call->number != SYS_mmap)
        return judge_protection(call);
    if (call->arguments[3] & MAP_ANONYMOUS)
        return CALL_GO_ON;
    AUTO_CLOSE int found = thread_open(call->thread, (int)call->arguments[4], "");
    return found < 0 ? -EBADF : judge_mapped(call, found);
}
