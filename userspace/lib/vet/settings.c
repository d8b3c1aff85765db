#include "lib/vet/settings.h"

#include "lib/base/scan.h"

#define POINTER_BYTES_MAX 8192

struct comparison {
    const char *workspace;
    struct buffer key; /* that led here */
};

/*
 * JavaScript writes half of a surrogate pair when it cuts text inside an emoji, and Jansson refuses that.
 * Trees are only compared, so each surrogate is read as a private-use character instead.
 */
static void move_surrogates(char *text, size_t length)
{
    for (size_t at = 0; at + 3 < length; at++) {
        if (text[at] != '\\')
            continue;
        at++;
        if (text[at] == 'u' && (text[at + 1] | 0x20) == 'd' && text[at + 2] >= '8')
            text[at + 1] = 'e';
    }
}

static json_t *json_to_tree(struct blob text, struct error *error)
{
    if (!text.size)
        return json_object();
    AUTO_FREE char *copy = blob_to_text(text);
    move_surrogates(copy, text.size);
    json_error_t problem;
    json_t *tree = json_loadb(copy, text.size,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    if (json_is_object(tree))
        return tree;
    /* Jansson's own words quote the text, which may hold a token. */
    fail(error, EINVAL, "not a plain JSON object with each key once (line %d)", tree ? 1 : problem.line);
    json_decref(tree);
    return NULL;
}

static bool is_cleared(const json_t *value)
{
    return !value || json_is_null(value) || json_is_false(value) ||
           (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value));
}

/* Agents keep the order, so one pass is enough. */
static bool has_grown(const json_t *before, const json_t *after)
{
    size_t kept = 0;
    for (size_t index = 0; index < json_array_size(after); index++)
        kept += json_equal(json_array_get(before, kept), json_array_get(after, index));
    return (!before || json_is_array(before)) && (!after || json_is_array(after)) &&
           kept == json_array_size(before);
}

/* Either value is NULL if it is missing. */
static bool is_allowed(enum allowed_change allows, const json_t *before, const json_t *after)
{
    if (allows == CLEARED || (allows == STARTS_EMPTY && !before))
        return is_cleared(after);
    return allows == FREE || (allows == GROWS && has_grown(before, after));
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
    return read_regular_file(pointer, POINTER_BYTES_MAX, &content) == 0 && text_after(content.data, expected);
}

static const struct setting *find_setting(const struct setting *row, const char *name, const char *workspace)
{
    for (; row->names; row++)
        for (const char *const *each = row->names; *each; each++)
            if (strcmp(*each, OWN_PROJECT) == 0 ? is_own_project(workspace, name) : !fnmatch(*each, name, 0))
                return row;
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
                  : !is_allowed(row->allows, before, after))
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

int vet_settings(const struct change *change, const struct setting *keys, bool is_toml, struct error *error)
{
    typeof(json_to_tree) *parse = is_toml ? toml_to_tree : json_to_tree;
    json_auto_t *after = parse(change->after, error);
    json_auto_t *before = after ? parse(change->before, error) : NULL;
    if (!before)
        return -EINVAL;
    struct comparison comparison = {.workspace = change->workspace};
    bool passes = keys_pass(&comparison, keys, before, after);
    AUTO_FREE char *key = comparison.key.data;
    return passes ? 0 : fail(error, EACCES, "%s may be changed only outside the sandbox", key);
}
