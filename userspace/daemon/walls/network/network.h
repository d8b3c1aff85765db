/* The network wall, which both back ends share: cgroup programs, their maps, and the resolver. */
#pragma once

#include "daemon/walls/enforcer.h"

struct agentguard_bpf;
struct network;
struct network_wall;

/*
 * `programs` is loaded, and outlives the network. Its maps may be those of an earlier supervisor.
 * Close `*network` after a failure too.
 */
int network_open(const struct enforcer_spec *spec, struct agentguard_bpf *programs, struct network **network,
                 struct error *error);
/* Frees the walls too, but leaves them standing in the kernel. */
void network_close(struct network *network);

/*
 * Also adopts a wall that stands. The kernel already maps the cgroup to `slot`. Both functions only stage the
 * compiled policy's rules: they take effect, together with the file rules, when the slot's generation is
 * `generation`.
 */
int network_raise(struct network *network, const struct walls_spec *spec, uint32_t slot, uint32_t generation,
                  struct network_wall **wall, struct error *error);
int network_update(struct network_wall *wall, const struct compiled_policy *compiled, uint32_t generation,
                   struct error *error);

/*
 * A look-up under an `ask` rule waits, and its question is delivered as an event whose `request` is a ticket.
 * This takes the answer. False if the ticket is not one of this wall's.
 */
bool network_answer(struct network_wall *wall, uint64_t ticket, bool allow);

#define NETWORK_TEXT_MAX (EVENT_TEXT_MAX + 32)
struct network_text {
    char target[NETWORK_TEXT_MAX];
    char address[NETWORK_TEXT_MAX];
    char detail[2 * NETWORK_TEXT_MAX];
};

/*
 * Sets the target, address and detail of a KIND_NET or KIND_DNS event. The resolver's events come through the
 * ring like any other. `name` is the record's text, NUL-terminated; the event points into `text` afterwards.
 */
void network_describe(const struct record *record, const char *name, struct network_text *text,
                      struct event *event);

void network_traffic(struct network_wall *wall, traffic_handler handler, void *context);
void network_remove(struct network_wall *wall);
/* Frees what the kernel holds for a slot that nobody adopted. */
void network_sweep(struct network *network, uint32_t slot);
