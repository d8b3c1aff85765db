/* Holds each exec in a cgroup that matches a pattern, until it is told what became of that cgroup. */
#pragma once

#include <systemd/sd-event.h>

#include "cgroup_match.h"
#include "lib/base/base.h"

struct exec_hold;

/* The process is stopped. SIGCONT makes it try again. */
typedef void (*held_exec_handler)(void *context, pid_t pid);

/* Takes the place of an earlier daemon's, with no gap, and with the arrivals that waited. */
int exec_hold_open(sd_event *loop, held_exec_handler handler, void *context, struct exec_hold **exec_hold,
                   struct error *error);
/* It goes on holding. */
void exec_hold_close(struct exec_hold *exec_hold);
/* Whether an earlier daemon left one. */
bool exec_hold_stands(void);
void exec_hold_remove(void);

/* Calls the handler for those that wait. The loop does this by itself. */
void exec_hold_drain(struct exec_hold *exec_hold);
/* NULL ends the list at this index. */
int exec_hold_set_pattern(struct exec_hold *exec_hold, uint32_t index, const struct cgroup_pattern *pattern);
/* `sandbox` is the id of the cgroup that has the walls. */
void exec_hold_pass(struct exec_hold *exec_hold, uint64_t cgroup_id, uint64_t sandbox);
/* Execs fail for a moment, and are then held again. */
void exec_hold_refuse(struct exec_hold *exec_hold, uint64_t cgroup_id);
/* What passed for the sake of this sandbox is held again. Zero stands for every sandbox. */
void exec_hold_forget(struct exec_hold *exec_hold, uint64_t sandbox);
