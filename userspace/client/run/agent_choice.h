/* Finds the agent that a command starts under another name. */
#pragma once

#include "lib/protocol/policy_request.h"

/*
 * Sets the request's command, and adds the profiles that the agent needs. Where a sandbox could have chosen
 * what runs, it adds a notice instead. This is decided once, before the start: were it part of compiling the
 * policy, a planted program could remove itself and get the agent's login at the next reload.
 *
 * Returns the words to run, which may differ from `argv` and last as long as the process.
 */
char **agent_choose(struct policy_request *request, char **argv, strings *notices);
