/* Acting as somebody else, so that root opens no file that a user or an agent names. */
#pragma once

#include <jansson.h>

#include "lib/base/base.h"

#define NOBODY 65534

struct user {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
};

void user_copy(struct user *to, const struct user *from);
void user_clear(struct user *user);
/* From the account database. A uid with no account has the group of its own number. */
void user_look_up(uid_t uid, struct user *user);
json_t *user_to_json(const struct user *user);
/* Clear the user after a failure too. */
bool user_from_json(const json_t *json, struct user *user);

/* Takes the user's ids for good, drops every capability (uid 0's too), and checks that it did. */
int user_become(const struct user *user, struct error *error);
/* The same but for one of the first 32 capabilities. Call it as root, and run no program afterwards. */
int user_become_keeping(const struct user *user, int capability);
/* For a process that has gained every capability by entering a user namespace. */
int user_drop_capabilities(void);

/* One line, for a helper's arguments. */
char *user_to_text(const struct user *user);
/*
 * All that a helper does as root. It enters the mount namespace and closes it, unless that is /dev/null, and
 * becomes a process of the user's that the user cannot trace.
 */
int helper_become(const char *user_text, int mount_namespace, struct error *error);
