/*
 * The control protocol: one request a connection, on a unix stream socket. Each message is a line of JSON.
 *
 *   supervisor  {"protocol": 1, "nonce": N}
 *   client      {"do": NAME, "nonce": N, "attached": LENGTH, ...}, then LENGTH bytes
 *   supervisor  {...}, perhaps with descriptors
 *
 * The supervisor may send {"error": TEXT, "code": ERRNO} in place of either of its messages. It takes no
 * descriptor from a client, and hands the attached bytes unread to a job that runs as the user.
 */
#pragma once

#include "lib/base/base.h"

#define PROTOCOL_VERSION 1

#define RUN_DIRECTORY "/run/agentguard"
#define SOCKET_SUFFIX ".sock"
#define DAEMON_INSTANCE "daemon"
#define DAEMON_SOCKET RUN_DIRECTORY "/" DAEMON_INSTANCE SOCKET_SUFFIX

#define NESTED_RUN                                                                                           \
    "this is a sandbox already, and a new one could reach what this one may not; run the command as it is"

#define REQUEST_LINE_MAX (64 << 10)
#define ATTACHMENT_MAX (1 << 20)
#define REPLY_LINE_MAX (16 << 20)
#define REPLY_DESCRIPTORS 2
#define SANDBOX_NAME_MAX 64

#define CLIENTS_MAX 4096
#define CLIENTS_PER_USER 256
#define INSIDE_CLIENTS_PER_USER 64
#define SANDBOXES_PER_USER 512
/* For a client to send its request, and again to take the answer. */
#define CLIENT_SECONDS 30
