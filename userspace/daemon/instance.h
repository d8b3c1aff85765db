/* A supervisor's place under /run: its socket, and a folder that it keeps locked while it lives. */
#pragma once

#include "lib/protocol/control.h"

#define SPOOL_FILE "spool"
#define STANDALONE_PREFIX "run-"
/* The sandboxes that 0.1.0 started have it, and are found by it. */
#define SAVED_STATE_SUFFIX ".charter"

struct instance {
    char *name;
    char *folder;
    char *socket;
    int lock;
};

/* Random, in hexadecimal digits. */
char *make_id(void);

/* Makes the folder if it is missing. -EBUSY if a supervisor has it. */
int instance_open(const char *name, struct instance *instance, struct error *error);
/* Removes its socket and its folder. */
void instance_remove(const struct instance *instance);
char *instance_file(const struct instance *instance, const char *stem, const char *suffix);
/* The path of each sandbox's saved state. Those that a supervisor was writing when it died are removed. */
strings instance_saved_states(const struct instance *instance);
/* Writes out what its closed spool holds. False if the log refuses some, so that the spool must stay. */
bool instance_store_events(const struct instance *instance);
/* Ends the sandboxes of standalone supervisors that were killed, and removes what those left. */
void instances_clean_up(void);
