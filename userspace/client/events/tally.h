/* Counts events by sandbox, rule and target, for `log --summary`, in a bounded amount of memory. */
#pragma once

#include "lib/events/event.h"

struct tally;

struct tally *tally_new(void);
void tally_free(struct tally *tally);
/* Once the table is full, new targets are counted together, so that the totals stay exact. */
void tally_add(struct tally *tally, const struct event *event);
/* A table that shows each rule's busiest targets, or a line of JSON for every row. */
void tally_print(struct tally *tally, bool json, bool colour, FILE *stream);
