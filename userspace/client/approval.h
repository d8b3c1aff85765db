/* What `approve`, `reject` and `tail --interactive` share. */
#pragma once

#include <jansson.h>

#include "client/connection.h"

/* Appends the held calls that the caller may answer. */
int approval_list(json_t *questions, struct error *error);
void approval_show(const json_t *question);
/* Answers, and says what it answered. `number` may be zero, as for question_find. Returns an exit status. */
int approval_send(const char *sandbox, uint64_t number, enum approval answer, bool json);
/* Asks at the terminal until no call is held in a sandbox that matches `pattern`, which may be empty. */
void approval_prompt(const char *pattern);
