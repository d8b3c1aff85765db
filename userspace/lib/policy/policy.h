/* The effective policy: every layer read, in order, with nothing compiled yet. */
#pragma once

#include "file_table.h"
#include "lib/compiled_policy/compiled_policy.h"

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
    char *detail; /* NULL for most kinds */
    char *origin; /* as events name it: "builtin:NAME", "FILE:LINE" or "--flag" */
    bool firm;    /* audit mode does not lift it: the system layer, and built-in groups that say so */
};

/* One of a policy's own `tests`. */
struct expectation {
    char *action; /* read, write, connect or exec */
    char *target; /* as written */
    char *origin;
    bool allowed;
};

struct policy {
    char *workspace; /* a real path */
    char *home;
    char *search_path; /* the caller's PATH, for rules that name a program */
    uid_t uid;
    bool audit;
    bool demands_lsm;
    enum unexpected unexpected;
    bool unexpected_firm; /* the system layer denies unexpected programs, so audit mode does too */
    struct limits limits;
    VECTOR(struct rule) rules;
    VECTOR(struct expectation) tests;
    strings files; /* the policy files that were read */
    strings profiles;
    strings proxies; /* the values of HTTPS_PROXY and its kin */
    strings folders; /* to create before the command starts */
    strings gates;   /* `asks` and `secrets`; see gates.h */
    strings notices; /* for the user, at the start */
};

/* Call it as the user, in the mount namespace that the sandbox will have. Adds to the policy's notices. */
int policy_compile(struct policy *policy, struct compiled_policy *compiled, struct error *error);
void policy_clear(struct policy *policy);

/* The key that lists rules of this kind in a policy file, such as "files.read". */
const char *rule_key(enum rule_kind kind);
/* Whether a rule of this kind can only take something away. */
bool rule_restricts(enum rule_kind kind);

static inline bool rule_names_path(enum rule_kind kind)
{
    return kind <= EXEC_SYSTEM;
}

static inline bool rule_fills_state(enum rule_kind kind)
{
    return kind >= STATE_LINK && kind <= STATE_COPY;
}

static inline bool rule_names_host(enum rule_kind kind)
{
    return kind >= NETWORK_ALLOW && kind <= NETWORK_API;
}

static inline bool rule_names_command(enum rule_kind kind)
{
    return kind >= EXEC_FLAG && kind <= EXEC_DENY;
}

/* Those of a routine entry that are not paths. */
static inline bool rule_names_routine(enum rule_kind kind)
{
    return kind >= ROUTINE_PROGRAM && kind <= ROUTINE_ANCESTORS;
}
