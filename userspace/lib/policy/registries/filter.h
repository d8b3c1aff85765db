/* Takes from a tool's settings all that is not on its list, and the secrets out of what is. */
#pragma once

#include "lib/policy/registries/tools.h"
#include "lib/protocol/policy_request.h"

struct filter {
    const struct tool *tool;
    const char *folder; /* where relative paths start */
    const char *home;
    const struct policy_request *request; /* NULL if the file may not ask for the caller's variables */

    /* The kept settings that are not plain. Each has one URL or one path. */
    VECTOR(struct finding {
        enum meaning meaning;
        char *text;
        struct rc_node *node;
    })
    findings;
    VECTOR(struct withheld {
        char *host; /* the one that it is for, or NULL if that is not known */
        unsigned line;
    })
    secrets;
    unsigned inclusion;    /* the line that names another file, or zero */
    unsigned first_change; /* the line of the first setting that was dropped or lost a part, or zero */
};

void filter_settings(struct filter *filter, struct rc_node *root);
void filter_clear(struct filter *filter);

/* A copy in which no URL has a user, a password, a query, or a part of its path that looks like a token. */
char *without_url_secrets(const char *text);
/* The same of a proxy, which may have a user though it has no scheme. */
char *without_proxy_secrets(const char *text);
/* A kept name may still be given a secret, as in "-Dhttp.proxyPassword=..." among Java's options. */
bool holds_secret(const char *text);
