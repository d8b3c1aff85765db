/* What the kernel programs and the supervisor share through maps. The layouts outlive an upgrade. */
#pragma once

#include "record.h"

/* What belongs to no one sandbox. The supervisor maps it into its memory. */
struct machine {
    __u32 levels;      /* a bit for each depth in the cgroup tree at which a sandbox lies */
    __u32 quarantined; /* or closed. While zero, an outsider's read needs no look at the file */
    __u64 chain_keys[3];
    __u64 salt_keys[3];
    __u64 name_key;   /* for event signatures */
    __u64 ticket;     /* the last one given to a held call */
    __u64 epoch;      /* a change makes every cached state stale */
    __u64 unlabelled; /* a sandbox that set a signal owner when there was no room to note it */
};

/*
 * The cells of `recent_cgroups`, which has the sandbox, or none, of each cgroup that was looked up lately.
 * Whoever changes the map `members` then sets them all to zero.
 */
#define RECENT_CGROUPS 512

/* Critical and exec events have a lane of their own, so that a flood of other denials cannot hide them. */
enum lane {
    LANE_COMMON,
    LANE_RARE,
    LANE_COUNT,
};

/* A repeat slot is one word, so that either side takes it whole: signature above, count below. */
#define REPEAT_COUNT_BITS 24
#define REPEAT_COUNT_MASK ((1ULL << REPEAT_COUNT_BITS) - 1)

/* In the count of lost events, so that a flood of probes cannot make a lost theft a mere warning. */
#define LOST_CRITICAL (1ULL << 63)

/* One sandbox. The supervisor maps the array of these into its memory. */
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

/* Kept with an inode, and lost with it. Losing one may cost a question, but never opens anything. */
struct mark {
    __u64 owner;        /* the sandbox that made this terminal, queue or nameless temp file */
    __u64 flagged_for;  /* the last sandbox that was reported for running it */
    __u64 ticket;       /* of the question about it; any change to it ends that question */
    __u64 subject;      /* what exactly that question asks */
    __u64 quarantine;   /* the ticket under which it is being written; nobody outside may read it yet */
    __u64 open_to;      /* the sandbox to which its content is no secret */
    __u64 closed_to;    /* one to which it is */
    __u64 closed_until; /* when that one may ask again */
    __u64 tainted;      /* it may have a second name or a writer that the inode does not count */
    __u32 sealed_at;    /* its dentry's sequence plus one: no writer until it has moved */
    __u32 users;        /* see bpf/file/secret.bpf.c */
};

enum hold_state {
    HOLD_PENDING,
    HOLD_ALLOWED,
    HOLD_REFUSED,
    HOLD_FAILED, /* nobody answered */
};

/* A held call, by its ticket. */
struct hold {
    __u64 deadline; /* CLOCK_BOOTTIME */
    __u64 answer;
};

/* A name directly in a temp folder. It leads to the `temp_owner` of the sandbox that made it. */
struct temp_name {
    __u64 folder_inode;
    __u32 folder_device;
    __u32 folder_generation;
    char name[256];
};

#define TEMP_FOLDER_CELLS 4093

/* Who made a System V object, or set a file's signal owner. By the object's address. */
struct label {
    __u64 sandbox;
    struct actor actor;
    __u32 slot;
    __u32 reserved;
};

/* Rules on commands, for all sandboxes together. */
#define GATE_RULES_MAX (1 << 16)
#define GATE_OWNER(slot, generation) ((__u32)((generation)*SANDBOXES_MAX + (slot)))

struct gate_key {
    __u64 program;
    __u32 owner;
    __u32 number;
};
