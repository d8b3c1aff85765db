#include "lib/policy/read/trust.h"

#include "lib/policy/read/snapshot.h"

static char *record_path(const struct trust_subject *subject)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_add(&key, subject->workspace, strlen(subject->workspace) + 1);
    buffer_add_text(&key, subject->path);
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)key.data, key.length, digest);
    return format_text("%s/" STATE_FOLDER "/trusted/%s", subject->home, digest);
}

/* The paths are there for whoever looks in the folder. */
static char *record_text(const struct trust_subject *subject)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data(subject->content.data, subject->content.size, digest);
    return format_text("%s  %s\n", digest, subject->path);
}

bool trust_holds(const struct trust_subject *subject)
{
    AUTO_FREE char *path = record_path(subject);
    AUTO_FREE char *expected = record_text(subject);
    AUTO_BUFFER struct buffer found = {0};
    return read_regular_file(path, strlen(expected), &found) == 0 && strcmp(found.data, expected) == 0;
}

static int record(const struct trust_subject *subject, struct error *error)
{
    AUTO_FREE char *folder = format_text("%s/" STATE_FOLDER "/trusted", subject->home);
    int result = make_folders(folder, 0700);
    if (result < 0)
        return fail_system(error, result, "cannot create %s", folder);
    /* A record that is cut short matches nothing, so it needs no atomic save. */
    AUTO_FREE char *path = record_path(subject);
    AUTO_FREE char *text = record_text(subject);
    AUTO_FCLOSE FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fflush(file) != 0)
        return fail_system(error, errno, "cannot write %s", path);
    return 0;
}

int trust_accept(const struct policy *policy, const struct buffer *snapshot, struct error *error)
{
    int result = 0;
    struct policy_file file;
    for (size_t position = 0; result == 0 && snapshot_next(snapshot, &position, &file);)
        if (file.layer == LAYER_WORKSPACE)
            result = record(&(struct trust_subject){policy->home, policy->workspace, file.path, file.content},
                            error);
    return result;
}

int trust_forget(const struct trust_subject *subject)
{
    AUTO_FREE char *path = record_path(subject);
    return unlink(path) < 0 ? -errno : 0;
}
