/* What the files of the network wall share. */
#pragma once

#include "daemon/walls/network/network.h"
#include "lib/protocol/resolver.h"
#include "net_wall.h"

struct held_grant {
    struct grant_key key;
    struct grant grant;
};
typedef VECTOR(struct held_grant) grant_list;

struct network {
    sd_event *loop;
    event_handler on_event;
    struct agentguard_bpf *programs;
    struct net_wall *states; /* the kernel's array, by slot */
    struct ring_buffer *cuts;
    sd_event_source *cuts_source;
    uint64_t last_ticket;
    struct network_wall *walls[SANDBOXES_MAX];
    grant_list grants[SANDBOXES_MAX]; /* a copy of the kernel's */
};

struct resolver {
    int sockets[RESOLVER_SOCKETS];
    sd_event_source *socket_sources[RESOLVER_SOCKETS];
    pid_t process; /* zero until the first query, and after a crash */
    int channel;
    sd_event_source *channel_source;
};

/* A name under an `ask` rule, and the look-ups that wait for the answer. */
struct host_question {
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
    VECTOR(struct host_question) questions;
    struct host_name last_refused;
};

/* network_attach.c */
int network_attach(struct network *network, int cgroup, uint32_t slot, bool may_be_attached,
                   struct error *error);

/* network_sockets.c */
/* A socket in the sandbox's network namespace, or a negative errno. */
int network_socket(const struct network_wall *wall, int family, int type, int protocol);
int network_watch_cuts(struct network *network, struct error *error);

/* network_resolver.c */
int resolver_open(struct network_wall *wall, struct error *error);
void resolver_close(struct network_wall *wall);
void resolver_reply(struct network_wall *wall, uint32_t id, bool yes);

/* network_lookups.c */
void lookups_serve(struct network_wall *wall, struct resolver_request *request);

/* network_grants.c */
uint64_t boot_time(void);
void grants_load(struct network *network);
int grants_insert(struct network_wall *wall, const union host_address *address, const struct grant *grant);
void grants_forget(struct network *network, uint32_t slot);
