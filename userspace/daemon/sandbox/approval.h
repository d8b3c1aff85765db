/* Held calls that wait for a person's answer. Each question ends in exactly one answer, and one event of it.
 */
#pragma once

#include <sha2.h>
#include <systemd/sd-event.h>

#include "daemon/control/peer.h"
#include "lib/events/event.h"
#include "lib/protocol/control.h"

#define QUESTIONS_PER_SANDBOX 16

struct sandbox;
struct question;

/* `event` is the answer's, before it is recorded. */
typedef void (*question_done)(const struct question *question, const struct event *event);

struct question {
    TAILQ_ENTRY(question) link;
    struct sandbox *sandbox;
    struct event event;                    /* not masked; owns its text */
    char key[SHA256_DIGEST_STRING_LENGTH]; /* equal for the same act */
    uint64_t ticket;
    uint64_t deadline; /* microseconds of CLOCK_BOOTTIME */
    sd_event_source *timer;
    question_done done;
};

struct questions {
    TAILQ_HEAD(, question) waiting;
    size_t count;
    strings approved; /* keys, for the rest of the run */
};

/* The event's `request` is the asker's ticket. `done` may be called before this returns. */
void question_ask(struct sandbox *sandbox, const struct event *event, question_done done);
/* For a question that a wall delivered. */
void question_release_call(const struct question *question, const struct event *event);

/* Zero for `number` means the only one, or the newest of several that are the same. */
int question_find(struct sandbox *sandbox, uint64_t number, struct question **question, struct error *error);
void question_answer(struct question *question, enum approval answer, const struct peer *peer);

/* Answers no to all, because the sandbox has ended. */
void questions_refuse(struct sandbox *sandbox);
/* Leaves the calls held, for the next supervisor to ask again. */
void questions_clear(struct questions *questions);
