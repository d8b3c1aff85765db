/* The supervisor's side of bpf/file/vet.bpf.c. A job reads the content; root sees only its finding. */
#include <bpf/bpf.h>

#include "agentguard.skel.h"
#include "daemon/walls/lsm/lsm.h"
#include "lib/base/clock.h"
#include "lib/base/fd_message.h"
#include "worker/vet.h"

#define VETTINGS_MAX 64
#define VETTING_SECONDS 60
/* The user can stop a job, and the whole supervisor waits here. */
#define LAST_WAIT_MILLISECONDS 2000

struct vetting {
    struct vetting *next;
    struct walls *walls;
    struct inspection *inspection; /* until the job is forked */
    struct job *job;
    sd_event_source *source;
    int channel;
    int file; /* once the job has shown the right one */
    enum question_kind question;
    uint64_t ticket;
    struct event refusal; /* owns its target, rule and exe */
};

bool hold_answer(const struct walls *walls, uint64_t ticket, enum answer answer)
{
    struct hold hold = {1000 * (boot_microseconds() + VETTING_SECONDS * MICROSECONDS), answer};
    return bpf_map_update_elem(bpf_map__fd(walls->enforcer->bpf->maps.holds), &ticket, &hold, BPF_EXIST) == 0;
}

static struct mark mark_of(const struct walls *walls, int file)
{
    struct mark mark = {0};
    bpf_map_lookup_elem(bpf_map__fd(walls->enforcer->bpf->maps.marks), &file, &mark);
    return mark;
}

static void vetting_free(struct vetting *vetting)
{
    struct vetting **link = &vetting->walls->vettings;
    while (*link != vetting)
        link = &(*link)->next;
    *link = vetting->next;
    job_cancel(vetting->job);
    sd_event_source_disable_unref(vetting->source);
    close_descriptor(&vetting->channel);
    close_descriptor(&vetting->file);
    free((char *)vetting->refusal.target);
    free((char *)vetting->refusal.rule);
    free((char *)vetting->refusal.exe);
    free(vetting);
}

static void lift_quarantine(const struct vetting *vetting)
{
    struct enforcer *enforcer = vetting->walls->enforcer;
    bpf_map_delete_elem(bpf_map__fd(enforcer->bpf->maps.holds), &vetting->ticket);
    bool quarantined = mark_of(vetting->walls, vetting->file).quarantine != 0;
    bpf_map_delete_elem(bpf_map__fd(enforcer->bpf->maps.marks), &vetting->file);
    if (quarantined)
        __atomic_fetch_sub(&enforcer->machine->quarantined, 1, __ATOMIC_SEQ_CST);
}

static void conclude(struct vetting *vetting, struct finding *finding)
{
    struct walls *walls = vetting->walls;
    bool lifted = vetting->question == QUESTION_CHANGE && vetting->refusal.verdict == VERDICT_WOULD_DENY;
    if (finding->result < 0 && vetting->question != QUESTION_HISTORY) {
        finding->reason[sizeof finding->reason - 1] = '\0';
        /* The handler points the event at masked text. */
        struct event event = vetting->refusal;
        event.detail = finding->reason;
        event.verdict = lifted ? VERDICT_WOULD_DENY : VERDICT_DENY;
        walls->enforcer->spec.on_event(walls->spec.owner, &event);
    }
    if (vetting->question == QUESTION_POINTER)
        lift_quarantine(vetting);
    else
        hold_answer(walls, vetting->ticket, finding->result == 0 || lifted ? HOLD_ALLOWED : HOLD_REFUSED);
}

/* Takes one message. False if the vetting is over, and freed. */
static bool advance(struct vetting *vetting)
{
    struct finding finding;
    int file = -1;
    bool heard = fd_message_receive(vetting->channel, &finding, sizeof finding, &file, 1) >= 0;
    if (heard && vetting->file < 0 && file >= 0) {
        struct mark mark = mark_of(vetting->walls, file);
        if (mark.ticket == vetting->ticket && !mark.quarantine) {
            vetting->file = file;
            if (vetting->question == QUESTION_POINTER)
                hold_answer(vetting->walls, vetting->ticket, HOLD_ALLOWED);
            return true;
        }
    }
    close_descriptor(&file);
    /* If the job died, a file that is being written stays in quarantine. */
    if (heard && vetting->file >= 0)
        conclude(vetting, &finding);
    else
        hold_answer(vetting->walls, vetting->ticket, HOLD_FAILED);
    vetting_free(vetting);
    return false;
}

static int on_message(sd_event_source *, int, uint32_t, void *vetting)
{
    advance(vetting);
    return 0;
}

static int work(void *vetting, int output, struct error *error)
{
    return inspect(((struct vetting *)vetting)->inspection, output, error);
}

static void on_job_end(void *vetting, int, struct blob, const struct error *)
{
    ((struct vetting *)vetting)->job = NULL;
}

static int launch(struct vetting *vetting)
{
    const struct walls *walls = vetting->walls;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    vetting->channel = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    const struct job_spec spec = {
        .user = walls->spec.user,
        .mount_namespace = walls->spec.mount_namespace,
        .channel = far_end,
        .seconds = vetting->question == QUESTION_POINTER ? 0 : VETTING_SECONDS,
        .work = work,
        .done = on_job_end,
        .context = vetting,
    };
    sd_event *loop = walls->enforcer->spec.loop;
    int result = job_start(loop, &spec, &vetting->job, &(struct error){0});
    return result < 0
               ? result
               : sd_event_add_io(loop, &vetting->source, vetting->channel, EPOLLIN, on_message, vetting);
}

void vetting_start(struct walls *walls, const struct notice *notice)
{
    const struct record *record = notice->record;
    hold_answer(walls, record->ticket, HOLD_PENDING);
    size_t running = 0;
    for (const struct vetting *other = walls->vettings; other; other = other->next, running++)
        if (other->ticket == record->ticket)
            return;

    struct inspection inspection = {record->question, vetter_at(record->number), notice->event.target,
                                    notice->text, walls->spec.compiled};
    struct vetting *vetting = allocate(1, sizeof *vetting);
    *vetting = (struct vetting){.next = walls->vettings,
                                .walls = walls,
                                .channel = -1,
                                .file = -1,
                                .inspection = &inspection,
                                .question = record->question,
                                .ticket = record->ticket,
                                .refusal = notice->event};
    walls->vettings = vetting;
    vetting->refusal.target = copy_text(notice->event.target);
    vetting->refusal.rule = copy_text(notice->event.rule);
    vetting->refusal.exe = copy_text(notice->event.exe);
    /* A container's git is the agent's own program, and would run outside the walls. */
    bool foreign =
        record->question == QUESTION_HISTORY && walls->spec.running && walls->spec.mount_namespace >= 0;
    int result = running < VETTINGS_MAX && !foreign ? launch(vetting) : -EBUSY;
    vetting->inspection = NULL;
    if (result < 0) {
        hold_answer(walls, record->ticket, HOLD_FAILED);
        vetting_free(vetting);
    }
}

void vetting_finish(struct walls *walls, bool ended)
{
    for (int wait = LAST_WAIT_MILLISECONDS; walls->vettings;) {
        struct vetting *vetting = walls->vettings;
        struct pollfd channel = {vetting->channel, POLLIN, 0};
        if (ended && vetting->question == QUESTION_POINTER && vetting->file >= 0 &&
            shutdown(vetting->channel, SHUT_WR) == 0 && poll(&channel, 1, TAKE(wait, wait / 2)) > 0) {
            advance(vetting);
            continue;
        }
        /* The call asks again, of the next supervisor. */
        bpf_map_delete_elem(bpf_map__fd(walls->enforcer->bpf->maps.holds), &vetting->ticket);
        vetting_free(vetting);
    }
}
