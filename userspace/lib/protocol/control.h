/*
 * The control protocol: one request a connection, on a unix stream socket. Each message is a line of JSON.
 *
 *   supervisor  {"protocol": 1, "nonce": N}
 *   client      {"do": NAME, "nonce": N, "attached": LENGTH, ...}, then LENGTH bytes
 *   supervisor  {...}, perhaps with descriptors
 *
 * The table in daemon/requests/table.c lists each NAME. The supervisor may send {"error": TEXT, "code":
 * ERRNO} in place of either of its messages. It takes no descriptor from a client, and hands the attached
 * bytes unread to a job that runs as the user.
 */
#pragma once

#include "lib/base/base.h"

#define PROTOCOL_VERSION 1
/*
 * Of what a sandbox's helpers share with the supervisor and with `run`. It goes up when that changes, since
 * helpers outlive an upgrade. Release 0.1.0 has none, which counts as zero.
 */
#define SANDBOX_VERSION 2

#define RUN_DIRECTORY "/run/agentguard"
#define SOCKET_SUFFIX ".sock"
#define DAEMON_INSTANCE "daemon"
#define DAEMON_SOCKET RUN_DIRECTORY "/" DAEMON_INSTANCE SOCKET_SUFFIX

#define OTHER_VERSION "the supervisor is of another version of agentguard; restart it"
#define NESTED_RUN                                                                                           \
    "this is a sandbox already, and a new one could reach what this one may not; run the command as it is"

#define REQUEST_LINE_MAX (64 << 10)
#define ATTACHMENT_MAX (1 << 20)
#define REPLY_LINE_MAX (16 << 20)
#define SANDBOX_NAME_MAX 64

#define CLIENTS_MAX 4096
#define CLIENTS_PER_USER 256
#define INSIDE_CLIENTS_PER_USER 64
#define SANDBOXES_PER_USER 512
/* For a client to send its request, and again to take the answer. */
#define CLIENT_SECONDS 30

#define SANDBOX_VARIABLE "AGENTGUARD_SANDBOX"
/* The last line of a sandbox's events is not one: {"traffic": [[HOST, BYTES], ...]} */
#define TRAILER_KEY "traffic"
/* The `op` of the event of a command that is to run with a secret. */
#define SECRET_OPERATION "with"
#define SECRET_WORDS_MAX 1024

enum approval {
    APPROVAL_NO,
    APPROVAL_ONCE,
    APPROVAL_FOR_RUN,
    APPROVAL_ALWAYS, /* for the run, and the client saves it */
};

enum backend {
    BACKEND_ANY,
    BACKEND_BPF_LSM,
    BACKEND_NAMESPACE,
};

static inline const char *backend_name(enum backend backend)
{
    return (const char *[]){"any", "bpf-lsm", "namespace"}[backend];
}

/* BACKEND_ANY for an unknown name. */
static inline enum backend backend_named(const char *name)
{
    return !strcmp(name, "bpf-lsm")     ? BACKEND_BPF_LSM
           : !strcmp(name, "namespace") ? BACKEND_NAMESPACE
                                        : BACKEND_ANY;
}

/*
 * The first argument of root's program. The second is a back end's name. A standalone supervisor sends a
 * `struct error` on its standard input, whose text is the path of its socket or the reason why it has none.
 */
#define MODE_DAEMON "daemon"
#define MODE_STANDALONE "standalone"
#define MODE_CLEAN_UP "clean-up"
