#include <sha1.h>

#include "lib/base/sha256.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/program.h"

void git_add_with_lf(struct buffer *out, const struct buffer *content)
{
    for (size_t at = 0; at < content->length; at++)
        if (content->data[at] != '\r' || content->data[at + 1] != '\n')
            buffer_add(out, &content->data[at], 1);
}

/* By both of git's hash functions, so that one run of git can look for them all. */
static void add_blob_names(struct buffer *names, const struct buffer *content)
{
    AUTO_BUFFER struct buffer object = {0};
    buffer_format(&object, "blob %zu", content->length);
    buffer_add(&object, "", 1);
    buffer_add(&object, content->data ?: "", content->length);
    buffer_format(
        names, "%s\n%s\n", SHA256_HEX(object.data, object.length),
        SHA1Data((const uint8_t *)object.data, object.length, (char[SHA1_DIGEST_STRING_LENGTH]){0}));
}

bool git_history_holds(int folder, const struct buffer *content)
{
    AUTO_BUFFER struct buffer names = {0}, with_lf = {0}, found = {0};
    git_add_with_lf(&with_lf, content);
    add_blob_names(&names, content);
    add_blob_names(&names, &with_lf);
    AUTO_CLOSE int input = memfd_create("names", MFD_CLOEXEC);
    return input >= 0 && pwrite(input, names.data, names.length, 0) == (ssize_t)names.length &&
           git_run(folder, input, WORDS("cat-file", "--batch-check"), &found) && strstr(found.data, " blob ");
}

bool git_ignores(const char *path)
{
    AUTO_FREE char *above = path_folder(path), *name = path_from(".", basename(path));
    AUTO_CLOSE int folder = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUFFER struct buffer nothing = {0};
    return folder >= 0 && git_run(folder, -1, WORDS("check-ignore", "--quiet", "--", name), &nothing);
}
