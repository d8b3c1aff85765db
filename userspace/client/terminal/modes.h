/* Follows what a program's output does to the terminal, so that it can be set aside and put back. */
#pragma once

#include "client/terminal/sequence.h"

/* All zeroes is how a shell has it. */
struct modes {
    uint32_t changed;          /* a bit for each row of the table in modes.c */
    unsigned alternate_screen; /* the number of the mode that it was entered by */
    unsigned top, bottom;      /* of the scrolling region */
    unsigned key_stacks[2];    /* kitty's, of the main and the alternate screen: their depths */
    bool key_flags[2];         /* set with nothing pushed */
    bool other_keys, keypad, insert, cursor_shape, styled, palette;
};

/* All zeroes is a new one. */
struct output_reader {
    struct sequence sequence;
    struct sequence title; /* the last that was set, if its length is not zero */
    bool has_sequences;
    bool splits_character;
};

void modes_follow(struct modes *modes, struct output_reader *reader, const char *bytes, size_t length);
/* Whether the output so far ends where something else may be written. */
bool output_is_whole(const struct output_reader *reader);

/*
 * Each appends what takes the terminal from these modes to the panel's, back, or to a shell's. With `clear`,
 * the panel gets a clear screen, and otherwise the last line.
 */
void modes_enter_panel(const struct modes *modes, bool clear, struct buffer *out);
void modes_leave_panel(const struct modes *modes, bool clear, struct buffer *out);
void modes_reset(const struct modes *modes, struct buffer *out);
