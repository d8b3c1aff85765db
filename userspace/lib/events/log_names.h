/*
 * Where the stored log lies. Each user has files of their own, so that the kernel decides who reads what, and
 * one user's flood cannot push out another's history. Generation 0 is the newest.
 */
#pragma once

#include "lib/base/base.h"

#define LOG_DIRECTORY "/var/log/agentguard"
/* When an event leaves the last whole generation, it moves to the two after that if it is rare. */
#define LOG_WHOLE_GENERATIONS 8
#define LOG_GENERATIONS (LOG_WHOLE_GENERATIONS + 2)

struct log_name {
    char text[40];
};

static inline struct log_name log_name(uid_t owner, int generation)
{
    struct log_name name;
    snprintf(name.text, sizeof name.text, "user-%u.jsonl%s%.0d", owner, generation ? "." : "", generation);
    return name;
}
