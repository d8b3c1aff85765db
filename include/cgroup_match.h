/* The cgroups that the daemon confines as they arrive, and the matching step that both sides run. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define CGROUP_PATTERNS_MAX 16
#define CGROUP_PATTERN_DEPTH_MAX 8
/* Of the text on either side of a `*`. */
#define AFFIX_BYTES 96
#define AFFIX_WORDS (AFFIX_BYTES / 8)
#define CGROUP_NAME_BYTES 256

/* Filled up with zeroes. */
union affix {
    char text[AFFIX_BYTES];
    __u64 words[AFFIX_WORDS];
};

struct name_pattern {
    union affix prefix;
    union affix suffix;
    __u32 prefix_length;
    __u32 suffix_length;
    __u32 has_star;
};

struct cgroup_pattern {
    __u32 depth; /* zero ends the list */
    struct name_pattern names[CGROUP_PATTERN_DEPTH_MAX];
};

/* The daemon's answer about a cgroup. */
struct exec_answer {
    __u64 sandbox;       /* the id of the cgroup that has the walls: this one, or one above it */
    __u64 refused_until; /* nanoseconds of CLOCK_BOOTTIME; zero if it is confined */
};

static inline bool name_length_fits(const struct name_pattern *pattern, __u32 length)
{
    __u32 fixed = pattern->prefix_length + pattern->suffix_length;
    return pattern->has_star ? length >= fixed : length == fixed;
}
