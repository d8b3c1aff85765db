/* Which families of socket may exist: those whose traffic another wall checks. Both back ends ask this. */
#pragma once

#include <linux/errno.h>

#include "hash.h"

enum {
    FAMILY_UNIX = 1,
    FAMILY_INET = 2,
    FAMILY_INET6 = 10,
    FAMILY_NETLINK = 16,
    FAMILY_CRYPTO = 38,
};

enum {
    LINK_ROUTE = 0,
    LINK_SOCK_DIAG = 4,
    LINK_AUDIT = 9,
    LINK_UEVENT = 15,
};

/*
 * Zero, or the errno. Any but EACCES is for a routine attempt: PAM, libudev and crypto libraries try these,
 * and do without them if the kernel seems to have none.
 */
SHARED_FUNCTION int family_refusal(int family, int protocol)
{
    if (family == FAMILY_UNIX || family == FAMILY_INET || family == FAMILY_INET6)
        return 0;
    if (family != FAMILY_NETLINK)
        return family == FAMILY_CRYPTO ? EAFNOSUPPORT : EACCES;
    if (protocol == LINK_ROUTE || protocol == LINK_SOCK_DIAG)
        return 0;
    return protocol == LINK_AUDIT || protocol == LINK_UEVENT ? EPROTONOSUPPORT : EACCES;
}
