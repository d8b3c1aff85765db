/* DNS messages. Nothing that a client wrote is copied upstream: the query is written anew. */
#include <resolv.h>

#include "resolver/resolver.h"

#define FLAG_REPLY 0x8000
#define FLAG_TRUNCATED 0x0200
#define FLAG_WANTS_RECURSION 0x0100
#define FLAG_HAS_RECURSION 0x0080
#define CODE_MASK 0x000f
#define FLAGS_AT 2
#define COUNTS_AT 4
#define EDNS_RECORD_BYTES 11
#define ALIASES_MAX 16
#define POINTER_TO_QUESTION (0xc000 | NS_HFIXEDSZ)

static void put16(struct dns_message *message, unsigned value)
{
    ns_put16(value, message->bytes + message->length);
    message->length += NS_INT16SZ;
}

static void put_bytes(struct dns_message *message, const void *bytes, size_t length)
{
    memcpy(message->bytes + message->length, bytes, length);
    message->length += length;
}

static void set_count(struct dns_message *message, ns_sect section, unsigned count)
{
    ns_put16(count, message->bytes + COUNTS_AT + NS_INT16SZ * section);
}

static void put_header(struct dns_message *message, uint16_t id, unsigned flags, bool has_question)
{
    message->length = 0;
    put16(message, id);
    put16(message, flags);
    for (int section = 0; section < ns_s_max; section++)
        put16(message, section == ns_s_qd && has_question);
}

static void put_record_head(struct dns_message *message, unsigned type, unsigned class, unsigned data_length)
{
    put16(message, type);
    put16(message, class);
    put_bytes(message, &(uint32_t){0}, NS_INT32SZ);
    put16(message, data_length);
}

static void put_edns(struct dns_message *message)
{
    put_bytes(message, "", 1);
    put_record_head(message, ns_t_opt, DNS_DATAGRAM_MAX, 0);
    set_count(message, ns_s_ar, 1);
}

static unsigned reply_flags(const struct dns_query *query, int code)
{
    return FLAG_REPLY | FLAG_HAS_RECURSION | (query->wants_recursion ? FLAG_WANTS_RECURSION : 0) | code;
}

/* Zero if the question's name is compressed. The message has passed ns_initparse. */
static size_t question_length(const uint8_t *message)
{
    const uint8_t *start = message + NS_HFIXEDSZ, *label = start;
    while (*label && !(*label & NS_CMPRSFLGS))
        label += *label + 1;
    return *label ? 0 : label + 1 + NS_QFIXEDSZ - start;
}

static void read_edns(ns_msg *message, struct dns_query *query)
{
    ns_rr record;
    for (int i = 0; ns_parserr(message, ns_s_ar, i, &record) == 0; i++) {
        if (ns_rr_type(record) != ns_t_opt)
            continue;
        query->has_edns = true;
        query->reply_room = MIN(MAX(ns_rr_class(record), NS_PACKETSZ), DNS_DATAGRAM_MAX);
    }
}

int dns_read_query(const uint8_t *bytes, size_t length, struct dns_query *query)
{
    *query = (struct dns_query){.reply_room = NS_PACKETSZ};
    if (length < NS_HFIXEDSZ || ns_get16(bytes + FLAGS_AT) & FLAG_REPLY)
        return -1;
    query->id = ns_get16(bytes);
    query->wants_recursion = ns_get16(bytes + FLAGS_AT) & FLAG_WANTS_RECURSION;

    ns_msg message;
    ns_rr question;
    if (ns_initparse(bytes, length, &message) < 0 || ns_msg_count(message, ns_s_qd) != 1 ||
        ns_parserr(&message, ns_s_qd, 0, &question) < 0)
        return ns_r_formerr;
    size_t size = question_length(bytes);
    if (!size || size > sizeof query->question)
        return ns_r_formerr;
    query->question_length = size;
    memcpy(query->question, bytes + NS_HFIXEDSZ, size);
    query->type = ns_rr_type(question);
    read_edns(&message, query);

    query->is_host = host_name_from_text(ns_rr_name(question), &query->name);
    if (!query->is_host) {
        query->name = (struct host_name){0};
        query->name.length = snprintf(query->name.text, sizeof query->name.text, "%.*s", HOST_NAME_LENGTH_MAX,
                                      ns_rr_name(question));
    }
    bool ordinary = ns_msg_getflag(message, ns_f_opcode) == ns_o_query && ns_rr_class(question) == ns_c_in;
    return ordinary ? ns_r_noerror : ns_r_notimpl;
}

bool dns_write_query(const struct dns_query *query, uint16_t id, bool edns, struct dns_message *message)
{
    put_header(message, id, FLAG_WANTS_RECURSION, true);
    int length = dn_comp(query->name.text, message->bytes + message->length, NS_MAXCDNAME, NULL, NULL);
    if (length < 0)
        return false;
    message->length += length;
    put16(message, query->type);
    put16(message, ns_c_in);
    if (edns)
        put_edns(message);
    return true;
}

static void lower_ttl(struct dns_addresses *addresses, const ns_rr *record)
{
    /* RFC 2181: a TTL with its top bit set is none. */
    addresses->seconds = MIN(addresses->seconds, ns_rr_ttl(*record) > INT32_MAX ? 0 : ns_rr_ttl(*record));
}

/* Finds the next answer about `owner`, from `*index` on. */
static bool next_answer(ns_msg *message, int *index, const char *owner, ns_rr *record)
{
    while (ns_parserr(message, ns_s_an, (*index)++, record) == 0)
        if (ns_rr_class(*record) == ns_c_in && !strcasecmp(ns_rr_name(*record), owner))
            return true;
    return false;
}

static bool follow_alias(ns_msg *message, char owner[NS_MAXDNAME], struct dns_addresses *addresses)
{
    ns_rr record;
    for (int index = 0; next_answer(message, &index, owner, &record);) {
        if (ns_rr_type(record) != ns_t_cname)
            continue;
        lower_ttl(addresses, &record);
        return dn_expand(ns_msg_base(*message), ns_msg_end(*message), ns_rr_rdata(record), owner,
                         NS_MAXDNAME) > 0;
    }
    return false;
}

static void list_addresses(ns_msg *message, const struct dns_query *query, struct dns_addresses *addresses)
{
    char owner[NS_MAXDNAME];
    snprintf(owner, sizeof owner, "%s", query->name.text);
    for (int aliases = 0; aliases < ALIASES_MAX && follow_alias(message, owner, addresses);)
        aliases++;

    ns_rr record;
    for (int index = 0;
         addresses->count < ANSWER_ADDRESSES_MAX && next_answer(message, &index, owner, &record);) {
        union host_address *address = &addresses->items[addresses->count];
        if (ns_rr_type(record) == ns_t_a && ns_rr_rdlen(record) == NS_INADDRSZ)
            address_from_ipv4(address, htonl(ns_get32(ns_rr_rdata(record))));
        else if (ns_rr_type(record) == ns_t_aaaa && ns_rr_rdlen(record) == NS_IN6ADDRSZ)
            memcpy(address, ns_rr_rdata(record), sizeof *address);
        else
            continue;
        addresses->count++;
        lower_ttl(addresses, &record);
    }
}

bool dns_adopt_reply(const struct dns_query *query, struct dns_message *reply,
                     struct dns_addresses *addresses)
{
    ns_msg message;
    ns_rr question;
    if (ns_initparse(reply->bytes, reply->length, &message) < 0 || ns_msg_count(message, ns_s_qd) != 1 ||
        ns_parserr(&message, ns_s_qd, 0, &question) < 0 || ns_rr_type(question) != query->type ||
        strcasecmp(ns_rr_name(question), query->name.text) != 0 ||
        question_length(reply->bytes) != query->question_length)
        return false;
    addresses->count = 0;
    addresses->seconds = UINT32_MAX;
    list_addresses(&message, query, addresses);

    /* The additional section goes: it holds the upstream's options, and may hold HTTPS records. */
    size_t kept = NS_HFIXEDSZ + query->question_length;
    kept += ns_skiprr(reply->bytes + kept, ns_msg_end(message), ns_s_an,
                      ns_msg_count(message, ns_s_an) + ns_msg_count(message, ns_s_ns));
    if (kept + EDNS_RECORD_BYTES > DNS_MESSAGE_MAX)
        return false;
    unsigned flags = reply_flags(query, dns_reply_code(reply));
    reply->length = kept;
    ns_put16(query->id, reply->bytes);
    ns_put16(flags, reply->bytes + FLAGS_AT);
    memcpy(reply->bytes + NS_HFIXEDSZ, query->question, query->question_length);
    set_count(reply, ns_s_ar, 0);
    if (query->has_edns)
        put_edns(reply);
    return true;
}

void dns_write_reply(const struct dns_query *query, int code, const union host_address *address,
                     struct dns_message *reply)
{
    put_header(reply, query->id, reply_flags(query, code), query->question_length);
    put_bytes(reply, query->question, query->question_length);
    if (address) {
        size_t size = address_is_ipv4(address) ? NS_INADDRSZ : NS_IN6ADDRSZ;
        put16(reply, POINTER_TO_QUESTION);
        put_record_head(reply, query->type, ns_c_in, size);
        put_bytes(reply, address->bytes + sizeof *address - size, size);
        set_count(reply, ns_s_an, 1);
    }
    if (query->has_edns)
        put_edns(reply);
}

void dns_fit_datagram(const struct dns_query *query, struct dns_message *reply)
{
    if (reply->length > query->reply_room)
        dns_write_reply(query, dns_reply_code(reply) | FLAG_TRUNCATED, NULL, reply);
}

int dns_reply_code(const struct dns_message *reply)
{
    return ns_get16(reply->bytes + FLAGS_AT) & CODE_MASK;
}
