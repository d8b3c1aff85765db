/* Whether a program may start: rules on commands, flagged tools, and programs in unexpected places. */
#pragma once

#include "decision.h"
#include "file_table.h"

/* Of the rules, the later beats the earlier. Append only: the tables outlive an upgrade of the daemon. */
enum command_action {
    COMMAND_NONE,
    COMMAND_INTERPRETER, /* no rule: this program's first operand is a program too */
    COMMAND_ALIAS,       /* no rule: `operands[0]` is the program's key */
    COMMAND_FLAG,
    COMMAND_ASK,
    COMMAND_DENY,
    COMMAND_FIRM_DENY,
    COMMAND_MULTICALL, /* no rule: it acts as the program that its first operand, or `options[0]`, names */
};

struct program_facts {
    __u32 tool_rule; /* see tool_rule_of */
    __u16 flags;     /* of its state */
    __u8 rights;
    /* As in the table's header. */
    __u8 audit;
    __u8 unexpected;
    __u8 unexpected_firm;
};

/* The rule that flags a tool by its place or else by its name, or RULE_DEFAULT. */
SHARED_FUNCTION __u32 tool_rule_of(const struct file_state *by_place, const struct file_state *by_name)
{
    return by_place->flags & FILE_FLAGGED  ? by_place->note_rule
           : by_name->flags & FILE_FLAGGED ? by_name->note_rule
                                           : RULE_DEFAULT;
}

/* The rule on a command that names the program by its place, or RULE_DEFAULT. */
SHARED_FUNCTION __u32 command_mark_of(const struct file_state *state)
{
    return state->flags & FILE_GATED ? state->note_rule : RULE_DEFAULT;
}

SHARED_FUNCTION struct decision flagged(__u32 rule, enum severity severity)
{
    return (struct decision){rule, VERDICT_FLAG, severity, 0, QUESTION_NONE};
}

SHARED_FUNCTION struct decision held_for_approval(__u32 rule, bool audit)
{
    return audit ? denial(rule, SEVERITY_WARNING, true)
                 : (struct decision){rule, VERDICT_ASK, SEVERITY_WARNING, EACCES, QUESTION_COMMAND};
}

/* For where nobody can be asked any more. */
SHARED_FUNCTION struct decision without_answer(struct decision decision)
{
    return decision.question ? denial(decision.rule, decision.severity, false) : decision;
}

/* For a command that could not be read, shown or confirmed. */
#define UNCHECKED_EXEC_DENIED denial(RULE_BOUND, SEVERITY_WARNING, false)

/* For the rule that command_rule.h has matched. */
SHARED_FUNCTION struct decision command_decide(enum command_action action, __u32 rule, bool audit)
{
    if (action == COMMAND_NONE)
        return ALLOWED;
    if (action == COMMAND_FLAG)
        return flagged(rule, SEVERITY_WARNING);
    return action == COMMAND_ASK ? held_for_approval(rule, audit)
                                 : denial(rule, SEVERITY_WARNING, audit && action != COMMAND_FIRM_DENY);
}

/* A flag from here is reported once for each program, until it is written again. */
SHARED_FUNCTION struct decision unexpected_decide(const struct program_facts *facts)
{
    if (facts->rights & RIGHT_EXPECTED)
        return ALLOWED;
    if (facts->unexpected == UNEXPECTED_FLAG)
        return flagged(RULE_UNEXPECTED, facts->flags & FILE_VOLATILE ? SEVERITY_WARNING : SEVERITY_INFO);
    return facts->unexpected == UNEXPECTED_ASK
               ? held_for_approval(RULE_UNEXPECTED, facts->audit)
               : denial(RULE_UNEXPECTED, SEVERITY_WARNING, facts->audit && !facts->unexpected_firm);
}

/* The gravest verdict holds. Of equal ones, the rule that says most about this command is named. */
SHARED_FUNCTION struct decision exec_decide(const struct program_facts *facts, struct decision command)
{
    struct decision tool =
        facts->tool_rule == RULE_DEFAULT ? ALLOWED : flagged(facts->tool_rule, SEVERITY_WARNING);
    return graver(graver(command, tool), unexpected_decide(facts));
}

/* Where unexpected programs are denied, the dynamic loader must not run them either. */
SHARED_FUNCTION struct decision mapping_decide(const struct program_facts *facts)
{
    return facts->unexpected == UNEXPECTED_DENY ? unexpected_decide(facts) : ALLOWED;
}
