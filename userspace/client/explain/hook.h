/* Tells Claude Code why one of its tool calls failed. */
#pragma once

#include <jansson.h>

#include "client/explain/verdict.h"

/* Takes a hook's input. Returns its output, or NULL if the policy refuses nothing that the call names. */
json_t *hook_answer(const struct policy_context *context, const char *sandbox, const json_t *input);
/* Claude Code's tools save a file through a temporary sibling, so this adds that to the fix for a write. */
void hook_allow_for_saving(const struct policy_context *context, struct explanation *explanation);
