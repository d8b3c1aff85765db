/* The supervisor executes this as root, and it is the user from `become_user` on. */
#include <nss.h>

#include "lib/base/spawn.h"
#include "worker/jobs.h"

static const struct {
    const char *name;
    int (*run)(struct job_input *input, struct error *error);
} JOBS[] = {
    {JOB_COMPILE, job_compile},
    {JOB_EXPORT, job_export},
    {JOB_DECIDE_SECRET, job_decide_secret},
    {JOB_REDACT, job_redact},
    {JOB_VET, job_vet},
    {JOB_STAND_IN, job_stand_in},
    {JOB_SAVE, job_save},
    {JOB_RECOVER, job_recover},
    {JOB_RESTORE_CLAIMS, job_restore_claims},
    {JOB_LIST_CLAIMS, job_list_claims},
    {JOB_SWEEP_CLAIMS, job_list_claims},
    {JOB_CHECK_CLAIMS, job_check_claims},
    {JOB_CHECK_FILE_SET, job_check_file_set},
};

static int become_user(const char *job, const char *user, bool in_container, struct error *error)
{
    /* See `go_first` in save.c. */
    if (strcmp(job, JOB_SAVE) == 0)
        setrlimit(RLIMIT_RTPRIO, &(struct rlimit){1, 1});
    if (strcmp(job, JOB_STAND_IN) == 0)
        stand_in_seize();
    /* A job that saves files lifts it. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){JOB_BYTES_MAX, RLIM_INFINITY});
    if (in_container) {
        set_host_root(open("/", O_PATH | O_CLOEXEC));
        /* Any other source would load a library of the container's into this process. */
        __nss_configure_lookup("passwd", "files");
    }
    TRY(helper_become(user, WORKER_MOUNT_NAMESPACE, error));
    /* Only now, since a change of ids resets it. */
    return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? fail_system(error, errno, "cannot shield a helper") : 0;
}

static int run_job(const char *name, struct error *error)
{
    static struct job_input input;
    struct buffer bytes = {0};
    int result = read_descriptor(WORKER_INPUT, JOB_BYTES_MAX, &bytes);
    struct blob rest = {bytes.data, bytes.length};
    input = (struct job_input){.name = name, .arguments = result < 0 ? NULL : json_take_line(&rest)};
    bool whole = input.arguments && (!rest.size || saved_state_read(rest, &input.saved));
    /* A job may wait for long, and a policy may be large. */
    buffer_free(&bytes);
    (void)!ftruncate(WORKER_INPUT, 0);
    for (size_t i = 0; whole && i < COUNT_OF(JOBS); i++)
        if (strcmp(JOBS[i].name, name) == 0)
            return JOBS[i].run(&input, error);
    return fail(error, EBADMSG, "a helper cannot read its job");
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        complain("the worker is not for use by hand: the supervisor starts it");
        return EXIT_FAILURE;
    }
    program_begin(PROGRAM_WORKER, WORKER_DESCRIPTORS);
    struct job_result outcome = {.finished = true};
    lseek(WORKER_OUTPUT, sizeof outcome, SEEK_SET);
    outcome.result =
        become_user(argv[1], argv[2], argc > 3, &outcome.error) ?: run_job(argv[1], &outcome.error);
    return pwrite(WORKER_OUTPUT, &outcome, sizeof outcome, 0) < 0;
}
