/*
 * Withdraws what the kernel has cached, where the kernel may first wait for a request's answer. So a thread
 * does it, and each of these takes effect a moment later.
 */
#pragma once

#include "lib/base/base.h"

/* `device` is a clone of the server's, and `tree` the served mount. It takes over both. */
int notifier_start(int device, int tree);

/* The kernel asks for the name again at its next use. */
void notifier_expire(uint64_t folder, const char *name);
/* Uses a path, so that the kernel learns what became of a folder that a process may be in. */
void notifier_visit(const char *path);
/* Writes a file's changed pages back, and drops all. Returns a number for `notifier_has_done`. */
uint64_t notifier_flush(uint64_t file);
bool notifier_has_done(uint64_t number);
