/* Which cgroups are sandboxes. */
#include <bpf/bpf.h>

#include "agentguard.skel.h"
#include "daemon/walls/backend.h"
#include "lib/base/cgroup.h"

static int visible_level_of(int cgroup)
{
    struct stat own;
    struct stat above;
    AUTO_BUFFER struct buffer path = {0};
    if (fstat(cgroup, &own) < 0)
        return -errno;
    for (int level = 0; level < CGROUP_DEPTH_MAX; level++) {
        buffer_add_text(&path, "../");
        if (fstatat(cgroup, path.data, &above, 0) < 0 || above.st_dev != own.st_dev)
            return level;
    }
    return -ELOOP;
}

static int level_of(const struct enforcer *enforcer, int cgroup)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int own = cgroup_of_process(0, &path) < 0 ? -1 : cgroup_open(path, &(struct error){0});
    LIBBPF_OPTS(bpf_test_run_opts, run);
    int visible = visible_level_of(cgroup);
    int own_visible = visible_level_of(own);
    if (visible < 0 || own_visible < 0 ||
        bpf_prog_test_run_opts(bpf_program__fd(enforcer->bpf->progs.own_level), &run) < 0)
        return -EINVAL;
    return visible + (int)run.retval - own_visible;
}

int members_add(struct enforcer *enforcer, uint32_t index, int cgroup, struct error *error)
{
    uint64_t id = cgroup_id(cgroup);
    int level = level_of(enforcer, cgroup);
    if (level <= 0 || level >= CGROUP_DEPTH_MAX || !id)
        return fail(error, EINVAL, "a sandbox's cgroup must lie 1 to %d levels deep", CGROUP_DEPTH_MAX - 1);
    uint32_t levels = enforcer->machine->levels | 1U << level;
    if (__builtin_popcount(levels) > SANDBOX_LEVELS_MAX)
        return fail(error, ENOSPC, "sandboxes may lie at no more than %d different depths of the cgroup tree",
                    SANDBOX_LEVELS_MAX);

    struct slot *slot = &enforcer->slots[index];
    *slot = (struct slot){.id = id, .temp_owner = slot->temp_owner, .generation = 1, .level = level};
    __atomic_store_n(&enforcer->machine->levels, levels, __ATOMIC_SEQ_CST);
    int result = bpf_map_update_elem(bpf_map__fd(enforcer->bpf->maps.members), &id, &index, BPF_NOEXIST);
    if (result < 0) {
        slot->id = 0;
        return fail_system(error, result, "cannot register the sandbox with the kernel");
    }
    return 0;
}

void members_remove(struct enforcer *enforcer, uint32_t index)
{
    bpf_map_delete_elem(bpf_map__fd(enforcer->bpf->maps.members), &enforcer->slots[index].id);
    enforcer->slots[index].id = 0;
    uint32_t levels = 0;
    for (const struct slot *slot = enforcer->slots; slot < enforcer->slots + SANDBOXES_MAX; slot++)
        levels |= slot->id ? 1U << slot->level : 0;
    enforcer->machine->levels = levels;
}

int members_find(const struct enforcer *enforcer, uint64_t cgroup_id)
{
    uint32_t index;
    return bpf_map_lookup_elem(bpf_map__fd(enforcer->bpf->maps.members), &cgroup_id, &index) == 0 ? (int)index
                                                                                                  : -1;
}
