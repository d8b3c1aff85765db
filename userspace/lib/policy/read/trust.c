/* Remembers which content of a workspace's policy files the user has accepted. */
#include "lib/base/sha256.h"
#include "lib/policy/read/loader.h"

static char *record_path(const char *home, const char *workspace, const char *path)
{
    AUTO_BUFFER struct buffer key = {0};
    buffer_add(&key, workspace, strlen(workspace) + 1);
    buffer_add_text(&key, path);
    return format_text("%s/" OWN_STATE_FOLDER "/trusted/%s", home, SHA256_HEX(key.data, key.length));
}

/* The path is there for whoever looks in the folder. */
static char *record_text(const struct policy_file *file)
{
    return format_text("%s  %s\n", SHA256_HEX(file->content.data, file->content.size), file->path);
}

bool trust_holds(const char *home, const char *folder, const struct policy_file *file)
{
    AUTO_FREE char *path = record_path(home, folder, file->path);
    AUTO_FREE char *expected = record_text(file);
    AUTO_BUFFER struct buffer found = {0};
    return read_regular_file(path, strlen(expected), &found) == 0 && strcmp(found.data, expected) == 0;
}

int trust_accept(const struct policy *policy, const struct buffer *snapshot, struct error *error)
{
    struct policy_file file;
    for (size_t position = 0; snapshot_next(snapshot, &position, &file);) {
        if (file.layer != LAYER_WORKSPACE)
            continue;
        AUTO_FREE char *path = record_path(policy->home, policy->workspace, file.path);
        AUTO_FREE char *folder = path_folder(path), *text = record_text(&file);
        int result = make_folders(folder, 0700);
        if (result < 0)
            return fail_system(error, result, "cannot create %s", folder);
        /* A record that is cut short matches nothing, so it needs no atomic save. */
        AUTO_FCLOSE FILE *record = fopen(path, "we");
        if (!record || fputs(text, record) < 0 || fflush(record) != 0)
            return fail_system(error, errno, "cannot write %s", path);
    }
    return 0;
}

int trust_forget(const char *home, const char *workspace, const char *path)
{
    AUTO_FREE char *record = record_path(home, workspace, path);
    return unlink(record) < 0 ? -errno : 0;
}
