/* The fix that an event and the disk suggest. With a policy at hand, advice.h makes sure of it. */
#pragma once

#include "client/explain/fix.h"

#define OPENS_HOME "any grant of this would open your whole home"

void fix_suggest(const struct event *event, const struct fix_context *context, struct fix *fix);
/* Why no flag lifts a rule, or NULL if one does. */
char *why_no_flag(const char *rule);
/* `fix_suggest` and `fix_describe`, for an act of which nothing more is known. */
bool suggest_fix(const struct event *event, const char *home, const char *workspace, struct buffer *out);
