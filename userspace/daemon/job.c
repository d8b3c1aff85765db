/* The jobs of lib/base/user.h. The answer lies in a memory file, so the parent never waits to read it. */
#include <nss.h>
#include <sys/pidfd.h>

#include "lib/base/user.h"

#define JOB_OUTPUT_MAX (64 << 20)
#define OUTPUT_DESCRIPTOR 3

/* In memory that the child shares. */
struct outcome {
    int finished;
    int result;
    struct error error;
};

struct job {
    job_done done; /* NULL once the caller has lost interest, while the child is still to be reaped */
    void *context;
    int child;
    int output;
    struct outcome *outcome;
    sd_event_source *exit_source;
    sd_event_source *timer;
};

static void job_free(struct job *job)
{
    sd_event_source_disable_unref(job->exit_source);
    sd_event_source_disable_unref(job->timer);
    close_descriptor(&job->child);
    close_descriptor(&job->output);
    if (job->outcome != MAP_FAILED)
        munmap(job->outcome, sizeof *job->outcome);
    free(job);
}

static int prepare_child(const struct job_spec *spec, int output, struct error *error)
{
    const struct rlimit size = {JOB_OUTPUT_MAX, JOB_OUTPUT_MAX};
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_FSIZE, &size);
    bool keeps = spec->keeps_root || spec->channel > 0;
    int kept = spec->keeps_root ? open("/", O_PATH | O_CLOEXEC) : spec->channel;
    if (spec->mount_namespace >= 0 && setns(spec->mount_namespace, CLONE_NEWNS) < 0)
        return fail_system(error, errno, "cannot enter the sandbox's mount namespace");
    if (dup2(output, OUTPUT_DESCRIPTOR) < 0 || (keeps && dup3(kept, JOB_CHANNEL, O_CLOEXEC) < 0) ||
        close_range(JOB_CHANNEL + keeps, ~0U, 0) < 0)
        return fail_system(error, errno, "cannot close a helper's descriptors");
    if (spec->keeps_root) {
        set_host_root(JOB_CHANNEL);
        /* Any other source would load a library of the container's into this process. */
        __nss_configure_lookup("passwd", "files");
    }
    TRY(user_become(spec->user, error));
    /* A change of ids resets both of these. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return fail_system(error, errno, "cannot shield a helper");
    return 0;
}

static _Noreturn void be_child(const struct job_spec *spec, const struct job *job)
{
    struct outcome *outcome = job->outcome;
    outcome->result = prepare_child(spec, job->output, &outcome->error);
    if (outcome->result == 0)
        outcome->result = spec->work(spec->context, OUTPUT_DESCRIPTOR, &outcome->error);
    outcome->finished = 1;
    _exit(0);
}

static int read_output(int fd, struct blob *output, struct error *error)
{
    struct stat status;
    size_t size = fstat(fd, &status) == 0 && status.st_size <= JOB_OUTPUT_MAX ? status.st_size : 0;
    *output = (struct blob){allocate(size + 1, 1), size};
    if (pread(fd, output->data, size, 0) != status.st_size)
        return fail(error, EIO, "cannot read a helper's answer");
    return 0;
}

static int judge_exit(const struct job *job, const siginfo_t *end, struct error *error)
{
    if (job->outcome->finished) {
        *error = job->outcome->error;
        error->text[sizeof error->text - 1] = '\0';
        return job->outcome->result;
    }
    if (end->si_code != CLD_EXITED)
        return fail(error, EINTR, "a helper was ended by a signal: %s", strsignal(end->si_status));
    /* The work replaced the child with another program. */
    return end->si_status ? fail(error, EIO, "a helper failed with status %d", end->si_status) : 0;
}

static int on_child_exit(sd_event_source *, int fd, uint32_t, void *userdata)
{
    struct job *job = userdata;
    siginfo_t end = {.si_code = CLD_KILLED, .si_status = SIGKILL};
    waitid(P_PIDFD, fd, &end, WEXITED);
    if (job->done) {
        struct error error = {0};
        struct blob output;
        int result = read_output(job->output, &output, &error);
        if (result == 0)
            result = judge_exit(job, &end, &error);
        job->done(job->context, result, output, &error);
        free(output.data);
    }
    job_free(job);
    return 0;
}

static int on_timeout(sd_event_source *, uint64_t, void *userdata)
{
    struct job *job = userdata;
    job_done done = job->done;
    struct error error;
    char nothing[1] = "";
    job_cancel(job);
    if (done)
        done(job->context, fail(&error, ETIME, "a helper took too long"), (struct blob){nothing, 0}, &error);
    return 0;
}

static int launch(sd_event *loop, const struct job_spec *spec, struct job *job)
{
    job->outcome =
        mmap(NULL, sizeof *job->outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (job->outcome == MAP_FAILED)
        return -errno;
    job->output = memfd_create("job", MFD_CLOEXEC);
    if (job->output < 0)
        return -errno;
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        be_child(spec, job);
    /* A later job, of another user, must not share it. */
    madvise(job->outcome, sizeof *job->outcome, MADV_DONTFORK);

    job->child = pidfd_open(pid, 0);
    int result = job->child < 0 ? -errno : 0;
    if (result == 0)
        result = sd_event_add_io(loop, &job->exit_source, job->child, EPOLLIN, on_child_exit, job);
    if (result >= 0 && spec->seconds)
        result = sd_event_add_time_relative(loop, &job->timer, CLOCK_MONOTONIC, spec->seconds * 1000000ULL, 0,
                                            on_timeout, job);
    if (result < 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    return result;
}

int job_start(sd_event *loop, const struct job_spec *spec, struct job **job, struct error *error)
{
    struct job *started = allocate(1, sizeof *started);
    *started = (struct job){.done = spec->done, .context = spec->context, .child = -1, .output = -1};
    int result = launch(loop, spec, started);
    if (result < 0) {
        job_free(started);
        return fail_system(error, result, "cannot start a helper");
    }
    if (job)
        *job = started;
    return 0;
}

void job_cancel(struct job *job)
{
    if (!job)
        return;
    job->done = NULL;
    pidfd_send_signal(job->child, SIGKILL, NULL, 0);
}
