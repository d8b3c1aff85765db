/*
 * Fills an agent's own state folder, one for each workspace. What the agent saves there, such as trust in a
 * project or queued messages, is never read by a session outside.
 */
#include <jansson.h>

#include "lib/base/scan.h"
#include "lib/policy/disk/disk.h"
#include "lib/vet/reach.h"

#define COPY_BYTES_MAX (256 << 20)

/* A sandbox can change all that lies beneath `folder`, so what it put in the way gives way to an open folder.
 */
static int open_beneath(int folder, const char *path)
{
    int fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    AUTO_FREE char *names = copy_text(path);
    for (char *rest = names, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_CLOSE int above = fd;
        struct stat status;
        if (fstatat(above, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            (!S_ISDIR(status.st_mode) && unlinkat(above, name, 0) == 0))
            mkdirat(above, name, 0700);
        else if ((status.st_mode & S_IRWXU) != S_IRWXU &&
                 fchmodat(above, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        fd = openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

/*
 * Negative if the file is missing or the sandbox lacks one of these rights to it. A sandbox may swap it for a
 * link after it was judged, so it is opened as it was judged.
 */
static int open_granted(struct reach *reach, const char *path, uint8_t rights)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const struct file_state *state = real ? reach_state(reach, real) : NULL;
    uint16_t guards = FILE_SECRET | (rights & RIGHT_WRITE ? FILE_VETTED : 0);
    if (!state || (state->rights & rights) != rights || state->flags & guards)
        return -1;
    AUTO_CLOSE int fd = open(real, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *opened = fd >= 0 ? read_link(AT_FDCWD, DESCRIPTOR_PATH(fd)) : NULL;
    return opened && strcmp(opened, real) == 0 ? TAKE(fd, -1) : -1;
}

/* Another run may be using the folder, so each name changes in one step. */
static char *draft_name(int folder)
{
    char *name = format_text(".agentguard-%08x%08x", arc4random(), arc4random());
    unlinkat(folder, name, 0);
    return name;
}

static bool publish(int folder, const char *draft, const char *name, bool made)
{
    bool published = made && renameat(folder, draft, folder, name) == 0;
    unlinkat(folder, draft, 0);
    return published;
}

static void put_link(int folder, const char *name, const char *target)
{
    AUTO_FREE char *present = read_link(folder, name);
    if (present && strcmp(present, target) == 0)
        return;
    AUTO_FREE char *draft = draft_name(folder);
    publish(folder, draft, name, symlinkat(target, folder, draft) == 0);
}

/* `bases` marks what was linked or copied, so that a file which the sandbox made is not taken for one that is
 * gone. */
static void remove_if_marked(int folder, int bases, const char *name)
{
    if (unlinkat(bases, name, 0) == 0)
        unlinkat(folder, name, 0);
}

static void put_hard_link(struct reach *reach, int folder, int bases, const char *source)
{
    const char *name = basename(source);
    AUTO_CLOSE int file = open_granted(reach, source, RIGHT_READ | RIGHT_WRITE);
    if (file < 0) {
        remove_if_marked(folder, bases, name);
        return;
    }
    put_link(bases, name, source);
    AUTO_FREE char *draft = draft_name(folder);
    publish(folder, draft, name,
            linkat(AT_FDCWD, DESCRIPTOR_PATH(file), folder, draft, AT_SYMLINK_FOLLOW) == 0);
}

static int read_named(int folder, const char *name, struct buffer *content)
{
    AUTO_CLOSE int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return file < 0 ? -errno : read_regular_file(DESCRIPTOR_PATH(file), COPY_BYTES_MAX, content);
}

static bool put_file(int folder, const char *name, const char *bytes, size_t length)
{
    AUTO_FREE char *draft = draft_name(folder);
    AUTO_CLOSE int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return publish(folder, draft, name, file >= 0 && write_whole(file, bytes, length) == 0);
}

/* Makes in `own` each change that led from `base` to `user`. */
static void apply_changes(json_t *own, json_t *base, json_t *user)
{
    const char *key;
    json_t *value;
    json_object_foreach (base, key, value) {
        if (!json_object_get(user, key))
            json_object_del(own, key);
    }
    json_object_foreach (user, key, value) {
        json_t *before = json_object_get(base, key), *kept = json_object_get(own, key);
        if (json_is_object(value) && json_is_object(kept))
            apply_changes(kept, before, value);
        else if (!json_equal(before, value))
            json_object_set(own, key, value);
    }
}

static json_t *parse_object(const struct buffer *text)
{
    json_auto_t *json = json_loadb(text->data, text->length, JSON_ALLOW_NUL, NULL);
    return json_is_object(json) ? json_incref(json) : NULL;
}

/* NULL unless they are JSON. An agent rewrites such a file at each start, to count something. */
static char *merge_json(const struct buffer *own, const struct buffer *base, const struct buffer *user)
{
    json_auto_t *merged = parse_object(own), *before = parse_object(base), *after = parse_object(user);
    if (!merged || !after)
        return NULL;
    apply_changes(merged, before, after);
    return json_dumps(merged, JSON_INDENT(2));
}

/* Adds each line of `text` that is not among `seen` to those, and to `added`. */
static void add_new_lines(struct interner *seen, const struct buffer *text, struct buffer *added)
{
    for (struct blob rest = {text->data, text->length}, whole; scan_line(&rest, &whole);) {
        const char *line = whole.data;
        size_t length = whole.size - (line[whole.size - 1] == '\n');
        size_t known = seen->entries.count;
        if (intern(seen, line, length) == known && added)
            buffer_format(added, "%.*s\n", (int)length, line);
    }
}

/* NULL unless the sandbox has written lines of its own. Sessions on both sides add to an agent's memory. */
static char *merge_notes(const struct buffer *own, const struct buffer *base, const struct buffer *user)
{
    CLEANUP(interner_clear) struct interner seen = {0};
    AUTO_BUFFER struct buffer added = {0};
    add_new_lines(&seen, base, NULL);
    add_new_lines(&seen, user, NULL);
    add_new_lines(&seen, own, &added);
    bool ends_line = !user->length || user->data[user->length - 1] == '\n';
    return added.length ? format_text("%s%s%s", user->data ?: "", ends_line ? "" : "\n", added.data) : NULL;
}

/* The copy is the sandbox's own until the user's file changes. `bases` has that file as it was last seen. */
static void put_copy(struct reach *reach, int folder, int bases, const char *source)
{
    const char *name = basename(source);
    AUTO_CLOSE int file = open_granted(reach, source, RIGHT_READ);
    AUTO_BUFFER struct buffer user = {0}, base = {0}, own = {0};
    if (file < 0 || read_regular_file(DESCRIPTOR_PATH(file), COPY_BYTES_MAX, &user) < 0) {
        remove_if_marked(folder, bases, name);
        return;
    }
    bool copied = read_named(folder, name, &own) == 0 && read_named(bases, name, &base) == 0;
    if (copied && base.length == user.length && (!user.length || !memcmp(base.data, user.data, user.length)))
        return;
    AUTO_FREE char *merged =
        (strcmp(strrchr(name, '.') ?: "", ".md") ? merge_json : merge_notes)(&own, &base, &user);
    if (put_file(folder, name, merged ?: user.data, merged ? strlen(merged) : user.length))
        put_file(bases, name, user.data, user.length);
}

static void add_matches(strings *sources, const char *pattern, const char *folder)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t at = 0; at < found.gl_pathc; at++)
        vector_push(sources, path_from(folder, basename(found.gl_pathv[at])));
}

/* Only a last name may hold a wildcard. What it matched earlier is listed too, in case that is gone. */
static void list_sources(const char *text, int bases, strings *sources)
{
    AUTO_STRINGS strings patterns = {0};
    pattern_expand(text, &patterns);
    vector_foreach (pattern, &patterns) {
        const char *last = basename(*pattern);
        AUTO_FREE char *above = path_folder(*pattern);
        AUTO_FREE char *path = path_of_pattern(*pattern), *folder = path_of_pattern(above);
        AUTO_FREE char *earlier = format_text("/proc/self/fd/%d/%s", bases, last);
        if (path) {
            vector_push(sources, TAKE(path, NULL));
        } else if (folder) {
            add_matches(sources, *pattern, folder);
            add_matches(sources, earlier, folder);
        }
    }
}

static void fill_from(struct reach *reach, const struct rule *rule, const char *root)
{
    make_folders(root, 0700);
    AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int folder = open_beneath(top, rule->detail);
    AUTO_CLOSE int all_bases = open_beneath(top, ".copied");
    AUTO_CLOSE int bases = open_beneath(all_bases, rule->detail);
    AUTO_STRINGS strings sources = {0};
    list_sources(rule->text, bases, &sources);
    vector_foreach (source, &sources) {
        if (rule->kind == STATE_LINK)
            put_link(folder, basename(*source), *source);
        else if (rule->kind == STATE_HARD_LINK)
            put_hard_link(reach, folder, bases, *source);
        else
            put_copy(reach, folder, bases, *source);
    }
}

/* A copy whose place is an own file's whole path does not fill the state folder: it is how that file starts.
 */
static bool starts_own_file(const struct rule *rule)
{
    return rule->kind == STATE_COPY && rule->detail[0] == '/';
}

/* Ours takes the place of the first of the user's files that has content, so it includes that. */
static char *whole_text(struct reach *reach, const struct policy *policy, const struct own_file *file)
{
    vector_foreach (rule, &policy->rules) {
        if (!starts_own_file(rule) || strcmp(rule->detail, file->path) != 0)
            continue;
        AUTO_FREE char *path = path_of_pattern(rule->text);
        AUTO_CLOSE int source = path ? open_granted(reach, path, RIGHT_READ) : -1;
        AUTO_BUFFER struct buffer user = {0};
        if (source < 0 || read_regular_file(DESCRIPTOR_PATH(source), COPY_BYTES_MAX, &user) < 0 ||
            !user.length || !user.data[strspn(user.data, " \t\r\n")])
            continue;
        if (strcmp(strrchr(file->path, '.') ?: "", ".json") != 0)
            return format_text("%s\n\n%s", user.data, file->text);
        const struct buffer ours = {.data = file->text, .length = strlen(file->text)};
        return merge_json(&ours, &(struct buffer){0}, &user) ?: copy_text(user.data);
    }
    return copy_text(file->text);
}

/* The folder that holds `path`. Negative unless that lies beneath `root`. */
static int open_above(const char *root, const char *path)
{
    if (!path_within(path, root) || !path[strlen(root)])
        return -1;
    AUTO_FREE char *inner = format_text(".%s", path + strlen(root)), *above = path_folder(inner);
    AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return open_beneath(top, above);
}

static void put_own_files(struct reach *reach, const struct policy *policy, const char *root)
{
    vector_foreach (file, &policy->own_files) {
        AUTO_CLOSE int folder = open_above(root, file->path);
        if (folder < 0)
            continue;
        AUTO_BUFFER struct buffer present = {0};
        const char *name = basename(file->path);
        AUTO_FREE char *text = file->text ? whole_text(reach, policy, file) : NULL;
        struct stat status;
        if (text && fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)) {
            AUTO_FREE char *aside = draft_name(folder);
            renameat(folder, name, folder, aside);
        }
        if (!text)
            unlinkat(folder, name, 0);
        else if (read_named(folder, name, &present) < 0 || present.length != strlen(text) ||
                 strcmp(present.data ?: "", text) != 0)
            put_file(folder, name, text, strlen(text));
    }
    vector_foreach (link, &policy->own_links) {
        AUTO_CLOSE int folder = open_above(root, link->path);
        if (folder >= 0)
            put_link(folder, basename(link->path), link->text);
    }
}

static bool is_loan(const struct policy *policy, const struct rule *rule)
{
    return rule->kind == STATE_LINK && path_within(rule->detail, policy->cache);
}

/*
 * Links programs that a tool has downloaded outside into the cache, where the tool looks for them inside and
 * can add others. Each keeps its path from the first wildcard on, and never replaces a file of the sandbox's.
 */
static void lend(const struct policy *policy, const char *pattern, const char *destination)
{
    AUTO_FREE char *source = copy_text(pattern), *folder = NULL;
    while (!(folder = path_of_pattern(source)))
        *strrchr(source, '/') = '\0';
    const char *rest = pattern + strlen(source);
    AUTO_FREE char *own = pattern_of_path(destination);
    AUTO_STRINGS strings earlier = glob_paths("%s%s", own, rest), found = glob_paths("%s", pattern);
    vector_foreach (path, &earlier) {
        AUTO_FREE char *target = read_link(AT_FDCWD, *path);
        if (!target || !path_within(target, folder) || access(target, F_OK) == 0)
            continue;
        AUTO_CLOSE int above = open_above(policy->cache, *path);
        unlinkat(above, basename(*path), 0);
    }
    vector_foreach (target, &found) {
        AUTO_FREE char *path = format_text("%s%s", destination, *target + strlen(folder));
        AUTO_CLOSE int above = strings_have(&earlier, path) ? -1 : open_above(policy->cache, path);
        if (above >= 0)
            put_link(above, basename(path), *target);
    }
}

void state_fill(const struct policy *policy, const struct compiled_policy *compiled)
{
    CLEANUP(reach_clear) struct reach reach = {.compiled = compiled};
    const char *root = NULL;
    vector_foreach (rule, &policy->rules) {
        if (rule->kind == AGENT_STATE_FOLDER)
            root = rule->text;
        else if (is_loan(policy, rule))
            lend(policy, rule->text, rule->detail);
        else if (root && rule_fills_state(rule->kind) && !starts_own_file(rule))
            fill_from(&reach, rule, root);
    }
    vector_foreach (rule, &policy->rules)
        if (rule->kind == AGENT_STATE_FOLDER && make_folders(rule->text, 0700) == 0)
            put_own_files(&reach, policy, rule->text);
    put_own_files(&reach, policy, policy->cache);
}
