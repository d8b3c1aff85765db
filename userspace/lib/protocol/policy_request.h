/* What a caller asks for. With the files that it names, this is all that a policy is made from. */
#pragma once

#include <jansson.h>

#include "lib/compiled_policy/compiled_policy.h"

#define STANDARD_STREAMS 3
/* Of each list in a request. */
#define REQUEST_ITEMS_MAX 4096

/* A rule given on the command line, as it was typed. */
struct flag_rule {
    enum rule_kind kind;
    char *text;
};

struct stream {
    char *path; /* NULL for a pipe, a socket or a closed descriptor */
    bool readable;
    bool writable;
    bool terminal;
};

/* Owns everything. All zeroes is the empty one. */
struct policy_request {
    char *workspace; /* absolute, as are `files` and `events` */
    /* These are NULL if the workspace was named. */
    char *start; /* the current folder, if the workspace was widened from it; relative rules count from it */
    char *outermost; /* the highest folder whose policy file restricts the workspace */
    char *notice;    /* about the choice, or NULL */

    strings files;
    strings profiles;
    VECTOR(struct flag_rule) rules;
    bool audit;
    bool trial; /* it changes only decoys, so nothing is saved for undo */
    uint64_t seconds;
    char *events;   /* or NULL */
    char *command;  /* its first word, or NULL */
    char *redacted; /* the fingerprint of a secret that the command has, or NULL */

    char *directory; /* the current one, or NULL */
    char *home;
    uid_t uid;
    strings environment; /* "NAME=value" */
    struct stream streams[STANDARD_STREAMS];
    char *outer_terminal; /* the one that shows the panel, if the command gets another; or NULL */
    strings inherited;    /* the files that the command gets open for writing */
};

/* The kind that a flag such as "read" or "host" adds, or RULE_KIND_COUNT. */
enum rule_kind flag_kind(const char *name);
/* The other way round, or NULL. */
const char *flag_name(enum rule_kind kind);

/* Notes where this process's standard descriptors lead, so that /dev/stdout works inside. */
void request_note_streams(struct policy_request *request);
void request_note_inherited(struct policy_request *request, int fd);
/* Sets the user, home and variables from the account. An attached process's own could be an agent's choice.
 */
void request_use_account(struct policy_request *request, uid_t uid);
/* NULL if the variable is unset or empty. */
const char *request_variable(const struct policy_request *request, const char *name);

json_t *request_to_json(const struct policy_request *request);
/* The sender chose `uid`: a supervisor replaces it with what the kernel says. */
int request_from_json(json_t *json, struct policy_request *request, struct error *error);
void request_clear(struct policy_request *request);
