/*
 * A ledger is a file that says what one user's sandboxes in one workspace have made in temp folders. The user
 * names those folders, and one may lie on a mount that hangs, so only a job looks at them. The jobs of a
 * ledger run one at a time, in order.
 */
#pragma once

#include "daemon/walls/backend.h"

#define LEDGER_BYTES_MAX (32 << 20)

struct ledger_task;

struct ledger_steps {
    /* Just before the job. False if there is nothing to do. May be NULL. */
    bool (*prepare)(struct ledger_task *task);
    /* In the job. The kernel's map of claims is open there. */
    int (*work)(const struct ledger_task *task, int output);
    void (*conclude)(struct ledger_task *task, int result, struct blob output);
    bool delays_start; /* a sandbox's command must wait for it */
};

struct ledger_task {
    TAILQ_ENTRY(ledger_task) link;
    const struct ledger_steps *steps;
    struct enforcer *enforcer;
    char *path;
    struct user user;
    strings folders;
    struct buffer content; /* of the ledger, for `prepare` to read */
    uint64_t owner;        /* as in a slot */
    uint64_t sandbox;      /* the id of the one that asked */
    uint64_t before;       /* for `prepare` to note what `conclude` compares with */
    bool (*is_live)(const struct ledger_task *task);
    struct job *job;
};

/* For the ledger of these walls. */
void ledger_queue(struct walls *walls, const struct ledger_steps *steps);
/* Whether such a task is queued or running. NULL stands for any that delays the start. */
bool ledger_expects(const struct walls *walls, const struct ledger_steps *steps);
/* Notes, beside the ledger, the user and the folders with which it can be checked later. */
void ledger_describe(const char *path, const struct user *user, const strings *folders);
void ledger_remove(const char *path);

/*
 * Removes some of the ledgers that match `pattern` and have lain unused, if none of their files is left. A
 * lock on a ledger keeps it. `is_live` runs in a job, with the task's content and folders.
 */
void ledgers_prune(struct enforcer *enforcer, const char *pattern,
                   bool (*is_live)(const struct ledger_task *task));
/* Blocks until the tasks that are left are done. */
void ledgers_finish(struct enforcer *enforcer);
