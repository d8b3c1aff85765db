/* The supervisor's side of QUESTION_STAND_IN. worker/stand_in.c does the work. */
#include "daemon/walls/lsm/lsm.h"
#include "lib/base/cgroup.h"
#include "lib/base/process.h"

#define STAND_INS_MAX 32
#define STAND_IN_SECONDS 20

static struct stand_in {
    struct job *job;
    uint64_t ticket;
} running[STAND_INS_MAX];

static void on_done(void *context, int result, struct blob, const struct error *)
{
    const struct stand_in *stand_in = context;
    /* That call is over, and the thread's next one asks afresh. */
    if (result == 0)
        map_delete(MAP(holds), &stand_in->ticket);
    else
        hold_answer(stand_in->ticket, HOLD_REFUSED);
}

/* The descriptor stays with that thread, whoever gets its number next. */
static int open_thread(const struct walls *walls, pid_t thread)
{
    AUTO_CLOSE int folder = open(PROC_PATH(thread, ""), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *sandbox = read_link(AT_FDCWD, DESCRIPTOR_PATH(walls->spec.cgroup)), *cgroup = NULL;
    bool is_inside = folder >= 0 && sandbox && path_within(sandbox, cgroup_mount()) &&
                     cgroup_of_process(thread, &cgroup) == 0 &&
                     path_within(cgroup, sandbox + strlen(cgroup_mount()));
    return is_inside ? TAKE(folder, -1) : -1;
}

void stand_in_start(struct walls *walls, const struct described_record *report)
{
    struct stand_in *unused = NULL;
    for (struct stand_in *each = running; each < running + STAND_INS_MAX; each++)
        unused = each->job ? unused : each;
    uint64_t ticket = report->record->ticket;
    /* A container's git is the agent's own program, and would run outside the walls. */
    bool is_foreign = walls->spec.running && walls->spec.mount_namespace >= 0;
    AUTO_CLOSE int thread = unused && !is_foreign ? open_thread(walls, (pid_t)report->record->actor.tid) : -1;
    if (thread < 0) {
        hold_answer(ticket, HOLD_FAILED);
        return;
    }
    unused->ticket = ticket;
    const struct job_spec spec = {
        .name = JOB_STAND_IN,
        .user = walls->spec.user,
        .arguments = json_pack("{so}", "path", json_from_bytes(report->event.target)),
        .saved = &(struct saved_state){.compiled = walls->compiled},
        .file = thread,
        .mount_namespace = walls->spec.mount_namespace,
        .seconds = STAND_IN_SECONDS,
        .done = on_done,
        .context = unused,
    };
    hold_answer(ticket, job_start(&spec, &unused->job, NO_ERROR) == 0 ? HOLD_PENDING : HOLD_FAILED);
    struct event event = report->event;
    enforcer.spec.on_event(walls->spec.owner, &event);
}
