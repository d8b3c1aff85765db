/* What the kernel knows of one sandbox. The supervisor maps the array of these into its memory. */
#pragma once

#include <linux/types.h>

#include "bounds.h"

/* Critical and exec events have a lane of their own, so that a flood of other denials cannot hide them. */
enum lane {
    LANE_COMMON,
    LANE_RARE,
    LANE_COUNT,
};

/* A repeat slot is one word, so that either side takes it whole: signature above, count below. */
#define REPEAT_COUNT_BITS 24
#define REPEAT_COUNT_MASK ((1ULL << REPEAT_COUNT_BITS) - 1)

/* In the count of lost events. Probes that look critical could otherwise crowd out a theft, for a mere
 * warning. */
#define LOST_CRITICAL (1ULL << 63)

struct slot {
    __u64 id;         /* the cgroup's id; zero while the slot is free */
    __u64 temp_owner; /* equal for the sandboxes of one user and workspace */
    __u32 generation; /* counts policy changes, and picks the tables */
    __u32 temp_claims;
    __u32 level; /* of the cgroup */
    __u32 has_labels;
    __u64 lost;
    __u64 sent[LANE_COUNT]; /* bytes */
    __u64 drained[LANE_COUNT];
    __u64 repeats[REPEAT_SLOTS];
};
