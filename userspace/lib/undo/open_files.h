/* What a cgroup's processes had open for writing before it was attached. No hook sees those writes. */
#pragma once

#include "lib/undo/saver.h"

void save_open_files(struct saver *saver, const char *cgroup);
