/* The jobs of lib/protocol/worker.h. The process ends after its one job, so none frees anything. */
#pragma once

#include "lib/base/json_bytes.h"
#include "lib/protocol/saved_state.h"
#include "lib/protocol/worker.h"

struct job_input {
    const char *name;
    json_t *arguments;
    struct saved_state saved;
};

int job_compile(struct job_input *input, struct error *error);
int job_export(struct job_input *input, struct error *error);
int job_decide_secret(struct job_input *input, struct error *error);
int job_redact(struct job_input *input, struct error *error);
int job_vet(struct job_input *input, struct error *error);
int job_stand_in(struct job_input *input, struct error *error);
/* Its first step, as root, since Yama lets a user trace only their own children. */
void stand_in_seize(void);
int job_save(struct job_input *input, struct error *error);
int job_recover(struct job_input *input, struct error *error);
int job_restore_claims(struct job_input *input, struct error *error);
int job_list_claims(struct job_input *input, struct error *error);
int job_check_claims(struct job_input *input, struct error *error);
int job_check_file_set(struct job_input *input, struct error *error);

static inline void lift_size_limit(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
}
