/* Root's part of the namespace back end. Its descriptors are those of lib/namespace/helper.h. */
#pragma once

#include "lib/namespace/helper.h"
#include "lib/namespace/requirements.h"

extern struct user user;

/* Tells the command what failed, and exits. */
_Noreturn void give_up(int result, const struct error *error);

static inline void require(bool done, const char *failure)
{
    struct error error;
    if (!done)
        give_up(fail_system(&error, errno, "%s", failure), &error);
}

/* Moves a descriptor to its number. False if it is negative. */
bool place(int fd, int number);

/* Makes the served mount, which is attached nowhere. */
void tree_create(void);
/* Makes it the root of a new mount namespace, for the calling process. Its server must be running. */
void tree_assemble(void);
/* False if the process that assembles the tree failed, and has told the command. */
bool namespaces_create(void);
/* Starts the process that keeps CAP_SYS_ADMIN. It takes over the descriptor of its channel. */
void privileged_start(int channel);
