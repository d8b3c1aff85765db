#include "lib/namespace/mount_plan.h"

#include "lib/compiled_policy/files_query.h"

#define READING (RIGHT_READ | RIGHT_LIST)

/* Only what packages fill: a socket or a `.env` here would be out of the server's sight. */
static const char *const PROGRAM_FOLDERS[] = {
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include",
};

static bool read_rule_is(const struct compiled_policy *compiled, const struct file_state *state,
                         const char *origin_pattern)
{
    return state->read_rule >= compiled->origins.count ||
           fnmatch(origin_pattern, compiled->origins.items[state->read_rule], 0) == 0;
}

static bool is_only_read(const struct compiled_policy *compiled, const struct file_state *state)
{
    return (state->owned_rights & (READING | RIGHTS_TO_MODIFY)) == READING &&
           (!(state->flags & FILE_SECRET) || read_rule_is(compiled, state, "builtin:dotenv"));
}

strings plan_program_folders(const struct compiled_policy *compiled)
{
    CLEANUP(mounts_clear) struct mounts mounts;
    mounts_parse(compiled->mounts, &mounts);
    strings folders = {0};
    for (size_t i = 0; i < COUNT_OF(PROGRAM_FOLDERS); i++) {
        numbers states = {0};
        files_reach(compiled->files, files_locate(compiled->files, &mounts, PROGRAM_FOLDERS[i]), &states);
        bool uniform = true;
        vector_foreach (state, &states)
            uniform = uniform && is_only_read(compiled, files_state(compiled->files, *state));
        free(states.items);
        if (uniform)
            vector_push(&folders, copy_text(PROGRAM_FOLDERS[i]));
    }
    return folders;
}

/*
 * A covered entry keeps a nested sandbox from mounting a /proc of its own. So what every user may read stays,
 * unless a policy denies it by name. Uid 0 could read far more.
 */
strings plan_hidden_in_proc(const struct compiled_policy *compiled, bool for_root)
{
    uint32_t top = files_root(compiled->files, PSEUDO_DEVICE(ROOT_PROC));
    strings hidden = {0};
    CLEANUP(globfree) glob_t found = {0};
    glob("/proc/[a-z]*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        const struct file_state *state =
            files_state(compiled->files, files_walk(compiled->files, top, path + strlen("/proc")));
        struct stat status;
        if (!(state->owned_rights & READING) && (for_root || !read_rule_is(compiled, state, "builtin:*")) &&
            strcmp(path, "/proc/sys") != 0 && lstat(path, &status) == 0 && !S_ISLNK(status.st_mode))
            vector_push(&hidden, copy_text(path));
    }
    return hidden;
}

int plan_check_change(const struct compiled_policy *old, const struct compiled_policy *new,
                      struct error *error)
{
    AUTO_STRINGS strings bound = plan_program_folders(old), to_bind = plan_program_folders(new);
    AUTO_STRINGS strings hidden = plan_hidden_in_proc(old, false);
    AUTO_STRINGS strings to_hide = plan_hidden_in_proc(new, false);
    const char *fixed = NULL;
    vector_foreach (folder, &bound)
        if (!strings_have(&to_bind, *folder))
            fixed = *folder;
    if (files_header(new->files)->unexpected == UNEXPECTED_DENY &&
        files_header(old->files)->unexpected != UNEXPECTED_DENY)
        fixed = "unexpected programs";
    vector_foreach (path, &to_hide)
        if (!strings_have(&hidden, *path))
            fixed = *path;
    if (!fixed)
        return 0;
    return fail(error, ENOTSUP,
                "the namespace back end cannot change the rules for %s in a running sandbox; start it again",
                fixed);
}
