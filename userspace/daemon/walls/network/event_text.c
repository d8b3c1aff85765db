/* The words of a network event. Its target is, where it can be, the rule that would allow it. */
#include <linux/netlink.h>

#include "daemon/walls/network/network.h"
#include "lib/compiled_policy/hosts.h"

#define IPPROTO_MULTIPATH 262

static const char *const reasons[REASON_COUNT] = {
    [REASON_LOCAL_ANSWER] = "resolves to a local address, which only a rule for that address opens",
    [REASON_EXPIRED] = "had this address too long ago; the client must look it up again",
    [REASON_NOT_APPROVED] = "a rule asks first, and only a look-up that was approved opens the host",
    [REASON_OTHER_NAME] = "the address is a listed host's, but the client asked it for this one",
    [REASON_PROXIED] = "the client asked a proxy for this host",
    [REASON_UNREADABLE] = "no TLS hello or HTTP request names one host; to allow that, list the address",
    [REASON_UNREADABLE_PROXY] = "a proxy may be sent only plain HTTP requests that name their host",
    [REASON_SHARED_PAGES] = "the host's name was sent by splice, sendfile or zero-copy, so it could change",
    [REASON_URGENT_BYTE] = "it came with urgent data, which the server would leave out of what it reads",
    [REASON_ODD_PACKET] = "the packet chooses its own route, has IP options, or is neither TCP nor UDP",
    [REASON_NO_UPSTREAM] = "the name is listed, but no name server in resolv.conf answered",
    [REASON_NO_ROOM] = "the name is listed, but the kernel's table of addresses is full",
};

static void describe_socket(union net_note note, char text[NETWORK_TEXT_MAX])
{
    static const struct {
        int family, protocol; /* AF_INET stands for both versions, and -1 for every protocol */
        const char *name;
    } kinds[] = {
        {AF_INET, IPPROTO_ICMP, "ICMP"}, {AF_INET, IPPROTO_ICMPV6, "ICMP"},
        {AF_INET, IPPROTO_SCTP, "SCTP"}, {AF_INET, IPPROTO_MULTIPATH, "MPTCP"},
        {AF_INET, IPPROTO_TCP, "raw"},   {AF_INET, IPPROTO_UDP, "raw"},
        {AF_INET, IPPROTO_RAW, "raw"},   {AF_PACKET, -1, "packet"},
        {AF_VSOCK, -1, "vsock"},         {AF_ALG, -1, "kernel crypto"},
        {AF_NETLINK, -1, "netlink"},
    };
    int family = note.family == AF_INET6 ? AF_INET : note.family;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].family == family && (kinds[i].protocol < 0 || kinds[i].protocol == note.port)) {
            snprintf(text, NETWORK_TEXT_MAX, "%s socket", kinds[i].name);
            return;
        }
    }
    snprintf(text, NETWORK_TEXT_MAX, "socket of family %u, protocol %u", note.family, note.port);
}

static enum host_channel channel_of(const struct record *record)
{
    if (record->operation == OP_ACCEPT)
        return CHANNEL_IN;
    return record->peer.protocol == IPPROTO_UDP ? CHANNEL_UDP : CHANNEL_TCP;
}

static void describe_peer(const struct record *record, const char *name, struct network_text *text,
                          struct event *event)
{
    union net_note note = {record->number};
    union host_address address, loopback;
    memcpy(&address, record->peer.address, sizeof address);
    address_make_loopback(&loopback, address_is_ipv4(&address));
    char numbers[INET6_ADDRSTRLEN];
    host_address_to_text(&address, numbers);

    /* The name is listed already, so it would be no use in a suggested fix. */
    if (note.reason == REASON_LOCAL_ANSWER || note.reason == REASON_EXPIRED) {
        snprintf(text->detail, sizeof text->detail, "%s %s", name, event->detail);
        event->detail = text->detail;
        name = "";
    }
    if (!*name && address_equal(&address, &loopback))
        name = "localhost";
    host_target_to_text(*name ? name : numbers, note.port ? note.port : record->peer.port, channel_of(record),
                        text->target);
    host_target_to_text(numbers, record->peer.port, CHANNEL_TCP, text->address);
    event->address = *name ? text->address : NULL;
}

void network_describe(const struct record *record, const char *name, struct network_text *text,
                      struct event *event)
{
    union net_note note = {record->number};
    event->target = text->target;
    event->address = NULL;
    event->detail = note.reason < REASON_COUNT ? reasons[note.reason] : NULL;
    if (record->kind == KIND_DNS)
        snprintf(text->target, sizeof text->target, "%s", name);
    else if (note.reason == REASON_SOCKET)
        describe_socket(note, text->target);
    else
        describe_peer(record, name, text, event);
}
