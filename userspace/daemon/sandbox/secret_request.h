/*
 * A command that a sandbox wants run with a secret. The supervisor decides, and never sees the value: once
 * the secret request is allowed, the sandbox's `run` takes it, and does the rest as the user.
 */
#pragma once

#include "lib/base/base.h"

struct secret_request {
    uint64_t ticket;  /* names it while it waits for an answer */
    uint64_t request; /* of the event that allowed it; zero until then */
    int output_pipe;
    char *secret;
    strings argv;
};

typedef VECTOR(struct secret_request) secret_requests;

void secret_requests_clear(secret_requests *list);
