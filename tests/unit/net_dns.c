/* What the resolver takes from a reply, and what it makes of a query that it cannot serve. */
#include <criterion/criterion.h>

#include "lib/base/buffer.h"
#include "lib/compiled_policy/hosts.h"
#include "resolver/resolver.h"

#define QUESTION "\2oK\4test\0\0\1\0\1"
#define ASKING "\x12\x34\1\0\0\1\0\0\0\0\0\0" QUESTION
#define REPLY(answers, additional) "\x56\x78\x81\x80\0\1\0" answers "\0\0\0" additional "\2ok\4test\0\0\1\0\1"
#define ASKED "\xc0\x0c"
#define ALIAS(owner, life, letter) owner "\0\5\0\1\0\0\0" life "\0\3\1" letter "\0"
#define ADDRESS(owner, life, last) owner "\0\1\0\1\0\0\0" life "\0\4\xc0\0\2" last
#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static struct dns_message reply;
static struct dns_addresses addresses;

static bool adopt(const uint8_t *bytes, size_t length)
{
    struct dns_query query;
    cr_assert_eq(dns_read_query(BYTES(ASKING), &query), ns_r_noerror);
    memcpy(reply.bytes, bytes, reply.length = length);
    return dns_adopt_reply(&query, &reply, &addresses);
}

Test(net_dns, only_the_end_of_the_chain_gives_addresses)
{
    cr_assert(adopt(BYTES(REPLY("\4", "\1") ADDRESS("\1y\0", "\77", "\1") ALIAS("\1X\0", "\7", "y") ADDRESS(
        "\1z\0", "\1", "\2") ALIAS(ASKED, "\77", "x") ADDRESS("\1y\0", "\1", "\3"))));
    cr_assert(addresses.count == 1 && addresses.items[0].bytes[15] == 1 && addresses.seconds == 7);
    cr_assert_arr_eq(reply.bytes, "\x12\x34\x81\x80\0\1\0\4\0\0\0\0" QUESTION, sizeof ASKING - 1);
}

Test(net_dns, a_loop_of_aliases_ends)
{
    cr_assert(adopt(BYTES(REPLY("\2", "\0") ALIAS(ASKED, "\1", "x") ALIAS("\1x\0", "\1", "x"))));
    cr_assert_eq(addresses.count, 0);
}

Test(net_dns, a_reply_to_something_else_is_no_reply)
{
    cr_assert_not(adopt(BYTES("\0\0\x81\x80\0\1\0\0\0\0\0\0\2no\4test\0\0\1\0\1")));
    cr_assert_not(adopt(BYTES(REPLY("\2", "\0") ADDRESS(ASKED, "\1", "\1"))));
}

Test(net_dns, a_query_that_cannot_be_served_gets_its_code)
{
    struct dns_query query;
    cr_assert_eq(dns_read_query(BYTES("\x12\x34"), &query), -1);
    cr_assert_eq(dns_read_query(BYTES(REPLY("\0", "\0")), &query), -1);
    cr_assert_eq(dns_read_query(BYTES(ASKING "more"), &query), ns_r_formerr);
    cr_assert_eq(dns_read_query(BYTES("\0\0\1\0\0\2\0\0\0\0\0\0" QUESTION QUESTION), &query), ns_r_formerr);
    cr_assert_eq(dns_read_query(BYTES("\0\0\x28\0\0\1\0\0\0\0\0\0" QUESTION), &query), ns_r_notimpl);
    cr_assert_eq(dns_read_query(BYTES("\0\0\1\0\0\1\0\0\0\0\0\0\7ok.test\0\0\1\0\1"), &query), ns_r_noerror);
    cr_assert_not(query.is_host, "a dot inside a label is not the listed name");
}

Test(net_dns, no_answer_opens_a_special_address)
{
    static const char *const special[] = {
        "127.9.9.9", "0.0.0.0", "169.254.7.7", "224.0.0.251", "255.255.255.255",
        "::1",       "::",      "fe80::1",     "ff02::1",     "::ffff:169.254.7.7"};
    static const char *const ordinary[] = {"192.0.2.1", "10.0.0.1", "169.253.0.1", "2001:db8::1", "fd12::1"};
    union host_address address;
    for (size_t i = 0; i < COUNT_OF(special); i++)
        cr_assert(host_address_from_text(special[i], &address) && host_address_is_special(&address), "%s",
                  special[i]);
    for (size_t i = 0; i < COUNT_OF(ordinary); i++)
        cr_assert(host_address_from_text(ordinary[i], &address) && !host_address_is_special(&address));
}
