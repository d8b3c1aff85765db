/* Makes the tree of patterns deterministic. */
#pragma once

#include "lib/compiled_policy/file_edges.h"
#include "lib/policy/compile/file_tags.h"
#include "lib/policy/compile/file_trie.h"
#include "lib/policy/compile/wildcards.h"

#define FILE_STATES_MAX 500000
#define FILE_EDGES_MAX 1000000

struct automaton {
    VECTOR(struct file_state) states;
    automaton_edges edges;
};

/* Says that the place `node` in some filesystem is seen at the path `point`. */
struct sighting {
    uint32_t node;
    const char *point;
};

struct device_root {
    uint64_t device; /* or a pseudo-device */
    uint32_t node;
};

struct automaton_plan {
    const struct groups *groups;
    const struct trie *trie;
    const struct wildcards *wildcards;
    VECTOR(struct sighting) sightings;
    VECTOR(struct device_root) roots;
};

/* -E2BIG past either limit. */
int automaton_build(const struct automaton_plan *plan, struct automaton *automaton);
void automaton_clear(struct automaton *automaton);
