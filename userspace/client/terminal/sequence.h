/* Finds where a terminal's control sequences end, in what it is sent and in what it sends. */
#pragma once

#include "lib/base/base.h"

#define ESC "\033"
#define CSI ESC "["
#define OSC ESC "]"
#define STRING_END ESC "\\"
#define SEQUENCE_BYTES_MAX 4096
#define PARAMETERS_MAX 16

/* All zeroes is none. */
struct sequence {
    enum {
        SEQUENCE_NONE,
        SEQUENCE_ESCAPE,
        SEQUENCE_CONTROL,
        SEQUENCE_STRING,
        SEQUENCE_STRING_ESCAPE,
    } state;
    size_t length; /* a longer one is cut, and keeps its last byte */
    char bytes[SEQUENCE_BYTES_MAX + 1];
};

/* Takes an escape, or any byte while one is open. True if that ends it; it then stays until the next. */
bool sequence_add(struct sequence *sequence, char byte);

/* A sequence that begins with CSI. What is left out is zero. */
struct control {
    char prefix; /* one of "<=>?" */
    char intermediate;
    char final;
    size_t count;
    unsigned parameters[PARAMETERS_MAX][3]; /* each with what follows it after colons */
};

bool sequence_is_control(const struct sequence *sequence, struct control *control);
