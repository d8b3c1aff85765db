/* What the files of this folder share while a policy is put together. */
#pragma once

#include "lib/policy/read/load.h"
#include "lib/yaml/reader.h"

#define POLICY_FILES_MAX 64
#define POLICY_EXTENSIONS_MAX 64
/* These are looked up one by one, because a workspace may be too large to list. */
#define MISNAMED_WORKSPACE_POLICIES                                                                          \
    WORDS(".agentguard.yml", ".agentguard.json", ".agentguard.toml", ".agentguard.yaml.txt")

/* What variables stand for. None of it is owned. */
struct places {
    const struct policy_request *request;
    const char *workspace;
    const char *base; /* where relative paths start, and $WORKSPACE, for the source that is being read */
    const char *home;
    const char *user;
    const char *uid;
    const char *cache;
    const char *temp;
    const char *own_state;  /* of the agent whose profile was read last, or NULL */
    const char *git_common; /* NULL unless the repository lies outside the workspace */
};

/* Where rules are coming from. All zeroes is the program itself. */
struct rule_source {
    enum layer layer;
    enum layer asked_in; /* for a profile, the layer that named it */
    const char *folder;  /* what its relative paths count from; NULL for the workspace */
    bool firm;
    bool keeps_asks;       /* it is trusted, but lies above the workspace, so its other grants are ignored */
    unsigned *ignored;     /* counts the grants passed over; NULL when the source is trusted */
    const char *real_path; /* of a file */
    const struct rule_source *extended_by; /* the source that led here */
    const char *group;                     /* the origin of built-in rules */
    const char *gate;                      /* the section of the policy's `gates` that is being read */
    const char *entry;                     /* the number of the routine entry that is being read */
};

struct loader {
    const struct policy_request *request;
    struct policy *policy;
    struct places places;
    struct rule_source source;
    const char *start;        /* the workspace, or the folder in it from which it was widened */
    const char *account_home; /* from the user database, if it is not the caller's $HOME */
    bool trusting;            /* take the workspace's files as trusted, where otherwise they are checked */
    struct buffer *snapshot;
    bool replaying; /* the snapshot has every file, and none is read */

    struct limits ceiling; /* as the system layer left them */
    enum unexpected unexpected_floor;
    bool read_only;        /* the workspace */
    enum layer hosts_from; /* hosts allowed in a lower layer are dropped */
    unsigned extensions;
    unsigned routine_entries;
    char agent_program[NAME_MAX + 1]; /* the real last name of the agent whose profile is being read */
    struct error *error;
};

/* sources.c */
int read_source(struct loader *loader, struct rule_source source, const char *name, struct blob text,
                bool may_be_empty);
int load_builtin(struct loader *loader, const struct builtin *builtin);
int find_profile(const char *name, const struct builtin **profile, struct error *error);
/* Its relative paths count from `folder`. */
int load_file(struct loader *loader, enum layer layer, const char *folder, const char *path);

/* folders.c. From `highest` down to the start. */
strings policy_folders(const struct loader *loader, const char *highest);
int load_folders(struct loader *loader);

/* sections.c, asks_and_secrets.c and undo.c. The reader's context is the loader. */
extern const struct yaml_key FILES_KEYS[], NETWORK_KEYS[], EXEC_KEYS[], ENV_KEYS[], STATE_KEYS[],
    ROUTINE_KEYS[], LIMIT_KEYS[], TEST_KEYS[], ASK_KEYS[], TERMINAL_KEYS[], SECRET_KEYS[], UNDO_KEYS[];
int read_undo(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value);
int read_routine(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list);
int read_secrets(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *map);
int check_list(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *list);
/* The index of the value among `words`. */
int read_choice(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value,
                const char *const words[]);
/* 1 for true and 0 for false, in each of YAML's spellings. */
int read_switch(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value);

/* rules.c. An error gives only the reason, to which the caller adds the place. */
int add_rule(struct loader *loader, enum rule_kind kind, const char *text, const char *detail,
             const char *origin);
/* Nothing lifts it: not `expose`, and not audit mode. `path` is no pattern. */
void add_own_rule(struct loader *loader, enum rule_kind kind, const char *path);
/* `offset` is that of a field in `struct limits`. */
void set_limit(struct loader *loader, size_t offset, uint64_t value, const char *origin);
/* False, and counted, if the source may not grant anything. */
bool may_grant(struct loader *loader);

/*
 * expand.c. Expands `~`, $NAME, ${NAME}, ${NAME:-fallback}, ${NAME:dashed} and ${NAME:slug}. Gives -ENOENT
 * for an unset variable, with its name as the error's text.
 */
int expand_value(const struct places *places, const char *text, char **value, struct error *error);
/* Also starts a relative path at the base, and removes "." and "..". */
int expand_pattern(const struct places *places, const char *text, char **pattern, struct error *error);

/* agent.c. NULL if the command is no agent. */
const struct builtin *agent_of_command(const struct loader *loader);
void imply_install_rules(struct loader *loader, const char *agent);

/* implied.c. `path` is no pattern. */
void add_path_rule(struct loader *loader, enum rule_kind kind, const char *path, const char *origin);
/* Call it after the last layer. It also drops the rules that a later one overrules. */
void imply_final_rules(struct loader *loader);

/* misplaced.c. A file that can only be a mistake is an error, and one that may be is a notice. */
int check_misplaced_files(struct loader *loader, const char *system_policy);

/* snapshot.c and trust.c. Once it is begun, a snapshot is not empty, even with no file. */
void snapshot_begin(struct buffer *snapshot);
void snapshot_add(struct buffer *snapshot, const struct policy_file *file);
bool snapshot_find(const struct buffer *snapshot, enum layer layer, const char *folder, const char *path,
                   struct policy_file *file);
bool trust_holds(const char *home, const char *folder, const struct policy_file *file);
