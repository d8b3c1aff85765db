/*
 * Between runs the kernel holds nothing, so a ledger does. A name in it is claimed again only if it still
 * leads to the same file.
 */
#include <bpf/bpf.h>
#include <linux/magic.h>
#include <sha2.h>

#include "agentguard.skel.h"
#include "daemon/walls/ledgers.h"
#include "daemon/walls/lsm/lsm.h"
#include "daemon/walls/programs.h"
#include "lib/base/cgroup.h"

#define LEDGERS "/var/lib/agentguard/temp"

struct entry {
    struct temp_name name;
    uint64_t inode;
    struct statx_timestamp birth;
};

struct root {
    int folder;
    uint32_t device;
    uint64_t inode; /* zero on an overlay, whose numbers do not last */
};

struct review {
    uint64_t owner;
    VECTOR(struct root) roots;
    struct buffer ledger; /* an entry for each name that exists */
    bool forgets_missing;
};

/* An attached cgroup may have temp folders of its own, which we cannot see. */
static bool is_on_host(const struct walls *walls)
{
    return !walls->spec.running;
}

/* Only in a job, which frees nothing. */
static void review_open(struct review *review, const struct ledger_task *task)
{
    static struct mounts mounts;
    AUTO_CLOSE int table = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    mounts_read(table, &mounts);
    review->owner = task->owner;
    vector_foreach (path, &task->folders) {
        AUTO_FREE char *real = realpath(*path, NULL);
        const struct mount *mount = real ? mounts_find(&mounts, real) : NULL;
        int folder =
            mount ? open(real, O_DIRECTORY | O_CLOEXEC | (access(real, R_OK) ? O_PATH : O_RDONLY)) : -1;
        struct stat status;
        struct statfs filesystem;
        if (folder < 0)
            continue;
        bool numbered = fstatfs(folder, &filesystem) == 0 && filesystem.f_type != OVERLAYFS_SUPER_MAGIC &&
                        fstat(folder, &status) == 0;
        vector_push(&review->roots, (struct root){folder, mount->device, numbered ? status.st_ino : 0});
    }
}

/* Zero if it exists, -ENOENT if not, and -ESRCH if its folder is none that we can see. */
static int look_up(const struct review *review, const struct temp_name *name, struct entry *entry)
{
    int result = -ESRCH;
    vector_foreach (root, &review->roots) {
        if (root->device != name->folder_device || root->inode != name->folder_inode ||
            !memchr(name->name, '\0', sizeof name->name))
            continue;
        /* A claim is made just before its file, under the folder's lock, for which a listing waits. */
        getdents64(root->folder, &(struct dirent64){0}, 1);
        struct statx status;
        result = -ENOENT;
        if (statx(root->folder, name->name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_INO | STATX_BTIME,
                  &status) == 0) {
            *entry = (struct entry){*name, root->inode ? status.stx_ino : 0, status.stx_btime};
            return 0;
        }
    }
    return result;
}

static bool review_claim(const void *name, const void *owner, void *context)
{
    struct review *review = context;
    if (*(const uint64_t *)owner != review->owner)
        return false;
    struct entry entry;
    int result = look_up(review, name, &entry);
    if (result == 0)
        buffer_add(&review->ledger, &entry, sizeof entry);
    return result == -ENOENT && review->forgets_missing;
}

/* Writes an entry for each of the owner's names that exists. */
static int review_claims(const struct ledger_task *task, int output, bool forgets_missing)
{
    static struct review review;
    review.forgets_missing = forgets_missing;
    review_open(&review, task);
    sweep_map(task->enforcer->bpf->maps.claims, review_claim, &review);
    return write_whole(output, review.ledger.data, review.ledger.length);
}

/* Whoever makes a released name next leaves no trace in the kernel's cache. */
static void forget_cached_owners(struct enforcer *enforcer)
{
    __atomic_fetch_add(&enforcer->machine->epoch, 1, __ATOMIC_SEQ_CST);
}

static bool is_claim_of(const void *, const void *owner, void *wanted)
{
    return *(const uint64_t *)owner == *(const uint64_t *)wanted;
}

static void forget_claims(struct enforcer *enforcer, uint64_t owner)
{
    sweep_map(enforcer->bpf->maps.claims, is_claim_of, &owner);
    forget_cached_owners(enforcer);
}

static struct walls *sibling_of(const struct walls *walls)
{
    for (size_t index = 0; index < SANDBOXES_MAX; index++) {
        struct walls *other = walls->enforcer->walls[index];
        if (other && other != walls && other->slot->temp_owner == walls->slot->temp_owner)
            return other;
    }
    return NULL;
}

static uint64_t owner_of(const struct walls *walls)
{
    AUTO_FREE char *identity = format_text("%u %llu %s", walls->spec.user->uid,
                                           is_on_host(walls) ? 0ULL : cgroup_id(walls->spec.cgroup),
                                           walls->spec.compiled->workspace);
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)identity, strlen(identity), digest);
    digest[2 * sizeof(uint64_t)] = '\0';
    return strtoull(digest, NULL, 16);
}

typedef VECTOR(const struct entry) entries;

static entries entries_of(const struct ledger_task *task)
{
    return (entries){.items = (const struct entry *)task->content.data,
                     .count = task->content.length / sizeof(struct entry)};
}

static bool is_unchanged(const struct review *review, const struct entry *entry)
{
    struct entry now;
    return look_up(review, &entry->name, &now) == 0 && memcmp(&now, entry, sizeof now) == 0;
}

static bool has_a_file_left(const struct ledger_task *task)
{
    static struct review review;
    review_open(&review, task);
    entries stored = entries_of(task);
    vector_foreach (entry, &stored)
        if (is_unchanged(&review, entry))
            return true;
    return false;
}

static bool read_ledger(struct ledger_task *task)
{
    if (read_regular_file(task->path, LEDGER_BYTES_MAX, &task->content) < 0)
        return false;
    entries stored = entries_of(task);
    vector_foreach (entry, &stored) {
        __u32 cell = entry->name.folder_inode % TEMP_FOLDER_CELLS;
        bpf_map_update_elem(bpf_map__fd(task->enforcer->bpf->maps.temp_folders), &cell, &(__u32){true},
                            BPF_ANY);
    }
    return true;
}

static int restore(const struct ledger_task *task, int)
{
    static struct review review;
    review_open(&review, task);
    int claims = bpf_map__fd(task->enforcer->bpf->maps.claims);
    entries stored = entries_of(task);
    /* Claimed first, so that the kernel sees whoever takes the name after the check. */
    vector_foreach (entry, &stored)
        if (bpf_map_update_elem(claims, &entry->name, &task->owner, BPF_NOEXIST) == 0 &&
            !is_unchanged(&review, entry))
            bpf_map_delete_elem(claims, &entry->name);
    return 0;
}

static void conclude_restore(struct ledger_task *task, int result, struct blob)
{
    /* A job that was cut short may have left a claim unchecked. */
    if (result < 0)
        forget_claims(task->enforcer, task->owner);
    forget_cached_owners(task->enforcer);
}

static struct slot *slot_of(const struct ledger_task *task)
{
    int index = members_find(task->enforcer, task->sandbox);
    return index < 0 ? NULL : &task->enforcer->slots[index];
}

static bool note_count(struct ledger_task *task)
{
    const struct slot *slot = slot_of(task);
    task->before = slot ? slot->temp_claims : 0;
    return slot;
}

static int sweep(const struct ledger_task *task, int output)
{
    return review_claims(task, output, true);
}

/* The sandbox has gone on making and removing names meanwhile. */
static void conclude_sweep(struct ledger_task *task, int result, struct blob output)
{
    struct slot *slot = slot_of(task);
    forget_cached_owners(task->enforcer);
    if (slot && result == 0)
        __atomic_fetch_add(&slot->temp_claims, output.size / sizeof(struct entry) - task->before,
                           __ATOMIC_SEQ_CST);
}

static int list(const struct ledger_task *task, int output)
{
    return review_claims(task, output, false);
}

/* A ledger that is lost or cut short closes files, and opens none. */
static void store(struct ledger_task *task, int result, struct blob output)
{
    forget_claims(task->enforcer, task->owner);
    if (result < 0)
        return;
    ledger_remove(task->path);
    if (output.size == 0 || make_folders(LEDGERS, 0700) < 0)
        return;
    AUTO_CLOSE int file = open(task->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    write_whole(file, output.data, output.size);
    ledger_describe(task->path, &task->user, &task->folders);
}

static const struct ledger_steps RESTORE = {read_ledger, restore, conclude_restore, true};
static const struct ledger_steps SWEEP = {note_count, sweep, conclude_sweep, false};
/* It ends by taking the owner's claims out of the kernel, a new sandbox's too. */
static const struct ledger_steps STORE = {NULL, list, store, true};

void claims_restore(struct walls *walls, bool standing)
{
    walls->has_claims = standing;
    if (!standing)
        *walls->slot = (struct slot){.temp_owner = owner_of(walls)};
    if (!is_on_host(walls))
        return;
    walls->ledger = format_text(LEDGERS "/%016llx", walls->slot->temp_owner);
    if (standing || sibling_of(walls) || (access(walls->ledger, F_OK) < 0 && !ledger_expects(walls, &STORE)))
        return;
    walls->has_claims = true;
    ledger_queue(walls, &RESTORE);
}

void claims_sweep(struct walls *walls)
{
    walls->has_claims = true;
    if (walls->ledger && !ledger_expects(walls, &SWEEP))
        ledger_queue(walls, &SWEEP);
}

void claims_store(struct walls *walls)
{
    bool has_claims = walls->has_claims || walls->slot->temp_claims;
    struct walls *sibling = has_claims ? sibling_of(walls) : NULL;
    if (sibling)
        sibling->has_claims = true;
    else if (has_claims && walls->ledger)
        ledger_queue(walls, &STORE);
    else if (has_claims)
        forget_claims(walls->enforcer, walls->slot->temp_owner);
    ledgers_prune(walls->enforcer, LEDGERS "/*", has_a_file_left);
}

static bool is_abandoned(const void *, const void *owner, void *slots)
{
    for (const struct slot *slot = slots; slot < (const struct slot *)slots + SANDBOXES_MAX; slot++)
        if (slot->id && slot->temp_owner == *(const uint64_t *)owner)
            return false;
    return true;
}

void claims_abandon(struct enforcer *enforcer)
{
    sweep_map(enforcer->bpf->maps.claims, is_abandoned, enforcer->slots);
    ledgers_prune(enforcer, LEDGERS "/*", has_a_file_left);
}
