/*
 * The kinds of rule that a policy is made of. Their order matters to the tests in lib/policy/policy.h. Each
 * kind also has a key in `rule_key` and in lib/policy/read/sections.c, and may have a flag in
 * lib/protocol/policy_request.c.
 */
#pragma once

#define POLICY_RULES_MAX 16384

enum rule_kind {
    /* Paths. Each covers all beneath it, unless it says otherwise. */
    FILES_READ,
    FILES_WRITE,
    FILES_PROTECT,
    FILES_REVIEW,
    FILES_DENY,
    FILES_EXPOSE,
    NETWORK_SOCKET, /* a path, or "@name" for an abstract socket */
    EXEC_EXPECT,

    /* Paths that only built-in data may name. */
    FILES_LIST,    /* this folder's names, and nothing beneath it */
    FILES_DEVICE,  /* open for reading and writing, but never removed or changed */
    FILES_OUTPUT,  /* open for writing alone: where the caller sent standard output */
    FILES_TEMP,    /* a shared folder, in which the sandbox has only what it made */
    FILES_NO_TEMP, /* a name in such a folder that it may not make */
    FILES_SECRET, /* hidden unless it is a folder or harmless (lib/review/secrets.h); held back if new. With a
                     `detail`, always hidden */
    FILES_VET,    /* changed only once the vetter in `detail` (lib/vet/vetters.c) agrees */
    FILES_NO_LINK, /* no symbolic link may be made here */
    FILES_EXCEPT,  /* undoes what rules of the same origin say of this name, not of a folder above */
    FILES_CHMOD,   /* this folder's mode may be set */
    ROUTINE_READ,  /* see routine.h; `detail` is the number of the entry, as for the others */
    ROUTINE_WRITE,
    FILES_RESTRICTING, /* like FILES_REVIEW, for a file whose loss would widen what its tool does */
    FILES_REPOSITORY,  /* git's refs and index, whose changes the holder hears of */
    FILES_RUNS_LATER,  /* a change to this file is allowed, and listed in the summary */
    EXEC_SYSTEM,       /* expected, unless the sandbox can write it */

    /* Built-in paths that no wall reads. */
    STATE_LINK, /* these three go into the last AGENT_STATE_FOLDER, at the relative path in `detail` */
    STATE_HARD_LINK,
    STATE_COPY,

    AGENT_STATE_FOLDER, /* see disk/agent_state.c; the text is a path, and no pattern */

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
