/* The helper's events go the way of the kernel's: merged, bounded, and kept in the ring. */
#pragma once

#include "decision.h"
#include "lib/base/base.h"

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
/* The same, with the verdict, severity and rule of a decision. Nothing is sent if that is no event. */
bool report_decision(struct decision decision, struct finding finding);
