/* Fixes that have been tried on the policy itself. */
#pragma once

#include "client/explain/fix.h"
#include "lib/protocol/policy_request.h"

struct advice {
    const struct event *event;
    struct fix fix;
};

/*
 * Finds the fix for each event, for a run of this request. It reads the user's files, so call it as the user
 * and outside any sandbox. With no request, the fixes are only those of suggested_fix.h.
 */
void advise(struct advice list[], size_t count, const struct policy_request *request,
            const struct fix_context *context);
/* The same with no profile among the fixes, for a running sandbox. */
void advise_flags(struct advice list[], size_t count, const struct policy_request *request,
                  const struct fix_context *context);
/* Of a run. The request and the command may be NULL. It borrows all but its words. */
struct fix_context advice_context(const struct policy_request *request, const char *workspace,
                                  char *const command[], bool namespaces);
