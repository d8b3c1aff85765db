/* Turns a path as it was written into the absolute pattern of a rule. */
#pragma once

#include "lib/protocol/policy_request.h"

/* What variables stand for. None of it is owned. */
struct places {
    const struct policy_request *request;
    const char *workspace;
    const char *home;
    const char *user;
    const char *uid;
    const char *cache;
    const char *own_state;  /* of the agent whose profile was read last, or NULL */
    const char *git_common; /* NULL unless the repository lies outside the workspace */
};

/*
 * Expands `~`, $NAME, ${NAME}, ${NAME:-fallback}, ${NAME:dashed} and ${NAME:slug}, starts a relative path at
 * the workspace, and removes "." and "..". Gives -ENOENT for an unset variable, with its name as the error's
 * text.
 */
int expand_pattern(const struct places *places, const char *text, char **pattern, struct error *error);
/* The same expansion for a value that is no pattern. */
int expand_value(const struct places *places, const char *text, char **value, struct error *error);

/* A pattern that matches exactly this path. */
char *pattern_of_path(const char *path);
/* The path that a pattern names, or NULL if it holds a wildcard. */
char *path_of_pattern(const char *pattern);
