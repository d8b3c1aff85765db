/* A compiled policy: all that enforcement needs, as flat tables whose reader checks every offset. */
#pragma once

#include "lib/base/base.h"
#include "lib/compiled_policy/rule_kind.h"

/* Zero means none was asked for. */
struct limits {
    uint64_t seconds;
    uint64_t memory_bytes;
    uint64_t processes;
    uint64_t millicpus;
    uint64_t upload_bytes;
};

struct compiled_policy {
    struct blob files;    /* from files_compile */
    struct blob hosts;    /* from hosts_compile */
    struct blob commands; /* from commands_compile */
    struct blob mounts;   /* the text of /proc/self/mountinfo that `files` was compiled for */
    strings origins;      /* by rule index */
    strings temp_roots;   /* the path of each FILES_TEMP rule */
    strings env_keep;     /* names, which may hold `*` */
    strings env_set;      /* "NAME=value"; these replace the caller's */
    strings folders;      /* the launcher creates these as the user, with their parents, mode 0700 */
    strings notices;      /* sentences for the user, which may hold any bytes */
    strings profiles;
    strings gates;       /* see gates.h */
    struct blob mapping; /* if it is set, `files` lies in it */
    char *workspace;
    bool audit;
    bool demands_lsm;
    struct limits limits;
};

#define COMPILED_POLICY_MAX (64 << 20)

int compiled_policy_write(const struct compiled_policy *compiled, int fd);
/* Also swaps its copy of the file table for a view of `fd`, which is readable and never changes again. */
int compiled_policy_store(struct compiled_policy *compiled, int fd);
/* Copies out of `blob`, and checks its framing alone. */
int compiled_policy_read(struct blob blob, struct compiled_policy *compiled, struct error *error);
/* Whether the variable, given as "NAME" or "NAME=value", is on the pass list. */
bool policy_keeps_variable(const struct compiled_policy *compiled, const char *variable);
/* What events call a rule, which is an index or an `enum fixed_rule`. */
const char *compiled_rule_name(const struct compiled_policy *compiled, uint32_t rule);
void compiled_policy_clear(struct compiled_policy *compiled);
