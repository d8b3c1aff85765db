/* The numbers of a run. Once they are on the disk, it is sealed. */
#pragma once

#include "lib/undo/store.h"

struct run_totals {
    uint64_t changed; /* files and links that were made or changed */
    uint64_t removed;
    uint64_t folders;
    uint64_t bytes; /* in the store */
};

static inline bool totals_have_changes(const struct run_totals *totals)
{
    return totals->changed || totals->removed || totals->folders;
}

/* Whether it lies in a new folder that the sandbox marked as a cache. */
bool name_is_left_out(const struct history *history, uint32_t name);
/* Whether only the disk can tell what became of it. */
bool name_needs_look(const struct history *history, uint32_t number);
void run_count(const struct stored_run *run, struct run_totals *totals);
/* Seals a run whose names have had their looks. */
void run_write_totals(struct stored_run *run, struct run_totals *totals);
/* NULL says that they are about to be out of date. */
int totals_write(const struct stored_run *run, const struct run_totals *totals);
bool totals_read(const char *folder, struct run_totals *totals);
