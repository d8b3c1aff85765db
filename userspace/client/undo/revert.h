/*
 * Puts back what a run changed. Each step is recorded in a second run, so taking an undo back is the same
 * work the other way round. Any step may be the last before a kill.
 */
#pragma once

#include "client/undo/judge.h"
#include "lib/undo/saver.h"

struct reverting {
    struct stored_run *run;
    struct saver *recorder;
    bool force;
    bool unloads; /* the recorder's history is only written, and need not stay in memory */
    void (*on_failure)(struct reverting *reverting, uint32_t name, int code);

    uint64_t restored, removed, folders, failed;
    uint8_t *needs;  /* for each file */
    uint32_t *homes; /* for each file: a name that has it as it was, or zero */
    uint64_t steps, steps_done, progress_due;
    bool copied; /* from another filesystem */
    bool shows_progress;
};

static inline bool is_to_revert(const struct reverting *reverting, uint32_t name)
{
    enum name_verdict verdict = VERDICT(&reverting->run->history, name);
    return verdict == AS_LEFT || (verdict == CHANGED_SINCE && reverting->force);
}

/* The run has been judged. */
void revert(struct reverting *reverting);
