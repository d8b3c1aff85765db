/* The bpf system call, for programs that have no other need of libbpf, which is slow to load. */
#pragma once

#include <linux/bpf.h>

#include "lib/base/base.h"

/* Gives the call's result, or a negative errno. Fields that `attributes` does not set must be zero. */
int bpf_call(enum bpf_cmd command, union bpf_attr *attributes);

int map_lookup(int map, const void *key, void *value);
int map_update(int map, const void *key, const void *value, uint64_t flags);
int map_delete(int map, const void *key);
/* Calls the test for each entry of a hash map, and deletes those for which it is true. */
typedef bool (*entry_test)(const void *key, const void *value, void *context);
void map_sweep(int map, entry_test is_stale, void *context);
/* Runs a program of the type BPF_PROG_TYPE_SYSCALL. Gives what that returns, or a negative errno. */
int program_call(int program, void *context, size_t size);
