/* Programs are attached to the cgroup itself, not through links, so they stay without a pin or a process. */
#include "daemon/walls/network/internal.h"
#include "lib/base/cgroup.h"

#define ATTACHED_MAX 64 /* the kernel's limit for one hook */
#define PROGRAM_MAPS_MAX 64

static bool uses_map(int program, uint32_t map_id)
{
    uint32_t ids[PROGRAM_MAPS_MAX] = {0};
    struct bpf_prog_info info = {.nr_map_ids = COUNT_OF(ids), .map_ids = (uintptr_t)ids};
    bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof info});
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (ids[i] == map_id)
            return true;
    return false;
}

/* An earlier supervisor's program at this hook, or -1. It is known by the maps that were taken over. */
static int find_predecessor(const struct network *network, int cgroup, enum bpf_attach_type hook)
{
    struct bpf_map_info walls = {0};
    uint32_t ids[ATTACHED_MAX], count = COUNT_OF(ids);
    if (bpf_obj_get_info_by_fd(NETWORK_MAP(network, net_walls), &walls, &(uint32_t){sizeof walls}) < 0 ||
        bpf_prog_query(cgroup, hook, 0, NULL, ids, &count) < 0)
        return -1;
    for (uint32_t i = 0; i < count; i++) {
        AUTO_CLOSE int program = bpf_prog_get_fd_by_id(ids[i]);
        if (program >= 0 && uses_map(program, walls.id))
            return TAKE(program, -1);
    }
    return -1;
}

static int attach_program(const struct network *network, int cgroup, const struct bpf_program *program,
                          bool may_be_attached)
{
    enum bpf_attach_type hook = bpf_program__expected_attach_type(program);
    AUTO_CLOSE int predecessor = may_be_attached ? find_predecessor(network, cgroup, hook) : -1;
    LIBBPF_OPTS(bpf_prog_attach_opts, options, .flags = BPF_F_ALLOW_MULTI);
    if (predecessor >= 0) {
        options.flags |= BPF_F_REPLACE;
        options.replace_prog_fd = predecessor;
    }
    return bpf_prog_attach_opts(bpf_program__fd(program), cgroup, hook, &options);
}

int network_attach(struct network *network, int cgroup, uint32_t slot, bool may_be_attached,
                   struct error *error)
{
    const __typeof__(network->programs->progs) *all = &network->programs->progs;
    const struct bpf_program *programs[] = {
        all->net_receive4, all->net_receive6, all->net_peer4,    all->net_peer6,
        all->net_send4,    all->net_send6,    all->net_connect4, all->net_connect6,
        all->net_create,   all->net_ingress,  all->net_egress,
    };
    struct net_cgroup entry = {cgroup_id(cgroup), slot};
    int result = 0;
    for (size_t i = 0; result == 0 && i < COUNT_OF(programs); i++) {
        result = attach_program(network, cgroup, programs[i], may_be_attached);
        /* The cgroup's entry exists once a program is attached, and the first does no harm without it. */
        if (result == 0 && i == 0)
            result = bpf_map_update_elem(NETWORK_MAP(network, net_anchors), &entry.id, &entry, BPF_ANY);
    }
    return result < 0 ? fail_system(error, result, "cannot attach the network programs to the cgroup") : 0;
}
