/* The user's terminal, and the pseudo-terminal that the command gets in its place. */
#pragma once

#include <termios.h>

#include "client/terminal/modes.h"
#include "lib/protocol/policy_request.h"

/* In memory that the wrapper shares with its children, so that one of them can clean up if it is killed. */
struct terminal_state {
    struct termios usual, raw;
    bool taken; /* the job is in the foreground, and the terminal is raw */
    struct modes modes;
    bool has_sequences; /* the command has sent some */
    bool in_sequence;   /* the output ends in the middle of one */
    bool shows_panel;
    bool shows_title;
    int stop_signal; /* that last stopped the command */
};

struct terminal {
    int outer;
    int master;
    int slave;
    bool controls; /* the outer one is the wrapper's controlling terminal */
    bool plain;    /* it has no alternate screen */
    bool dumb;     /* it is said to know no sequence at all */
    struct terminal_state *state;
};

/*
 * NULL if the command is to get the descriptors as they are: there is no terminal, or other programs share
 * it. Else the request names the pseudo-terminal.
 */
struct terminal *terminal_open(struct policy_request *request);
/* Puts the pseudo-terminal in the place of this descriptor, if that leads to the outer one. */
void terminal_replace(const struct terminal *terminal, int fd);

bool terminal_is_foreground(const struct terminal *terminal);
/* Hands the command the lines that were typed while it started. Call it before the first `terminal_take`. */
void terminal_pass_typed_lines(const struct terminal *terminal);
void terminal_take(const struct terminal *terminal);
void terminal_release(const struct terminal *terminal);
struct winsize terminal_size(const struct terminal *terminal);
/* Waits until it is all written. */
void terminal_write(const struct terminal *terminal, const char *bytes, size_t length);
