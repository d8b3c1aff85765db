/* Library code does not log. It returns a negative errno, and says why in the caller's `struct error`. */
#pragma once

#include "lib/base/libc.h"

struct error {
    char text[1024];
};

/* For a caller that needs no reason. */
#define NO_ERROR (&(struct error){0})

/* Both return -code. */
__attribute__((format(printf, 3, 4))) int fail(struct error *error, int code, const char *format, ...);
/* Appends ": " and the text of `code`, which may have either sign. */
__attribute__((format(printf, 3, 4))) int fail_system(struct error *error, int code, const char *format, ...);

/* Makes the call, and returns its result from the calling function if that is negative. */
#define TRY(...)                                                                                             \
    do {                                                                                                     \
        int tried = (__VA_ARGS__);                                                                           \
        if (tried < 0)                                                                                       \
            return tried;                                                                                    \
    } while (0)

/* Writes "agentguard: ", the text and a newline to standard error. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
