/* Which built-in profile a refusal shows to be missing. The profiles' own rules decide. */
#pragma once

#include "client/explain/advice.h"

/* Sets `profile` in each suggested fix whose act the request would allow with one more profile. */
void find_missing_profiles(struct advice list[], size_t count, const struct policy_request *request,
                           const struct fix_context *context);
