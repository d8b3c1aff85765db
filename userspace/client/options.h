/* The options that the commands share. */
#pragma once

#include "lib/base/user.h"
#include "lib/protocol/control.h"
#include "lib/protocol/policy_request.h"

/* A command's own option. Set `value` if it takes one, else `given`. A table ends with a NULL name. */
struct own_option {
    const char *name; /* without dashes */
    const char **value;
    bool *given;
};

struct options {
    /*
     * Complete but for `command` and `streams`. Its user is `--user`, else whoever called sudo, else the
     * caller.
     */
    struct policy_request request;
    const char *name; /* these point into argv, and are NULL if not given */
    const char *user;
    enum backend backend;
    bool quiet;
    bool json;
    bool help;
    char **operands; /* ends with NULL */
    int operand_count;
};

enum operands {
    OPERANDS_MIXED,   /* options may follow them */
    OPERANDS_COMMAND, /* the first one ends the options */
};

/* argv[0] is the command's own name. `own` may be NULL. */
int options_parse(int argc, char **argv, enum operands operands, const struct own_option *own,
                  struct options *options, struct error *error);
void options_clear(struct options *options);

/* One line for each shared option. */
extern const char OPTIONS_HELP[];
