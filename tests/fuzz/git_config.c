/* The git vetters. The input is the old content, a 0xff, and the new. */
#include <assert.h>
#include <string.h>

#include "lib/vet/git/git.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *middle = memchr(data, 0xff, size);
    size_t skipped = middle ? middle + 1 - data : 0;
    struct change change = {"/w/.git/modules/s/config",
                            "/w",
                            {(void *)data, middle ? skipped - 1 : 0},
                            {(void *)(data + skipped), size - skipped},
                            NULL};
    struct error error;
    vet_git_pointer(&change, &error);
    AUTO_BUFFER struct buffer amended = {0};
    int result = amend_and_vet_git_config(&change, &amended, &error);
    if (amended.length)
        change.after = (struct blob){amended.data, amended.length};
    assert(vet_git_config(&change, &error) == result);
    if (result < 0)
        return 0;
    /* What passes leaves nothing that a second look would refuse. */
    change.before = change.after;
    assert(vet_git_config(&change, &error) == 0);
    return 0;
}
