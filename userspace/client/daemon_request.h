/* What the commands that ask a supervisor for something have in common. */
#pragma once

#include "client/connection.h"
#include "client/options.h"

struct usage {
    int least; /* operands */
    int most;
    const char *options; /* the names that it takes, with spaces between them */
    const struct own_option *own;
    const char *example;
};

/* Tells the user what is wrong, if anything. */
bool usage_parse(int argc, char **argv, const struct usage *usage, struct options *options);

/* The user that the options name. If that is another, the request's variables are made to say so. */
int options_choose_user(struct options *options, struct user *user, struct error *error);
/* A request for a new sandbox, and its attachment. */
json_t *request_new_sandbox(const char *verb, const struct options *options, const char *command,
                            const struct user *user);
char *request_attachment(const struct options *options);

void show_answer_notices(const json_t *answer);
/* A supervisor's error may quote a file that a sandbox wrote. Returns EXIT_FAILURE. */
int complain_of(const struct error *error);
