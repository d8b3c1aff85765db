/* One event, as every sink and reader sees it. It owns none of its text, which may hold any bytes. */
#pragma once

#include "lib/base/base.h"
#include "record.h"

#define NANOSECONDS 1000000000ULL

struct event {
    uint64_t time; /* nanoseconds since the epoch */
    uint64_t seq;  /* given by the supervisor */
    uint64_t count;
    const char *sandbox;
    enum event_kind kind;
    const char *op;
    enum verdict verdict;
    enum severity severity;
    const char *target;
    const char *rule;
    uint32_t pid;
    uint32_t ppid;
    uint32_t uid;
    const char *exe;

    /* NULL where they do not apply. */
    const char *address;     /* "192.0.2.1:443", when the target is a host's name */
    const char *interpreter; /* of a script */
    const char *detail;      /* a sentence, such as which git key was refused */
    const char *argv;        /* each argument ends with a NUL */
    uint32_t argv_length;
    const char *cwd;  /* of a held command */
    uint64_t request; /* the number of a held call, in its question and in its answer */
};

/* The present, as an event's time. */
uint64_t event_now(void);
/* Says that `count` events are missing at this point, for any number of sandboxes. `op` says where. */
struct event event_lost(const char *op, uint64_t count, const char *detail);
/* Whether it is of the kind that a flood of others must not displace. */
bool event_is_rare(const struct event *event);
