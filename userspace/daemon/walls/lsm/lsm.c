/* The BPF-LSM back end: the programs judge by themselves, from a table that this puts in the kernel. */
#include "daemon/walls/lsm/lsm.h"

#include "lib/base/cgroup.h"
#include "lib/compiled_policy/files_query.h"

/* With no table, a member may open nothing. */
static bool is_denied_in(int cgroup)
{
    pid_t child = cgroup_fork(cgroup);
    if (child == 0)
        _exit(open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC) < 0 && errno == EACCES ? EXIT_SUCCESS
                                                                                   : EXIT_FAILURE);
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* An attach succeeds even where the hooks are never called, so only a denial shows that they are. */
static int prove(struct error *error)
{
    AUTO_FREE char *own = NULL;
    if (cgroup_of_process(0, &own) < 0)
        return fail(error, ENOTSUP, "cgroup v2 is not mounted");
    AUTO_FREE char *path =
        format_text("%s/agentguard-proof-%s", strcmp(own, "/") == 0 ? "" : own, enforcer.spec.instance);
    cgroup_remove(path);
    members_remove(LAST_SLOT);
    AUTO_CLOSE int cgroup = cgroup_create(path, error);
    int result = cgroup < 0 ? cgroup : members_add(LAST_SLOT, cgroup, error);
    if (result == 0 && !is_denied_in(cgroup))
        result = fail(
            error, ENOTSUP,
            "the BPF-LSM programs load but do not run, because \"bpf\" is not among this kernel's active "
            "security modules; add it to the lsm= boot parameter (`agentguard doctor` prints the line)");
    members_remove(LAST_SLOT);
    cgroup_remove(path);
    return result;
}

static void raise_walls(struct walls *walls, bool standing)
{
    claims_restore(walls, standing);
    if (standing)
        commands_adopt(walls);
}

static int stage(struct walls *walls, const struct compiled_policy *compiled, uint32_t generation,
                 struct error *error)
{
    __u32 count = files_pages(compiled->files);
    AUTO_FREE __u64 *keys = allocate(count, sizeof *keys);
    for (__u32 page = 0; page < count; page++)
        keys[page] = PAGE_KEY(walls->index, generation, page);
    int result = map_fill(enforcer.bpf->maps.pages, keys, compiled->files.data, count);
    if (result < 0)
        return fail_system(error, result, "the kernel has no room for the file rules");
    return commands_stage(walls, compiled, generation, error) ?: saver_stage(walls, compiled, error);
}

static void retire(struct walls *walls, uint32_t generation)
{
    int pages = MAP(pages);
    __u64 key = PAGE_KEY(walls->index, generation, 0);
    while (map_delete(pages, &key) == 0)
        key++;
    commands_retire(walls, generation);
}

static void consider(struct walls *walls, struct described_record *report)
{
    if (report->record->question == QUESTION_CLAIMS)
        claims_sweep(walls);
    else if (report->record->question == QUESTION_COMMAND)
        commands_ask(walls, report);
    else if (report->record->question == QUESTION_STAND_IN)
        stand_in_start(walls, report);
    else
        vetting_start(walls, report);
}

static bool is_label_of(const void *, const void *label, void *sandbox)
{
    return ((const struct label *)label)->sandbox == *(const __u64 *)sandbox;
}

static void release(struct walls *walls, bool ended)
{
    vetting_finish(walls, ended);
    saver_release(walls, ended);
    if (!ended)
        return;
    claims_store(walls);
    if (walls->slot->has_labels)
        map_sweep(MAP(labels), is_label_of, &walls->slot->id);
    if (enforcer.machine->unlabelled == walls->slot->id)
        enforcer.machine->unlabelled = 0;
}

static bool is_stale_page(const void *key, const void *, void *slots)
{
    __u64 number = *(const __u64 *)key;
    const struct slot *slot = (const struct slot *)slots + SLOT_OF_PAGE_KEY(number) % SANDBOXES_MAX;
    return !slot->id || slot->generation != number >> 32;
}

static bool is_stale_label(const void *, const void *value, void *slots)
{
    const struct label *label = value;
    return ((const struct slot *)slots)[label->slot % SANDBOXES_MAX].id != label->sandbox;
}

static void sweep(void)
{
    map_sweep(MAP(pages), is_stale_page, enforcer.slots);
    map_sweep(MAP(labels), is_stale_label, enforcer.slots);
    commands_sweep();
    claims_abandon();
}

const struct backend_steps LSM_STEPS = {
    .kind = BACKEND_BPF_LSM,
    .open = prove,
    .raise = raise_walls,
    .stage = stage,
    .retire = retire,
    .consider = consider,
    .answer = commands_answer,
    .finish = saver_finish,
    .release = release,
    .sweep = sweep,
};
