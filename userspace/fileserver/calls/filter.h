/* The seccomp filter: which system calls are refused outright, and which wait for the system call server. */
#pragma once

#include "lib/base/base.h"

struct filter_options {
    bool mappings; /* of files as code, which cost every program's start a few calls to the system call server
                    */
};

/* For the calling thread and all that it starts. Returns the listener. */
int filter_install(struct filter_options options, struct error *error);
