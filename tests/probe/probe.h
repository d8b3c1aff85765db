/* A verb makes one attempt with real system calls. To add one, define it in any file of this folder. */
#pragma once

#include <errno.h>
#include <stdlib.h>

#include "lib/base/memory.h"

struct verb {
    const char *name;
    int required;
    int (*run)(char **arguments);
};

/*
 * The body sees `arguments`, which holds at least `required` and ends with NULL. It returns a negative errno,
 * or anything else for success. Tests write the name with dashes for its underscores.
 */
#define VERB(name, required)                                                                                 \
    static int verb_##name(char **arguments);                                                                \
    static const struct verb entry_##name = {#name, required, verb_##name};                                  \
    __attribute__((used, section("verbs"))) static const struct verb *pointer_##name = &entry_##name;        \
    static int verb_##name(__attribute__((unused)) char **arguments)

/* The result of a call that sets errno, as a verb returns it. */
static inline int outcome(long result)
{
    return result < 0 ? -errno : 0;
}

/* The value of a call that sets errno. If the call failed, the verb returns that. */
#define TRY(call)                                                                                            \
    ({                                                                                                       \
        long tried = (long)(call);                                                                           \
        if (tried == -1)                                                                                     \
            return -errno;                                                                                   \
        tried;                                                                                               \
    })

static inline long number(const char *text)
{
    return strtol(text, NULL, 0);
}

/* Sets the text that follows the verb's answer. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
/* Says the first line that can be read from `fd`. */
int say_content(int fd);
/* Runs the verb that `words` names, for a verb that wraps another. */
int run_step(char **words);
/* ioctl through the 32-bit system call table. `argument` points to `size` bytes. */
int compat_ioctl(int fd, unsigned request, const void *argument, size_t size);
