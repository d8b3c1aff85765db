/*
 * What the enforcer's parts share. Membership, the network wall and the way of events are common to both
 * back ends. A back end adds the file, process and exec walls.
 */
#pragma once

#include "daemon/walls/enforcer.h"
#include "lib/compiled_policy/mounts.h"
#include "maps.h"

/* It is kept for the proof. */
#define LAST_SLOT (SANDBOXES_MAX - 1)

/* A record with its parts as text. */
struct notice {
    const struct record *record;
    const char *text;
    struct event event;
};

struct backend_steps {
    enum backend kind;
    /* The programs are loaded. It must show that its walls hold. */
    int (*open)(struct enforcer *enforcer, struct error *error);
    /* Before the cgroup is a member, or when it is adopted. */
    void (*raise)(struct walls *walls, bool standing);
    /* The compiled policy takes effect when the slot's generation is `generation`. */
    int (*stage)(struct walls *walls, const struct compiled_policy *compiled, uint32_t generation,
                 struct error *error);
    /* May be NULL. For a new sandbox, once its cgroup is a member. */
    int (*start)(struct walls *walls, struct error *error);
    void (*retire)(struct walls *walls, uint32_t generation);
    /* Takes a record that has a question. */
    void (*consider)(struct walls *walls, struct notice *notice);
    /* Takes the answer to a question that it delivered. */
    void (*answer)(struct walls *walls, uint64_t ticket, bool allow);
    /* With `ended`, the cgroup is empty. Without, the walls stay for the next supervisor. */
    void (*release)(struct walls *walls, bool ended);
    /* Frees what belongs to no slot in use. */
    void (*sweep)(struct enforcer *enforcer);
};

extern const struct backend_steps LSM_STEPS;
extern const struct backend_steps NAMESPACE_STEPS;

struct enforcer {
    struct enforcer_spec spec;
    const struct backend_steps *steps;
    struct programs *programs;
    struct agentguard_bpf *bpf;
    struct machine *machine;
    struct slot *slots;
    struct network *network;
    struct reports *reports;
    struct walls *walls[SANDBOXES_MAX];
    TAILQ_HEAD(, ledger_task) ledger_tasks;
};

struct walls {
    struct enforcer *enforcer;
    struct walls_spec spec;
    uint32_t index;
    struct slot *slot;
    uint32_t generation;                                 /* of `spec.image` */
    struct compiled_policy compiled;                     /* borrows its parts; `spec` points here */
    const struct compiled_policy *older_compiled_policy; /* during an update */
    struct mounts mounts;
    struct mounts later_mounts; /* for an event on a mount that the compiled policy does not know yet */
    uint64_t later_mounts_time; /* when they were read, as a record's time */
    struct network_wall *network;
    struct repeats *repeats;
    struct vetting *vettings; /* a list */
    struct blob gate_keys[2]; /* of the rules on commands, by the lowest bit of the generation */
    bool has_claims;
    char *ledger; /* its path, or NULL */
    ready_handler on_ready;
    void *ready_context;
};

/* Makes a cgroup a member. The slot must be free, and is left with generation one. */
int members_add(struct enforcer *enforcer, uint32_t index, int cgroup, struct error *error);
void members_remove(struct enforcer *enforcer, uint32_t index);
/* The slot's index, or -1. */
int members_find(const struct enforcer *enforcer, uint64_t cgroup_id);
