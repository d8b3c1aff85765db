/* Finds the word that was probably meant. */
#pragma once

#include "lib/base/base.h"

/* Start with only `typed` set. `best` stays NULL while nothing offered is close. */
struct suggestion {
    const char *typed;
    const char *best;
    unsigned distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *word);
