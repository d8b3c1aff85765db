/* Tells a name from an IPv4 address, byte by byte. A client may give either as its host. */
#pragma once

#include "net_rule.h"

enum name_kind {
    NAME_PLAIN,
    NAME_ADDRESS,
    NAME_ODD_NUMBER, /* such as 0x7f.1, which some proxies read as an address */
};

struct literal {
    __u32 address; /* host order */
    __u32 octet;
    __u8 octets;
    __u8 digits;
    __u8 invalid;
    __u8 in_label;
    __u8 numeric; /* the latest label starts with a digit */
};

/* Give it each byte of the name, and then the NUL. */
SHARED_FUNCTION void literal_step(struct literal *literal, __u8 byte)
{
    if (byte == '.' || !byte) {
        literal->invalid |= !literal->digits | (literal->octet > 255) | (++literal->octets > 4);
        literal->address = literal->address << 8 | literal->octet;
        literal->octet = literal->digits = literal->in_label = 0;
        return;
    }
    if (!literal->in_label++)
        literal->numeric = is_digit(byte);
    /* A leading zero would mean octal. */
    literal->invalid |= !is_digit(byte) | (literal->digits && !literal->octet) | (literal->digits > 2);
    literal->digits++;
    literal->octet = literal->octet * 10 + (byte - '0');
}

SHARED_FUNCTION enum name_kind literal_kind(const struct literal *literal)
{
    if (!literal->invalid && literal->octets == 4)
        return NAME_ADDRESS;
    return literal->numeric ? NAME_ODD_NUMBER : NAME_PLAIN;
}
