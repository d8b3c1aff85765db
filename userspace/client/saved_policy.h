/* Writes down what the user allowed for always, in their own policy file for one workspace. */
#pragma once

#include "lib/base/base.h"

#define APPROVED_KEY "asks.approved"

/* Adds an item to a list such as "network.allow". All else in the file stays as the user left it. */
int saved_policy_add(const char *path, const char *workspace, const char *key, const char *value,
                     struct error *error);
