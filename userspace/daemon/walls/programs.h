/* Loads the kernel programs and pins them, so that the walls stand without a supervisor. */
#pragma once

#include "lib/base/base.h"

struct programs;
struct agentguard_bpf;

/* Takes over the maps that the instance has pinned. With `lsm`, the LSM programs are attached on return. */
int programs_open(const char *instance, bool lsm, struct programs **programs, struct error *error);
struct agentguard_bpf *programs_skeleton(const struct programs *programs);
/* Whether the instance's pins hold any sandbox, and whether LSM programs are among them. */
bool programs_stand(const char *instance, bool *lsm);
/* For a new sandbox, where no LSM program stops its core dumps. It lasts as long as the cgroup. */
int programs_guard_dumps(const struct programs *programs, int cgroup, struct error *error);
void programs_close(struct programs *programs);
int programs_unpin(const char *instance, struct error *error);

/* The folder for an instance's pins: in the system's BPF filesystem, or else in one that we mount. */
char *pins_of(const char *instance);
int make_pins_folder(const char *pins, struct error *error);

/* Deletes each entry of a hash map for which `is_stale` is true. */
typedef bool (*entry_test)(const void *key, const void *value, void *context);
struct bpf_map;
void sweep_map(const struct bpf_map *map, entry_test is_stale, void *context);
/* Adds `count` entries to a hash map, from an array of keys and one of values. */
int fill_map(const struct bpf_map *map, const void *keys, const void *values, uint32_t count);
