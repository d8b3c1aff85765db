/* A supervisor's place under /run: its socket, and a folder that it keeps locked while it lives. */
#pragma once

#include "lib/protocol/control.h"

#define STATE_DIRECTORY RUN_DIRECTORY "/state"
#define SPOOL_FILE "spool"
#define STANDALONE_PREFIX "run-"
#define ID_LENGTH 12

struct instance {
    char *name;
    char *folder;
    char *socket;
    int lock;
};

/* Random, in hexadecimal digits. */
char *make_id(void);

/* Makes the folder if it is missing. -EBUSY if a supervisor has it. Close the instance after a failure too.
 */
int instance_open(const char *name, struct instance *instance, struct error *error);
void instance_close(struct instance *instance);
/* Removes its socket and its folder. */
void instance_remove(const struct instance *instance);

char *instance_file(const struct instance *instance, const char *stem, const char *suffix);
/* Appends the path of each sandbox's saved state. */
void instance_saved_states(const struct instance *instance, strings *paths);
/* Of saved states that a supervisor was writing when it died. */
void instance_remove_drafts(const struct instance *instance);

/* Writes out what its closed spool holds. False if the log refuses some, so that the spool must stay. */
bool instance_store_events(const struct instance *instance);
/* Ends the sandboxes of private supervisors that were killed, and removes what those left. */
void instance_bury_dead(void);
