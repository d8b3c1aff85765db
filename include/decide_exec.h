/* Whether a program may start: the rules on commands, the flagged tools, and programs in unexpected places.
 */
#pragma once

#include "command_rule.h"
#include "decision.h"

/* For a command that has been through command_judge. */
SHARED_FUNCTION struct decision command_decide(const struct command *command, bool audit)
{
    __u32 action = command->match.action, rule = command->match.rule;
    if (command->unreadable)
        return denial(RULE_BOUND, SEVERITY_WARNING, false);
    if (action == COMMAND_NONE)
        return ALLOWED;
    if (action == COMMAND_FLAG)
        return (struct decision){rule, VERDICT_FLAG, SEVERITY_WARNING, 0, QUESTION_NONE};
    if (action == COMMAND_ASK && !audit)
        return (struct decision){rule, VERDICT_ASK, SEVERITY_WARNING, EACCES, QUESTION_COMMAND};
    return denial(rule, SEVERITY_WARNING, audit && action != COMMAND_FIRM_DENY);
}
