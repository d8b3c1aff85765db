#include "lib/namespace/live_policy.h"

#define RULES_FILE "rules"
#define NEXT_RULES_FILE "rules.next"

/* The compiled policy follows. */
struct preamble {
    uint32_t replaced;
    uint32_t generation;
};

static struct {
    int folder;
    const struct preamble *mapped;
    size_t size;
    struct rules rules;
} live;

int rules_publish(int folder, const struct compiled_policy *compiled, uint32_t generation)
{
    const struct preamble preamble = {.generation = generation};
    const uint32_t replaced = 1;
    AUTO_CLOSE int old = openat(folder, RULES_FILE, O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int next = openat(folder, NEXT_RULES_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (next < 0 || fchmod(next, 0644) < 0 || write(next, &preamble, sizeof preamble) < 0)
        return -errno;
    TRY(compiled_policy_write(compiled, next));
    /* Marked first, so that it is never left unmarked. Until it is replaced, a helper just reads it again. */
    if (old >= 0 && write(old, &replaced, sizeof replaced) < 0)
        return -errno;
    return renameat(folder, NEXT_RULES_FILE, folder, RULES_FILE) < 0 ? -errno : 0;
}

static int load(struct error *error)
{
    AUTO_CLOSE int fd = openat(live.folder, RULES_FILE, O_RDONLY | O_CLOEXEC);
    struct stat status;
    struct preamble *mapped = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &status) == 0)
        mapped = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        return fail_system(error, errno, "cannot read the policy");
    if (live.mapped)
        munmap((void *)live.mapped, live.size);
    live.mapped = mapped;
    live.size = status.st_size;
    live.rules.generation = mapped->generation;
    int result = compiled_policy_read((struct blob){mapped + 1, live.size - sizeof *mapped},
                                      &live.rules.compiled, error);
    mounts_parse(live.rules.compiled.mounts, &live.rules.mounts);
    return result;
}

int rules_open(int folder, struct error *error)
{
    live.folder = folder;
    return load(error);
}

void rules_refresh(void)
{
    if (!__atomic_load_n(&live.mapped->replaced, __ATOMIC_ACQUIRE))
        return;
    /* If the new one cannot be read, the empty table denies everything until it can. */
    compiled_policy_clear(&live.rules.compiled);
    mounts_clear(&live.rules.mounts);
    load(&(struct error){0});
}

const struct rules *rules_now(void)
{
    return &live.rules;
}
