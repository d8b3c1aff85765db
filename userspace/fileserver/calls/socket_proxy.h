/* Connections to the unix sockets outside that a policy grants. */
#pragma once

#include "fileserver/calls/syscall_server.h"

/* `target` is an O_PATH descriptor of a socket on the host. */
int socket_proxy_aim(int socket, int target);
/* Connects the caller's socket to `target`, which it takes over, and answers the call. */
void socket_proxy_open(const struct held_call *call, int target);
