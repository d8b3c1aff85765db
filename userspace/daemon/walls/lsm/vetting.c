/* The supervisor's side of bpf/file/vet.bpf.c. A worker reads the content, and root sees only its answer. */
#include "daemon/walls/lsm/lsm.h"
#include "lib/base/fd_message.h"
#include "lib/events/pack.h"

#define VETTINGS_MAX 64
#define VETTING_SECONDS 60
/* The user can stop a worker, and the whole supervisor waits here. */
#define LAST_WAIT_MILLISECONDS 2000

struct vetting {
    LIST_ENTRY(vetting) link;
    struct walls *walls;
    struct job *job;
    struct watch watch;
    int channel;
    int file; /* once the worker has shown the right one */
    enum question_kind question;
    uint64_t ticket;
    struct buffer refusal; /* a packed event */
};

bool hold_answer(uint64_t ticket, enum hold_state answer)
{
    struct hold hold = {1000 * (boot_microseconds() + VETTING_SECONDS * MICROSECONDS), answer};
    return map_update(MAP(holds), &ticket, &hold, BPF_EXIST) == 0;
}

static struct mark mark_of(int file)
{
    struct mark mark = {0};
    map_lookup(MAP(marks), &file, &mark);
    return mark;
}

static void vetting_free(struct vetting *vetting)
{
    LIST_REMOVE(vetting, link);
    job_cancel(vetting->job);
    watch_stop(&vetting->watch);
    close_descriptor(&vetting->channel);
    close_descriptor(&vetting->file);
    buffer_free(&vetting->refusal);
    free(vetting);
}

static void lift_quarantine(const struct vetting *vetting)
{
    map_delete(MAP(holds), &vetting->ticket);
    bool quarantined = mark_of(vetting->file).quarantine != 0;
    map_delete(MAP(marks), &vetting->file);
    if (quarantined)
        __atomic_fetch_sub(&enforcer.machine->quarantined, 1, __ATOMIC_SEQ_CST);
}

static void conclude(struct vetting *vetting, struct vet_message *message)
{
    struct event event;
    event_unpack(&vetting->refusal, &event);
    bool lifted = vetting->question != QUESTION_HISTORY && event.verdict == VERDICT_WOULD_DENY;
    if (message->result < 0 && vetting->question != QUESTION_HISTORY) {
        message->reason[sizeof message->reason - 1] = '\0';
        event.detail = message->reason;
        event.verdict = lifted ? VERDICT_WOULD_DENY : VERDICT_DENY;
        enforcer.spec.on_event(vetting->walls->spec.owner, &event);
    }
    if (vetting->question == QUESTION_WRITTEN)
        lift_quarantine(vetting);
    else
        hold_answer(vetting->ticket, message->result == 0 || lifted ? HOLD_ALLOWED : HOLD_REFUSED);
}

static void take_message(void *context)
{
    struct vetting *vetting = context;
    struct vet_message message;
    AUTO_CLOSE int file = -1;
    bool heard = fd_message_receive(vetting->channel, &message, sizeof message, &file, 1) >= 0;
    struct mark mark = file < 0 ? (struct mark){0} : mark_of(file);
    if (vetting->file < 0 && file >= 0 && mark.ticket == vetting->ticket && !mark.quarantine) {
        vetting->file = TAKE(file, -1);
        if (vetting->question == QUESTION_WRITTEN)
            hold_answer(vetting->ticket, HOLD_ALLOWED);
        return;
    }
    /* If the worker died, a file that is being written stays in quarantine. */
    if (heard && vetting->file >= 0)
        conclude(vetting, &message);
    else
        hold_answer(vetting->ticket, HOLD_FAILED);
    vetting_free(vetting);
}

static int start_worker(struct vetting *vetting, const struct described_record *report)
{
    const struct walls *walls = vetting->walls;
    const struct job_spec spec = {
        .name = JOB_VET,
        .user = walls->spec.user,
        .arguments =
            json_pack("{si si so so sb}", "question", vetting->question, "vetter", report->record->number,
                      "path", json_from_bytes(report->event.target), "sibling", json_from_bytes(report->text),
                      "lifted", report->record->verdict == VERDICT_WOULD_DENY),
        .saved = &(struct saved_state){.compiled = walls->compiled},
        .mount_namespace = walls->spec.mount_namespace,
        .seconds = vetting->question == QUESTION_WRITTEN ? 0 : VETTING_SECONDS,
    };
    TRY(vetting->channel = job_start_with_channel(spec, &vetting->job, NO_ERROR));
    watch_descriptor(&vetting->watch, vetting->channel, EPOLLIN, take_message, vetting);
    return 0;
}

void vetting_start(struct walls *walls, const struct described_record *report)
{
    const struct record *record = report->record;
    hold_answer(record->ticket, HOLD_PENDING);
    size_t running = 0;
    struct vetting *vetting;
    LIST_FOREACH (vetting, &walls->vettings, link) {
        if (vetting->ticket == record->ticket)
            return;
        running++;
    }
    vetting = allocate(1, sizeof *vetting);
    *vetting = (struct vetting){
        .walls = walls, .channel = -1, .file = -1, .question = record->question, .ticket = record->ticket};
    event_pack(&report->event, &vetting->refusal);
    LIST_INSERT_HEAD(&walls->vettings, vetting, link);
    /* A container's git is the agent's own program, and would run outside the walls. */
    bool foreign =
        record->question == QUESTION_HISTORY && walls->spec.running && walls->spec.mount_namespace >= 0;
    if (running >= VETTINGS_MAX || foreign || start_worker(vetting, report) < 0) {
        hold_answer(record->ticket, HOLD_FAILED);
        vetting_free(vetting);
    }
}

void vetting_finish(struct walls *walls, bool ended)
{
    int wait = LAST_WAIT_MILLISECONDS;
    for (struct vetting *vetting; (vetting = LIST_FIRST(&walls->vettings));) {
        struct pollfd channel = {vetting->channel, POLLIN, 0};
        if (ended && vetting->question == QUESTION_WRITTEN && vetting->file >= 0 &&
            shutdown(vetting->channel, SHUT_WR) == 0 && poll(&channel, 1, TAKE(wait, wait / 2)) > 0) {
            take_message(vetting);
            continue;
        }
        /* The call asks again, of the next supervisor. */
        map_delete(MAP(holds), &vetting->ticket);
        vetting_free(vetting);
    }
}
