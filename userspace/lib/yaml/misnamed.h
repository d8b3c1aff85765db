/* Finds a configuration file that was saved under a name that is not read, such as policy.yml. */
#pragma once

#include "lib/base/base.h"

struct misnamed_search {
    const char *wanted;
    bool on_host;        /* see open_on_host */
    const strings *read; /* the files that were read, perhaps because a flag or `extends` named them */
    strings *notices;    /* may be NULL */
    struct error *error;
    int result;
};

/* Whether a regular file is there that is none of those read. */
bool misnamed_is_unread(const struct misnamed_search *search, const char *path);
/* An unread file at this path can only be a mistake, and fails the search. */
void misnamed_refuse(struct misnamed_search *search, const char *path);
/* An unread file at this path may be kept for --policy, or belong to another tool, and gets a notice. */
void misnamed_mention(struct misnamed_search *search, const char *path);
/* Looks through the wanted file's folder, which is agentguard's own, and beside that folder. */
void misnamed_search_folder(struct misnamed_search *search);

/* The whole search for a file that is the only one read. */
int misnamed_check(const char *path, struct error *error);
