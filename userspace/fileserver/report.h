/* The helper's events go the way of the kernel's: merged, bounded, and kept in the ring. */
#pragma once

#include "lib/base/base.h"
#include "record.h"

struct finding {
    pid_t thread;
    enum event_kind kind;
    enum operation operation;
    enum verdict verdict;
    enum severity severity;
    uint32_t rule;
    const char *target; /* a path on the host */
    const char *text;   /* what else the target is called, or a detail if it has a path */
    struct blob argv;   /* each argument ends with a NUL */
    uint64_t ticket;
    uint32_t number;
};

/* Whether it was sent. */
bool report(const struct finding *finding);
/* Tells why the sandbox ends. */
void report_death(const char *helper);
/* A denial, or what audit mode makes of one. */
enum verdict verdict_for(bool firm);
