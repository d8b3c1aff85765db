/* The panel: what a sandbox was refused or waits for, and the keys that decide it. */
#pragma once

#include "client/panel/messages.h"
#include "client/run/run.h"

/* It lasts as long as the process, and talks to the wrapper through `run->panel`. */
struct panel *panel_new(const struct run *run);
/* Give it every event of the sandbox. */
void panel_add_event(struct panel *panel, const struct event *event);
/* The next supervisor asks again, under new numbers. */
void panel_forget_held_calls(struct panel *panel);
/* Takes one message. False once the wrapper has closed the socket. */
bool panel_serve(struct panel *panel);
