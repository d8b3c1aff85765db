/* Takes the bytes as a client's query, and then as the reply to it. All that we write must parse again. */
#include <assert.h>
#include <string.h>

#include "resolver/resolver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct dns_message message;

static void check_reply(const struct dns_query *query)
{
    ns_msg parsed;
    int result = ns_initparse(message.bytes, (int)message.length, &parsed);
    assert(result == 0 && ns_msg_id(parsed) == query->id);
    dns_fit_datagram(query, &message);
    assert(message.length <= query->reply_room);
}

static void check_upstream_query(const struct dns_query *query)
{
    struct dns_query again;
    bool written = dns_write_query(query, 1, true, &message);
    int code = dns_read_query(message.bytes, message.length, &again);
    assert(written && code == ns_r_noerror && again.type == query->type &&
           name_equal(&again.name, &query->name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > DNS_MESSAGE_MAX)
        return 0;
    struct dns_query query;
    int code = dns_read_query(data, size, &query);
    if (code < 0)
        return 0;
    dns_write_reply(&query, code, NULL, &message);
    check_reply(&query);
    if (code != ns_r_noerror || !query.is_host)
        return 0;
    check_upstream_query(&query);

    struct dns_addresses addresses;
    memcpy(message.bytes, data, message.length = size);
    if (dns_adopt_reply(&query, &message, &addresses))
        check_reply(&query);
    return 0;
}
