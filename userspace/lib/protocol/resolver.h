/*
 * Between a sandbox's resolver and the supervisor, over a sequenced-packet socket. The resolver reads DNS and
 * decides nothing. The supervisor decides, and reads only these messages of fixed size.
 */
#pragma once

#include "lib/compiled_policy/hosts.h"
#include "net_wall.h"

#define LOOKUPS_MAX 128 /* in progress at one time; further queries wait in their socket */
#define ANSWER_ADDRESSES_MAX 128

/* What the resolver starts with. A namespace or a socket that the sandbox lacks is /dev/null. */
enum resolver_descriptor {
    RESOLVER_CHANNEL = STDERR_FILENO + 1,
    RESOLVER_NET_NAMESPACE,
    RESOLVER_MOUNT_NAMESPACE,
    RESOLVER_FIRST_SOCKET, /* one for each enum resolver_socket */
    RESOLVER_DESCRIPTORS = RESOLVER_FIRST_SOCKET + RESOLVER_SOCKETS,
};

enum lookup_stage {
    LOOKUP_WANTED,    /* may the name go upstream? */
    LOOKUP_ANSWERED,  /* it led to these addresses */
    LOOKUP_UNANSWERED /* it went, and nobody answered */
};

struct answered_address {
    union host_address address;
    uint64_t is_own; /* this machine's */
};

struct resolver_request {
    uint32_t id;   /* below LOOKUPS_MAX */
    uint32_t kind; /* enum lookup_stage */
    uint32_t seconds;
    uint32_t address_count;
    uint16_t client_port;
    uint8_t client_socket;
    uint8_t is_routine;  /* ordinary programs ask this of their own accord */
    uint8_t stem_length; /* of the name without a search domain, if it ends with one */
    char name[HOST_NAME_BYTES];
    struct answered_address addresses[ANSWER_ADDRESSES_MAX];
};

/* Every request gets one. */
struct resolver_reply {
    uint32_t id;
    uint32_t yes;
};
