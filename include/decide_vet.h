/* Which operations depend on a file's content, and how that is checked. */
#pragma once

#include "file_facts.h"

/* Of the files that are vetted after writing, these are each for one program only. */
SHARED_FUNCTION bool is_for_one_program(const struct file_state *state)
{
    return state->flags & FILE_VETTED &&
           (state->vetter == VETTER_GIT_POINTER || state->vetter == VETTER_GIT_LFS_HOOK);
}

SHARED_FUNCTION bool is_git_config(const struct file_state *state)
{
    return state->flags & FILE_VETTED && state->vetter == VETTER_GIT_CONFIG;
}

SHARED_FUNCTION bool is_git_head(const struct file_state *state)
{
    return state->flags & FILE_VETTED && state->vetter == VETTER_GIT_HEAD;
}

/* Only then is it worth finding out which program is calling. */
SHARED_FUNCTION bool has_own_writer(const struct file_state *state)
{
    return state->flags & FILE_SECRET || is_for_one_program(state) || is_git_config(state) ||
           is_git_head(state);
}

/*
 * Only git makes its pointers, and git is never told that a secret is gone. Any program can take the name, so
 * this never spares one the vetting. `program` is the first eight bytes of the name of the caller's file.
 */
SHARED_FUNCTION bool is_writer_of(const struct file_state *state, __u64 program)
{
    if (state->flags & FILE_SECRET || is_git_config(state))
        return program == WORD("git");
    /* It would not learn that its copy is taken away, and would remove the original. */
    if (is_git_head(state))
        return program != WORD("mv");
    if (state->vetter == VETTER_GIT_LFS_HOOK)
        return program == WORD("git-lfs");
    /* uv opens an empty .git in its cache at every start. */
    return program == WORD("git") || program == WORD("uv");
}

SHARED_FUNCTION bool is_secret(const struct file_state *state, bool owned)
{
    return state->flags & FILE_SECRET && !owned;
}

/* Whether a refusal says that the file is not there, so that tools go on as in a fresh clone. */
SHARED_FUNCTION bool is_hidden(const struct file_state *state, const struct file_facts *facts)
{
    return is_secret(state, facts->owned) && !(state->flags & FILE_DEAD_END) && !facts->harmless &&
           facts->type != TYPE_FOLDER && (facts->type != TYPE_LINK || facts->operation == OP_READ) &&
           (!facts->missing || facts->operation == OP_READ);
}

/* Tools outside load a new one, so where it cannot be held back, only git makes one. */
SHARED_FUNCTION enum file_answer secret_answer(const struct file_state *state, const struct file_facts *facts)
{
    if (facts->type != TYPE_REGULAR || facts->operation == OP_LINK)
        return ANSWER_DENY;
    if (facts->missing && facts->operation != OP_READ)
        return state->review & REVIEW_CONTENT || facts->by_writer ? ANSWER_ALLOW : ANSWER_DENY;
    return facts->harmless ? ANSWER_ALLOW : ANSWER_IF_IN_HISTORY;
}

SHARED_FUNCTION enum file_answer vetted_answer(const struct file_state *state, const struct file_facts *facts)
{
    enum operation operation = facts->operation;
    if (operation == OP_READ || operation == OP_CONNECT)
        return ANSWER_ALLOW;
    if (operation == OP_REMOVE)
        return state->flags & FILE_REMOVABLE || is_placeholder(facts) ? ANSWER_ALLOW : ANSWER_DENY;
    if (facts->type != TYPE_REGULAR)
        return ANSWER_DENY;
    /* Git changes the mode of its configuration to see whether modes work. */
    if (operation == OP_CHMOD || operation == OP_UTIMES || is_placeholder(facts))
        return ANSWER_ALLOW;
    /* A copy of git's files keeps their owner and access list. */
    if ((operation == OP_CHOWN || operation == OP_XATTR) && state->flags & FILE_REMOVABLE)
        return ANSWER_ALLOW;
    if (operation == OP_RENAME)
        return facts->replaces && !is_for_one_program(state) ? ANSWER_IF_CHANGE_PASSES : ANSWER_DENY;
    /* Any program may fill a new configuration, as a copy of a repository does. */
    bool by_anybody = is_git_config(state) ? facts->missing || facts->empty : !has_own_writer(state);
    bool may_write = state->flags & FILE_VET_AFTER_WRITE && (facts->by_writer || by_anybody);
    return may_write && (operation == OP_CREATE || operation == OP_WRITE) ? ANSWER_IF_WRITING_PASSES
                                                                          : ANSWER_DENY;
}
