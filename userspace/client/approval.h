/* Held calls: what `approve`, `reject` and `tail --interactive` share. */
#pragma once

#include "client/options.h"

/* Answers the held call that the operands name. With none, it lists them. Returns as a command does. */
int approval_answer(const struct options *options, enum approval answer, struct error *error);
/* Asks at the terminal until no call is held in a sandbox that matches `pattern`, which may be empty. */
void approval_prompt(const char *pattern);
