/* What the files of the network wall share. */
#pragma once

#include <bpf/bpf.h>

#include "agentguard.skel.h"
#include "daemon/walls/network/network.h"
#include "lib/base/clock.h"
#include "lib/protocol/resolver.h"

#define NETWORK_MAP(network, name) bpf_map__fd((network)->programs->maps.name)

struct resolved_entry {
    struct resolved_key key;
    struct resolved_name value;
};
typedef VECTOR(struct resolved_entry) resolved_list;

struct network {
    sd_event *loop;
    event_handler on_event;
    struct agentguard_bpf *programs;
    struct net_wall *states; /* the kernel's array, by slot */
    struct ring_buffer *refused_connections;
    sd_event_source *refused_source;
    uint64_t last_ticket;
    struct network_wall *walls[SANDBOXES_MAX];
    resolved_list resolved[SANDBOXES_MAX]; /* a copy of the kernel's */
};

struct resolver {
    int sockets[RESOLVER_SOCKETS];
    sd_event_source *socket_sources[RESOLVER_SOCKETS];
    pid_t process; /* zero until the first query, and after a crash */
    int channel;
    sd_event_source *channel_source;
};

/* A name under an `ask` rule, and the look-ups that wait for the answer. */
struct held_name {
    struct host_name name;
    uint64_t ticket;
    uint64_t answer_expires; /* zero while there is no answer */
    bool allowed;
    bool waiting[LOOKUPS_MAX];
};

struct network_wall {
    struct network *network;
    uint32_t slot;
    void *owner;
    const struct compiled_policy *compiled;
    int net_namespace;
    int mount_namespace;
    struct resolver resolver;
    VECTOR(struct held_name) held_names;
    struct host_name last_refused;
};

static inline uint64_t boot_nanoseconds(void)
{
    return boot_microseconds() * 1000;
}

int network_attach(struct network *network, int cgroup, uint32_t slot, bool may_be_attached,
                   struct error *error);

/* A socket in the sandbox's network namespace, or a negative errno. */
int network_socket(const struct network_wall *wall, int family, int type, int protocol);
int network_watch_refused(struct network *network, struct error *error);

int resolver_open(struct network_wall *wall, struct error *error);
void resolver_close(struct network_wall *wall);

void lookups_serve(struct network_wall *wall, struct resolver_request *request);

void resolved_load(struct network *network);
int resolved_insert(struct network_wall *wall, const union host_address *address,
                    const struct resolved_name *added);
void resolved_forget(struct network *network, uint32_t slot);
