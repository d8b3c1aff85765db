/*
 * The files that a run's store holds. Each is named by its number and its path, so a saved file can be put
 * back even if a power cut took the end of the journal.
 */
#pragma once

#include "lib/undo/store.h"

/* It owns nothing, and must not be copied. */
struct saved_file {
    struct location location;
    char name[NAME_MAX + 1];
    bool names_path; /* false if that was too long */
};

/* Where a file lies once it is saved under this name. */
void saved_file_at(struct stored_run *run, uint32_t file, uint32_t name, struct saved_file *saved);
/* The same for one that is saved. */
void saved_file_find(struct stored_run *run, uint32_t file, struct saved_file *saved);
/* The path that a saved file's name stands for, or NULL. */
char *saved_file_path(const struct stored_run *run, const char *name);

/* Saves the file at `from`, in the place of what is saved of it. With `links`, it copies only if it must. */
int saved_file_add(struct stored_run *run, uint32_t file, uint32_t name, const struct location *from,
                   const struct file_status *status, bool links);
/* The second makes sure that it outlives a power cut. It takes less time for many that have all been started.
 */
void saved_file_start_sync(struct stored_run *run, uint32_t file);
int saved_file_sync(struct stored_run *run, uint32_t number);
void saved_file_remove(struct stored_run *run, uint32_t file);
