/*
 * Writes lines to the stored log in batches. A batch waits in a mapped file, so that if the supervisor is
 * killed, the next one writes it, and writes no line twice. What the disk refuses waits there too. Past a
 * bound it is counted, and the count is stored as a `lost` event once the disk has room.
 */
#pragma once

#include "lib/base/base.h"

struct store;

/* Without a `spool`, a batch ends with its process. Without a `directory`, it only gives out numbers. */
int store_open(const char *directory, const char *spool, uint64_t user_bytes, struct store **store,
               struct error *error);
void store_close(struct store *store);

/* Counts up from one, and carries on after a restart. */
uint64_t store_next_seq(struct store *store);
/* The one that it will give next. */
uint64_t store_coming_seq(const struct store *store);
void store_add(struct store *store, uid_t owner, const struct buffer *line);
/* False if events or a loss are still to be recorded, so that it should be called again later. */
bool store_flush(struct store *store);
/* How many events have found no room since the store was opened. */
uint64_t store_lost(const struct store *store);
/* How many events the last flush left waiting for the disk. */
uint64_t store_waiting(const struct store *store);
