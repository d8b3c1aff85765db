/* Which names led to which addresses. The supervisor is the only writer of the kernel's map. */

#include <bpf/bpf.h>

#include "agentguard.skel.h"
#include "daemon/walls/network/parts.h"

/* For one sandbox. Past it, the grant nearest to its end makes room. */
#define GRANTS_MAX 2048
/* An expired grant is kept this long, so that a refusal can say what happened. */
#define REMEMBERED_SECONDS 3600

uint64_t boot_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

static int grants_map(const struct network *network)
{
    return bpf_map__fd(network->programs->maps.net_grants);
}

void grants_load(struct network *network)
{
    int map = grants_map(network);
    struct held_grant held;
    for (void *after = NULL; bpf_map_get_next_key(map, after, &held.key) == 0; after = &held.key)
        if (bpf_map_lookup_elem(map, &held.key, &held.grant) == 0)
            vector_push(&network->grants[held.key.slot % SANDBOXES_MAX], held);
}

/* The list keeps its order, so that of grants with the same end the oldest goes first. */
static void drop(const struct network *network, grant_list *grants, struct held_grant *held)
{
    bpf_map_delete_elem(grants_map(network), &held->key);
    memmove(held, held + 1, (grants->items + --grants->count - held) * sizeof *held);
}

void grants_forget(struct network *network, uint32_t slot)
{
    grant_list *grants = &network->grants[slot];
    while (grants->count)
        drop(network, grants, &grants->items[grants->count - 1]);
    free(grants->items);
    *grants = (grant_list){0};
}

static struct held_grant *first_to_expire(const grant_list *grants)
{
    struct held_grant *first = grants->items;
    vector_foreach (held, grants)
        if (held->grant.expires < first->grant.expires)
            first = held;
    return first;
}

static void make_room(const struct network *network, grant_list *grants)
{
    while (grants->count) {
        struct held_grant *first = first_to_expire(grants);
        if (grants->count < GRANTS_MAX &&
            first->grant.expires + REMEMBERED_SECONDS * NANOSECONDS > boot_time())
            return;
        drop(network, grants, first);
    }
}

/* Then either name opens the same ports, and one can stand for both. */
static bool same_rules_apply(struct blob table, const struct host_name *a, const struct host_name *b)
{
    const struct host_rule *rules = table.data;
    for (const struct host_rule *rule = rules; rule < rules + table.size / sizeof *rule; rule++) {
        struct host_query query = {
            .subject = ABOUT_NAME, .port = rule->first_port, .channel = rule->channels};
        if (host_rule_matches(rule, &query, a) != host_rule_matches(rule, &query, b))
            return false;
    }
    return true;
}

/* Of an address whose places are all taken: the oldest name that another can stand for, or the oldest. */
static uint32_t least_needed(struct blob table, struct held_grant *const places[],
                             const struct grant *newcomer)
{
    uint32_t least = 0;
    uint64_t least_worth = UINT64_MAX;
    for (uint32_t i = 0; i < NAMES_PER_ADDRESS; i++) {
        const struct grant *grant = &places[i]->grant;
        bool spare = same_rules_apply(table, &grant->name, &newcomer->name);
        for (uint32_t other = 0; !spare && other < NAMES_PER_ADDRESS; other++)
            spare = other != i && same_rules_apply(table, &grant->name, &places[other]->grant.name);
        uint64_t worth = grant->expires | (uint64_t)!spare << 63;
        if (worth < least_worth) {
            least = i;
            least_worth = worth;
        }
    }
    return least;
}

static uint32_t choose_position(struct blob table, struct held_grant *const places[],
                                const struct grant *grant)
{
    for (uint32_t i = 0; i < NAMES_PER_ADDRESS; i++)
        if (places[i] && name_equal(&places[i]->grant.name, &grant->name))
            return i;
    for (uint32_t i = 0; i < NAMES_PER_ADDRESS; i++)
        if (!places[i])
            return i;
    return least_needed(table, places, grant);
}

static bool says_as_much(const struct grant *old, const struct grant *new)
{
    return name_equal(&old->name, &new->name) && old->local == new->local && old->approved == new->approved &&
           old->expires >= new->expires;
}

int grants_insert(struct network_wall *wall, const union host_address *address, const struct grant *grant)
{
    struct network *network = wall->network;
    grant_list *grants = &network->grants[wall->slot];
    make_room(network, grants);
    struct held_grant *places[NAMES_PER_ADDRESS] = {0};
    vector_foreach (held, grants)
        if (address_equal(&held->key.address, address))
            places[held->key.position % NAMES_PER_ADDRESS] = held;
    struct held_grant added = {{*address, wall->slot, choose_position(wall->compiled->hosts, places, grant)},
                               *grant};
    struct held_grant *replaced = places[added.key.position];
    if (replaced && says_as_much(&replaced->grant, grant))
        return 0;

    int result = bpf_map_update_elem(grants_map(network), &added.key, grant, BPF_ANY);
    /* The machine's map is full. A sandbox gives up only what is its own. */
    if (result == -E2BIG && !replaced && grants->count) {
        drop(network, grants, first_to_expire(grants));
        result = bpf_map_update_elem(grants_map(network), &added.key, grant, BPF_ANY);
    }
    if (result == 0 && replaced)
        *replaced = added;
    else if (result == 0)
        vector_push(grants, added);
    return result;
}
