/* Whether a file or folder may be renamed or linked. Nothing may gain access by its new name. */
#pragma once

#include "decide_file.h"

/* Each step has a decision of its own. They are enforced in this order, until one fails the call. */
enum move_step {
    MOVE_OLD_NAME,
    MOVE_NEW_NAME,
    MOVE_CROSSING,
    MOVE_CONTENT, /* late, because a file that passes is sealed until it has moved */
    MOVE_NOTE,
    MOVE_STEPS,
};

/* EXDEV makes the caller fall back to a copy, which is judged file by file. Audit mode does not lift it. */
#define MOVE_DENIED ((struct decision){RULE_MOVE, VERDICT_DENY, SEVERITY_INFO, EXDEV, QUESTION_NONE})

/* Which of the two names the step's event and question are about. */
SHARED_FUNCTION bool is_about_old_name(enum move_step step)
{
    return step == MOVE_OLD_NAME || step == MOVE_CROSSING;
}

SHARED_FUNCTION bool would_gain_access(const struct file_state *from, const struct file_facts *old,
                                       const struct file_state *to, const struct file_facts *new)
{
    __u8 rights = file_rights(from, old->owned);
    if (!(rights & RIGHT_METADATA))
        return true;
    if (old->operation == OP_LINK && (from->flags & FILE_VETTED || is_secret(from, old->owned)))
        return true;
    /* Under its other name, it could be changed unheard. */
    if (old->operation == OP_LINK && (from->review | to->review) & REVIEW_REPOSITORY)
        return true;
    if (old->type == TYPE_FOLDER)
        return BRANCH_FAMILY(from->branch) != BRANCH_FAMILY(to->branch) ||
               (from->flags | to->flags) & FILE_TEMP_ROOT;
    return old->type == TYPE_SPECIAL && file_rights(to, new->owned) & ~rights & RIGHT_CONNECT;
}

SHARED_FUNCTION enum file_answer old_name_answer(const struct file_state *from, struct file_facts old,
                                                 bool gains)
{
    /* A file that may be read can be copied in the place of a link. */
    if (old.operation == OP_LINK && gains) {
        old.operation = OP_READ;
        enum file_answer answer = file_answer(from, &old);
        return answer == ANSWER_ALLOW || answer == ANSWER_IF_IN_HISTORY ? answer : ANSWER_DENY;
    }
    old.operation = OP_REMOVE;
    return file_rights(from, old.owned) & RIGHT_METADATA ? file_answer(from, &old) : ANSWER_DENY;
}

/* Both sets of facts have the call's operation, and the type of the file that moves. */
SHARED_FUNCTION struct decision move_decide(const struct file_state *from, const struct file_facts *old,
                                            const struct file_state *to, const struct file_facts *new,
                                            enum move_step step)
{
    if (is_about_old_name(step)) {
        bool gains = would_gain_access(from, old, to, new);
        enum file_answer answer = old_name_answer(from, *old, gains);
        /* Audit mode lets no file out from under its rules, because firm ones may lie beneath. */
        if (step == MOVE_CROSSING)
            return gains || answer != ANSWER_ALLOW ? MOVE_DENIED : ALLOWED;
        return answer == ANSWER_ALLOW ? ALLOWED : file_decision(from, old, answer);
    }
    enum file_answer answer = file_answer(to, new);
    bool applies = step == MOVE_NEW_NAME ? answer == ANSWER_DENY
                   : step == MOVE_NOTE   ? answer != ANSWER_DENY
                                         : answer != ANSWER_DENY && answer != ANSWER_ALLOW;
    struct file_facts made = *new;
    made.creates = true;
    return applies ? file_decision(to, &made, step == MOVE_NOTE ? ANSWER_ALLOW : answer) : ALLOWED;
}
