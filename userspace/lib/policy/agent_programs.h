/* How an agent is known: by its command's name, by the package that it comes in, or by where a link leads. */
#pragma once

#include "lib/policy/trail.h"

/* After the name of a workspace's cache folder. Has a folder for each agent, which no other sandbox can
 * write. */
#define AGENTS_SUFFIX ".agents"

/* Each gives the name of the agent's profile, which is that of its command too, or NULL. */
const char *agent_of_name(const char *command);
const char *agent_of_package(const char *package);
const char *agent_of_trail(const struct trail *trail);

/* A program that fetches a package and runs its command. */
struct launcher {
    const char *program;
    const char *const *subcommands; /* NULL if it needs none */
    enum {
        RUN_BY_NPM,
        RUN_BY_BUN,
        RUN_BY_PNPM
    } family;
};

/* By the last name of the command's first word. NULL if it is none. */
const struct launcher *launcher_of(const char *command);
