/* The package managers whose settings apply inside: where their files are, and what is kept of them. */
#pragma once

#include "lib/policy/registries/rc.h"

enum meaning {
    PLAIN,
    REGISTRY,     /* URLs, whose hosts the tool's profile allows */
    PROXY,        /* a URL, or a host whose port is in a setting beside it */
    LOCAL_PATH,   /* made absolute, since the copy lies elsewhere */
    CERTIFICATES, /* the path of a PEM file, or of a folder of them */
    TRUST_STORE,  /* the path of Java's */
    WELL_KNOWN,   /* a password, kept only if it is Java's default */
    /* Bundler keeps a host's token under the host's name, which may look like any other key. */
    MIRROR,    /* a registry, kept only if it is a URL */
    OPTIONS,   /* kept only if it starts with a dash */
    LOGIN,     /* never kept */
    INCLUSION, /* another file, which is not followed */
};

/*
 * `names` has spaces between them, and each follows `section`. They may hold `*`, and case does not count.
 * One that ends with a slash stands for all beneath it. A list adds nothing to the path of its items.
 */
struct kept {
    enum meaning meaning;
    const char *section;
    const char *names;
};

struct tool {
    const char *profile; /* the one that allows its registries */
    const struct rc_format *format;
    const struct kept *kept; /* the first row that fits counts; it ends with an empty one */
    /* Later files win. One that names an unset variable is passed over. */
    const char *const *system_files;
    const char *const *user_files;
    const char *installed; /* a pattern in the home for the files of installations that a sandbox can read */
    const char *const *moved_by; /* variables that name a file in the place of `user_files` */
    const char *copy;            /* in the cache folder; NULL if the tool cannot be led to one */
    const char *pointer;         /* the variable that names the copy; NULL if the tool looks there anyway */
    const char *system_pointer;  /* the variable that names the system's file */
    const char *variables;       /* what follows "${" where a value names a variable, if it can */
    const char *logins;          /* another file, which has tokens by host */
    enum {
        /* It looks at the user's file anyway, so that is open if all of it is kept, and else looks absent. */
        FINDS_ORIGINAL = 1,
        /* Cargo does so only for a project beneath the folder that holds the file's folder. */
        SEARCHES_UPWARDS = 2,
        REPLACES_SYSTEM = 4, /* the tool reads the copy in the place of the system's file */
        NEEDS_MOVED = 8,     /* it reads the usual files if the one that a variable names is missing */
    } habits;
};

/* Ends with an empty one. */
extern const struct tool TOOLS[];
/* A script for Node that lies beside the copies, and leads yarn to them. It also loads what toolchains.yaml
 * has for pnpm. */
extern const char NODE_PRELOAD[];
