/* A sandbox writes the settings that these parsers read. */
#include "lib/vet/vetters.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct change change = {"/file", "/work", {(void *)data, size / 2}, {(void *)data, size}, NULL};
    const struct vetter *vetter;
    for (uint8_t number = 0; (vetter = vetter_at(number)); number++) {
        if (!vetter->after_writing)
            vetter_check(vetter, &change, NULL, &error);
    }
    return 0;
}
