/* The requests that change nothing. */
#include "daemon/requests/requests.h"
#include "lib/base/cgroup.h"
#include "lib/base/process.h"

#define COUNTED_PROCESSES_MAX 100000
#define EXPORT_SECONDS 60

/* Leaves out the helpers. The command is the eldest of the rest, and is not the process that entered. */
static pid_t find_command(pids *processes)
{
    pid_t command = 0, lowest = INT_MAX;
    size_t kept = 0;
    vector_foreach (pid, processes) {
        pid_t inner = process_inner_pid(*pid);
        if (inner > 1)
            processes->items[kept++] = *pid;
        if (inner > 1 && inner < lowest) {
            command = *pid;
            lowest = inner;
        }
    }
    processes->count = kept;
    return command;
}

static json_t *describe(const struct sandbox *sandbox)
{
    const struct saved_state *saved = &sandbox->saved;
    uint64_t now = boot_microseconds();
    AUTO_VECTOR pids processes = {0};
    cgroup_processes(saved->placement.cgroup, COUNTED_PROCESSES_MAX, &processes);
    pid_t command = enforcer_backend() == BACKEND_NAMESPACE ? find_command(&processes) : saved->pid;
    return json_pack("{ss ss sI si si sI ss ss sb so so so so}", "name", saved->name, "id", saved->id, "uid",
                     (json_int_t)saved->user.uid, "pid",
                     command
                         ?: processes.count ? processes.items[0]
                                            : 0,
                     "processes", (int)processes.count, "seconds",
                     (json_int_t)((now - saved->started) / MICROSECONDS), "mode",
                     saved->compiled.audit ? "audit" : "enforce", "backend", backend_name(enforcer_backend()),
                     "attached", sandbox_is_attached(sandbox), "command", json_from_bytes(saved->command),
                     "workspace", json_from_bytes(saved->compiled.workspace), "cgroup",
                     json_from_bytes(saved->placement.cgroup), "grants", grants_to_json(&saved->grants, now));
}

int serve_list(struct call *call, struct sandbox *, struct error *)
{
    json_t *list = json_array();
    FOREACH_SANDBOX (each)
        if (each->walls && sandbox_belongs_to(each, &call->peer))
            json_array_append_new(list, describe(each));
    call_answer(call, json_pack("{so}", "sandboxes", list), -1);
    return 0;
}

int serve_subscribe(struct call *call, struct sandbox *, struct error *error)
{
    return supervisor_subscribe(call, error);
}

/* All callers share one copy, because its memory counts as the supervisor's for as long as they keep it. */
static void answer_waiting(struct policy_copy *copy, int result, const struct error *error)
{
    AUTO_VECTOR calls waiting = TAKE(copy->waiting, (calls){0});
    vector_foreach (call, &waiting) {
        if (result < 0)
            call_refuse(*call, result, error);
        else
            call_answer(*call, NULL, fcntl(copy->fd, F_DUPFD_CLOEXEC, 0));
    }
}

static void on_exported(void *context, int result, struct blob output, const struct error *said)
{
    struct policy_copy *copy = context;
    struct error error = *said;
    AUTO_CLOSE int fd = memfd_create("policy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (result == 0 && (write_whole(fd, output.data, output.size) < 0 ||
                        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0))
        result = fail_system(&error, errno, "cannot send the policy");
    copy->fd = result == 0 ? TAKE(fd, -1) : 0;
    answer_waiting(copy, result, &error);
}

static void serve_copy(struct sandbox *sandbox, bool inside)
{
    struct policy_copy *copy = &sandbox->copies[inside];
    struct error error;
    if (copy->job || !copy->waiting.count)
        return;
    int result = sandbox->walls ? 0 : fail(&error, ESRCH, "the sandbox is not running");
    if (result == 0 && !copy->fd) {
        const struct job_spec spec = {.name = JOB_EXPORT,
                                      .user = &sandbox->saved.user,
                                      .arguments = json_pack("{sb}", "inside", inside),
                                      .saved = &(struct saved_state){.compiled = sandbox->saved.compiled},
                                      .seconds = EXPORT_SECONDS,
                                      .done = on_exported,
                                      .context = copy};
        result = job_start(&spec, &copy->job, &error);
    }
    if (!copy->job)
        answer_waiting(copy, result, &error);
}

int serve_policy(struct call *call, struct sandbox *sandbox, struct error *)
{
    vector_push(&sandbox->copies[call->peer.inside].waiting, call);
    serve_copy(sandbox, call->peer.inside);
    return 0;
}

/* At each stage the policy may be another, or none. */
void policy_copies_observe(struct sandbox *sandbox)
{
    for (size_t inside = 0; inside < COUNT_OF(sandbox->copies); inside++) {
        struct policy_copy *copy = &sandbox->copies[inside];
        job_cancel(copy->job);
        if (copy->fd)
            close(TAKE(copy->fd, 0));
        serve_copy(sandbox, inside);
    }
}
