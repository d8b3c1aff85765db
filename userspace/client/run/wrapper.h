/* Runs one command in a new sandbox. This is `run`, for the commands that are built on it too. */
#pragma once

#include "client/options.h"

struct wrapper_spec {
    char **argv;
    int events;         /* a descriptor for the events' lines, or -1 for the file that the options name */
    int output;         /* the command's standard output */
    const char *socket; /* of the supervisor to use, or NULL for the usual choice */
    const strings *variables; /* for the command, and unknown to the supervisor; may be NULL */
};

/* Returns a wait status. Its own failures it has told the user of, and gives as the exit status 125. */
int wrapper_run(struct options *options, const struct wrapper_spec *spec);
