/*
 * How a supervisor gives a job to a worker, which does what root must not: it reads the files and the text of
 * a user or an agent, as that user.
 *
 *   agentguard-worker JOB USER [container]
 *
 * With the last word, the worker keeps a way to the host's root, for policy files outside the container.
 */
#pragma once

#include "lib/base/base.h"

enum worker_descriptor {
    WORKER_INPUT,  /* a line of JSON with the job's arguments, then perhaps a saved state */
    WORKER_OUTPUT, /* a `struct job_result`, then what the job made */
    WORKER_ERRORS,
    WORKER_CHANNEL, /* for a job that talks with the supervisor; or the kernel's map of claims */
    WORKER_FILE,    /* one of root's files, for the job to read */
    WORKER_MOUNT_NAMESPACE,
    WORKER_DESCRIPTORS,
};

#define JOB_BYTES_MAX (128 << 20)

/* It is written last. */
struct job_result {
    int finished;
    int result;
    struct error error;
};

/* {"reread": BOOL}. Makes a saved state that has a snapshot and a compiled policy. */
#define JOB_COMPILE "compile"
/* {"inside": BOOL}. Makes the compiled policy as a client may see it. */
#define JOB_EXPORT "export"
/* {"secret", "argv"}. Makes a line of JSON: {"rule", "refusal": TEXT or null, "ask": BOOL}. */
#define JOB_DECIDE_SECRET "decide-secret"
/* Answers each packed event on its channel with a redacted one, until the channel is closed. */
#define JOB_REDACT "redact"

/*
 * {"question", "vetter", "path", "sibling", "lifted"}. Sends two of these on its channel. The first brings
 * the file that it reads, so that the supervisor can see that it is the one that the kernel holds. The second
 * is the answer. A file that is written in place is judged when its writer closes it, or when the channel is
 * shut.
 */
#define JOB_VET "vet"
struct vet_message {
    int result;
    char reason[256];
};

/*
 * {"path"}. Its file is the folder in /proc of a thread whose call on that secret is held. It answers
 * the call with the index's status, or turns it to a copy of the index's version.
 */
#define JOB_STAND_IN "stand-in"

/* Each takes {"folders", "owner"}, and looks at what sandboxes have made in those temp folders. */
#define JOB_RESTORE_CLAIMS "restore-claims" /* from the file to the map */
#define JOB_LIST_CLAIMS "list-claims"       /* makes a `struct stored_claim` for each name that exists */
#define JOB_SWEEP_CLAIMS "sweep-claims"     /* the same, and takes the others out of the map */
#define JOB_CHECK_CLAIMS "check-claims"     /* gives -ENOENT if nothing that the file names is left */
#define JOB_CHECK_FILE_SET "check-file-set" /* the same for the namespace back end's file */

/*
 * {"cgroup", "attached": BOOL, "owner", "peers"}. Gets a sandbox's ring and area (include/save_channel.h) and
 * the program `control_closing` on its channel. It saves files and holds changes back until one of these
 * words follows. It sends findings, each the 32 bits of a rule and then a path.
 */
#define JOB_SAVE "save"
enum {
    SAVER_PAUSE,
    SAVER_END, /* the sandbox has no process left */
};
#define SAVER_READY 0 /* in the place of a rule: the command may start */
#define FINDING_PATH_MAX 4096

/* {"store"}. Ends the runs there that were cut short. Its channel is `control_closing`, if that is loaded. */
#define JOB_RECOVER "recover"
