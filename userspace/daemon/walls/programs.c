#include "daemon/walls/programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <linux/magic.h>
#include <malloc.h>
#include <sys/mount.h>

#include "agentguard.skel.h"
#include "hash.h"
#include "lib/base/cgroup.h"

#define SYSTEM_BPFFS "/sys/fs/bpf"
#define OWN_BPFFS "/run/agentguard/bpf"
#define HOOK_PREFIX "lsm/"
/* BPF_CGROUP_UNIX_CONNECT, which older headers lack. Every kernel that can dump to a socket has it. */
#define UNIX_CONNECT_HOOK 49

/* Not every kernel has these. Each guards a call that the same kernels lack, or pass to another hook. */
static const char *const OPTIONAL_HOOKS[] = {"inode_set_acl", "inode_remove_acl", "inode_file_setattr",
                                             "file_ioctl_compat"};
/* What these hold lasts one call, or can be worked out again. */
static const char *const SCRATCH_MAPS[] = {"drafts", "walks", "cache"};

struct programs {
    struct agentguard_bpf *bpf;
    char *pins;
    char *links; /* the folder for this build's */
    VECTOR(int) held;
};

static bool is_listed(const char *const names[], size_t count, const char *name)
{
    while (count > 0 && strcmp(names[count - 1], name) != 0)
        count--;
    return count > 0;
}

static bool is_bpffs(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && status.f_type == BPF_FS_MAGIC;
}

char *pins_of(const char *instance)
{
    return format_text("%s/agentguard-%s", is_bpffs(SYSTEM_BPFFS) ? SYSTEM_BPFFS : OWN_BPFFS, instance);
}

int make_pins_folder(const char *pins, struct error *error)
{
    if (path_within(pins, OWN_BPFFS) && !is_bpffs(OWN_BPFFS) &&
        (make_folders(OWN_BPFFS, 0755) < 0 ||
         mount("bpf", OWN_BPFFS, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") < 0))
        return fail_system(error, errno, "cannot mount the BPF filesystem at " OWN_BPFFS);
    return mkdir(pins, 0700) < 0 && errno != EEXIST ? fail_system(error, errno, "cannot make %s", pins) : 0;
}

static const char *hook_of(const struct bpf_program *program)
{
    const char *section = bpf_program__section_name(program);
    return strncmp(section, HOOK_PREFIX, strlen(HOOK_PREFIX)) == 0 ? section + strlen(HOOK_PREFIX) : NULL;
}

/* A program whose name ends in "_N" is for kernels whose hook has N arguments. */
static bool suits_kernel(const struct btf *kernel, const struct bpf_program *program, const char *hook)
{
    const char *suffix = strrchr(bpf_program__name(program), '_');
    int arguments = suffix ? (int)strtol(suffix + 1, NULL, 10) : 0;
    if (!arguments && !is_listed(OPTIONAL_HOOKS, COUNT_OF(OPTIONAL_HOOKS), hook))
        return true;
    AUTO_FREE char *name = format_text("bpf_lsm_%s", hook);
    int id = btf__find_by_name_kind(kernel, name, BTF_KIND_FUNC);
    if (id < 0)
        return arguments > 0;
    return !arguments || btf_vlen(btf__type_by_id(kernel, btf__type_by_id(kernel, id)->type)) == arguments;
}

static int choose_programs(struct agentguard_bpf *bpf, bool lsm, struct error *error)
{
    struct btf *kernel = lsm ? btf__load_vmlinux_btf() : NULL;
    if (lsm && !kernel)
        return fail(error, ENOTSUP, "this kernel was built without CONFIG_DEBUG_INFO_BTF");
    struct bpf_program *program;
    bpf_object__for_each_program(program, bpf->obj)
    {
        const char *hook = hook_of(program);
        if (hook)
            bpf_program__set_autoload(program, lsm && suits_kernel(kernel, program, hook));
    }
    btf__free(kernel);
    return 0;
}

static void choose_dump_guard(struct agentguard_bpf *bpf, bool lsm)
{
    AUTO_CLOSE int root = cgroup_open("/", &(struct error){0});
    bool has_hook = bpf_prog_query(root, UNIX_CONNECT_HOOK, 0, NULL, NULL, &(__u32){0}) != -EINVAL;
    bpf_program__set_autoload(bpf->progs.refuse_dump_socket, !lsm && has_hook);
    bpf_program__set_expected_attach_type(bpf->progs.refuse_dump_socket, UNIX_CONNECT_HOOK);
}

int programs_guard_dumps(const struct programs *programs, int cgroup, struct error *error)
{
    const struct bpf_program *guard = programs->bpf->progs.refuse_dump_socket;
    int result = bpf_program__autoload(guard)
                     ? bpf_prog_attach(bpf_program__fd(guard), cgroup, UNIX_CONNECT_HOOK, BPF_F_ALLOW_MULTI)
                     : 0;
    return result < 0 ? fail_system(error, result, "cannot keep core dumps in the sandbox") : 0;
}

/* A map that running sandboxes use cannot be made anew, so it keeps the size that it was made with. */
static void take_over(struct bpf_map *map, const char *pin)
{
    AUTO_CLOSE int standing = bpf_obj_get(pin);
    struct bpf_map_info info = {0};
    if (standing >= 0 && bpf_map__type(map) == BPF_MAP_TYPE_HASH &&
        bpf_obj_get_info_by_fd(standing, &info, &(__u32){sizeof info}) == 0)
        bpf_map__set_max_entries(map, info.max_entries);
    bpf_map__set_pin_path(map, pin);
}

static void choose_maps(const struct programs *programs, bool lsm)
{
    struct bpf_map *map;
    bpf_object__for_each_map(map, programs->bpf->obj)
    {
        AUTO_FREE char *pin = path_from(programs->pins, bpf_map__name(map));
        /* A kernel without BPF-LSM does not know this type. */
        if (!lsm && bpf_map__type(map) == BPF_MAP_TYPE_INODE_STORAGE)
            bpf_map__set_autocreate(map, false);
        else if (!bpf_map__is_internal(map) &&
                 !is_listed(SCRATCH_MAPS, COUNT_OF(SCRATCH_MAPS), bpf_map__name(map)))
            take_over(map, pin);
    }
}

/* The folder gets its name last, so one that has it is whole. Until then the older programs judge too. */
static int attach_all(struct programs *programs, struct error *error)
{
    AUTO_FREE char *draft = format_text("%s/draft", programs->pins);
    remove_tree(draft);
    if (mkdir(draft, 0700) < 0)
        return fail_system(error, errno, "cannot make %s", draft);
    struct bpf_program *program;
    bpf_object__for_each_program(program, programs->bpf->obj)
    {
        if (!hook_of(program) || !bpf_program__autoload(program))
            continue;
        AUTO_FREE char *pin = path_from(draft, bpf_program__name(program));
        AUTO_CLOSE int link = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));
        int result = link < 0 ? link : bpf_obj_pin(link, pin);
        if (result < 0) {
            remove_tree(draft);
            return fail_system(error, result, "cannot attach to the LSM hook %s", hook_of(program));
        }
    }
    return rename(draft, programs->links) < 0 ? fail_system(error, errno, "cannot make %s", programs->links)
                                              : 0;
}

/* With a descriptor on each link, removing a pin by hand cannot take a wall from under a supervisor. */
static void keep_own_links(struct programs *programs)
{
    AUTO_FREE char *folders = format_text("%s/links-*", programs->pins);
    AUTO_FREE char *own = path_from(programs->links, "*");
    glob_t found = {0};
    glob(folders, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        if (strcmp(found.gl_pathv[index], programs->links) != 0)
            remove_tree(found.gl_pathv[index]);
    globfree(&found);
    glob(own, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        vector_push(&programs->held, bpf_obj_get(found.gl_pathv[index]));
    globfree(&found);
}

static int print_when_asked(enum libbpf_print_level level, const char *format, va_list arguments)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    return level != LIBBPF_DEBUG && secure_getenv("AGENTGUARD_DEBUG") ? vfprintf(stderr, format, arguments)
                                                                      : 0;
#pragma GCC diagnostic pop
}

static int load(struct programs *programs, bool lsm, struct error *error)
{
    libbpf_set_print(print_when_asked);
    programs->bpf = agentguard_bpf__open();
    if (!programs->bpf)
        return fail_system(error, errno, "cannot open the kernel programs");
    const struct bpf_object_skeleton *skeleton = programs->bpf->skeleton;
    programs->links =
        format_text("%s/links-%016llx", programs->pins, hash_bytes(0, skeleton->data, skeleton->data_sz));
    bool attaches = lsm && access(programs->links, F_OK) < 0;

    TRY(make_pins_folder(programs->pins, error));
    TRY(choose_programs(programs->bpf, attaches, error));
    choose_dump_guard(programs->bpf, lsm);
    choose_maps(programs, lsm);
    int result = agentguard_bpf__load(programs->bpf);
    /* Loading read the kernel's type information, some 10 MB that each fork would copy page tables for. */
    malloc_trim(0);
    if (result < 0)
        return fail_system(error, result,
                           "the kernel refuses the %s programs (AGENTGUARD_DEBUG=1 shows more)",
                           attaches ? "BPF-LSM" : "BPF");
    if (attaches && attach_all(programs, error) < 0)
        return -EPERM;
    if (lsm)
        keep_own_links(programs);
    return 0;
}

int programs_open(const char *instance, bool lsm, struct programs **programs, struct error *error)
{
    struct programs *made = allocate(1, sizeof *made);
    made->pins = pins_of(instance);
    int result = load(made, lsm, error);
    if (result < 0) {
        programs_close(made);
        return result;
    }
    *programs = made;
    return 0;
}

struct agentguard_bpf *programs_skeleton(const struct programs *programs)
{
    return programs->bpf;
}

bool programs_stand(const char *instance, bool *lsm)
{
    AUTO_FREE char *pins = pins_of(instance);
    AUTO_FREE char *members = path_from(pins, "members");
    AUTO_FREE char *links = path_from(pins, "links-*");
    glob_t found = {0};
    *lsm = glob(links, 0, NULL, &found) == 0;
    globfree(&found);
    AUTO_CLOSE int map = bpf_obj_get(members);
    uint64_t first;
    return map >= 0 && bpf_map_get_next_key(map, NULL, &first) == 0;
}

void programs_close(struct programs *programs)
{
    if (!programs)
        return;
    vector_foreach (link, &programs->held)
        close_descriptor(link);
    agentguard_bpf__destroy(programs->bpf);
    free(programs->held.items);
    free(programs->pins);
    free(programs->links);
    free(programs);
}

int programs_unpin(const char *instance, struct error *error)
{
    AUTO_FREE char *pins = pins_of(instance);
    int result = remove_tree(pins);
    return result < 0 ? fail_system(error, result, "cannot remove %s", pins) : 0;
}

void sweep_map(const struct bpf_map *map, entry_test is_stale, void *context)
{
    int fd = bpf_map__fd(map);
    size_t key_size = bpf_map__key_size(map);
    AUTO_FREE void *key = allocate(1, key_size);
    AUTO_FREE void *next = allocate(1, key_size);
    AUTO_FREE void *value = allocate(1, bpf_map__value_size(map));
    /* A key that the kernel deletes meanwhile starts the list again, so there is a bound. */
    size_t left = 2 * (size_t)bpf_map__max_entries(map);
    for (bool more = bpf_map_get_next_key(fd, NULL, next) == 0; more && left > 0; left--) {
        memcpy(key, next, key_size);
        more = bpf_map_get_next_key(fd, key, next) == 0;
        if (bpf_map_lookup_elem(fd, key, value) == 0 && is_stale(key, value, context))
            bpf_map_delete_elem(fd, key);
    }
}

int fill_map(const struct bpf_map *map, const void *keys, const void *values, uint32_t count)
{
    enum {
        REFILL_TRIES = 100
    };
    /* The kernel takes entries from a small reserve, which it refills in the background. */
    int result = count > 0 ? -ENOMEM : -EINVAL;
    for (size_t done = 0, tries = 0; result == -ENOMEM && tries < REFILL_TRIES;) {
        __u32 more = count - done;
        result = bpf_map_update_batch(bpf_map__fd(map), (const char *)keys + done * bpf_map__key_size(map),
                                      (const char *)values + done * bpf_map__value_size(map), &more, NULL);
        done += more;
        tries = more ? 0 : tries + 1;
        if (tries > 0)
            usleep(1000);
    }
    return result;
}
