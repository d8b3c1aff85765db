/* Whether an operation on one file or unix socket may go on. */
#pragma once

#include "decide_vet.h"

SHARED_FUNCTION __u8 right_needed(const struct file_facts *facts)
{
    if (facts->operation == OP_READ)
        return facts->type == TYPE_FOLDER ? RIGHT_LIST : RIGHT_READ;
    if (facts->operation == OP_CONNECT)
        return RIGHT_CONNECT;
    return facts->operation == OP_WRITE || facts->operation == OP_TRUNCATE ? RIGHT_WRITE : RIGHT_METADATA;
}

SHARED_FUNCTION bool needs_no_right(const struct file_state *state, const struct file_facts *facts)
{
    /* An agent makes sure that its own temp folder is private. */
    if (facts->operation == OP_CHMOD)
        return state->rights & RIGHT_MODE;
    /* Bubblewrap opens each folder on the way to a mount point. */
    if (facts->operation == OP_READ)
        return facts->nested && facts->type == TYPE_FOLDER && state->flags & FILE_ANCESTOR &&
               state->read_rule == RULE_DEFAULT;
    return state->flags & FILE_PLACEHOLDER && (facts->owned || !(state->flags & FILE_VOLATILE)) &&
           is_placeholder(facts);
}

SHARED_FUNCTION bool gives_name(enum operation operation)
{
    return operation == OP_SYMLINK || operation == OP_RENAME || operation == OP_LINK;
}

/* For OP_RENAME and OP_LINK, the state is that of the new name, and the type is that of the file. */
SHARED_FUNCTION enum file_answer file_answer(const struct file_state *state, const struct file_facts *facts)
{
    if (!(file_rights(state, facts->owned) & right_needed(facts)))
        return needs_no_right(state, facts) ? ANSWER_ALLOW : ANSWER_DENY;
    if (facts->type == TYPE_FOLDER)
        return ANSWER_ALLOW;
    if (facts->type == TYPE_LINK && gives_name(facts->operation) &&
        (state->flags & FILE_NO_LINK || (state->flags & FILE_TRIAL_LINK && !facts->trial_link)))
        return ANSWER_DENY;
    if (is_secret(state, facts->owned))
        return secret_answer(state, facts);
    return state->flags & FILE_VETTED ? vetted_answer(state, facts) : ANSWER_ALLOW;
}

/*
 * Where the sandbox works, a try is to be expected. Git takes ENOENT for a removal, and would commit that. If
 * it cannot remove the file, a checkout is left unfinished.
 */
SHARED_FUNCTION struct decision hiding(const struct file_state *state, const struct file_facts *facts)
{
    enum severity severity = facts->looks                                       ? SEVERITY_INFO
                             : !(file_rights(state, facts->owned) & RIGHT_READ) ? SEVERITY_CRITICAL
                             : facts->creates || (facts->by_writer && facts->operation != OP_READ)
                                 ? SEVERITY_WARNING
                                 : SEVERITY_NOTICE;
    return (struct decision){state->read_rule, VERDICT_DENY, severity,
                             facts->creates || facts->by_writer ? EACCES : ENOENT, 0};
}

SHARED_FUNCTION struct decision file_denial(const struct file_state *state, const struct file_facts *facts)
{
    if (is_hidden(state, facts))
        return hiding(state, facts);
    if (facts->operation != OP_READ && facts->operation != OP_CONNECT)
        return denial(state->write_rule, state->write_severity,
                      facts->audit && !(state->flags & FILE_FIRM_WRITE));
    bool alarming = facts->operation == OP_CONNECT && state->read_severity == SEVERITY_NOTICE;
    return denial(state->read_rule, alarming ? SEVERITY_WARNING : state->read_severity,
                  facts->audit && !(state->flags & FILE_FIRM_READ));
}

/* New content in a file that runs later is allowed, with an event. */
SHARED_FUNCTION struct decision file_decision(const struct file_state *state, const struct file_facts *facts,
                                              enum file_answer answer)
{
    if (answer != ANSWER_ALLOW) {
        struct decision decision = file_denial(state, facts);
        decision.question = answer;
        return decision;
    }
    bool changes =
        right_needed(facts) == RIGHT_WRITE || facts->operation == OP_CREATE || gives_name(facts->operation);
    bool noted = changes && state->flags & FILE_RUNS_LATER && facts->type != TYPE_FOLDER;
    return noted ? (struct decision){.rule = state->note_rule, .severity = SEVERITY_INFO} : ALLOWED;
}

SHARED_FUNCTION struct decision file_decide(const struct file_state *state, const struct file_facts *facts)
{
    return file_decision(state, facts, file_answer(state, facts));
}

/*
 * Leaves the facts at the operation that the decision is about. A descriptor is not judged again once it is
 * open. `is_plainly_open` in bpf/file/open.bpf.c spares this call where it would surely allow.
 */
SHARED_FUNCTION struct decision open_decide(const struct file_state *state, struct file_facts *facts,
                                            bool reads, bool writes)
{
    facts->operation = OP_READ;
    enum file_answer reading = reads ? file_answer(state, facts) : ANSWER_ALLOW;
    facts->operation = OP_WRITE;
    enum file_answer writing = writes ? file_answer(state, facts) : ANSWER_ALLOW;
    if (writes && (reading != ANSWER_DENY || writing != ANSWER_ALLOW))
        return file_decision(state, facts, reading == ANSWER_DENY ? ANSWER_DENY : writing);
    facts->operation = OP_READ;
    return file_decision(state, facts, reading);
}

/* A link is seen, and then leads nowhere. */
SHARED_FUNCTION struct decision stat_decide(const struct file_state *state, struct file_facts *facts)
{
    facts->operation = OP_READ;
    facts->looks = true;
    return facts->type != TYPE_LINK && is_hidden(state, facts) ? file_decide(state, facts) : ALLOWED;
}

/* A deny covers a link's target, even one that the compiler did not see. */
SHARED_FUNCTION bool may_follow_link(const struct file_state *state, bool owned)
{
    return !(state->flags & FILE_DEAD_END) && !is_secret(state, owned);
}
