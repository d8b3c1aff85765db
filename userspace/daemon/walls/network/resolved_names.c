/* Which names led to which addresses. The supervisor is the only writer of the kernel's map. */
#include "daemon/walls/network/internal.h"

/* For one sandbox. Past it, the entry nearest to its end makes room. */
#define ENTRIES_MAX 2048
/* An expired entry is kept this long, so that a refusal can say what happened. */
#define REMEMBERED_SECONDS 3600

void resolved_load(struct network *network)
{
    int map = NETWORK_MAP(network, net_grants);
    struct resolved_entry entry;
    for (void *after = NULL; bpf_map_get_next_key(map, after, &entry.key) == 0; after = &entry.key)
        if (bpf_map_lookup_elem(map, &entry.key, &entry.value) == 0)
            vector_push(&network->resolved[entry.key.slot % SANDBOXES_MAX], entry);
}

void resolved_forget(struct network *network, uint32_t slot)
{
    vector_foreach (entry, &network->resolved[slot])
        bpf_map_delete_elem(NETWORK_MAP(network, net_grants), &entry->key);
    free(TAKE(network->resolved[slot], (resolved_list){0}).items);
}

/* Drops the entry that ends first, if it ends by `latest`. The list keeps its order, so the oldest wins a
 * tie. */
static bool drop_first(int map, resolved_list *list, uint64_t latest)
{
    struct resolved_entry *first = list->items;
    vector_foreach (entry, list)
        if (entry->value.expires < first->value.expires)
            first = entry;
    if (!list->count || first->value.expires > latest)
        return false;
    bpf_map_delete_elem(map, &first->key);
    memmove(first, first + 1, (list->items + --list->count - first) * sizeof *first);
    return true;
}

/* Then either name opens the same ports, and one can stand for both. */
static bool same_rules_apply(struct blob table, const struct host_name *a, const struct host_name *b)
{
    const struct host_rule *rules = table.data;
    for (size_t i = 0; i < table.size / sizeof *rules; i++)
        if (host_rule_names(&rules[i], a) != host_rule_names(&rules[i], b))
            return false;
    return true;
}

/* At one address: the name's own position, a free one, the oldest that another can stand for, or the oldest.
 */
static uint32_t choose_position(struct blob table, struct resolved_entry *const places[],
                                const struct host_name *name)
{
    for (uint32_t i = 0; i < NAMES_PER_ADDRESS; i++)
        if (places[i] && name_equal(&places[i]->value.name, name))
            return i;
    for (uint32_t i = 0; i < NAMES_PER_ADDRESS; i++)
        if (!places[i])
            return i;
    uint32_t least = 0;
    uint64_t least_worth = UINT64_MAX;
    for (uint32_t i = 0; i < NAMES_PER_ADDRESS; i++) {
        bool spare = false;
        for (uint32_t other = 0; !spare && other < NAMES_PER_ADDRESS; other++)
            spare = same_rules_apply(table, &places[i]->value.name,
                                     other == i ? name : &places[other]->value.name);
        uint64_t worth = places[i]->value.expires | (uint64_t)!spare << 63;
        if (worth < least_worth) {
            least = i;
            least_worth = worth;
        }
    }
    return least;
}

static bool says_as_much(const struct resolved_name *old, const struct resolved_name *new)
{
    return name_equal(&old->name, &new->name) && old->local == new->local && old->approved == new->approved &&
           old->expires >= new->expires;
}

int resolved_insert(struct network_wall *wall, const union host_address *address,
                    const struct resolved_name *added)
{
    int map = NETWORK_MAP(wall->network, net_grants);
    resolved_list *list = &wall->network->resolved[wall->slot];
    uint64_t now = boot_nanoseconds(), forgotten = now - MIN(now, REMEMBERED_SECONDS * NANOSECONDS);
    while (drop_first(map, list, list->count < ENTRIES_MAX ? forgotten : UINT64_MAX))
        continue;
    struct resolved_entry *places[NAMES_PER_ADDRESS] = {0};
    vector_foreach (entry, list)
        if (address_equal(&entry->key.address, address))
            places[entry->key.position % NAMES_PER_ADDRESS] = entry;
    struct resolved_key key = {*address, wall->slot,
                               choose_position(wall->compiled->hosts, places, &added->name)};
    struct resolved_entry *replaced = places[key.position];
    if (replaced && says_as_much(&replaced->value, added))
        return 0;

    int result = bpf_map_update_elem(map, &key, added, BPF_ANY);
    /* The machine's map is full. A sandbox gives up only what is its own. */
    if (result == -E2BIG && !replaced && drop_first(map, list, UINT64_MAX))
        result = bpf_map_update_elem(map, &key, added, BPF_ANY);
    if (result == 0 && replaced)
        replaced->value = *added;
    else if (result == 0)
        vector_push(list, (struct resolved_entry){key, *added});
    return result;
}
