/* The command line: what a command takes, and what it was given. */
#pragma once

#include "client/events/events.h"
#include "lib/base/user.h"
#include "lib/protocol/control.h"
#include "lib/protocol/policy_request.h"

enum {
    EXIT_USAGE = 2,
    /* Of the commands that pass on another program's status. */
    EXIT_TIMEOUT = 124,
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct options {
    const struct command *command;
    char **operands; /* ends with NULL */
    int operand_count;
    /* For a command that takes --user, this is complete but for `command` and `streams`. */
    struct policy_request request;
    struct filter filter;
    enum {
        FORMAT_TEXT,
        FORMAT_JSON,
        FORMAT_OCSF
    } format;
    enum backend backend;
    uint64_t grant_seconds;
    const char *workspace, *events, *name, *user, *cgroup, *unit; /* as typed, or NULL */
    bool help, quiet, json, all, summary, interactive, once, run, always, yes, forget, hook, inside;
    bool stat, dry_run, force, original, list, redo, accept, discard, clear, repository, enabled;
};

/* Returns the exit status, or a negative errno, for which main prints the error. */
typedef int command_function(struct options *options, struct error *error);

#define ANY INT_MAX
/* As `choices`, these stand for lists that completion looks up. */
#define SANDBOXES "<sandboxes>"
#define HELD_PATHS "<held>"
#define COMMAND_NAMES "<commands>"

/* Each list of words has spaces between them. */
struct command {
    const char *name;
    command_function *function;
    const char *arguments;
    const char *purpose;
    const char *options;
    const char *unlisted; /* options that are not for users, or that it refuses in words of its own */
    int least, most;      /* operands */
    const char *advice;   /* for the wrong number of operands, in place of the usage */
    const char *choices;  /* for the first operand; NULL for a file */
    bool runs_command;    /* the first operand ends the options */
    bool abbreviations;   /* the start of an option's name will do */
    int failure_status;   /* if it is not 1; for bad usage too */
};

struct option_row {
    const char *name;
    const char *value; /* what help calls it, or NULL if it takes none */
    const char *help;
    size_t field; /* in `struct options`: the text of the value, or else a bool */
    /* In place of a field. */
    int (*take)(struct options *options, const char *name, const char *value, struct error *error);
    const char *choices; /* for the value; NULL for a file */
};

/* The next option in a list of names, or NULL. Moves `*names` past it. */
const struct option_row *option_next(const char **names);

/* argv[0] is the command's name. The options point into argv, which is rearranged. */
int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  struct error *error);
int fail_with_usage(const struct command *command, struct error *error);
/* Sets the request's user and home: those of --user, else of whoever called sudo, else of the caller. */
int options_find_user(struct options *options, struct error *error);
/* The ids of that user. If it is not the caller, the request's variables are changed to say so. */
int options_take_user(struct options *options, struct user *user, struct error *error);
