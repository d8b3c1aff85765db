/* Those who follow events as they happen. */
#pragma once

#include "daemon/supervisor.h"

/* Answers the call. The caller then gets the events that it may see, until it hangs up. */
int subscribers_add(struct supervisor *supervisor, struct call *call, struct error *error);
void subscribers_send(struct supervisor *supervisor, uid_t owner, const struct event *event,
                      const struct buffer *line);
