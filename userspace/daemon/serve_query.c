/* The requests that change nothing. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cgroup.h"
#include "base/clock.h"
#include "base/json_bytes.h"
#include "daemon/requests.h"
#include "daemon/subscriber.h"
#include "namespace/thread.h"
#include "policy/file_layout.h"
#include "policy/gates.h"

#define COUNTED_PROCESSES_MAX 100000

/* Leaves out the helpers. The command is the eldest of the rest, and is not the process that entered. */
static pid_t find_command(pids *processes)
{
    pid_t command = 0, lowest = 0;
    size_t kept = 0;
    vector_foreach (pid, processes) {
        pid_t inner = thread_inner_pid(*pid);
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
    const struct charter *charter = &sandbox->charter;
    uint64_t now = boot_microseconds();
    pids processes = {0};
    cgroup_processes(charter->placement.cgroup, COUNTED_PROCESSES_MAX, &processes);
    enum backend backend = enforcer_backend(sandbox->supervisor->enforcer);
    pid_t command = backend == BACKEND_NAMESPACE ? find_command(&processes) : charter->pid;
    json_t *json = json_pack("{ss ss sI}", "name", charter->name, "id", charter->id, "uid",
                             (json_int_t)charter->user.uid);
    json_object_set_new(json, "pid", json_integer(command ?: processes.count ? processes.items[0] : 0));
    json_object_set_new(json, "processes", json_integer((json_int_t)processes.count));
    json_object_set_new(json, "seconds", json_integer((json_int_t)((now - charter->started) / MICROSECONDS)));
    json_object_set_new(json, "mode", json_string(charter->image.audit ? "audit" : "enforce"));
    json_object_set_new(json, "backend", json_string(backend_name(backend)));
    json_object_set_new(json, "attached", json_boolean(sandbox_is_attached(sandbox)));
    json_object_set_new(json, "command", json_from_bytes(charter->command));
    json_object_set_new(json, "workspace", json_from_bytes(charter->image.workspace));
    json_object_set_new(json, "cgroup", json_from_bytes(charter->placement.cgroup));
    json_object_set_new(json, "grants", grants_to_json(&charter->grants, now));
    free(processes.items);
    return json;
}

int serve_list(const struct request *request, struct error *error)
{
    (void)error;
    json_t *list = json_array();
    const struct sandbox *each;
    TAILQ_FOREACH (each, &request->supervisor->sandboxes, link)
        if (each->walls && sandbox_belongs_to(each, &request->call->peer))
            json_array_append_new(list, describe(each));
    call_answer(request->call, json_pack("{so}", "sandboxes", list), -1);
    return 0;
}

static int seal_image(struct image image, bool for_inside)
{
    AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    CLEANUP(strings_clear) strings told = gates_for_inside(&image.gates);
    int result = fd < 0 ? -errno : for_inside ? lay_out_with_new_key(image.files, &image.files) : 0;
    if (for_inside)
        image.gates = told;
    if (result == 0) {
        result = image_write(&image, fd);
        if (for_inside)
            free(image.files.data);
    }
    if (result == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        result = -errno;
    return result < 0 ? result : TAKE(fd, -1);
}

/* All callers share one copy, because its memory counts as the supervisor's for as long as they keep it. */
int serve_image(const struct request *request, struct error *error)
{
    struct sandbox *sandbox = request->sandbox;
    if (!sandbox->walls)
        return fail(error, ESRCH, "the sandbox is not running");
    bool inside = request->call->peer.inside;
    int *shared = inside ? &sandbox->image_for_inside : &sandbox->image_for_outside;
    if (*shared < 0)
        *shared = seal_image(sandbox->charter.image, inside);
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
