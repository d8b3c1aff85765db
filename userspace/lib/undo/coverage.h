/* Which names undo covers: what the policy grants for writing, without caches and what `undo.skip` names. */
#pragma once

#include "lib/undo/store.h"

enum cover {
    COVER_UNKNOWN,
    COVER_OUTSIDE,
    COVER_SKIPPED, /* it lies in a covered folder */
    COVER_FULL,
};

/* All zeroes covers everything. */
struct coverage {
    strings roots; /* patterns, as are the next two */
    strings excluded;
    strings skipped; /* those without a slash are names at any depth */
    strings markers; /* files that make a folder skipped */
    VECTOR(uint64_t) devices;
    uint32_t workspace; /* its name, once that is known */
};

void coverage_read(struct coverage *coverage, const strings *gates);
void coverage_clear(struct coverage *coverage);

/* Each notes what it finds out of folders in the run's names. */
enum cover cover_of_folder(struct coverage *coverage, struct stored_run *run, uint32_t folder);
/* For a name in a folder, by the patterns alone. */
enum cover cover_of_name(struct coverage *coverage, struct stored_run *run, uint32_t folder,
                         const char *text);
uint64_t device_of_folder(struct coverage *coverage, struct stored_run *run, uint32_t folder);
bool coverage_in_workspace(const struct coverage *coverage, const struct history *history, uint32_t folder);
/* Whether no name in the folder is covered. */
bool coverage_passes_over(struct coverage *coverage, struct stored_run *run, uint32_t folder);
/* Call it when a sandbox gives a file this name, at this time. */
void coverage_note_name(struct coverage *coverage, struct stored_run *run, uint32_t name, int64_t time);
