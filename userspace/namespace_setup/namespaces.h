/*
 * The sandbox's namespaces, which root makes. The user owns the user namespace, which is what lets an
 * unprivileged command enter the others. Only its own ids are mapped.
 */
#pragma once

#include "lib/base/user.h"
#include "lib/namespace/join_protocol.h"

struct namespaces {
    int join[JOIN_DESCRIPTORS];
    int proc;        /* the sandbox's own */
    int server_life; /* given: it hangs up when the file server dies */
    pid_t first;     /* of the pid namespace */
    int steps;       /* write a byte once the command has come through the door; close it to end `first` */
};

/*
 * An owner can enter from outside with every capability, so this fails unless the user could have as much
 * alone: -EPERM if that is withheld. It waits for a child that the user can stop.
 */
int namespaces_check_user(const struct user *user, struct error *error);
/* Fills in all but the inbox and `server_life`. `tree` is from tree_create, and its server is running. */
int namespaces_create(const struct user *user, int tree, struct namespaces *namespaces, struct error *error);
