/* A sandbox writes the index that the saver reads. */
#include "lib/undo/git_index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    git_index_digest_of((struct blob){(void *)data, size});
    return 0;
}
