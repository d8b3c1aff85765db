/* What a sandbox can reach. Nothing that acts for it outside may run a program that it could have replaced.
 */
#pragma once

#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/files_query.h"

/* Start with only `compiled` set. Its mount table is parsed at the first question. */
struct reach {
    const struct compiled_policy *compiled;
    struct mounts mounts;
};

/* Of a real path, which need not exist. */
const struct file_state *reach_state(struct reach *reach, const char *path);
void reach_clear(struct reach *reach);

/* Whether it can change the file at this absolute path, or any folder or link on the way there. */
bool sandbox_can_change(const struct compiled_policy *compiled, const char *path);
/* Whether it has any right to a real path that an outsider made. */
bool sandbox_can_use(const struct compiled_policy *compiled, const char *path);
/* A list like $PATH, less the folders that it can change. */
char *safe_search_path(const struct compiled_policy *compiled, const char *search_path);
/* `name` is a program's name or absolute path. */
int safe_program(const struct compiled_policy *compiled, const char *name, const char *search_path,
                 char **program, struct error *error);
/* The same for a whole command, whose other words may name a script, or a program for `env` to run. */
int safe_command(const struct compiled_policy *compiled, char *const words[], const char *search_path,
                 char **program, struct error *error);
