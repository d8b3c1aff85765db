/* Acting as somebody else, so that root opens no file that a user or an agent names. */
#pragma once

#include <jansson.h>
#include <systemd/sd-event.h>

#include "lib/base/base.h"

#define NOBODY 65534

struct user {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
};

void user_copy(struct user *to, const struct user *from);
void user_clear(struct user *user);
/* From the account database. A uid with no account has the group of its own number. */
void user_look_up(uid_t uid, struct user *user);
json_t *user_to_json(const struct user *user);
/* Clear the user after a failure too. */
bool user_from_json(const json_t *json, struct user *user);

/* Takes the user's ids for good, drops every capability (uid 0's too), and checks that it did. */
int user_become(const struct user *user, struct error *error);
/* The same but for one of the first 32 capabilities. Call it as root, and run no program afterwards. */
int user_become_keeping(const struct user *user, int capability);
/* For a process that has gained every capability by entering a user namespace. */
int user_drop_capabilities(void);

/* Runs in the child, as the user, with no descriptor but the standard three and `output`. */
typedef int (*job_work)(void *context, int output, struct error *error);
/* Runs in the parent. `output` is valid during the call, and NUL-terminated; `error` is set if result < 0. */
typedef void (*job_done)(void *context, int result, struct blob output, const struct error *error);

#define JOB_CHANNEL 4

struct job_spec {
    const struct user *user;
    int mount_namespace; /* a descriptor to enter first, or -1 */
    bool keeps_root;     /* for `set_host_root`; never for a job that runs a program */
    int channel;         /* if above zero, the child has it as JOB_CHANNEL; not with `keeps_root` */
    unsigned seconds;    /* after which the child is killed, and the result is -ETIME */
    job_work work;
    job_done done;
    void *context;
};

struct job;

/* Forks a child that the user cannot trace. A job frees itself after `done`. */
int job_start(sd_event *loop, const struct job_spec *spec, struct job **job, struct error *error);
/* Kills the child. `done` is not called. */
void job_cancel(struct job *job);
