/* How well-known kinds of token begin. */
#pragma once

#include "lib/events/event.h"

struct token_prefix {
    char text[12];
    bool ambiguous; /* it also starts ordinary names, such as npm_config_registry */
};

extern const struct token_prefix TOKEN_PREFIXES[];
extern const size_t TOKEN_PREFIX_COUNT;

/*
 * False only if redaction would surely leave it as it is, which is so for most denials of a path or a host.
 * It parses nothing, so root may call it to spare itself the worker.
 */
bool event_may_hold_secret(const struct event *event);
