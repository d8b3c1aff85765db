#include "fileserver/fuse/file_verdict.h"

#include "fileserver/fuse/vetting.h"
#include "fileserver/report.h"
#include "fileserver/thread.h"

static uint8_t type_of(mode_t mode)
{
    return S_ISREG(mode)   ? TYPE_REGULAR
           : S_ISDIR(mode) ? TYPE_FOLDER
           : S_ISLNK(mode) ? TYPE_LINK
                           : TYPE_SPECIAL;
}

static bool is_trial_link(const struct subject *link)
{
    AUTO_FREE char *target = link->link_target ? copy_text(link->link_target) : read_link(link->fd, "");
    return target && strcmp(target, TRIAL_LINK) == 0;
}

static struct file_facts facts_of(const struct subject *file, const struct place *place)
{
    mode_t mode = file->status->stx_mode;
    bool guarded = place->state->flags & (FILE_PLACEHOLDER | FILE_VETTED);
    return (struct file_facts){
        .type = type_of(mode),
        .owned = place->owned,
        .placeholder =
            guarded && (file->fd < 0 ? thread_is_nested(file->thread) : file->status->stx_size == 0),
        .nested = place->state->flags & FILE_ANCESTOR && !(place_rights(place) & RIGHT_LIST) &&
                  thread_is_nested(file->thread),
        .trial_link = S_ISLNK(mode) && is_trial_link(file),
    };
}

static void tell(const struct subject *subject, struct finding finding)
{
    AUTO_BUFFER struct buffer path = {0};
    subject_path(subject, &path);
    finding.thread = subject->thread;
    finding.kind = KIND_FILE;
    finding.target = path.data;
    report(&finding);
}

static int refuse_as(const struct subject *subject, enum operation operation, struct refusal refusal,
                     const char *detail)
{
    enum verdict verdict = verdict_for(refusal.firm);
    tell(subject, (struct finding){.operation = operation,
                                   .verdict = verdict,
                                   .severity = refusal.severity,
                                   .rule = refusal.rule,
                                   .text = detail});
    return verdict == VERDICT_DENY ? -EACCES : 0;
}

static int refuse(const struct subject *subject, const struct place *place, enum operation operation,
                  const char *detail)
{
    return refuse_as(subject, operation, file_refusal(place->state, operation), detail);
}

/* Neither a policy nor audit mode opens these. */
static int guard_kernel(const struct subject *subject, const struct place *place, enum operation operation)
{
    if (place->kind != VOLUME_PROCESSES && (place->kind != VOLUME_KERNEL || operation == OP_READ))
        return 0;
    struct refusal refusal = file_refusal(place->state, operation);
    return refusal.firm ? refuse_as(subject, operation, refusal, NULL) : judge_escape(subject, operation);
}

static void note_change(const struct subject *subject, const struct place *place, enum operation operation)
{
    bool changes = operation == OP_WRITE || operation == OP_CREATE || operation == OP_RENAME ||
                   operation == OP_TRUNCATE || operation == OP_LINK || operation == OP_SYMLINK;
    if (changes && place->state->flags & FILE_RUNS_LATER)
        tell(subject, (struct finding){.operation = operation,
                                       .verdict = VERDICT_ALLOW,
                                       .severity = SEVERITY_INFO,
                                       .rule = place->state->note_rule});
}

static bool is_upheld(enum file_answer answer, const struct subject *subject, const struct place *place)
{
    if (answer == ANSWER_IF_VETTED && !is_for_one_program(place->state->vetter))
        return true;
    if (answer == ANSWER_IF_HISTORY && subject->fd >= 0)
        return history_holds(subject, subject->fd);
    /* What git writes to a pointer is vetted as it is written. */
    if (answer == ANSWER_IF_HISTORY || answer == ANSWER_IF_VETTED)
        return thread_runs_git(subject->thread, place->state->vetter);
    return answer == ANSWER_ALLOW;
}

int judge(const struct subject *subject, enum operation operation)
{
    struct place place = place_of(subject);
    struct file_facts facts = facts_of(subject, &place);
    TRY(guard_kernel(subject, &place, operation));
    if (!is_upheld(file_decide(place.state, operation, &facts), subject, &place))
        return refuse(subject, &place, operation, NULL);
    note_change(subject, &place, operation);
    return 0;
}

bool is_plainly_allowed(struct node *file, enum operation operation)
{
    struct place place = place_of(&(struct subject){.node = file});
    const struct file_facts facts = {.type = type_of(file->type), .owned = place.owned};
    return place.kind < VOLUME_KERNEL && file_decide(place.state, operation, &facts) == ANSWER_ALLOW &&
           (operation == OP_READ || !(place.state->flags & FILE_RUNS_LATER));
}

int judge_escape(const struct subject *subject, enum operation operation)
{
    return refuse_as(subject, operation, (struct refusal){RULE_ISOLATION, SEVERITY_CRITICAL, true}, NULL);
}

bool link_is_closed(const struct subject *link)
{
    struct place place = place_of(link);
    return place.state->flags & FILE_DEAD_END || (place.state->flags & FILE_SECRET && !place.owned);
}

int judge_following(const struct subject *link)
{
    struct place place = place_of(link);
    return refuse(link, &place, OP_READ, NULL);
}

static int judge_source(const struct subject *from, const struct place *to, const struct file_facts *new,
                        enum operation operation)
{
    struct place place = place_of(from);
    struct file_facts old = facts_of(from, &place);
    TRY(guard_kernel(from, &place, operation));
    enum file_answer answer = file_decide_source(place.state, &old, to->state, new, operation);
    if (answer != ANSWER_CROSS && is_upheld(answer, from, &place))
        return 0;
    /* Audit mode lets no file out from under its rules, because firm ones may lie beneath. */
    if (answer != ANSWER_CROSS && refuse(from, &place, operation, NULL) < 0)
        return -EACCES;
    tell(from,
         (struct finding){
             .operation = operation, .verdict = VERDICT_DENY, .severity = SEVERITY_INFO, .rule = RULE_MOVE});
    return -EXDEV;
}

int judge_move(const struct subject *from, const struct subject *to, enum operation operation, int *lease)
{
    struct place place = place_of(to);
    struct file_facts facts = facts_of(from, &place);
    facts.placeholder = false;
    enum file_answer answer = file_decide(place.state, operation, &facts);
    if (answer == ANSWER_IF_HISTORY && history_holds(to, from->fd) &&
        (to->fd < 0 || history_holds(to, to->fd)))
        answer = ANSWER_ALLOW;
    int result = guard_kernel(to, &place, operation);
    if (result == 0 && answer != ANSWER_ALLOW && answer != ANSWER_IF_VETTED)
        result = refuse(to, &place, operation, NULL);
    if (result == 0)
        result = judge_source(from, &place, &facts, operation);
    struct error error;
    if (result == 0 && answer == ANSWER_IF_VETTED &&
        vet_rename(from, to, place.state->vetter, lease, &error) < 0)
        result = refuse(to, &place, operation, error.text);
    if (result == 0)
        note_change(to, &place, operation);
    return result;
}

static enum file_answer decide_writing(const struct place *place)
{
    return file_decide(place->state, OP_WRITE,
                       &(struct file_facts){.type = TYPE_REGULAR, .owned = place->owned});
}

bool writes_need_judging(const struct subject *subject)
{
    struct place place = place_of(subject);
    enum file_answer answer = decide_writing(&place);
    bool enforced = verdict_for(place.state->flags & FILE_FIRM_WRITE) == VERDICT_DENY;
    return enforced && (answer == ANSWER_DENY || answer == ANSWER_IF_VETTED);
}

static int refuse_content(const struct subject *file, const struct place *place, const char *detail)
{
    return refuse(file, place, OP_WRITE, detail);
}

int judge_drafting(const struct subject *file)
{
    struct place place = place_of(file);
    return decide_writing(&place) == ANSWER_DENY ? refuse_content(file, &place, NULL) : 0;
}

int judge_draft(const struct subject *file, struct buffer *content)
{
    struct place place = place_of(file);
    struct error error;
    if (decide_writing(&place) != ANSWER_IF_VETTED)
        return judge_drafting(file);
    return vet_content(file, place.state->vetter, content, &error) < 0
               ? refuse_content(file, &place, error.text)
               : 0;
}
