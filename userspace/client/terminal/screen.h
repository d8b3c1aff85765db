/* Shares the user's screen between the command's output, the panel, and word of a held call. */
#pragma once

#include "client/terminal/terminal.h"

struct screen {
    struct terminal *terminal;
    struct output_reader output;
    const char *title;            /* while a call is held */
    struct sequence wanted_title; /* the command's own, for afterwards */
    /* While the command is told of a narrower window, so that it draws itself again: when that ends. */
    uint64_t narrow_until;
};

/* Passes on what the command has written. False if there was nothing. */
bool screen_pass_output(struct screen *screen);
void screen_pass_size(struct screen *screen);

/* No output may be passed on between these two. */
void screen_show_panel(struct screen *screen);
void screen_hide_panel(struct screen *screen);

/* Rings the bell, and prints a line where that spoils nothing. The message is safe on a terminal. */
void screen_notify(struct screen *screen, const char *message, bool quiet);
/* Sends the terminal's own kind of notification. */
void screen_notify_desktop(struct screen *screen, const char *message);
/* Borrows the title, and keeps it up whatever the command sets. NULL puts the command's back. */
void screen_set_title(struct screen *screen, const char *title);

/* Leaves the terminal as a shell wants it. Any process that shares its state may do this. */
void screen_restore(const struct terminal *terminal);
