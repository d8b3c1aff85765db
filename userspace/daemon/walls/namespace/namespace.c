/* The namespace back end, as the enforcer sees it: a helper for each sandbox judges, and reports to the ring.
 */

#include "daemon/walls/backend.h"
#include "daemon/walls/claim_jobs.h"
#include "daemon/walls/namespace/helper_control.h"
#include "lib/base/cgroup.h"
#include "lib/base/sha256.h"
#include "lib/base/spawn.h"
#include "lib/namespace/file_set.h"
#include "lib/namespace/mount_plan.h"
#include "lib/namespace/requirements.h"

#define CLAIMS_PREFIX RUN_DIRECTORY "/helpers/claims-"

/* A command cannot start unless it is behind the helper, so that needs no proof here. */
static int check_machine(struct error *error)
{
    TRY(program_open(PROGRAM_NAMESPACE_SETUP, error));
    TRY(program_open(PROGRAM_FILESERVER, error));
    AUTO_CLOSE int device = open(FUSE_DEVICE, O_RDWR | O_CLOEXEC);
    return device < 0 ? fail_system(error, errno,
                                    "the namespace back end needs " FUSE_DEVICE " (try 'modprobe fuse')")
                      : 0;
}

static uint64_t id_of(const struct walls *walls)
{
    return walls->slot->id ?: cgroup_id(walls->spec.cgroup);
}

/* Whoever was asked about a held call is gone. */
static void raise_walls(struct walls *walls, bool standing)
{
    if (standing)
        helper_answer(id_of(walls), 0, false);
}

static int stage(struct walls *walls, const struct compiled_policy *compiled, uint32_t generation,
                 struct error *error)
{
    if (walls->spec.running)
        return fail(error, ENOTSUP,
                    "attach needs the bpf-lsm back end, because a running process cannot be moved into "
                    "namespaces; 'agentguard doctor' says how to turn it on");
    if (compiled->demands_lsm)
        return fail(error, ENOTSUP,
                    "the policy says 'backend: bpf-lsm', and the namespace back end is in use; 'agentguard "
                    "doctor' says how to turn on BPF-LSM");
    int result =
        compiled == walls->spec.compiled ? 0 : plan_check_change(walls->spec.compiled, compiled, error);
    return result < 0 ? result : helper_publish(id_of(walls), compiled, generation, error);
}

/* The file set that the helpers of one user and workspace map, or -1. It is kept while that is open or
 * mapped. */
static int open_claims(const struct walls *walls)
{
    const char *workspace = walls->compiled.workspace;
    AUTO_FREE char *path =
        format_text(CLAIMS_PREFIX "%u-%s", walls->spec.user->uid, SHA256_HEX(workspace, strlen(workspace)));
    AUTO_CLOSE int set = -1;
    /* Another supervisor may prune it before we have the lock. */
    for (struct stat status = {0}; !status.st_nlink;) {
        close_descriptor(&set);
        set = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (set < 0 || flock(set, LOCK_SH) < 0 || fstat(set, &status) < 0)
            return -1;
    }
    claims_file_describe(path, walls->spec.user, &walls->compiled.temp_roots);
    return ftruncate(set, sizeof(struct file_set)) < 0 || futimens(set, NULL) < 0 ? -1 : TAKE(set, -1);
}

static int start(struct walls *walls, struct error *error)
{
    AUTO_CLOSE int claims = open_claims(walls);
    const struct helper_spec spec = {
        .cgroup = walls->spec.cgroup,
        .user = walls->spec.user,
        .mount_namespace = walls->spec.mount_namespace,
        .reports = bpf_program__fd(enforcer.bpf->progs.relay_report),
        .claims = claims,
        .grants_user_namespace = walls->spec.grants_user_namespace,
    };
    return helper_start(id_of(walls), &spec, error);
}

/* A staged compiled policy is in force at once, so one that is given up must be replaced by the one before.
 */
static void retire(struct walls *walls, uint32_t generation)
{
    if (walls->generation && generation > walls->generation)
        helper_publish(id_of(walls), walls->spec.compiled, walls->generation, NO_ERROR);
}

static void answer(struct walls *walls, uint64_t ticket, bool allow)
{
    helper_answer(id_of(walls), ticket, allow);
}

static void release(struct walls *walls, bool ended)
{
    if (!ended)
        return;
    helper_remove(id_of(walls));
    claims_files_prune(CLAIMS_PREFIX "*", JOB_CHECK_FILE_SET);
}

static void sweep(void)
{
    helper_sweep();
    claims_files_prune(CLAIMS_PREFIX "*", JOB_CHECK_FILE_SET);
}

const struct backend_steps NAMESPACE_STEPS = {
    .kind = BACKEND_NAMESPACE,
    .open = check_machine,
    .raise = raise_walls,
    .stage = stage,
    .start = start,
    .retire = retire,
    .consider = reports_ask,
    .answer = answer,
    .release = release,
    .sweep = sweep,
};
