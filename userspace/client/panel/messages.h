/*
 * The panel runs in the event writer, as the user, and the wrapper has the terminal. These go between the
 * two, on a socket that keeps messages apart.
 */
#pragma once

#include "lib/base/base.h"

#define PANEL_TEXT_MAX (64 << 10)

/* Each list that the panel makes has a number, so that a key decides nothing in a list that nobody saw. */
struct panel_input {
    enum {
        PANEL_OPEN,
        PANEL_RESIZE,
        PANEL_KEY,
        PANEL_CLOSE,
    } type;
    struct winsize size;
    unsigned list;
    int key;
    bool typed; /* it came by itself, as no character of a paste does */
};

/* Text follows, which is safe on a terminal. */
struct panel_output {
    enum panel_output_type {
        PANEL_DRAW,
        PANEL_DONE,
        PANEL_NOTICE,
        PANEL_HELD,
        PANEL_NONE_HELD,
    } type;
    unsigned list;
};
