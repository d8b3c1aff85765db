/* The effective policy: every layer read, in order, with nothing compiled yet. */
#pragma once

#include "file_table.h"
#include "lib/base/pattern.h"
#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/mounts.h"

/* Under the home. No sandbox may change it. */
#define OWN_STATE_FOLDER ".local/state/agentguard"
/* Of the rule on a folder that could not be listed. */
#define CLOSED_FOLDER_GROUP "builtin:closed-folder"

enum layer {
    LAYER_BUILTIN, /* defaults and profiles, wherever they were asked for */
    LAYER_SYSTEM,  /* nothing lifts its denies, audit mode included */
    LAYER_USER,
    LAYER_WORKSPACE,
    LAYER_FILE,
    LAYER_FLAG,
};

struct rule {
    enum rule_kind kind;
    enum layer layer;
    /*
     * A path is absolute, with `~` and variables expanded and no "." or "..". It may hold `*`, `?`, `**` and
     * `{a,b}`; a backslash makes the next byte literal. Symbolic links are not resolved.
     */
    char *text;
    const char *detail; /* NULL for most kinds */
    const char *origin; /* as events name it: "builtin:NAME", "FILE:LINE" or "--flag" */
    bool firm;          /* audit mode does not lift it: the system layer, and built-in groups that say so */

    /* Filled in before the rule is compiled. */
    strings patterns; /* its path, with the braces expanded */
    strings linked;   /* where the symbolic links on those lead */
    char *program;    /* the real path of a command's program, or NULL */
};

/* One of a policy's own `tests`. */
struct expectation {
    char *action; /* read, write, connect or exec */
    char *target; /* as written */
    char *origin;
    bool allowed;
};

/* A file for the sandbox alone, which is written at each start. */
struct own_file {
    char *path; /* in the cache folder, or in an agent's state folder */
    char *text; /* NULL has it removed */
};

typedef VECTOR(struct own_file) own_file_list;

struct policy {
    char *workspace;           /* a real path */
    char workspace_digest[65]; /* in hex */
    char *home;
    char *cache; /* see own_folders.h, for the next too */
    char *temp;
    char *search_path; /* the caller's PATH, for rules that name a program */
    uid_t uid;
    bool audit;
    bool demands_lsm;
    bool cannot_hold; /* nothing can be held back for review */
    enum unexpected unexpected;
    bool unexpected_firm; /* the system layer denies unexpected programs, so audit mode does too */
    struct limits limits;
    VECTOR(struct rule) rules;
    VECTOR(struct expectation) tests;
    strings files; /* the policy files that were read */
    strings profiles;
    strings proxies;                    /* the values of HTTPS_PROXY and the like */
    strings folders;                    /* to create before the command starts */
    own_file_list own_files, own_links; /* a link's text is its target */
    strings gates;                      /* `asks` and `secrets`; see gates.h */
    strings notices;                    /* for the user, at the start */

    /* Read before the policy is compiled. */
    struct buffer mountinfo;
    struct mounts mounts;
    struct buffer etc_hosts;
};

/* Takes the rule's text, and copies its detail and origin. */
void policy_add_rule(struct policy *policy, struct rule rule);
#define policy_add_notice(policy, ...) vector_push(&(policy)->notices, format_text(__VA_ARGS__))
/* Fills in each rule's `patterns`. */
int policy_expand_braces(struct policy *policy, struct error *error);
void rule_clear(struct rule *rule);
void policy_clear(struct policy *policy);

/*
 * Looks at the disk, which adds rules and notices, and then compiles. Call it as the user, in the mount
 * namespace that the sandbox will have.
 */
int policy_compile(struct policy *policy, struct compiled_policy *compiled, struct error *error);

/*
 * Gives an agent's state folder its links and copies, but none of a file that `compiled` closes. Then writes
 * the policy's `own_files`.
 */
void state_fill(const struct policy *policy, const struct compiled_policy *compiled);

/* The key that lists rules of this kind in a policy file, such as "files.read". */
const char *rule_key(enum rule_kind kind);

#define BIT(number) (1ULL << (number))
_Static_assert(RULE_KIND_COUNT <= 64, "a bit for each kind");

static inline bool rule_holds_back(enum rule_kind kind)
{
    return kind == FILES_REVIEW || kind == FILES_RESTRICTING;
}

/* Whether a rule of this kind can only take something away. */
static inline bool rule_restricts(enum rule_kind kind)
{
    return rule_holds_back(kind) ||
           BIT(kind) & (BIT(FILES_PROTECT) | BIT(FILES_REPOSITORY) | BIT(FILES_DENY) | BIT(FILES_SECRET) |
                        BIT(FILES_VET) | BIT(FILES_NO_LINK) | BIT(NETWORK_DENY) | BIT(EXEC_FLAG) |
                        BIT(EXEC_ASK) | BIT(EXEC_DENY));
}

static inline bool rule_names_path(enum rule_kind kind)
{
    return kind <= EXEC_SYSTEM;
}

static inline bool rule_fills_state(enum rule_kind kind)
{
    return kind >= STATE_LINK && kind <= STATE_COPY;
}

static inline bool rule_names_command(enum rule_kind kind)
{
    return kind >= EXEC_FLAG && kind <= EXEC_DENY;
}

static inline bool is_abstract_socket(enum rule_kind kind, const char *text)
{
    return kind == NETWORK_SOCKET && text[0] == '@';
}
