#include "fileserver/programs.h"

#include <sys/random.h>

#include "fileserver/report.h"
#include "fileserver/system.h"
#include "fileserver/thread.h"

void exec_clear(struct exec *exec)
{
    for (size_t i = 0; i < exec->length; i++) {
        free(exec->chain[i].path);
        free(exec->chain[i].shebang);
    }
    buffer_free(&exec->arguments);
    free(exec->path);
}

uint64_t inode_digest(int fd)
{
    static uint64_t key;
    while (!key)
        (void)!getrandom(&key, sizeof key, 0);
    struct statx status = {0};
    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status);
    return hash_word(hash_word(hash_word(key, status.stx_ino), status.stx_dev_major), status.stx_dev_minor);
}

static uint64_t program_key(const struct statx *status)
{
    struct identity identity = identity_of(status);
    return hash_word(file_key(&identity), status_digest(status)) | 1ULL << 63;
}

static bool is_readable(const struct place *place)
{
    const struct file_facts facts = {OP_READ, .audit = rules_now()->compiled.audit};
    return file_rights(place->state, place->owned) & RIGHT_READ || !file_denial(place->state, &facts).error;
}

/* One with no path on the host lies in memory, or in a filesystem that was mounted inside. */
int exec_add_file(struct exec *exec, int fd)
{
    char *path = thread_host_path(exec->thread, fd);
    const struct file_state *anonymous =
        files_state(rules_table(), files_root(rules_table(), PSEUDO_DEVICE(ROOT_ANONYMOUS)));
    struct place place = path ? place_of_path(path) : (struct place){.state = anonymous};
    bool is_real = path && (!(place.state->review & REVIEW_CONTENT) || is_same_file(fd, path));
    AUTO_CLOSE int outside = is_real ? open_exactly(path) : -1;
    struct exec_file *program = &exec->chain[exec->length++];
    *program = (struct exec_file){path ?: read_link(AT_FDCWD, DESCRIPTOR_PATH(fd)) ?: copy_text(""), .place = place,
                                  .inode = inode_digest(fd), .decision = ALLOWED};
    int found = outside < 0 ? fd : outside;
    struct statx status;
    if (read_status(found, "", &status) < 0 || !S_ISREG(status.stx_mode) ||
        !(status.stx_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return -EACCES;
    program->key = program_key(&status);
    program->shebang = is_readable(&place) ? read_shebang(DESCRIPTOR_PATH(found)) : NULL;
    return 0;
}

int exec_add_path(struct exec *exec, int folder, const char *path)
{
    AUTO_CLOSE int found = thread_open(exec->thread, folder, path);
    TRY(found < 0 ? found : exec->length == EXEC_CHAIN_MAX ? -ELOOP : exec_add_file(exec, found));
    AUTO_FREE char *interpreter = interpreter_of(exec->chain[exec->length - 1].shebang);
    return interpreter ? exec_add_path(exec, AT_FDCWD, interpreter) : 0;
}

void exec_decide_chain(struct exec *exec)
{
    VECTOR(char *) words = {0};
    for (size_t at = 0; at < exec->arguments.length; at += strlen(exec->arguments.data + at) + 1)
        vector_push(&words, exec->arguments.data + at);
    vector_push(&words, NULL);
    /* The file server refuses one that may not be read, and reports that. */
    for (size_t i = 0; i < exec->length && is_readable(&exec->chain[i].place); i++) {
        struct exec_file *program = &exec->chain[i];
        program->decision = program_decide(&rules_now()->compiled, program->place.state, program->place.owned,
                                           program->path, i ? NULL : words.items);
    }
    free(words.items);
}

bool exec_report(const struct exec *exec, const struct exec_file *program, uint64_t ticket)
{
    return report_decision(
        program->decision,
        (struct finding){exec->thread, KIND_EXEC, OP_EXEC, .target = program->path, .text = program->shebang,
                         .argv = {exec->arguments.data, exec->arguments.length}, .ticket = ticket});
}

/* The set tells the file server which programs were let through. A second key says that one was flagged. */
void exec_report_chain(const struct exec *exec)
{
    for (const struct exec_file *program = exec->chain; program < exec->chain + exec->length; program++) {
        struct decision decision = program->decision;
        bool once = decision.verdict == VERDICT_FLAG && decision.rule == RULE_UNEXPECTED;
        if (once && file_set_has(&helper_shared->programs, program->key ^ 1))
            continue;
        if (!decision.question && !exec_report(exec, program, 0))
            continue;
        file_set_add(&helper_shared->programs, program->key);
        if (once)
            file_set_add(&helper_shared->programs, program->key ^ 1);
    }
}

static void add_word(struct buffer *words, const char *word, size_t length)
{
    buffer_add(words, word, length);
    buffer_add(words, "", 1);
}

/* The interpreter, and the rest of the line as one word. */
static void add_shebang(struct buffer *words, const char *line)
{
    size_t length = strcspn(line, " \t");
    add_word(words, line, length);
    line += length + strspn(line + length, " \t");
    for (length = strlen(line); length && strchr(" \t", line[length - 1]);)
        length--;
    if (length)
        add_word(words, line, length);
}

uint64_t exec_expected_start(const struct exec *exec)
{
    const struct buffer *arguments = &exec->arguments;
    size_t last = exec->length - 1;
    AUTO_BUFFER struct buffer words = {0};
    for (size_t i = last; i-- > 0;)
        add_shebang(&words, exec->chain[i].shebang);
    const char *first = arguments->length ? arguments->data : "";
    add_word(&words, last ? exec->path : first, strlen(last ? exec->path : first));
    if (arguments->length)
        buffer_add(&words, first + strlen(first) + 1, arguments->length - strlen(first) - 1);
    return hash_bytes(exec->chain[last].inode, words.data, words.length);
}

int programs_judge_open(const struct subject *program)
{
    struct place place = place_of(program);
    struct program_facts facts = program_facts_of(rules_table(), place.state, place.owned, "");
    struct decision decision = unexpected_decide(&facts);
    uint64_t key = program_key(program->status);
    if (!is_event(decision) ||
        (decision.verdict != VERDICT_DENY && file_set_has(&helper_shared->programs, key)))
        return 0;
    AUTO_BUFFER struct buffer path = {0};
    subject_path(program, &path);
    if (report_decision(without_answer(decision),
                        (struct finding){program->thread, KIND_EXEC, OP_EXEC, .target = path.data}) &&
        !decision.error)
        file_set_add(&helper_shared->programs, key);
    return -decision.error;
}

int programs_judge_code(pid_t thread, int fd)
{
    AUTO_EXEC struct exec mapped = {.thread = thread};
    exec_add_file(&mapped, fd);
    const struct place *place = &mapped.chain->place;
    struct program_facts facts = program_facts_of(rules_table(), place->state, place->owned, "");
    struct decision decision = mapping_decide(&facts);
    report_decision(decision, (struct finding){thread, KIND_EXEC, OP_MAP, .target = mapped.chain->path});
    return -decision.error;
}
