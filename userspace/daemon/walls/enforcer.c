#include <bpf/bpf.h>

#include "agentguard.skel.h"
#include "daemon/walls/backend.h"
#include "daemon/walls/ledgers.h"
#include "daemon/walls/network/network.h"
#include "daemon/walls/programs.h"
#include "daemon/walls/quota.h"
#include "daemon/walls/reports.h"
#include "lib/base/cgroup.h"
#include "lib/base/lsm_list.h"

#define FILEID_KERNFS 0xfe

static const struct backend_steps *const BACKENDS[] = {&LSM_STEPS, &NAMESPACE_STEPS};

static void *map_array(const struct bpf_map *map)
{
    size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Helpers that run as a user are forks of this process. */
    madvise(memory, size, MADV_DONTFORK);
    return memory;
}

static int open_backend(struct enforcer *enforcer, struct error *error)
{
    /* The proof would fail too, but only after the seconds that loading takes. */
    bool in_force;
    AUTO_FREE char *setting = enforcer->steps->kind == BACKEND_BPF_LSM ? lsm_boot_setting(&in_force) : NULL;
    if (setting && !in_force)
        return fail(error, ENOTSUP, "BPF-LSM is not active; to turn it on, boot the kernel with %s", setting);
    TRY(programs_open(enforcer->spec.instance, enforcer->steps->kind == BACKEND_BPF_LSM, &enforcer->programs,
                      error));
    enforcer->bpf = programs_skeleton(enforcer->programs);
    enforcer->machine = map_array(enforcer->bpf->maps.machine_state);
    enforcer->slots = map_array(enforcer->bpf->maps.slots);
    if (!enforcer->machine || !enforcer->slots)
        return fail_system(error, errno, "cannot map the kernel's tables");
    if (!enforcer->machine->name_key) {
        arc4random_buf(enforcer->machine->chain_keys, sizeof enforcer->machine->chain_keys);
        arc4random_buf(enforcer->machine->salt_keys, sizeof enforcer->machine->salt_keys);
        arc4random_buf(&enforcer->machine->name_key, sizeof enforcer->machine->name_key);
    }
    TRY(enforcer->steps->open(enforcer, error));
    TRY(network_open(&enforcer->spec, enforcer->bpf, &enforcer->network, error));
    return reports_open(enforcer, error);
}

int enforcer_open(const struct enforcer_spec *spec, struct enforcer **enforcer, struct error *error)
{
    bool lsm;
    bool standing = programs_stand(spec->instance, &lsm);
    enum backend wanted = !standing ? spec->backend : lsm ? BACKEND_BPF_LSM : BACKEND_NAMESPACE;
    if (spec->backend != BACKEND_ANY && wanted != spec->backend)
        return fail(error, EBUSY, "sandboxes of the %s back end are still running", backend_name(wanted));

    int result = -ENOTSUP;
    AUTO_BUFFER struct buffer reasons = {0};
    for (size_t index = 0; index < COUNT_OF(BACKENDS); index++) {
        if (wanted != BACKEND_ANY && wanted != BACKENDS[index]->kind)
            continue;
        struct enforcer *made = allocate(1, sizeof *made);
        made->spec = *spec;
        TAILQ_INIT(&made->ledger_tasks);
        made->steps = BACKENDS[index];
        result = open_backend(made, error);
        if (result == 0) {
            *enforcer = made;
            return 0;
        }
        buffer_format(&reasons, "%s%s", reasons.length ? "; and " : "", error->text);
        enforcer_close(made);
        if (!standing)
            programs_unpin(spec->instance, &(struct error){0});
    }
    return fail(error, -result, "%s", reasons.data);
}

static void walls_free(struct walls *walls)
{
    walls->enforcer->walls[walls->index] = NULL;
    repeats_free(walls->repeats);
    mounts_clear(&walls->mounts);
    mounts_clear(&walls->later_mounts);
    free(walls->gate_keys[0].data);
    free(walls->gate_keys[1].data);
    free(walls->ledger);
    free(walls);
}

void enforcer_close(struct enforcer *enforcer)
{
    for (size_t index = 0; index < SANDBOXES_MAX; index++) {
        if (!enforcer->walls[index])
            continue;
        enforcer->steps->release(enforcer->walls[index], false);
        walls_free(enforcer->walls[index]);
    }
    ledgers_finish(enforcer);
    reports_close(enforcer->reports);
    if (enforcer->network)
        network_close(enforcer->network);
    if (enforcer->machine)
        munmap(enforcer->machine, sizeof *enforcer->machine);
    if (enforcer->slots)
        munmap(enforcer->slots, SANDBOXES_MAX * sizeof *enforcer->slots);
    programs_close(enforcer->programs);
    free(enforcer);
}

int enforcer_remove(const char *instance, struct error *error)
{
    return programs_unpin(instance, error);
}

enum backend enforcer_backend(const struct enforcer *enforcer)
{
    return enforcer->steps->kind;
}

static bool has_processes(uint64_t cgroup_id)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + sizeof cgroup_id];
    } named = {.handle = {.handle_bytes = sizeof cgroup_id, .handle_type = FILEID_KERNFS}};
    memcpy(named.room + sizeof named.handle, &cgroup_id, sizeof cgroup_id);
    AUTO_CLOSE int root = open(cgroup_mount() ?: "", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int cgroup = open_by_handle_at(root, &named.handle, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return cgroup < 0 ? errno != ESTALE && errno != ENOENT : cgroup_wait_empty(cgroup, 0) < 0;
}

void enforcer_sweep(struct enforcer *enforcer)
{
    for (uint32_t index = 0; index < SANDBOXES_MAX; index++) {
        /* Even a sandbox that nobody supervises keeps its walls. */
        if (!enforcer->slots[index].id || enforcer->walls[index] || has_processes(enforcer->slots[index].id))
            continue;
        network_sweep(enforcer->network, index);
        members_remove(enforcer, index);
    }
    enforcer->steps->sweep(enforcer);
}

static int free_slot(const struct enforcer *enforcer)
{
    for (int index = 0; index < LAST_SLOT; index++)
        if (!enforcer->slots[index].id)
            return index;
    return -1;
}

static void take_effect(struct walls *walls, uint32_t generation)
{
    uint32_t older = __atomic_exchange_n(&walls->slot->generation, generation, __ATOMIC_SEQ_CST);
    walls->generation = generation;
    if (older != generation)
        walls->enforcer->steps->retire(walls, older);
}

static int build(struct walls *walls, bool standing, struct error *error)
{
    struct enforcer *enforcer = walls->enforcer;
    uint32_t generation = standing ? walls->slot->generation + 1 : 1;
    int result = standing ? 0 : quota_check(walls, walls->spec.compiled, error);
    if (result < 0)
        return result;
    enforcer->steps->raise(walls, standing);
    result = enforcer->steps->stage(walls, walls->spec.compiled, generation, error);
    if (result == 0 && !standing)
        result = programs_guard_dumps(enforcer->programs, walls->spec.cgroup, error);
    if (result == 0 && !standing)
        result = members_add(enforcer, walls->index, walls->spec.cgroup, error);
    if (result == 0)
        result =
            network_raise(enforcer->network, &walls->spec, walls->index, generation, &walls->network, error);
    if (result == 0 && !standing && enforcer->steps->start)
        result = enforcer->steps->start(walls, error);
    if (result == 0) {
        take_effect(walls, generation);
        return 0;
    }
    if (walls->network)
        network_remove(walls->network);
    enforcer->steps->retire(walls, generation);
    enforcer->steps->release(walls, !standing);
    if (!standing && walls->slot->id)
        members_remove(enforcer, walls->index);
    return result;
}

int walls_raise(struct enforcer *enforcer, const struct walls_spec *spec, struct walls **walls,
                struct error *error)
{
    int index = members_find(enforcer, cgroup_id(spec->cgroup));
    bool standing = index >= 0;
    if (standing && enforcer->walls[index])
        return fail(error, EEXIST, "that cgroup is a sandbox already");
    if (!standing && (index = free_slot(enforcer)) < 0)
        return fail(error, ENOSPC, "this machine already has %d sandboxes, which is the limit", LAST_SLOT);

    struct walls *made = enforcer->walls[index] = allocate(1, sizeof *made);
    *made =
        (struct walls){.enforcer = enforcer, .spec = *spec, .index = index, .slot = &enforcer->slots[index]};
    made->compiled = *spec->compiled;
    made->spec.compiled = &made->compiled;
    mounts_parse(spec->compiled->mounts, &made->mounts);
    int result = build(made, standing, error);
    if (result < 0) {
        walls_free(made);
        return result;
    }
    if (standing)
        reports_expect(made);
    *walls = made;
    return 0;
}

void walls_when_ready(struct walls *walls, ready_handler handler, void *context)
{
    if (walls->on_ready || !ledger_expects(walls, NULL)) {
        handler(context);
        return;
    }
    walls->on_ready = handler;
    walls->ready_context = context;
}

int walls_update(struct walls *walls, const struct compiled_policy *compiled, struct error *error)
{
    const struct backend_steps *steps = walls->enforcer->steps;
    uint32_t generation = walls->generation + 1;
    int result = quota_check(walls, compiled, error);
    if (result < 0)
        return result;
    result = steps->stage(walls, compiled, generation, error);
    if (result == 0)
        result = network_update(walls->network, compiled, generation, error);
    if (result < 0) {
        steps->retire(walls, generation);
        return result;
    }
    const struct compiled_policy older = TAKE(walls->compiled, *compiled);
    walls->older_compiled_policy = &older;
    take_effect(walls, generation);
    reports_flush(walls, false);
    walls->older_compiled_policy = NULL;
    mounts_clear(&walls->mounts);
    mounts_parse(compiled->mounts, &walls->mounts);
    return 0;
}

void walls_flush(struct walls *walls)
{
    reports_flush(walls, false);
}

void walls_answer(struct walls *walls, uint64_t ticket, bool allow)
{
    if (!network_answer(walls->network, ticket, allow))
        walls->enforcer->steps->answer(walls, ticket, allow);
}

void walls_traffic(struct walls *walls, traffic_handler handler, void *context)
{
    network_traffic(walls->network, handler, context);
}

void walls_remove(struct walls *walls)
{
    struct enforcer *enforcer = walls->enforcer;
    if (walls->on_ready)
        TAKE(walls->on_ready, NULL)(walls->ready_context);
    reports_flush(walls, true);
    enforcer->steps->release(walls, true);
    network_remove(walls->network);
    members_remove(enforcer, walls->index);
    enforcer->steps->retire(walls, walls->generation);
    walls_free(walls);
}
