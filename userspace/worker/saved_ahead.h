/* Lets the kernel remove the files that were saved ahead, each without asking. */
#pragma once

#include "lib/undo/saver.h"
#include "save_channel.h"

/* For those of the last change that was prepared. The journal has them. */
void ahead_give(struct saver *saver, struct save_area *area, uint32_t device);
/*
 * Counts those that were used, and with `revokes` takes back the rest. Returns the rule of a warning, or
 * zero.
 */
uint32_t ahead_collect(struct saver *saver, struct save_area *area, bool revokes);
size_t ahead_count(void);
