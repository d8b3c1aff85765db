/* Tells the keys that a person pressed from all else that a terminal sends: replies, the mouse and pastes. */
#pragma once

#include "client/terminal/sequence.h"

#define CONTROL_KEY(letter) ((letter)&0x1f)

/* Below these, a key is its ASCII code, in whichever protocol it came. */
enum {
    KEY_NONE = 0,
    KEY_ESCAPE = 0x1b,
    KEY_BACKSPACE = 0x7f,
    KEY_UP,
    KEY_DOWN,
    KEY_REPLY, /* no key, but the answer to a query; the reader's sequence has it */
};

/* All zeroes is a new one. */
struct key_reader {
    struct sequence sequence;
    bool pasting;
    unsigned raw_bytes; /* that still belong to the last sequence */
    uint64_t last_input;
};

/* Call it for each read. What began long ago is over, so that Alt-] does not swallow all later keys. */
void key_reader_begin(struct key_reader *reader, uint64_t microseconds);
/* Returns how many of the bytes, at least one, make up `key`. A sequence that two reads share is no key. */
size_t key_reader_next(struct key_reader *reader, const char *bytes, size_t length, int *key);

static inline bool key_is_text(int key)
{
    return key >= ' ' && key <= '~';
}
