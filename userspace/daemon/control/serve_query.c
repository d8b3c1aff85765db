/* The requests that change nothing. */

#include "daemon/control/requests.h"
#include "daemon/control/subscriber.h"
#include "lib/base/cgroup.h"
#include "lib/base/clock.h"
#include "lib/base/json_bytes.h"
#include "lib/base/process.h"
#include "lib/compiled_policy/file_edges.h"
#include "lib/compiled_policy/gates.h"

#define COUNTED_PROCESSES_MAX 100000

/* Leaves out the helpers. The command is the eldest of the rest, and is not the process that entered. */
static pid_t find_command(pids *processes)
{
    pid_t command = 0, lowest = 0;
    size_t kept = 0;
    vector_foreach (pid, processes) {
        pid_t inner = process_inner_pid(*pid);
        if (inner <= 1)
            continue;
        processes->items[kept++] = *pid;
        if (!command || inner < lowest) {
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
    pids processes = {0};
    cgroup_processes(saved->placement.cgroup, COUNTED_PROCESSES_MAX, &processes);
    enum backend backend = enforcer_backend(sandbox->supervisor->enforcer);
    pid_t command = backend == BACKEND_NAMESPACE ? find_command(&processes) : saved->pid;
    json_t *json =
        json_pack("{ss ss sI}", "name", saved->name, "id", saved->id, "uid", (json_int_t)saved->user.uid);
    json_object_set_new(json, "pid", json_integer(command ?: processes.count ? processes.items[0] : 0));
    json_object_set_new(json, "processes", json_integer((json_int_t)processes.count));
    json_object_set_new(json, "seconds", json_integer((json_int_t)((now - saved->started) / MICROSECONDS)));
    json_object_set_new(json, "mode", json_string(saved->compiled.audit ? "audit" : "enforce"));
    json_object_set_new(json, "backend", json_string(backend_name(backend)));
    json_object_set_new(json, "attached", json_boolean(sandbox_is_attached(sandbox)));
    json_object_set_new(json, "command", json_from_bytes(saved->command));
    json_object_set_new(json, "workspace", json_from_bytes(saved->compiled.workspace));
    json_object_set_new(json, "cgroup", json_from_bytes(saved->placement.cgroup));
    json_object_set_new(json, "grants", grants_to_json(&saved->grants, now));
    free(processes.items);
    return json;
}

int serve_list(const struct request *request, struct error *)
{
    json_t *list = json_array();
    const struct sandbox *each;
    TAILQ_FOREACH (each, &request->supervisor->sandboxes, link)
        if (each->walls && sandbox_belongs_to(each, &request->call->peer))
            json_array_append_new(list, describe(each));
    call_answer(request->call, json_pack("{so}", "sandboxes", list), -1);
    return 0;
}

static int seal_compiled_policy(struct compiled_policy compiled, bool for_inside)
{
    AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    CLEANUP(strings_clear) strings told = gates_for_inside(&compiled.gates);
    int result = fd < 0 ? -errno : for_inside ? files_rekey(compiled.files, &compiled.files) : 0;
    if (for_inside)
        compiled.gates = told;
    if (result == 0) {
        result = compiled_policy_write(&compiled, fd);
        if (for_inside)
            free(compiled.files.data);
    }
    if (result == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        result = -errno;
    return result < 0 ? result : TAKE(fd, -1);
}

/* All callers share one copy, because its memory counts as the supervisor's for as long as they keep it. */
int serve_policy(const struct request *request, struct error *error)
{
    struct sandbox *sandbox = request->sandbox;
    if (!sandbox->walls)
        return fail(error, ESRCH, "the sandbox is not running");
    bool inside = request->call->peer.inside;
    int *shared = inside ? &sandbox->compiled_policy_for_inside : &sandbox->compiled_policy_for_outside;
    if (*shared < 0)
        *shared = seal_compiled_policy(sandbox->saved.compiled, inside);
    int fd = *shared < 0 ? *shared : fcntl(*shared, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail_system(error, *shared < 0 ? *shared : errno, "cannot send the policy");
    call_answer(request->call, NULL, fd);
    return 0;
}

int serve_subscribe(const struct request *request, struct error *error)
{
    return subscribers_add(request->supervisor, request->call, error);
}
