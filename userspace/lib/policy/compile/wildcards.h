/* One byte automaton that sorts a name into a class: the set of wildcard patterns that it matches. */
#pragma once

#include "lib/base/intern.h"

#define WILDCARD_CELLS_MAX (4 << 20)

struct wildcards {
    struct interner classes; /* each a sorted array of pattern numbers */
    numbers cells;           /* rows: a class, then the next row's first cell for each column */
    uint32_t width;
    uint8_t columns[256];
};

/* -E2BIG if the patterns together need more cells than the limit. */
int wildcards_build(const struct interner *patterns, struct wildcards *wildcards);
uint32_t wildcards_classify(const struct wildcards *wildcards, const char *name, size_t length);
void wildcards_clear(struct wildcards *wildcards);
