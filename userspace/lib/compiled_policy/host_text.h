/* Names and addresses, between text and the form that the kernel compares. */
#pragma once

#include <arpa/inet.h>

#include "lib/base/base.h"
#include "net_rule.h"

#define HOST_TEXT_MAX (HOST_NAME_BYTES + 24)

/* Folds case and drops a trailing dot. False if the text cannot be a host's name. */
bool host_name_from_text(const char *text, struct host_name *name);
bool host_name_is_localhost(const struct host_name *name);

bool host_address_from_text(const char *text, union host_address *address);
void host_address_to_text(const union host_address *address, char text[INET6_ADDRSTRLEN]);
/* False for a socket address of another family. `port` may be NULL. */
bool host_address_from_socket(const struct sockaddr *socket, union host_address *address, uint16_t *port);
/* Loopback, link-local, unspecified or multicast: no name that DNS answers for opens these. */
bool host_address_is_special(const union host_address *address);

/* Writes the rule that would allow exactly this. `host` is a name or an address. */
void host_target_to_text(const char *host, uint16_t port, enum host_channel channel,
                         char text[HOST_TEXT_MAX]);
