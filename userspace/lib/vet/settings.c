#include "lib/vet/settings.h"

#define POINTER_BYTES_MAX 8192

struct comparison {
    const char *workspace;
    struct buffer key; /* that led here */
};

bool any_change(const json_t *before, const json_t *after)
{
    (void)before, (void)after;
    return true;
}

bool clearing(const json_t *, const json_t *after)
{
    return !after || json_is_null(after) || json_is_false(after) ||
           (json_is_array(after) && !json_array_size(after)) ||
           (json_is_object(after) && !json_object_size(after));
}

bool starting_empty(const json_t *before, const json_t *after)
{
    return !before && clearing(before, after);
}

/* Agents keep the order, so one pass is enough. */
bool growing(const json_t *before, const json_t *after)
{
    size_t kept = 0;
    for (size_t index = 0; index < json_array_size(after); index++)
        kept += json_equal(json_array_get(before, kept), json_array_get(after, index));
    return (!before || json_is_array(before)) && (!after || json_is_array(after)) &&
           kept == json_array_size(before);
}

bool is_own_project(const char *workspace, const char *name)
{
    AUTO_FREE char *real = name[0] == '/' ? realpath(name, NULL) : NULL;
    if (!real || strcmp(real, name) != 0)
        return false;
    AUTO_FREE char *repository = path_from(name, ".git");
    /* A home that is kept in git is no project. */
    const struct passwd *user = getpwuid(getuid());
    bool encloses = path_within(workspace, name) && !(user && path_within(user->pw_dir, name));
    if (path_within(name, workspace) || (encloses && access(repository, F_OK) == 0))
        return true;
    AUTO_FREE char *pointer = path_from(workspace, ".git");
    AUTO_FREE char *expected = format_text("gitdir: %s/worktrees/", repository);
    AUTO_BUFFER struct buffer content = {0};
    return read_regular_file(pointer, POINTER_BYTES_MAX, &content) == 0 &&
           strncmp(content.data, expected, strlen(expected)) == 0;
}

static const struct setting *find_setting(const struct setting *row, const char *name, const char *workspace)
{
    for (; row->name; row++)
        if (strcmp(row->name, OWN_PROJECT) == 0 ? is_own_project(workspace, name)
                                                : !fnmatch(row->name, name, 0))
            break;
    return row;
}

static bool keys_pass(struct comparison *comparison, const struct setting *keys, json_t *before,
                      json_t *after);

static bool key_passes(struct comparison *comparison, const struct setting *keys, const char *name,
                       json_t *before, json_t *after)
{
    if (json_equal(before, after))
        return true;
    size_t length = comparison->key.length;
    buffer_format(&comparison->key, "%s%.200s", length ? "." : "", name);
    const struct setting *row = find_setting(keys, name, comparison->workspace);
    if (row->keys ? !keys_pass(comparison, row->keys, before, after)
                  : !row->allows || !row->allows(before, after))
        return false;
    buffer_cut(&comparison->key, length);
    return true;
}

static bool keys_pass(struct comparison *comparison, const struct setting *keys, json_t *before,
                      json_t *after)
{
    if ((before && !json_is_object(before)) || (after && !json_is_object(after)))
        return false;
    const char *name;
    json_t *value;
    json_object_foreach (after, name, value) {
        if (!key_passes(comparison, keys, name, json_object_get(before, name), value))
            return false;
    }
    json_object_foreach (before, name, value) {
        if (!json_object_get(after, name) && !key_passes(comparison, keys, name, value, NULL))
            return false;
    }
    return true;
}

int settings_vet(const struct change *change, settings_parser parse, const struct setting *keys,
                 struct error *error)
{
    json_auto_t *after = parse(change->after, error);
    json_auto_t *before = after ? parse(change->before, error) : NULL;
    if (!before)
        return -EINVAL;
    struct comparison comparison = {.workspace = change->workspace};
    bool passes = keys_pass(&comparison, keys, before, after);
    AUTO_FREE char *key = comparison.key.data;
    return passes ? 0 : fail(error, EACCES, "%s may be changed only outside the sandbox", key);
}
