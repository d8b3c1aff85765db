#include "worker/saved_ahead.h"

static VECTOR(struct numbered) given; /* digests and their names */

void ahead_give(struct saver *saver, struct save_area *area, uint32_t device)
{
    vector_foreach (saved, &saver->ahead.saved) {
        const struct file_status *status = &saved->status;
        uint64_t digest = approval_digest(&(struct noted_file){status->inode, status->size, status->modified,
                                                               .device = device, .mode = status->mode});
        size_t way = 0;
        while (way < APPROVAL_WAYS && APPROVAL(area, digest, way))
            way++;
        if (way == APPROVAL_WAYS) {
            saver_conclude_ahead(saver, saved->name, false);
            continue;
        }
        __atomic_store_n(&APPROVAL(area, digest, way), digest, __ATOMIC_RELEASE);
        vector_push(&given, (struct numbered){digest, saved->name});
    }
}

/* The kernel takes one by the same exchange, so only one side gets it. */
static bool is_unused(struct save_area *area, uint64_t digest, bool revokes)
{
    for (size_t way = 0; way < APPROVAL_WAYS; way++)
        if (revokes ? __sync_bool_compare_and_swap(&APPROVAL(area, digest, way), digest, 0)
                    : APPROVAL(area, digest, way) == digest)
            return true;
    return false;
}

uint32_t ahead_collect(struct saver *saver, struct save_area *area, bool revokes)
{
    uint32_t warning = 0;
    size_t kept = 0;
    vector_foreach (approval, &given) {
        bool unused = is_unused(area, approval->value, revokes);
        if (unused && !revokes)
            given.items[kept++] = *approval;
        else
            warning = saver_conclude_ahead(saver, approval->number, !unused) ?: warning;
    }
    given.count = kept;
    return warning;
}

size_t ahead_count(void)
{
    return given.count;
}
