/* The maps of the network wall, as the kernel programs and the supervisor both see them. */
#pragma once

#include "decide_net.h"

/* For all sandboxes together. */
#define MACHINE_RULES_MAX 65536
#define MACHINE_RESOLVED_MAX 65536

#define NAMES_PER_ADDRESS 8
/* Bytes sent are counted for this many hosts. The first counter takes all that found no other. */
#define HOST_COUNTERS 64

/* Only a sandbox's packets bear this mark, and its resolver takes no others. */
#define RESOLVER_MARK 0x2a000000
/* On a datagram from a sandbox to itself. */
#define INSIDE_MARK 0x2b000000

enum resolver_socket {
    RESOLVER_UDP4,
    RESOLVER_UDP6,
    RESOLVER_TCP4,
    RESOLVER_TCP6,
    RESOLVER_SOCKETS,
};

SHARED_FUNCTION __u32 resolver_socket_for(int tcp, int ipv4)
{
    return (tcp ? RESOLVER_TCP4 : RESOLVER_UDP4) + !ipv4;
}

/* Stored with the cgroup to which the programs are attached. */
struct net_cgroup {
    __u64 id;
    __u64 slot;
};

struct net_policy {
    __u64 upload_limit; /* zero for none */
    __u32 rule_count;
    __u8 table;
    __u8 audit;
    __u8 has_proxy;
};

struct host_counter {
    __u64 label; /* a hash of the host's name; zero while the counter is free */
    __u64 bytes;
};

struct net_wall {
    __u64 id;                      /* the cgroup's; anything else means that the wall is down */
    struct net_policy policies[2]; /* the lowest bit of the slot's generation picks one */
    __u16 resolver_ports[RESOLVER_SOCKETS];
    __u64 uploaded; /* what counts towards the limit */
    struct host_counter counters[HOST_COUNTERS];
};

struct rule_key {
    __u32 slot;
    __u16 table;
    __u16 position;
};

struct counter_key {
    __u32 slot;
    __u32 counter;
};

struct resolved_key {
    union host_address address;
    __u32 slot;
    __u32 position; /* below NAMES_PER_ADDRESS */
};

/* Says that a name led to an address. What that opens is for the rules of the moment to say. */
struct resolved_name {
    __u64 expires; /* CLOCK_BOOTTIME */
    __u8 local;    /* the address is special or this machine's, so the name opens nothing */
    __u8 approved; /* somebody answered the question of an `ask` rule with yes */
    struct host_name name;
};

/* Who to name in a report that is made in another context. */
struct socket_owner {
    struct actor actor;
    __u64 task; /* may have been freed since */
};

struct dns_client_key {
    __u32 slot;
    __u16 socket;
    __u16 port;
};

/* A refused connection, for the supervisor to close. Ports are in host order. */
struct connection_ends {
    union host_address local;
    union host_address remote;
    __u64 cookie;
    __u32 slot;
    __u32 device;
    __u16 local_port;
    __u16 remote_port;
};

/* The argument of the program with which the supervisor reports a look-up. */
struct lookup_report {
    struct host_name name;
    struct dns_client_key client;
    struct decision decision;
    union net_note note;
};
