/* Amounts as people write them. Each returns -EINVAL for anything else, and for zero. */
#pragma once

#include "lib/base/base.h"

/* "90", "90s", "10m", "1h30m", "2d" */
int parse_seconds(const char *text, uint64_t *seconds);
/* "4096", "50M", "1.5G", "8GiB": powers of 1024 */
int parse_bytes(const char *text, uint64_t *bytes);
/* "4", "0.5" */
int parse_thousandths(const char *text, uint64_t *thousandths);
int parse_count(const char *text, uint64_t *count);

/* "512 B", "1.5 MiB" */
void buffer_add_size(struct buffer *out, uint64_t bytes);
