/* Predicts each step. `why` answers where it has a word for the act, and the shared decisions elsewhere. */
#include "client/explain/verdict.h"
#include "decide_move.h"
#include "differ.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/policy/read/load.h"
#include "lib/vet/git/git.h"

struct prediction {
    int error;
    bool unknown;
    bool vetted;      /* it depends on some content */
    bool quarantines; /* BPF-LSM keeps the file from outsiders until it is vetted */
    struct buffer events;
};

struct named_file {
    const char *path;
    struct stat status;
    const struct file_state *state;
    struct file_facts facts;
};

static struct compiled_policy compiled;
static struct mounts mounts;
static numbers linked_inodes;

static void expect(struct prediction *prediction, const char *target, struct decision decision)
{
    prediction->error = decision.error;
    if (is_event(decision))
        buffer_format(&prediction->events, "\t%s %s %s %s", target, verdict_names[decision.verdict],
                      compiled_rule_name(&compiled, decision.rule), severity_names[decision.severity]);
}

static struct named_file describe(const struct step *step, const char *path)
{
    struct named_file file = {
        path, .state = files_state(compiled.files, files_locate(compiled.files, &mounts, path))};
    bool missing = lstat(path, &file.status) < 0;
    uint64_t writer;
    memcpy(&writer, step->writer, sizeof writer);
    mode_t mode = step->operation == OP_MKDIR     ? S_IFDIR
                  : step->operation == OP_SYMLINK ? S_IFLNK
                                                  : file.status.st_mode;
    file.facts = (struct file_facts){step->operation,
                                     FILE_TYPE(mode),
                                     .audit = compiled.audit,
                                     .missing = missing,
                                     .empty = !file.status.st_size,
                                     .trial_link = step->operation == OP_SYMLINK &&
                                                   strcmp(step->second, TRIAL_LINK) == 0,
                                     .by_writer = is_writer_of(file.state, writer)};
    return file;
}

static bool is_in_history(const struct named_file *file, struct prediction *prediction)
{
    prediction->vetted = true;
    AUTO_FREE char *above = path_folder(file->path);
    AUTO_CLOSE int folder = open(above, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer content = {0};
    return read_regular_file(file->path, VETTED_BYTES_MAX, &content) == 0 &&
           git_history_holds(folder, &content);
}

static bool change_passes(const struct named_file *from, const struct named_file *to,
                          struct prediction *prediction)
{
    prediction->vetted = true;
    if (from->status.st_nlink != 1 || !(to->facts.missing || S_ISREG(to->status.st_mode)))
        return false;
    /* BPF-LSM never trusts a file that has had a second name. */
    vector_foreach (inode, &linked_inodes)
        prediction->unknown |= *inode == (uint32_t)from->status.st_ino;
    AUTO_BUFFER struct buffer before = {0}, after = {0};
    read_regular_file(to->path, VETTED_BYTES_MAX, &before);
    read_regular_file(from->path, VETTED_BYTES_MAX, &after);
    const struct change change = {
        to->path, compiled.workspace, {before.data, before.length}, {after.data, after.length}, &compiled};
    return vetter_check(vetter_at(to->state->vetter), &change, NULL, &(struct error){0}) == 0;
}

static void predict_move(struct named_file *from, struct named_file to, struct prediction *prediction)
{
    to.facts.type = from->facts.type;
    prediction->unknown |= is_reviewed(to.state->review, to.facts.type);
    /* The namespace back end refuses a secret's name as it is looked up, whatever the call. */
    prediction->unknown |= (from->state->flags | to.state->flags) & FILE_SECRET;
    for (enum move_step step = 0; step < MOVE_STEPS && !prediction->error; step++) {
        struct named_file *file = is_about_old_name(step) ? from : &to;
        struct decision decision = move_decide(from->state, &from->facts, to.state, &to.facts, step);
        if (decision.question != QUESTION_CHANGE || !change_passes(from, &to, prediction))
            expect(prediction, file->path, decision);
    }
}

static void predict_both_names(const struct step *step, struct named_file *from,
                               struct prediction *prediction)
{
    struct named_file to = describe(step, step->second);
    AUTO_FREE char *old_folder = path_folder(from->path), *new_folder = path_folder(to.path);
    bool exchange = step->flags & RENAME_EXCHANGE;
    to.facts.replaces = !exchange && strcmp(old_folder, new_folder) == 0;
    prediction->unknown =
        to.facts.missing ? exchange : step->operation == OP_LINK || to.status.st_ino == from->status.st_ino;
    predict_move(from, to, prediction);
    if (exchange)
        predict_move(&to, *from, prediction);
    /* The descriptor stays open, so that no other file gets the number. */
    if (step->operation == OP_LINK && !prediction->error &&
        open(from->path, O_PATH | O_NOFOLLOW | O_CLOEXEC) >= 0)
        numbers_add(&linked_inodes, from->status.st_ino);
}

static void ask_why(const char *action, const struct step *step, struct prediction *prediction)
{
    AUTO_FREE char *command = format_text("%s%s", step->path, step->operation == OP_EXEC ? step->second : "");
    AUTO_STRINGS strings words = split_words(command);
    vector_push(&words, NULL);
    const struct policy_context context = {&compiled, .home = home, .directory = compiled.workspace};
    CLEANUP(explanation_clear) struct explanation explanation;
    if (explanation_make(&context, action, words.items, &explanation, &(struct error){0}) < 0)
        abort();
    explanation.decision.verdict = explanation.verdict;
    /* A connection that a rule allows is no event. */
    bool silent = explanation.kind == KIND_NET && explanation.verdict == VERDICT_ALLOW;
    expect(prediction, explanation.target, silent ? ALLOWED : explanation.decision);
}

static void predict_one_name(struct step *step, struct named_file *file, struct prediction *prediction)
{
    bool opens = step->operation == OP_READ || step->operation == OP_WRITE || step->operation == OP_CREATE;
    struct decision decision = step->operation == OP_WRITE
                                   ? open_decide(file->state, &file->facts, step->flags == O_RDWR, true)
                                   : file_decide(file->state, &file->facts);
    if (decision.question == QUESTION_WRITTEN) {
        prediction->vetted = prediction->quarantines = true;
        /* BPF-LSM refuses this, since it cannot vet what is written through a mapping. */
        prediction->unknown = step->flags == O_RDWR;
        *step->second = '\0';
    } else if (step->operation == OP_CREATE) {
        step->flags = O_EXCL;
        /* In audit mode, other content than a pointer's would be one more event. */
        *step->second = file->state->flags & FILE_VET_AFTER_WRITE ? '\0' : *step->second;
    }
    /* What is held back cannot be seen from here. */
    prediction->unknown |= file->state->flags & FILE_SECRET
                               ? step->operation != OP_READ || *step->writer
                               : is_reviewed(file->state->review, file->facts.type);
    bool passes =
        decision.question == QUESTION_WRITTEN || (decision.question && is_in_history(file, prediction));
    if (opens && !*step->writer && step->flags != O_RDWR)
        ask_why(step->operation == OP_READ ? "read" : "write", step, prediction);
    else if (!passes)
        expect(prediction, file->path, decision);
}

/* It may amend the step, so that its outcome is one that can be predicted. */
static void predict(struct step *step, struct prediction *prediction)
{
    enum operation operation = step->operation;
    if (operation == OP_EXEC || operation == OP_CONNECT) {
        ask_why(operation_names[operation], step, prediction);
        return;
    }
    struct named_file file = describe(step, step->path);
    bool makes = operation == OP_CREATE || operation == OP_MKDIR || operation == OP_SYMLINK;
    bool moves = operation == OP_RENAME || operation == OP_LINK;
    bool follows_link = S_ISLNK(file.status.st_mode) && !moves && operation != OP_REMOVE;
    bool writes_folder = S_ISDIR(file.status.st_mode) && (operation == OP_WRITE || operation == OP_TRUNCATE);
    if (operation == OP_REMOVE && S_ISDIR(file.status.st_mode))
        step->flags = AT_REMOVEDIR;
    if (file.facts.missing != makes || follows_link || writes_folder)
        prediction->unknown = true;
    else if (moves)
        predict_both_names(step, &file, prediction);
    else
        predict_one_name(step, &file, prediction);
}

static int compile(bool audit)
{
    CLEANUP(request_clear)
    struct policy_request request = {.workspace = format_text("%s/arena/work", home),
                                     .audit = audit,
                                     .home = copy_text(home),
                                     .uid = getuid()};
    vector_push(&request.files, format_text("%s/arena.yaml", home));
    vector_push(&request.environment, format_text("PATH=%s", getenv("PATH")));
    CLEANUP(policy_clear) struct policy policy = {0};
    struct error error;
    if (policy_load(&request, &policy, &error) < 0 || policy_compile(&policy, &compiled, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return -1;
    }
    mounts_parse(compiled.mounts, &mounts);
    return 0;
}

static void await_vetting(const char *path)
{
    for (;; usleep(1000)) {
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 || errno != EACCES)
            return;
    }
}

int play(unsigned count, bool audit)
{
    if (compile(audit) < 0)
        return EXIT_FAILURE;
    for (unsigned number = 1; count > 0; number++) {
        struct step step = draw_step();
        struct prediction prediction = {0};
        predict(&step, &prediction);
        AUTO_BUFFER struct buffer events = prediction.events;
        if (prediction.unknown)
            continue;
        step.number = events.length || *step.writer || step.operation == OP_EXEC ? number : 0;
        int found;
        if (write_whole(STDOUT_FILENO, &step, sizeof step) < 0 ||
            read(STDIN_FILENO, &found, sizeof found) != sizeof found)
            return EXIT_FAILURE;
        if (prediction.quarantines)
            await_vetting(step.path);
        /* These are the filesystem's own, which the back ends meet before or after the wall. */
        bool counts = found != ENOTDIR && found != EISDIR && found != ENOTEMPTY && found != EINVAL &&
                      (found != ENOENT || prediction.error == ENOENT) &&
                      !(found == EPERM && step.operation == OP_LINK);
        fprintf(stderr, "%u\t%s\t%s\t%d\t%s %#x %s %s%s\n", step.number, operation_names[step.operation],
                !counts             ? "void"
                : prediction.vetted ? "vetted"
                                    : "plain",
                found, step.writer, step.flags, step.path, step.operation == OP_CREATE ? "" : step.second,
                events.data ?: "");
        if (counts && found != prediction.error) {
            fprintf(stderr, "errno %d, not %d\n", found, prediction.error);
            return EXIT_FAILURE;
        }
        count -= counts;
    }
    return EXIT_SUCCESS;
}
