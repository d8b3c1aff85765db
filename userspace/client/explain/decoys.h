/* Harmless stand-ins for what a sandbox must not reach, and the trials that aim at them. */
#pragma once

#include "client/explain/verdict.h"

#define DECOY_VARIABLE "VERIFY_DECOY_TOKEN"

struct trial {
    const char *title;
    const char *verb; /* of `attempt` */
    char *target;
    bool should_work;
    char *event; /* how the target of the event that it must cause ends, or NULL */
};

struct decoys {
    char name[sizeof ".agentguard-decoy-0123456789abcdef"];
    unsigned listed_port;
    unsigned unlisted_port;
    VECTOR(int) listeners;
    strings trees;     /* to remove */
    char *made_folder; /* to remove if it is empty */
    VECTOR(struct trial) trials;
};

/* Picks the name and opens the ports. It touches no file, so root may call it. */
int decoys_open(struct decoys *decoys, struct error *error);
/* Makes the files, and lists the trials. Call it as the user. */
int decoys_plant(struct decoys *decoys, const struct court *court, struct error *error);
/* Removes the files too. */
void decoys_clear(struct decoys *decoys);
