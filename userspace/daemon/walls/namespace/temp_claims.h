/* The namespace back end's ledgers. Each is a file set, which the helpers of one user and workspace map. */
#pragma once

#include "daemon/walls/backend.h"

/* Returns a descriptor, or -1. The set is kept for as long as that is open or mapped. */
int claim_set_open(const struct walls *walls);
void claim_sets_prune(struct enforcer *enforcer);
