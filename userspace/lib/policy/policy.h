/* The effective policy: every layer read, in order, with nothing compiled yet. */
#pragma once

#include "file_table.h"
#include "lib/base/base.h"

#define POLICY_RULES_MAX 16384

enum rule_kind {
    /* Paths. Each covers all beneath it, unless it says otherwise. */
    FILES_READ,
    FILES_WRITE,
    FILES_PROTECT,
    FILES_DENY,
    FILES_EXPOSE,
    NETWORK_SOCKET, /* a path, or "@name" for an abstract socket */
    EXEC_EXPECT,

    /* Paths that only built-in data may name. */
    FILES_LIST,    /* this folder's names, and nothing beneath it */
    FILES_DEVICE,  /* open for reading and writing, but never removed or changed */
    FILES_OUTPUT,  /* open for writing alone: where the caller sent standard output */
    FILES_TEMP,    /* a shared folder, in which the sandbox has only what it made */
    FILES_SECRET,  /* denied unless it is a folder, or git's history holds it anyway */
    FILES_VET,     /* changed only once the vetter named in `detail` has read the change */
    FILES_NO_LINK, /* no symbolic link may be made here */
    FILES_EXCEPT,  /* undoes what rules of the same origin say of this name, not of a folder above */
    FILES_CHMOD,   /* this folder's mode may be set */
    ROUTINE_READ,  /* see routine.h; `detail` is the number of the entry, as for the others */
    ROUTINE_WRITE,
    FILES_RUNS_LATER, /* a change to this file is allowed, and listed in the summary */
    EXEC_SYSTEM,      /* expected, unless the sandbox can write it */

    /* Built-in paths that no wall reads. */
    ENV_SUBSTITUTE, /* unless this file is exposed, `detail` is set: "NAME=value" */
    STATE_LINK,     /* these three go into the last STATE_ROOT, at the relative path in `detail` */
    STATE_HARD_LINK,
    STATE_COPY,

    STATE_ROOT, /* see state.h; the text is a path, and no pattern */

    /* Hosts, as "name[:port]", "*.name[:port]" or "address[/bits][:port]". */
    NETWORK_ALLOW,
    NETWORK_ASK,
    NETWORK_DENY,
    NETWORK_API, /* built-in data only: allowed, and exempt from the upload limit */

    /* Commands: a program's name or path, then any subcommand. */
    EXEC_FLAG,
    EXEC_ASK,
    EXEC_DENY,

    /* The rest of a routine entry. */
    ROUTINE_PROGRAM,
    ROUTINE_HOST,
    ROUTINE_ANCESTORS, /* "true": it lists the folders above what is granted */

    /* Variables. A name to keep may hold `*`. */
    ENV_KEEP,
    ENV_SET, /* built-in data only; the value is in `detail` */

    RULE_KIND_COUNT,
};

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

/* Zero means none was asked for. */
struct limits {
    uint64_t seconds;
    uint64_t memory_bytes;
    uint64_t processes;
    uint64_t millicpus;
    uint64_t upload_bytes;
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
