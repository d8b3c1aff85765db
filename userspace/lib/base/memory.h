/*
 * Ownership and allocation. Running out of memory aborts: every input has a bound, and the walls stand
 * without the process.
 */
#pragma once

#include "lib/base/libc.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)
#define AUTO_FCLOSE CLEANUP(close_stream)
#define AUTO_CLOSEDIR CLEANUP(close_dir_stream)
#define AUTO_STRINGS CLEANUP(strings_clear)

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_descriptor(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static inline void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

static inline void close_dir_stream(DIR **stream)
{
    if (*stream)
        closedir(*stream);
}

/* Moves ownership out of a variable that has a cleanup attribute. */
#define TAKE(variable, empty)                                                                                \
    ({                                                                                                       \
        __typeof__(variable) taken = (variable);                                                             \
        (variable) = (empty);                                                                                \
        taken;                                                                                               \
    })

/* Zeroed. */
__attribute__((malloc, returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);
__attribute__((malloc, returns_nonnull)) char *copy_text(const char *text);
/* Of at most `length` bytes. */
__attribute__((malloc, returns_nonnull)) char *copy_start(const char *text, size_t length);
__attribute__((malloc, returns_nonnull, format(printf, 1, 2))) char *format_text(const char *format, ...);

struct blob {
    void *data;
    size_t size;
};

/* A growing array. All zeroes is the empty one; free `items` to end it. */
#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count;                                                                                        \
        size_t capacity;                                                                                     \
    }

/* For one that is a local variable, and whose items own nothing. */
#define AUTO_VECTOR AUTO_FREE

#define vector_push(vector, ...)                                                                             \
    do {                                                                                                     \
        if ((vector)->count == (vector)->capacity) {                                                         \
            (vector)->capacity = 2 * (vector)->capacity + 4;                                                 \
            (vector)->items =                                                                                \
                reallocate((vector)->items, (vector)->capacity, sizeof(__typeof__(*(vector)->items)));       \
        }                                                                                                    \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                                    \
        (vector)->count++;                                                                                   \
    } while (0)

#define vector_foreach(item, vector)                                                                         \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                               \
         item && item < (vector)->items + (vector)->count; item++)

typedef VECTOR(int) descriptor_list;

/* Owns its strings. */
typedef VECTOR(char *) strings;
void strings_clear(strings *list);
strings strings_copy(const strings *list);
/* The parts of `text` between spaces and tabs. */
strings split_words(const char *text);
bool strings_have(const strings *list, const char *text);

/* A list of constant strings that ends with NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
bool words_have(const char *const words[], const char *text);

/* What follows `prefix` at the start of `text`, or NULL. */
static inline const char *text_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}
