/*
 * Shares out the room for file tables, in pages. Each slot has a part that nobody else can take, and an
 * ordinary policy fits in that. What a table needs beyond it comes from a pool, of which no user can have
 * more than is left for the others.
 */
#include "daemon/walls/backend.h"

#include "lib/compiled_policy/files_query.h"

/* For all slots, that is three quarters of a new map. One that an earlier version made has it for fewer
 * sandboxes. */
#define OWN_PAGES 384
/* One table at a time is in the kernel twice, while it is replaced. */
#define SPARE_PAGES (COMPILED_POLICY_MAX / TABLE_PAGE)

static size_t pooled_pages(const struct compiled_policy *compiled)
{
    size_t pages = files_pages(compiled->files);
    return pages > OWN_PAGES ? pages - OWN_PAGES : 0;
}

int quota_check(const struct walls *walls, const struct compiled_policy *compiled, struct error *error)
{
    size_t capacity = bpf_map__max_entries(enforcer.bpf->maps.pages);
    size_t wanted = pooled_pages(compiled);
    /* So that a grant can always be taken back. */
    if (!wanted || (walls->generation && wanted <= pooled_pages(walls->spec.compiled)))
        return 0;
    size_t users = wanted;
    size_t taken = wanted + MIN(SPARE_PAGES, capacity / 16) + capacity / 4 * 3;
    FOREACH_WALLS (other) {
        size_t pages = other != walls ? pooled_pages(other->spec.compiled) : 0;
        taken += pages;
        users += pages && other->spec.user->uid == walls->spec.user->uid ? pages : 0;
    }
    if (taken + users <= capacity)
        return 0;
    return fail(
        error, EDQUOT,
        "the file rules take %zu KiB, and user %u has no more room for large policies; end a sandbox, or "
        "use fewer rules",
        files_pages(compiled->files) * TABLE_PAGE >> 10, walls->spec.user->uid);
}
