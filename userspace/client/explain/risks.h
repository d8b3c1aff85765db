/* What a policy leaves of the three things that together let a hijacked agent steal. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/protocol/policy_request.h"

/* Each is a list of phrases, which may hold any bytes. */
struct risks {
    strings untrusted_content;
    strings private_data;
    strings ways_out;
};

void risks_find(const struct policy_request *request, const struct policy *policy,
                const struct compiled_policy *compiled, struct risks *risks);

/* What a client can do through the socket at this path, if it is of a well-known and dangerous kind. */
const char *socket_hazard(const char *path);
