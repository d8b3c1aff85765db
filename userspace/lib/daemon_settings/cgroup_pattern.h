/* A cgroup's path in which each name may have one `*`. */
#pragma once

#include "cgroup_match.h"
#include "lib/base/base.h"

int cgroup_pattern_parse(const char *text, struct cgroup_pattern *pattern, struct error *error);
/* The length of the start of `path` that matches, or zero. What lies below a match belongs to it. */
size_t cgroup_pattern_match(const struct cgroup_pattern *pattern, const char *path);
