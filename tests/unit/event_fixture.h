/* What the tests of events and the log share. */
#pragma once

#include <criterion/criterion.h>
#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/events/event.h"

#define SOME_TIME 1799143200123456789ULL /* 2027-01-05T10:00:00.123456789Z */

/* A routine denial, and one that no flood may displace. */
struct event common_event(const char *target);
struct event rare_event(const char *target);

/* Sets an event's arguments from a literal whose words each end with \0, the last one's being implied. */
#define SET_ARGUMENTS(event, words) ((event).argv = (words), (event).argv_length = sizeof(words))

/* Seeded text that favours the bytes which break formats. It holds no NUL. */
void hostile_text(unsigned *seed, char *text, size_t size);
void assert_safe_on_terminal(const char *text);
/* Each line, as another parser reads it. */
json_t *parse_lines(const char *text);
const char *text_at(const json_t *object, const char *key);
/* The sum of `count` over the events whose field has this value. */
uint64_t total_where(const json_t *events, const char *key, const char *value);

/* A folder for one test: give these as .init and .fini. */
void scratch_make(void);
void scratch_remove(void);
/* The path lasts for the next few calls. */
const char *scratch(const char *name);
void scratch_put(const char *name, const char *content);
/* Every event of the stored log in scratch("log"), oldest first. None may be damaged. */
json_t *stored_events(void);

#define assert_holds(text, part) cr_assert_not_null(strstr(text, part), "%s\nlacks: %s", text, part)
#define assert_lacks(text, part) cr_assert_null(strstr(text, part), "%s\nholds: %s", text, part)
