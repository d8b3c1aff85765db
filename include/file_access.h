/* What an operation on a file in a given state comes to. The kernel, `why` and the tests all use this. */
#pragma once

#include <stdbool.h>

#include "file_table.h"
#include "record.h"

/* Git makes one link to this name in each new repository, to see whether links work. */
#define TRIAL_LINK "testing"

enum file_type {
    TYPE_REGULAR,
    TYPE_FOLDER,
    TYPE_LINK,
    TYPE_SPECIAL,
};

struct file_facts {
    __u8 type;
    __u8 owned; /* the sandbox made it in a temp folder, or is about to */
    /* An empty file to be removed, or one that a nested sandbox creates in order to mount on it. */
    __u8 placeholder;
    __u8 nested;     /* the task is in a sandbox of the agent's own */
    __u8 trial_link; /* a new symbolic link to TRIAL_LINK */
};

enum file_answer {
    ANSWER_ALLOW,
    ANSWER_DENY,
    ANSWER_CROSS,      /* EXDEV, so that the caller falls back to a copy that is judged file by file */
    ANSWER_IF_HISTORY, /* allowed if git's history holds it anyway */
    ANSWER_IF_VETTED,
};

SHARED_FUNCTION __u8 file_rights(const struct file_state *state, const struct file_facts *facts)
{
    return facts->owned ? state->owned_rights : state->rights;
}

SHARED_FUNCTION __u8 right_needed(enum operation operation, const struct file_facts *facts)
{
    if (operation == OP_READ)
        return facts->type == TYPE_FOLDER ? RIGHT_LIST : RIGHT_READ;
    if (operation == OP_CONNECT)
        return RIGHT_CONNECT;
    return operation == OP_WRITE || operation == OP_TRUNCATE ? RIGHT_WRITE : RIGHT_CHANGE;
}

SHARED_FUNCTION bool makes_placeholder(enum operation operation, const struct file_facts *facts)
{
    if (facts->type == TYPE_FOLDER)
        return operation == OP_MKDIR || operation == OP_REMOVE;
    return facts->type == TYPE_REGULAR && facts->placeholder &&
           (operation == OP_CREATE || operation == OP_REMOVE);
}

SHARED_FUNCTION bool is_way_to_grant(const struct file_state *state, enum operation operation,
                                     const struct file_facts *facts)
{
    return operation == OP_READ && facts->type == TYPE_FOLDER && state->flags & FILE_ANCESTOR &&
           state->read_rule == RULE_DEFAULT;
}

SHARED_FUNCTION enum file_answer decide_vetted(const struct file_state *state, enum operation operation,
                                               const struct file_facts *facts)
{
    if (operation == OP_REMOVE)
        return state->flags & FILE_REMOVABLE || makes_placeholder(operation, facts) ? ANSWER_ALLOW
                                                                                    : ANSWER_DENY;
    if (facts->type != TYPE_REGULAR)
        return ANSWER_DENY;
    /* Git changes the mode of its configuration to see whether modes work. */
    if (operation == OP_CHMOD || operation == OP_UTIMES || makes_placeholder(operation, facts))
        return ANSWER_ALLOW;
    if (operation == OP_CREATE || operation == OP_WRITE)
        return state->flags & FILE_POINTER ? ANSWER_IF_VETTED : ANSWER_DENY;
    return operation == OP_RENAME && !is_for_one_program(state->vetter) ? ANSWER_IF_VETTED : ANSWER_DENY;
}

/* For OP_RENAME and OP_LINK, the state is that of the new name, and the facts are those of the file. */
SHARED_FUNCTION enum file_answer file_decide(const struct file_state *state, enum operation operation,
                                             const struct file_facts *facts)
{
    if (!(file_rights(state, facts) & right_needed(operation, facts))) {
        /* An agent makes sure that its own temp folder is private. */
        if (operation == OP_CHMOD && state->rights & RIGHT_MODE)
            return ANSWER_ALLOW;
        /* Bubblewrap opens each folder on the way to a mount point. */
        if (facts->nested && is_way_to_grant(state, operation, facts))
            return ANSWER_ALLOW;
        bool writable = facts->owned || !(state->flags & FILE_VOLATILE);
        bool harmless = state->flags & FILE_PLACEHOLDER && writable && makes_placeholder(operation, facts);
        return harmless ? ANSWER_ALLOW : ANSWER_DENY;
    }
    if (facts->type == TYPE_FOLDER)
        return ANSWER_ALLOW;
    if (facts->type == TYPE_LINK &&
        (operation == OP_SYMLINK || operation == OP_RENAME || operation == OP_LINK)) {
        if (state->flags & FILE_NO_LINK || (state->flags & FILE_TRIAL_LINK && !facts->trial_link))
            return ANSWER_DENY;
    }
    if (state->flags & FILE_SECRET && !facts->owned)
        return facts->type == TYPE_REGULAR && operation != OP_LINK ? ANSWER_IF_HISTORY : ANSWER_DENY;
    if (state->flags & FILE_VETTED && operation != OP_READ)
        return decide_vetted(state, operation, facts);
    return ANSWER_ALLOW;
}

/* What the old name must allow, for a rename or a link. No file may gain access by its new name. */
SHARED_FUNCTION enum file_answer file_decide_source(const struct file_state *from,
                                                    const struct file_facts *old, const struct file_state *to,
                                                    const struct file_facts *new, enum operation operation)
{
    __u8 rights = file_rights(from, old);
    bool guarded = from->flags & FILE_VETTED || (from->flags & FILE_SECRET && !old->owned);
    if (operation == OP_LINK && (!(rights & RIGHT_CHANGE) || guarded))
        return file_decide(from, OP_READ, old) == ANSWER_ALLOW ? ANSWER_CROSS : ANSWER_DENY;
    if (!(rights & RIGHT_CHANGE))
        return ANSWER_DENY;
    if (old->type == TYPE_FOLDER)
        return from->branch == to->branch && !((from->flags | to->flags) & FILE_TEMP_ROOT) ? ANSWER_ALLOW
                                                                                           : ANSWER_CROSS;
    if (old->type == TYPE_SPECIAL && file_rights(to, new) & ~rights & RIGHT_CONNECT)
        return ANSWER_CROSS;
    return file_decide(from, OP_REMOVE, old);
}

struct refusal {
    __u32 rule;
    __u8 severity;
    __u8 firm;
};

SHARED_FUNCTION struct refusal file_refusal(const struct file_state *state, enum operation operation)
{
    if (operation == OP_READ)
        return (struct refusal){state->read_rule, state->read_severity, (state->flags & FILE_FIRM_READ) != 0};
    if (operation == OP_CONNECT) {
        bool alarming = state->read_severity == SEVERITY_NOTICE;
        return (struct refusal){state->read_rule, alarming ? SEVERITY_WARNING : state->read_severity,
                                (state->flags & FILE_FIRM_READ) != 0};
    }
    return (struct refusal){state->write_rule, state->write_severity, (state->flags & FILE_FIRM_WRITE) != 0};
}
