/* What the parts of the loader share while a policy is put together. */
#pragma once

#include "lib/policy/read/expand.h"
#include "lib/policy/read/trust.h"
#include "lib/yaml/document.h"

#define POLICY_FILES_MAX 64
#define POLICY_EXTENSIONS_MAX 64

struct loader {
    const struct policy_request *request;
    struct policy *policy;
    struct places places;
    const char *account_home; /* from the user database, if it is not the caller's $HOME */
    bool trusting;            /* take the workspace's files as trusted, where otherwise they are checked */
    struct buffer *snapshot;
    bool replaying; /* the snapshot has every file, and none is read */

    struct limits ceiling; /* as the system layer left them */
    enum unexpected unexpected_floor;
    bool read_only;        /* the workspace */
    enum layer hosts_from; /* hosts allowed in a lower layer are dropped */
    strings open_files;    /* the chain of `extends` that led here */
    unsigned extensions;
    unsigned routine_entries;
    char agent_program[NAME_MAX + 1]; /* the real last name of the agent whose profile is being read */
    struct error *error;
};

/* Where rules are coming from. */
struct source {
    enum layer layer;
    enum layer asked_in; /* for a profile, the layer that named it */
    bool firm;
    unsigned *ignored; /* counts the grants passed over; NULL when the source is trusted */
};

/* reader.c */
int read_document(struct loader *loader, const struct source *source, const struct document *document);

/* load.c: `name` is a profile, or a file's path from the folder of the file `from`. */
int load_extension(struct loader *loader, const struct source *source, const char *name,
                   const struct document *from, const struct node *at);

/* rules.c. An error gives only the reason, to which the caller adds the place. */
int add_rule(struct loader *loader, const struct source *source, enum rule_kind kind, const char *text,
             const char *detail, const char *origin);
/* `path` is no pattern. */
void add_path_rule(struct loader *loader, enum rule_kind kind, const char *path, const char *origin);
/* Nothing lifts it: not `expose`, and not audit mode. */
void add_own_rule(struct loader *loader, enum rule_kind kind, const char *path);
/* `limit` is one of the policy's limits. */
void set_limit(struct loader *loader, const struct source *source, uint64_t *limit, uint64_t value,
               const char *origin);
void set_unexpected(struct loader *loader, const struct source *source, enum unexpected unexpected);
/* False, and counted, if the source may not grant anything. */
bool may_grant(const struct source *source);

/* implied.c */
void imply_stream_rules(struct loader *loader);
void imply_patient_lookups(struct loader *loader);
void imply_proxies(struct loader *loader);
void imply_substitutes(struct loader *loader);
void imply_events_rule(struct loader *loader);
void imply_install_rules(struct loader *loader, const char *agent);
