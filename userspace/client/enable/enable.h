/* Making a plain command run guarded: a launcher for each agent, and what has the user's shells call those.
 */
#pragma once

#include "client/options.h"
#include "lib/policy/read/load.h"

/* With this set, a launcher only says that it was reached. */
#define TRIAL_VARIABLE "AGENTGUARD_TRY_LAUNCHER"
#define TRIAL_ANSWER "agentguard: the launcher was reached"

/* launchers.c */
#define LAUNCHERS_FOLDER ENABLED_FOLDER "/bin"
char *launcher_path(const char *home, const char *agent);
/* The agents that have one, in order. */
strings launchers_list(const char *home);
/* A script that runs the agent with these options. */
char *launcher_text(const char *agent, const struct options *options);
/* The agent itself, as $PATH has it, or NULL. */
char *launcher_find_agent(const char *agent);
/* The command, or the agent's path if that leads to a launcher, which would start itself. NULL for none. */
char *launcher_pass_by(char *command);
/* Takes them out of this process's $PATH, so that the agent's name means the agent. */
void launchers_leave_path(void);

/* edits.c. Changes to the user's files, with a record of what must go when they are taken back. */
struct edits {
    const char *home;
    strings made; /* the record */
    json_t *told; /* {"path", "change"} for each change that the user should hear of */
};

void edits_open(struct edits *edits, const char *home);
/* Replaces a file that is agentguard's own. With a `change`, the user is told if it differs. */
int edits_put(struct edits *edits, const char *path, const char *text, mode_t mode, const char *change,
              struct error *error);
int edits_remove(struct edits *edits, const char *path, struct error *error);
/* A line in a file that is the user's. */
int edits_add_line(struct edits *edits, const char *path, const char *line, struct error *error);
/* Removes every file that was put with a `change`, and the line from wherever it was added. */
int edits_take_back(struct edits *edits, const char *line, struct error *error);
/* Saves the record. Or else, with `keep` false, removes it and each folder that it names and that is empty.
 */
int edits_close(struct edits *edits, bool keep, struct error *error);

/* shells.c. Has new shells call the launchers of exactly these agents. With none, it leaves no trace. */
int shells_update(struct edits *edits, const strings *agents, struct error *error);
/* Starts each installed shell, and gives the names of those in which the agent's name leads elsewhere. */
strings shells_without(const char *home, const char *agent);

/* status.c. For each agent that is installed or enabled: {"name", "program", "enabled", "guarded",
 * "unguarded_in"}. */
json_t *agents_status(const char *home);
