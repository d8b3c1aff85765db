/* Chooses the workspace of a command that was given none. */
#pragma once

#include "lib/protocol/policy_request.h"

/* The request has its user, and the current folder as its workspace. That is widened if it may be. */
int workspace_choose(struct policy_request *request, struct error *error);
