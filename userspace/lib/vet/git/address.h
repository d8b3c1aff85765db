/* Reads a remote's address as git does. */
#pragma once

#include "lib/base/base.h"

/* Git runs a helper for "name::address" and for a scheme that it does not know. */
bool git_address_is_plain(const char *address);
/* The path within `address` if it is on this machine, or else NULL. */
const char *git_address_path(const char *address);
/* "host:port" as git would connect to it. NULL if it is a path, or if git, curl and ssh might not agree. */
char *git_address_host(const char *address);
/* The same text for each way to reach one repository, and with no password in it. */
char *git_address_identity(const char *address);
