/* Events for people to read. Everything here is safe on a terminal. */
#pragma once

#include "lib/events/event.h"

/* Whether to colour what is written to `fd`. */
bool display_wants_colour(int fd);

#define STYLE_DIM "2"
#define STYLE_BOLD "1"
const char *severity_style(enum severity severity);
/* Escapes `text` and pads it to `width`. A NULL `style` leaves it uncoloured. */
void display_cell(struct buffer *out, const char *style, const char *text, size_t width);

/* A line in columns, with its newline. */
void display_row(const struct event *event, bool with_date, bool colour, struct buffer *out);
/* A sentence, with no time and no newline. */
void display_sentence(const struct event *event, struct buffer *out);
/* What a held call wants, such as "run git push (/usr/bin/git) in /home/ada/project". */
void display_act(const struct event *event, struct buffer *out);
