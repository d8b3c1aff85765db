/* Reads the files that a held call is about, and judges them. */

#include <sys/inotify.h>

#include "lib/base/fd_message.h"
#include "lib/review/secrets.h"
#include "lib/vet/git/git.h"
#include "record.h"
#include "worker/jobs.h"

#define CAREFULLY (O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

static struct {
    enum question_kind question;
    const struct vetter *vetter;
    const char *path;
    const char *sibling; /* the name of the new content, for QUESTION_CHANGE */
    const struct compiled_policy *compiled;
    bool lifted; /* by audit mode, so what is refused is only reported */
} job;

static int read_content(int file, struct buffer *content, struct error *error)
{
    int result = read_regular_file(DESCRIPTOR_PATH(file), VETTED_BYTES_MAX, content);
    return result < 0 ? fail_system(error, result, "cannot read it for vetting") : 0;
}

static struct change change_of(const struct buffer *before, struct blob after)
{
    return (struct change){
        job.path, job.compiled->workspace, {before->data, before->length}, after, job.compiled};
}

/* Content is amended before the supervisor is shown the file. That verdict stands if the content does. */
struct first_check {
    struct buffer before, after;
    int result;
};

static bool is_same(const struct buffer *one, const struct buffer *other)
{
    return one->length == other->length && (!one->length || !memcmp(one->data, other->data, one->length));
}

static int check(const struct first_check *first, const struct buffer *before, int file, struct error *error)
{
    AUTO_BUFFER struct buffer after = {0};
    TRY(read_content(file, &after, error));
    if (first->after.length && is_same(&first->after, &after) && is_same(&first->before, before))
        return first->result;
    const struct change change = change_of(before, (struct blob){after.data, after.length});
    return vetter_check(job.vetter, &change, NULL, error);
}

static int show(int file, struct error *error)
{
    int result =
        fd_message_send(WORKER_CHANNEL, &(struct vet_message){0}, sizeof(struct vet_message), &file, 1);
    return result < 0 ? fail_system(error, result, "cannot reach the supervisor") : 0;
}

static bool has_writer(int file)
{
    /* The lease lasts for a moment, in which a writer's open would end this process with a signal. */
    signal(SIGIO, SIG_IGN);
    if (fcntl(file, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN;
    fcntl(file, F_SETLEASE, F_UNLCK);
    return false;
}

static int vet_replacement(const struct first_check *first, int folder, const char *name, int file,
                           struct error *error)
{
    AUTO_BUFFER struct buffer before = {0};
    AUTO_CLOSE int old = openat(folder, name, O_RDONLY | CAREFULLY);
    if (old < 0 && errno == ELOOP)
        return fail(error, EACCES, "it is a symbolic link, and replacing it would drop what it leads to");
    if (old < 0 && errno != ENOENT)
        return fail_system(error, errno, "cannot read it for vetting");
    int result = show(file, error);
    if (result == 0 && has_writer(file))
        return fail(error, EACCES, "the new content is still open for writing");
    if (result == 0 && old >= 0)
        result = read_content(old, &before, error);
    return result < 0 ? result : check(first, &before, file, error);
}

static bool rewrite(int file, const struct buffer *content)
{
    return ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
           write_whole(file, content->data, content->length) == 0;
}

static void put_back(int folder, const char *name, int file, const struct buffer *before)
{
    rewrite(file, before);
    struct stat named;
    struct stat held;
    if (before->length == 0 && fstat(file, &held) == 0 &&
        fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 && named.st_ino == held.st_ino)
        unlinkat(folder, name, 0);
}

static int vet_in_place(int folder, const char *name, int file, struct error *error)
{
    AUTO_BUFFER struct buffer before = {0};
    /* It is left open: closing it takes the kernel a grace period, which the answer should not wait for. */
    int watch = inotify_init1(IN_CLOEXEC);
    if (watch < 0 || inotify_add_watch(watch, DESCRIPTOR_PATH(file), IN_CLOSE_WRITE) < 0)
        return fail_system(error, errno, "cannot watch it");
    if (read_content(file, &before, error) < 0 || show(file, error) < 0)
        return -EIO;

    struct pollfd waits[] = {{watch, POLLIN, 0}, {WORKER_CHANNEL, POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(waits, COUNT_OF(waits), -1));
    /* Once the file is quarantined, only a descriptor that was open before can read it. */
    AUTO_FREE char *text = allocate(VETTED_BYTES_MAX + 1, 1);
    ssize_t size = pread(file, text, VETTED_BYTES_MAX + 1, 0);
    if (size == (ssize_t)before.length && memcmp(text, before.data, size) == 0)
        return 0;
    const struct change change = change_of(&before, (struct blob){text, size});
    AUTO_BUFFER struct buffer amended = {0};
    int result = size < 0 || size > VETTED_BYTES_MAX
                     ? fail_system(error, size < 0 ? errno : EFBIG, "cannot read it for vetting")
                     : vetter_check_in_place(job.vetter, &change, before.length ? NULL : &amended, error);
    if (result == 0 && amended.length && !rewrite(file, &amended))
        result = fail(error, EIO, "it cannot be saved as it was vetted");
    if (result < 0 && !job.lifted)
        put_back(folder, name, file, &before);
    return result;
}

/* Always fails, since the held call must start again. It then finds the copy, which is vetted as usual. */
static int replace_with_copy(const char *above, const char *name, const struct buffer *content, mode_t mode,
                             struct error *error)
{
    AUTO_FREE char *path = path_from(above, name);
    AUTO_FREE char *copy_path = path_from(above, ".agentguard-XXXXXX");
    int copy = mkostemp(copy_path, O_CLOEXEC);
    if (copy < 0)
        return fail(error, EIO, "it cannot be copied for vetting");
    bool whole = write_whole(copy, content->data, content->length) == 0 && fchmod(copy, mode & 0777) == 0;
    if (close(copy) < 0 || !whole || rename(copy_path, path) < 0)
        unlink(copy_path);
    return fail(error, EBUSY, "a copy has taken its place");
}

/* Whether a file with this `content` is to take the place of the new one. */
static bool needs_copy(int file, struct first_check *first, struct buffer *content, struct error *error)
{
    const struct vetter *vetter = job.vetter;
    if (vetter->renamed_while_open && has_writer(file))
        return read_content(file, content, error) == 0;
    if (!vetter->amend_and_check || (first->result = read_content(file, &first->after, error)) < 0)
        return false;
    read_regular_file(job.path, VETTED_BYTES_MAX, &first->before);
    const struct change change =
        change_of(&first->before, (struct blob){first->after.data, first->after.length});
    first->result = vetter_check(vetter, &change, content, error);
    return content->length > 0;
}

static int find(struct error *error)
{
    const char *name = strrchr(job.path, '/');
    if (!name)
        return fail(error, ENOENT, "it has no path");
    AUTO_FREE char *above = format_text("%.*s", (int)(++name - job.path), job.path);
    AUTO_CLOSE int folder = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = openat(folder, job.question == QUESTION_CHANGE ? job.sibling : name,
                                 CAREFULLY | (job.question == QUESTION_WRITTEN ? O_RDWR : O_RDONLY));
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return fail(error, ENOENT, "it cannot be opened for vetting");
    if (job.question == QUESTION_HISTORY)
        return show(file, error) == 0 && secret_is_harmless(job.compiled, job.path, folder, file)
                   ? 0
                   : fail(error, EACCES, "it is a secret");
    if (!job.vetter)
        return fail(error, EINVAL, "no vetter knows it");
    if (job.question != QUESTION_CHANGE)
        return vet_in_place(folder, name, file, error);
    static struct first_check first;
    static struct buffer content;
    return needs_copy(file, &first, &content, error)
               ? replace_with_copy(above, job.sibling, &content, status.st_mode, error)
               : vet_replacement(&first, folder, name, file, error);
}

int job_vet(struct job_input *input, struct error *error)
{
    const json_t *given = input->arguments;
    job = (typeof(job)){json_get_number(given, "question"),
                        vetter_at(json_get_number(given, "vetter")),
                        json_get_bytes(given, "path") ?: "",
                        json_get_bytes(given, "sibling") ?: "",
                        &input->saved.compiled,
                        json_is_true(json_object_get(given, "lifted"))};
    struct vet_message answer = {.result = find(error)};
    if (answer.result < 0)
        snprintf(answer.reason, sizeof answer.reason, "%.*s", (int)sizeof answer.reason - 1, error->text);
    return fd_message_send(WORKER_CHANNEL, &answer, sizeof answer, NULL, 0);
}
