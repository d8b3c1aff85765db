/* Between runs the kernel holds no claim on a temp name, so a file does. */
#include "daemon/walls/claim_jobs.h"
#include "daemon/walls/lsm/lsm.h"
#include "lib/base/cgroup.h"
#include "lib/base/sha256.h"
#include "lib/protocol/stored_claim.h"

#define CLAIMS_DIRECTORY "/var/lib/agentguard/temp"
#define JOB_SECONDS 60

/* Whoever makes a released name next leaves no trace in the kernel's cache. */
static void forget_cached_owners(void)
{
    __atomic_fetch_add(&enforcer.machine->epoch, 1, __ATOMIC_SEQ_CST);
}

static bool is_claim_of(const void *, const void *owner, void *wanted)
{
    return *(const uint64_t *)owner == *(const uint64_t *)wanted;
}

static void forget_claims(uint64_t owner)
{
    map_sweep(MAP(claims), is_claim_of, &owner);
    forget_cached_owners();
}

static struct walls *sibling_of(const struct walls *walls)
{
    FOREACH_WALLS (other)
        if (other != walls && other->slot->temp_owner == walls->slot->temp_owner)
            return other;
    return NULL;
}

/* An attached cgroup may have temp folders of its own, which we cannot see. */
static uint64_t owner_of(const struct walls *walls)
{
    AUTO_FREE char *identity =
        format_text("%u %" PRIu64 " %s", walls->spec.user->uid,
                    walls->spec.running ? cgroup_id(walls->spec.cgroup) : 0, walls->compiled.workspace);
    char *digest = SHA256_HEX(identity, strlen(identity));
    digest[2 * sizeof(uint64_t)] = '\0';
    return strtoull(digest, NULL, 16);
}

static bool note_folders(struct claim_job *job)
{
    AUTO_BUFFER struct buffer file = {0};
    if (read_regular_file(job->path, CLAIMS_FILE_MAX, &file) < 0)
        return false;
    const struct stored_claim *claims = (const void *)file.data;
    for (size_t i = 0; i < file.length / sizeof *claims; i++)
        map_update(MAP(temp_folders), &(__u32){claims[i].name.folder_inode % TEMP_FOLDER_CELLS},
                   &(__u32){true}, BPF_ANY);
    return true;
}

static void conclude_restore(struct claim_job *job, int result, struct blob)
{
    /* A worker that was cut short may have left a claim unchecked. */
    if (result < 0)
        forget_claims(job->owner);
    forget_cached_owners();
}

static bool note_count(struct claim_job *job)
{
    int index = members_find(job->sandbox);
    job->before = index < 0 ? 0 : enforcer.slots[index].temp_claims;
    return index >= 0;
}

/* The sandbox has gone on making and removing names meanwhile. */
static void conclude_sweep(struct claim_job *job, int result, struct blob output)
{
    int index = members_find(job->sandbox);
    forget_cached_owners();
    if (index >= 0 && result == 0)
        __atomic_fetch_add(&enforcer.slots[index].temp_claims,
                           output.size / sizeof(struct stored_claim) - job->before, __ATOMIC_SEQ_CST);
}

/* A claims file that is lost or cut short closes files, and opens none. */
static void store(struct claim_job *job, int result, struct blob output)
{
    forget_claims(job->owner);
    if (result < 0)
        return;
    claims_file_remove(job->path);
    if (output.size == 0 || make_folders(CLAIMS_DIRECTORY, 0700) < 0)
        return;
    AUTO_CLOSE int file = open(job->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    write_whole(file, output.data, output.size);
    claims_file_describe(job->path, &job->user, &job->folders);
}

static const struct claim_job_type RESTORE = {JOB_RESTORE_CLAIMS, note_folders, conclude_restore, JOB_SECONDS,
                                              true};
static const struct claim_job_type SWEEP = {JOB_SWEEP_CLAIMS, note_count, conclude_sweep, JOB_SECONDS, false};
/* It ends by taking the owner's claims out of the kernel, a new sandbox's too. */
static const struct claim_job_type STORE = {JOB_LIST_CLAIMS, NULL, store, JOB_SECONDS, true};

void claims_restore(struct walls *walls, bool standing)
{
    walls->has_claims = standing;
    if (!standing)
        *walls->slot = (struct slot){.temp_owner = owner_of(walls)};
    if (walls->spec.running)
        return;
    walls->claims_file = format_text(CLAIMS_DIRECTORY "/%016llx", walls->slot->temp_owner);
    if (standing || sibling_of(walls) ||
        (access(walls->claims_file, F_OK) < 0 && !claim_job_is_due(walls, STORE.name)))
        return;
    walls->has_claims = true;
    claim_job_queue(walls, &RESTORE);
}

void claims_sweep(struct walls *walls)
{
    walls->has_claims = true;
    if (walls->claims_file && !claim_job_is_due(walls, SWEEP.name))
        claim_job_queue(walls, &SWEEP);
}

void claims_store(struct walls *walls)
{
    bool has_claims = walls->has_claims || walls->slot->temp_claims;
    struct walls *sibling = has_claims ? sibling_of(walls) : NULL;
    if (sibling)
        sibling->has_claims = true;
    else if (has_claims && walls->claims_file)
        claim_job_queue(walls, &STORE);
    else if (has_claims)
        forget_claims(walls->slot->temp_owner);
    claims_files_prune(CLAIMS_DIRECTORY "/*", JOB_CHECK_CLAIMS);
}

static bool is_abandoned(const void *, const void *owner, void *)
{
    for (const struct slot *slot = enforcer.slots; slot < enforcer.slots + SANDBOXES_MAX; slot++)
        if (slot->id && slot->temp_owner == *(const uint64_t *)owner)
            return false;
    return true;
}

void claims_abandon(void)
{
    map_sweep(MAP(claims), is_abandoned, NULL);
    claims_files_prune(CLAIMS_DIRECTORY "/*", JOB_CHECK_CLAIMS);
}
