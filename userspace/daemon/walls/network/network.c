/* Gives the kernel each sandbox's host rules, and takes them away again. */
#include "daemon/walls/network/internal.h"
#include "lib/base/cgroup.h"
#include "lib/base/spawn.h"

#define STATES_BYTES (SANDBOXES_MAX * sizeof(struct net_wall))

int network_open(const struct enforcer_spec *spec, struct agentguard_bpf *programs, struct network **network,
                 struct error *error)
{
    TRY(program_open(PROGRAM_RESOLVER, error));
    void *states = mmap(NULL, STATES_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(programs->maps.net_walls), 0);
    if (states == MAP_FAILED)
        return fail_system(error, errno, "cannot map the network walls");

    *network = allocate(1, sizeof **network);
    **network = (struct network){spec->loop, spec->on_event, programs, .states = states};
    resolved_load(*network);
    return network_watch_refused(*network, error);
}

static void free_wall(struct network_wall *wall)
{
    if (!wall)
        return;
    wall->network->walls[wall->slot] = NULL;
    resolver_close(wall);
    free(wall->held_names.items);
    free(wall);
}

void network_close(struct network *network)
{
    if (!network)
        return;
    for (uint32_t slot = 0; slot < SANDBOXES_MAX; slot++) {
        free_wall(network->walls[slot]);
        free(network->resolved[slot].items);
    }
    sd_event_source_disable_unref(network->refused_source);
    ring_buffer__free(network->refused_connections);
    munmap(network->states, STATES_BYTES);
    free(network);
}

static void erase_rules(const struct network *network, struct rule_key from)
{
    while (bpf_map_delete_elem(NETWORK_MAP(network, net_rules), &from) == 0)
        from.position++;
}

static int write_rules(const struct network *network, struct rule_key first, struct blob table,
                       struct error *error)
{
    uint32_t count = table.size / sizeof(struct host_rule);
    if (table.size % sizeof(struct host_rule) || count > HOST_RULES_MAX)
        return fail(error, EINVAL, "the compiled host rules are of another version");
    AUTO_FREE struct rule_key *keys = allocate(count + 1, sizeof *keys);
    for (uint32_t position = 0; position <= count; position++)
        keys[position] = (struct rule_key){first.slot, first.table, position};
    erase_rules(network, keys[count]);
    int map = NETWORK_MAP(network, net_rules);
    int result = count ? bpf_map_update_batch(map, keys, table.data, &count, NULL) : 0;
    if (result == -E2BIG)
        return fail(error, E2BIG, "this machine's sandboxes would have more than %d host rules in all",
                    MACHINE_RULES_MAX);
    return result < 0 ? fail_system(error, result, "cannot give the kernel the host rules") : 0;
}

static bool names_proxy(struct blob table)
{
    const struct host_rule *rules = table.data;
    for (size_t i = 0; i < table.size / sizeof *rules; i++)
        if (rules[i].channels & CHANNEL_PROXY)
            return true;
    return false;
}

int network_update(struct network_wall *wall, const struct compiled_policy *compiled, uint32_t generation,
                   struct error *error)
{
    struct net_policy *policies = wall->network->states[wall->slot].policies;
    uint8_t table = !policies[~generation & 1].table;
    TRY(write_rules(wall->network, (struct rule_key){wall->slot, table, 0}, compiled->hosts, error));
    policies[generation & 1] = (struct net_policy){
        .upload_limit = compiled->limits.upload_bytes,
        .rule_count = compiled->hosts.size / sizeof(struct host_rule),
        .table = table,
        .audit = compiled->audit,
        .has_proxy = names_proxy(compiled->hosts),
    };
    wall->compiled = compiled;
    return 0;
}

int network_raise(struct network *network, const struct walls_spec *spec, uint32_t slot, uint32_t generation,
                  struct network_wall **wall, struct error *error)
{
    struct net_wall *state = &network->states[slot];
    uint64_t id = cgroup_id(spec->cgroup);
    bool standing = state->id == id;
    if (!standing)
        network_sweep(network, slot);

    struct network_wall *raised = network->walls[slot] = allocate(1, sizeof *raised);
    *raised = (struct network_wall){.network = network,
                                    .slot = slot,
                                    .owner = spec->owner,
                                    .net_namespace = spec->net_namespace,
                                    .mount_namespace = spec->mount_namespace};
    int result = resolver_open(raised, error);
    if (result == 0)
        result = network_update(raised, spec->compiled, generation, error);
    if (result == 0 && !standing) {
        /* A running cgroup's connections are checked at once, whatever the generation still is. */
        state->policies[~generation & 1] = state->policies[generation & 1];
        state->id = id;
    }
    if (result == 0)
        result = network_attach(network, spec->cgroup, slot, standing || spec->running, error);
    if (result < 0) {
        free_wall(raised);
        if (!standing)
            network_sweep(network, slot);
        return result;
    }
    *wall = raised;
    return 0;
}

void network_traffic(struct network_wall *wall, traffic_handler handler, void *context)
{
    int names = NETWORK_MAP(wall->network, net_hosts);
    for (uint32_t counter = 0; counter < HOST_COUNTERS; counter++) {
        uint64_t bytes = wall->network->states[wall->slot].counters[counter].bytes;
        struct host_name name;
        if (!bytes)
            continue;
        if (bpf_map_lookup_elem(names, &(struct counter_key){wall->slot, counter}, &name) < 0) {
            handler(context, "other hosts", bytes);
            continue;
        }
        union host_address address;
        memcpy(&address, name.text, sizeof address);
        if (!name.length)
            host_address_to_text(&address, name.text);
        name.text[HOST_NAME_LENGTH_MAX + 1] = '\0';
        handler(context, name.text, bytes);
    }
}

/* The programs stay with the cgroup: a socket may outlive it, and hold bytes that nobody has checked. */
void network_remove(struct network_wall *wall)
{
    if (!wall)
        return;
    struct network *network = wall->network;
    uint32_t slot = wall->slot;
    free_wall(wall);
    network_sweep(network, slot);
}

void network_sweep(struct network *network, uint32_t slot)
{
    struct net_wall *state = &network->states[slot];
    __atomic_store_n(&state->id, 0, __ATOMIC_SEQ_CST);
    erase_rules(network, (struct rule_key){slot, 0, 0});
    erase_rules(network, (struct rule_key){slot, 1, 0});
    resolved_forget(network, slot);
    for (uint32_t counter = 0; counter < HOST_COUNTERS; counter++)
        if (state->counters[counter].label)
            bpf_map_delete_elem(NETWORK_MAP(network, net_hosts), &(struct counter_key){slot, counter});
    *state = (struct net_wall){0};
}
