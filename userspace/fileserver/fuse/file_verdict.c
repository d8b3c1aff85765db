#include "fileserver/fuse/file_verdict.h"

#include "decide_move.h"
#include "fileserver/fuse/holding.h"
#include "fileserver/report.h"
#include "fileserver/thread.h"

struct judged_file {
    const struct subject *subject;
    const struct file_state *state;
    enum volume_kind kind;
    struct file_facts facts;
};

/* With the facts that its place gives. */
static struct judged_file locate(const struct subject *subject, enum operation operation, mode_t mode)
{
    struct place place = place_of(subject);
    return (struct judged_file){
        subject,
        place.state,
        place.kind,
        {operation, FILE_TYPE(mode), .audit = rules_now()->compiled.audit, .owned = place.owned}};
}

static uint64_t program_name_of(pid_t thread)
{
    AUTO_FREE char *program = thread_link(thread, "exe");
    const char *name = program ? basename(program) : "";
    uint64_t start = 0;
    memcpy(&start, name, strnlen(name, sizeof start));
    return start;
}

/* With all the facts. Those that take a look at the thread are gathered only where they can matter. */
static struct judged_file describe(const struct subject *subject, enum operation operation, mode_t mode)
{
    struct judged_file file = locate(subject, operation, mode);
    const struct file_state *state = file.state;
    bool mounts = subject->fd < 0
                      ? state->flags & (FILE_PLACEHOLDER | FILE_VETTED)
                      : state->flags & FILE_ANCESTOR && !(file_rights(state, file.facts.owned) & RIGHT_LIST);
    file.facts.creates = subject->creates;
    file.facts.missing = subject->fd < 0;
    file.facts.empty = subject->status->stx_size == 0;
    file.facts.nested = mounts && thread_is_nested(subject->thread);
    file.facts.trial_link = subject->link_target && strcmp(subject->link_target, TRIAL_LINK) == 0;
    file.facts.by_writer = has_own_writer(state) && is_writer_of(state, program_name_of(subject->thread));
    return file;
}

static int enforce(const struct judged_file *file, struct decision decision, const char *detail)
{
    if (!is_event(decision))
        return 0;
    AUTO_BUFFER struct buffer path = {0};
    subject_path(file->subject, &path);
    report_decision(decision, (struct finding){file->subject->thread, KIND_FILE, file->facts.operation,
                                               .target = path.data, .text = detail});
    return -decision.error;
}

/* What is written in place is vetted later, by judge_draft. */
static int ask_and_enforce(struct judged_file *file, struct decision decision)
{
    if (decision.question == QUESTION_HISTORY && is_harmless_secret(file->subject)) {
        file->facts.harmless = true;
        return 0;
    }
    return decision.question == QUESTION_WRITTEN ? 0 : enforce(file, decision, NULL);
}

/* Neither a policy nor audit mode opens the host's /proc, or lets the kernel's other files be changed. */
static int guard_kernel_files(struct judged_file file)
{
    if (file.kind != VOLUME_PROCESSES && (file.kind != VOLUME_KERNEL || file.facts.operation == OP_READ))
        return 0;
    file.facts.audit = true;
    struct decision firm = file_denial(file.state, &file.facts);
    return enforce(&file, firm.error ? firm : ESCAPE_DENIED, NULL);
}

int judge(const struct subject *subject, enum operation operation)
{
    struct judged_file file = describe(subject, operation, subject->status->stx_mode);
    TRY(guard_kernel_files(file));
    return ask_and_enforce(&file, file_decide(file.state, &file.facts));
}

int judge_opening(const struct subject *subject, bool reads, bool writes)
{
    struct judged_file file = describe(subject, writes ? OP_WRITE : OP_READ, subject->status->stx_mode);
    TRY(guard_kernel_files(file));
    return ask_and_enforce(&file, open_decide(file.state, &file.facts, reads, writes));
}

int judge_lookup(const struct subject *subject, struct stand_in *stand_in)
{
    struct judged_file file = describe(subject, OP_READ, subject->status->stx_mode);
    struct decision decision = stat_decide(file.state, &file.facts);
    if (!decision.error || (decision.question && is_harmless_secret(subject)))
        return 0;
    stand_in->is_given = decision.question && file.facts.by_writer && find_stand_in(subject, stand_in);
    /* Any other call would fail here too, and never be heard of. */
    file.facts.looks = stand_in->is_given || thread_only_looks(subject->thread);
    int result = enforce(&file, file_denial(file.state, &file.facts), NULL);
    /* `why` must tell a hidden file from none, as it can on the other back end. */
    bool is_why = file.facts.looks && program_name_of(subject->thread) == WORD("agentgua");
    return stand_in->is_given ? 0 : is_why ? -EACCES : result;
}

bool is_unlisted(struct node *folder, int fd, const char *name)
{
    struct statx status;
    AUTO_CLOSE int found =
        has_secret_name(folder, name) && !is_aside(folder, name) ? open_name(fd, name) : -1;
    if (found < 0 || read_status(found, "", &status) < 0)
        return false;
    const struct subject subject = {0, folder, name, found, .status = &status};
    struct judged_file file = locate(&subject, OP_READ, status.stx_mode);
    struct decision decision = stat_decide(file.state, &file.facts);
    return decision.error && (!decision.question || !is_harmless_secret(&subject));
}

void report_hidden_names(const struct subject *folder)
{
    struct node *node = node_find(folder->node, folder->name);
    AUTO_STRINGS strings names = node ? folder_names(folder->fd, ".") : (strings){0};
    vector_foreach (name, &names)
        if (is_unlisted(node, folder->fd, *name)) {
            const struct subject subject = {folder->thread, node, *name, folder->fd,
                                            .status = folder->status};
            struct judged_file file = locate(&subject, OP_REMOVE, S_IFREG);
            enforce(&file, file_denial(file.state, &file.facts), NULL);
        }
}

int judge_move(const struct subject *from, const struct subject *to, enum operation operation, bool exchange,
               int *lease)
{
    struct judged_file old = describe(from, operation, from->status->stx_mode);
    struct judged_file new = describe(to, operation, from->status->stx_mode);
    new.facts.replaces = !exchange && from->node == to->node;
    TRY(guard_kernel_files(new) ?: guard_kernel_files(old));
    for (enum move_step step = 0; step < MOVE_STEPS; step++) {
        struct decision decision = move_decide(old.state, &old.facts, new.state, &new.facts, step);
        struct error error;
        if (decision.question != QUESTION_CHANGE)
            TRY(ask_and_enforce(is_about_old_name(step) ? &old : &new, decision));
        else if (vet_rename(from, to, new.state->vetter, lease, &error) < 0)
            TRY(enforce(&new, decision, error.text));
    }
    return 0;
}

int judge_escape(const struct subject *subject, enum operation operation)
{
    return enforce(&(struct judged_file){subject, .facts.operation = operation}, ESCAPE_DENIED, NULL);
}

bool is_plainly_allowed(struct node *node, enum operation operation)
{
    const struct subject subject = {.node = node};
    struct judged_file file = locate(&subject, operation, node->type);
    return file.kind < VOLUME_KERNEL && !is_event(file_decide(file.state, &file.facts));
}

bool link_is_closed(const struct subject *link)
{
    struct place place = place_of(link);
    return !may_follow_link(place.state, place.owned);
}

int judge_following(const struct subject *link)
{
    struct judged_file file = locate(link, OP_READ, S_IFLNK);
    return enforce(&file, file_denial(file.state, &file.facts), NULL);
}

/* The writer, and the history of a secret, were judged when the file was opened. */
static struct decision decide_content(struct judged_file *file)
{
    file->facts.by_writer = file->facts.harmless = true;
    struct decision decision = file_decide(file->state, &file->facts);
    return decision.error || decision.question ? decision : ALLOWED;
}

bool writes_need_judging(const struct subject *subject)
{
    struct judged_file file = locate(subject, OP_WRITE, S_IFREG);
    return is_event(decide_content(&file));
}

int judge_draft(const struct subject *subject, struct buffer *content)
{
    struct judged_file file = locate(subject, OP_WRITE, S_IFREG);
    struct decision decision = decide_content(&file);
    struct error error;
    if (!decision.question)
        return enforce(&file, decision, NULL);
    return content && vet_content(subject, file.state->vetter, content, &error) < 0
               ? enforce(&file, decision, error.text)
               : 0;
}
