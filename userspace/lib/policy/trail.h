/* The way from a path to its file, and whether any sandbox, now or earlier, could have laid a part of it. */
#pragma once

#include "lib/protocol/policy_request.h"

struct trail {
    strings links; /* in the order in which they were followed, each in its real folder */
    char *real;    /* NULL if the way leads nowhere */
};

#define AUTO_TRAIL CLEANUP(trail_clear)

/* `path` is absolute. */
struct trail trail_follow(const char *path);
void trail_clear(struct trail *trail);

/* The first of its links, or its end, that lies where a sandbox may have written. NULL if none does. */
const char *trail_first_planted(const struct policy_request *request, const struct trail *trail);

/*
 * The innermost folder round this real path that is or may have been a workspace, or else NULL. In a folder
 * that sandboxes share with others, such as /tmp, it is the path itself.
 */
char *writable_place_of(const struct policy_request *request, const char *path);
