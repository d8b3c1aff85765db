#include "daemon/job.h"

#include <sys/pidfd.h>

#include "daemon/loop.h"
#include "lib/base/spawn.h"

struct job {
    struct job **handle; /* NULL once the caller has lost interest, while the worker is still to be reaped */
    job_done done;
    void *context;
    unsigned seconds;
    int worker;
    int output;
    struct watch exit;
    struct watch timer;
};

static void conclude(struct job *job, int result, struct blob output, const struct error *error)
{
    if (!job->handle)
        return;
    *TAKE(job->handle, NULL) = NULL;
    if (job->done)
        job->done(job->context, result, output, error);
}

static void on_worker_exit(void *context)
{
    AUTO_FREE struct job *job = context;
    AUTO_CLOSE int worker = job->worker, output = job->output;
    watch_stop(&job->exit);
    watch_stop(&job->timer);
    siginfo_t end = {.si_code = CLD_KILLED, .si_status = SIGKILL};
    waitid(P_PIDFD, worker, &end, WEXITED);
    struct job_result outcome = {0};
    AUTO_BUFFER struct buffer made = {0};
    if (pread(output, &outcome, sizeof outcome, 0) != sizeof outcome || !outcome.finished)
        outcome.result =
            end.si_code == CLD_EXITED
                ? fail(&outcome.error, EIO, "a helper failed with status %d", end.si_status)
                : fail(&outcome.error, EINTR, "a helper was ended by a signal: %s", strsignal(end.si_status));
    else if (lseek(output, sizeof outcome, SEEK_SET) < 0 || read_descriptor(output, JOB_BYTES_MAX, &made) < 0)
        outcome.result = fail(&outcome.error, EIO, "cannot read a helper's answer");
    outcome.error.text[sizeof outcome.error.text - 1] = '\0';
    conclude(job, outcome.result > 0 ? -EIO : outcome.result, (struct blob){made.data, made.length},
             &outcome.error);
}

static void on_timeout(void *context)
{
    struct job *job = context;
    struct error error;
    pidfd_send_signal(job->worker, SIGKILL, NULL, 0);
    conclude(job, fail(&error, ETIME, "a helper took too long"), (struct blob){0}, &error);
}

static int write_input(const struct job_spec *spec, int input)
{
    json_auto_t *arguments = spec->arguments ?: json_object();
    AUTO_FREE char *line = json_line(arguments);
    TRY(write_whole(input, line, strlen(line)));
    TRY(spec->saved ? saved_state_write(spec->saved, input) : 0);
    return lseek(input, 0, SEEK_SET) < 0 ? -errno : 0;
}

int job_start(const struct job_spec *spec, struct job **job, struct error *error)
{
    AUTO_CLOSE int input = memfd_create("input", MFD_CLOEXEC), output = memfd_create("output", MFD_CLOEXEC);
    int result = write_input(spec, input);
    if (result < 0 || output < 0)
        return fail_system(error, result ?: errno, "cannot start a helper");
    AUTO_FREE char *user = user_to_text(spec->user);
    const int descriptors[WORKER_DESCRIPTORS] = {
        input, output, STDERR_FILENO, spec->channel ?: -1, spec->file ?: -1, spec->mount_namespace ?: -1};
    pid_t pid =
        program_spawn(PROGRAM_WORKER, WORDS(spec->name, user, spec->in_container ? "container" : NULL),
                      descriptors, WORKER_DESCRIPTORS, error);
    TRY(pid);
    int worker = pidfd_open(pid, 0);
    if (worker < 0) {
        result = fail_system(error, errno, "cannot start a helper");
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return result;
    }
    struct job *started = *job = allocate(1, sizeof *started);
    *started =
        (struct job){.handle = job, spec->done, spec->context, spec->seconds, worker, TAKE(output, -1)};
    watch_descriptor(&started->exit, worker, EPOLLIN, on_worker_exit, started);
    if (spec->seconds)
        watch_delay(&started->timer, spec->seconds * MICROSECONDS, on_timeout, started);
    return 0;
}

int job_start_with_channel(struct job_spec spec, struct job **job, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        json_decref(spec.arguments);
        return fail_system(error, errno, "cannot start a helper");
    }
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    spec.channel = theirs;
    return job_start(&spec, job, error) ?: TAKE(ours, -1);
}

void job_cancel(struct job *job)
{
    if (!job)
        return;
    *TAKE(job->handle, NULL) = NULL;
    pidfd_send_signal(job->worker, SIGKILL, NULL, 0);
}

void job_wait(struct job *job)
{
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){job->worker, POLLIN, 0}, 1, (int)job->seconds * 1000)) > 0)
        on_worker_exit(job);
    else
        on_timeout(job);
}
