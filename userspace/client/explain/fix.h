/* The smallest change that would let a denied or flagged act through, as options of `run`. */
#pragma once

#include "lib/compiled_policy/rule_kind.h"
#include "lib/events/event.h"

/* What is known of the run. Any of it may be missing. */
struct fix_context {
    const char *home;
    const char *workspace;
    const char *start;     /* where relative flags count from, if not the workspace */
    const char *directory; /* where the command started */
    strings words;         /* see typed_command.h */
    const strings *environment;
    bool namespaces; /* the back end of that name is in use */
};

struct fix_flag {
    enum rule_kind kind;
    char *target;   /* a path, a host or an abstract socket, with no wildcard */
    char *wildcard; /* follows the path, or NULL */
};

/* It has a profile, flags, or a reason why neither would help. */
struct fix {
    const char *profile;
    VECTOR(struct fix_flag) flags;
    char *reason;
};

void fix_clear(struct fix *fix);
/* Copies its texts, unless it has that flag already. */
void fix_add(struct fix *fix, enum rule_kind kind, const char *target, const char *wildcard);
/* Drops the flags, and takes the reason. */
void fix_give_up(struct fix *fix, char *reason);
/* The flag's value, as `run` gets it from a shell. */
char *fix_flag_value(const struct fix_flag *flag);
/* Appends the options, ready to paste into a shell, and returns true. Or else it appends the reason. */
bool fix_describe(const struct fix *fix, const struct fix_context *context, struct buffer *out);

/* Whether the event is of an act that changes a file. */
bool event_changes_file(const struct event *event);
/* The last name of the event's program, which may be empty. */
const char *event_program(const struct event *event);
/* Appends `path` as a policy would name it: from the workspace, from ~, or whole. Does not escape it. */
void shorten_path(const char *path, const char *home, const char *workspace, struct buffer *out);
/* Puts a backslash before each `special` byte, so that a rule for a file called `**` grants only that. */
void add_literal_path(struct buffer *out, const char *path, const char *special);
/* Whether it holds unrelated things: the home, what is above the workspace, or such as /etc or ~/.config. */
bool folder_is_shared(const char *folder, const char *home, const char *workspace);
