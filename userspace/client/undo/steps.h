/* What the parts of a revert share. */
#pragma once

#include "client/undo/revert.h"

#define DRAFT_NAME ".agentguard-undo"

enum need {
    NEED_LEAVES = 1 << 0, /* a name that it has now is to be reverted */
    NEED_NOW = 1 << 1,    /* it is to be put back */
    NEED_LATER = 1 << 2,  /* and at a name that is left for now */
};

void start_progress(struct reverting *reverting);
/* Counts one step. */
void show_progress(struct reverting *reverting);
void clear_progress(struct reverting *reverting);
/* Does nothing unless the result is negative. */
void note_failure(struct reverting *reverting, uint32_t name, int result);

/* These tell the recorder of a change that is about to be made, and of a folder that has been. */
int announce(struct reverting *reverting, enum change_kind kind, const struct live_name *live);
int announce_made(struct reverting *reverting, struct live_name *live);
/* Gives it those that the file was found with, and reads its status again. */
int restore_attributes(struct reverting *reverting, uint32_t file, struct live_name *live);
bool is_in_store(struct stored_run *run, uint32_t file);

/* collect.c. It fills in `needs` and `homes`. */
void collect_files(struct reverting *reverting);
