/* The words that events use for kinds, operations, verdicts and severities. */
#pragma once

#include "lib/base/base.h"
#include "record.h"

extern const char *const kind_names[KIND_COUNT];
extern const char *const operation_names[OP_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

/* The index of `word`, or -1. */
int name_index(const char *const names[], size_t count, const char *word);
