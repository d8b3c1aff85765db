/* Runs a compiled table outside the kernel. The verdicts on a state are in include/decide_file.h. */
#pragma once

#include "decide_file.h"
#include "lib/base/intern.h"
#include "lib/compiled_policy/mounts.h"

/* A state's content. A table that is cut short gives a state that denies everything. */
const struct file_state *files_state(struct blob table, uint32_t state);
const struct file_header *files_header(struct blob table);

/* `device` is one from the mount table, or a PSEUDO_DEVICE. */
uint32_t files_root(struct blob table, uint64_t device);
uint32_t files_step(struct blob table, uint32_t state, const char *name, size_t length);
/* Steps over each name of a path. */
uint32_t files_walk(struct blob table, uint32_t state, const char *path);

/* Adds the state, and at least every state that lies beneath it. */
void files_reach(struct blob table, uint32_t state, numbers *states);

uint32_t files_locate_mount(struct blob table, const struct mount *mount);
/* The state of an absolute path with no link, "." or ".." in it. The file need not exist. */
uint32_t files_locate(struct blob table, const struct mounts *mounts, const char *path);
/* The state of an abstract socket's name, given without its "@". */
uint32_t files_locate_abstract(struct blob table, const char *name, size_t length);

/* How much of the table the kernel needs. */
size_t files_pages(struct blob table);
