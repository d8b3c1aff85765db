/* Holds each exec in a cgroup that matches a pattern, until it is told what became of that cgroup. */
#pragma once

#include "cgroup_match.h"
#include "lib/base/base.h"

/*
 * Takes the place of an earlier daemon's program, with no gap, and with the execs that waited. The handler
 * gets a process that is stopped, and SIGCONT makes that try again.
 */
int exec_hold_open(void (*handler)(pid_t pid), struct error *error);
bool exec_hold_is_open(void);
/* Whether an earlier daemon left one. */
bool exec_hold_is_pinned(void);
void exec_hold_remove(void);
/* Calls the handler for those that wait. The loop does this by itself. */
void exec_hold_drain(void *unused);

/* NULL ends the list at this index. */
void exec_hold_set_pattern(uint32_t index, const struct cgroup_pattern *pattern);
/* `sandbox` is the id of the cgroup that has the walls. */
void exec_hold_pass(uint64_t cgroup_id, uint64_t sandbox);
/* Execs fail for a moment, and are then held again. */
void exec_hold_refuse(uint64_t cgroup_id);
/* What passed for the sake of this sandbox is held again. Zero stands for every sandbox. */
void exec_hold_forget(uint64_t sandbox);
