/*
 * Starts agentguard's own programs, which all lie in one folder. A helper is always executed and never only
 * forked, so that it holds nothing of its parent's memory.
 */
#pragma once

#include "lib/base/base.h"

#define DEBUG_VARIABLE "AGENTGUARD_DEBUG"

enum program {
    PROGRAM_DAEMON,
    PROGRAM_WORKER,
    PROGRAM_RESOLVER,
    PROGRAM_NAMESPACE_SETUP,
    PROGRAM_FILESERVER,
    PROGRAM_COUNT,
};

extern const char *const PROGRAM_NAMES[PROGRAM_COUNT];

/*
 * Returns a descriptor that stays open, and is the same at each call. A supervisor asks for its helpers as it
 * starts, so that an upgrade on the disk does not give it those of another version.
 */
int program_open(enum program program, struct error *error);

/*
 * The child has a session of its own, no variable but DEBUG_VARIABLE, and no blocked signal. Its descriptor N
 * is `descriptors[N]`, or /dev/null where that is negative. `arguments` ends with NULL.
 */
pid_t program_spawn(enum program program, const char *const arguments[], const int descriptors[], int count,
                    struct error *error);
/* The child's first step. */
void program_begin(enum program program, int descriptor_count);
