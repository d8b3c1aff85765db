/* The daemon's own configuration. */
#pragma once

#include "lib/daemon_settings/cgroup_pattern.h"

#define SETTINGS_FILE "/etc/agentguard/daemon.yaml"

struct supervised {
    struct cgroup_pattern pattern;
    char *cgroup;    /* the pattern as written */
    char *workspace; /* NULL for the current directory of the cgroup's first program */
    strings policies;
    strings profiles;
};

struct settings {
    VECTOR(struct supervised) supervised;
    char *metrics; /* NULL and zero for the defaults */
    uint64_t log_bytes;
    bool grants_user_namespaces; /* even to users who may make none themselves */
};

/* With no such file, all is default. Clear the settings after a failure too. */
int settings_load(const char *path, struct settings *settings, struct error *error);
int settings_parse(const char *path, struct blob text, struct settings *settings, struct error *error);
/* As the file says now. One with a mistake grants nothing. */
bool settings_grant_user_namespaces(void);
void settings_clear(struct settings *settings);
