#include "client/explain/learn.h"

#include "client/explain/fix.h"
#include "client/explain/risks.h"
#include "lib/base/escape.h"
#include "lib/redact/redact.h"

#define COMMENTS_MAX 20
#define SIBLINGS_FOR_A_FOLDER 3
/* Of each list. What is past it counts as lost. */
#define LEARNED_ITEMS_MAX 20000

static void remember(struct learned *learned, strings *list, const char *text)
{
    if (list->count == LEARNED_ITEMS_MAX)
        learned->lost++;
    else if (!strings_have(list, text))
        vector_push(list, copy_text(text));
}

static void leave_out(struct learned *learned, strings *list, const char *op, const char *target,
                      const char *why)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_format(&line, "%s ", op);
    shorten_path(target, learned->home, learned->workspace, &line);
    if (why)
        buffer_format(&line, " (%s)", why);
    remember(learned, list, line.data);
}

static bool can_be_written_down(const char *text)
{
    uint32_t character;
    for (size_t left = strlen(text), length; left; left -= length, text += length) {
        length = utf8_decode(text, left, &character);
        if (!length || character_is_hazard(character))
            return false;
    }
    return true;
}

static enum rule_kind kind_that_grants(const struct event *event)
{
    bool is_path = event->target[0] == '/';
    if (strcmp(event->rule, "builtin:unexpected") == 0)
        return is_path && event->verdict == VERDICT_WOULD_DENY ? EXEC_EXPECT : RULE_KIND_COUNT;
    if (strcmp(event->rule, "default") != 0 || event->verdict != VERDICT_WOULD_DENY)
        return RULE_KIND_COUNT;
    if ((event->kind == KIND_FILE || event->kind == KIND_EXEC) && is_path)
        return strcmp(event->op, "read") == 0 || strcmp(event->op, "exec") == 0 ? FILES_READ : FILES_WRITE;
    if (event->kind == KIND_SOCKET && (is_path || event->target[0] == '@'))
        return NETWORK_SOCKET;
    bool outward = strcmp(event->op, "connect") == 0 || strcmp(event->op, "send") == 0;
    return event->kind == KIND_DNS || (event->kind == KIND_NET && outward) ? NETWORK_ALLOW : RULE_KIND_COUNT;
}

void learned_add(struct learned *learned, const struct event *event)
{
    learned->lost += event->kind == KIND_LOST ? event->count : 0;
    if (event->verdict != VERDICT_WOULD_DENY && event->verdict != VERDICT_DENY)
        return;
    enum rule_kind kind = kind_that_grants(event);
    const char *hazard = kind == NETWORK_SOCKET ? socket_hazard(event->target) : NULL;
    if (event->severity == SEVERITY_INFO && kind != EXEC_EXPECT)
        leave_out(learned, &learned->routine, event->op, event->target, NULL);
    else if (kind == RULE_KIND_COUNT || hazard)
        leave_out(learned, &learned->withheld, event->op, event->target, hazard ?: event->rule);
    else if (!can_be_written_down(event->target) || strstr(event->target, REDACTED))
        leave_out(learned, &learned->withheld, event->op, event->target,
                  "its name cannot be written in a policy");
    else
        remember(learned, event->kind == KIND_DNS ? &learned->looked_up : &learned->wanted[kind],
                 event->target);
}

/* Takes over `empty`, which becomes the member if there is none. */
static json_t *member(json_t *object, const char *key, json_t *empty)
{
    json_object_update_missing_new(object, json_pack("{so}", key, empty));
    return json_object_get(object, key);
}

static void add_item(json_t *policy, const char *key, const char *text)
{
    AUTO_FREE char *section = copy_text(key);
    char *name = section;
    strsep(&name, ".");
    json_t *list = member(name ? member(policy, section, json_object()) : policy, name ?: key, json_array());
    json_auto_t *item = json_string(text);
    for (size_t index = 0; index < json_array_size(list); index++)
        if (json_equal(json_array_get(list, index), item))
            return;
    json_array_append(list, item);
}

static void add_path(const struct learned *learned, json_t *policy, enum rule_kind kind, const char *path)
{
    AUTO_BUFFER struct buffer brief = {0}, text = {0};
    shorten_path(path, learned->home, learned->workspace, &brief);
    const char *process = text_after(brief.data, "/proc/");
    bool any_process = process && isdigit((unsigned char)*process);
    buffer_add_text(&text, any_process ? "/proc/*" : "");
    add_literal_path(&text, any_process ? strchrnul(process, '/') : brief.data, "*?{}$\\");
    add_item(policy, rule_key(kind), text.data);
}

/* With the slash lowest, a folder is followed at once by all that lies in it. */
static int compare_paths(const void *left, const void *right)
{
    const unsigned char *a = *(const unsigned char *const *)left;
    const unsigned char *b = *(const unsigned char *const *)right;
    while (*a && *a == *b)
        a++, b++;
    return (*a == '/' ? 1 : *a ? *a + 1 : 0) - (*b == '/' ? 1 : *b ? *b + 1 : 0);
}

static void drop_covered(strings *paths)
{
    if (paths->count)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_paths);
    size_t kept = 0;
    vector_foreach (path, paths) {
        if (kept && path_within(*path, paths->items[kept - 1]))
            free(*path);
        else
            paths->items[kept++] = *path;
    }
    paths->count = kept;
}

/* How many names directly in the folder lead to one of the paths from `first` on. */
static size_t count_branches(const strings *paths, size_t first, const char *folder)
{
    size_t branches = 0;
    AUTO_FREE char *branch = NULL;
    for (size_t index = first; index < paths->count && path_within(paths->items[index], folder); index++) {
        const char *path = paths->items[index];
        if (branch && path_within(path, branch))
            continue;
        if (++branches == SIBLINGS_FOR_A_FOLDER)
            break;
        free(branch);
        branch = format_text("%.*s", (int)(strchrnul(path + strlen(folder) + 1, '/') - path), path);
    }
    return branches;
}

/* Sorts them, and puts a folder in the place of several names in it. No path that is left covers another. */
static void generalise_paths(const struct learned *learned, strings *paths)
{
    drop_covered(paths);
    for (size_t index = 0; index < paths->count; index++) {
        char *path = paths->items[index];
        const char *before = index ? paths->items[index - 1] : "";
        /* A folder is weighed once, at the first path in it. */
        for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
            AUTO_FREE char *folder = format_text("%.*s", (int)(slash - path), path);
            if (!path_within(before, folder) &&
                !folder_is_shared(folder, learned->home, learned->workspace) &&
                count_branches(paths, index, folder) == SIBLINGS_FOR_A_FOLDER) {
                *slash = '\0';
                break;
            }
        }
    }
    drop_covered(paths);
}

/* A file that is gone again had a name for one run, so the rule must be for the folder that it was in. */
static void choose_paths(struct learned *learned, enum rule_kind kind)
{
    AUTO_STRINGS strings paths = TAKE(learned->wanted[kind], (strings){0});
    vector_foreach (path, &paths) {
        AUTO_FREE char *place = copy_text(*path);
        struct stat status = {0};
        while (lstat(place, &status) < 0 && !path_within(place, "/proc")) {
            AUTO_FREE char *above = path_folder(place);
            if (folder_is_shared(above, learned->home, learned->workspace))
                break;
            *strrchr(place, '/') = '\0';
        }
        if (S_ISDIR(status.st_mode) && folder_is_shared(place, learned->home, learned->workspace))
            leave_out(learned, &learned->withheld, kind == FILES_READ ? "list" : "change", place,
                      "a rule would open all that is in it");
        else
            vector_push(&learned->wanted[kind], TAKE(place, NULL));
    }
    generalise_paths(learned, &learned->wanted[kind]);
}

static void add_paths(const struct learned *learned, json_t *policy, enum rule_kind kind)
{
    vector_foreach (path, &learned->wanted[kind]) {
        bool implied = false;
        vector_foreach (written, &learned->wanted[FILES_WRITE])
            implied |= kind == FILES_READ && path_within(*path, *written);
        if (!implied)
            add_path(learned, policy, kind, *path);
    }
}

static void add_hosts(const struct learned *learned, json_t *policy)
{
    AUTO_STRINGS strings reached = {0};
    vector_foreach (target, &learned->wanted[NETWORK_ALLOW]) {
        const char *port = strrchr(*target, ':') ?: "";
        char *host = format_text("%.*s", (int)(strlen(*target) - strlen(port)), *target);
        bool usual =
            (strcmp(port, ":443") == 0 || strcmp(port, ":80") == 0) && strcmp(host, "localhost") != 0;
        add_item(policy, rule_key(NETWORK_ALLOW), usual ? host : *target);
        vector_push(&reached, host);
    }
    vector_foreach (name, &learned->looked_up) {
        if (!strings_have(&reached, *name))
            add_item(policy, rule_key(NETWORK_ALLOW), *name);
    }
}

json_t *learned_policy(struct learned *learned, const struct policy_request *request)
{
    json_t *policy = json_pack("{si}", "version", 1);
    vector_foreach (profile, &request->profiles)
        add_item(policy, "extends", *profile);
    vector_foreach (file, &request->files)
        add_item(policy, "extends", *file);
    choose_paths(learned, FILES_READ);
    choose_paths(learned, FILES_WRITE);
    choose_paths(learned, EXEC_EXPECT);
    add_paths(learned, policy, FILES_READ);
    add_paths(learned, policy, FILES_WRITE);
    add_hosts(learned, policy);
    add_paths(learned, policy, NETWORK_SOCKET);
    add_paths(learned, policy, EXEC_EXPECT);
    vector_foreach (rule, &request->rules)
        add_item(policy, rule_key(rule->kind), rule->text);
    return policy;
}

static void write_item(const char *text, struct buffer *out)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._~-";
    json_auto_t *string = json_string(text);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    buffer_add_text(out, text[strspn(text, PLAIN)] || text[0] == '-' ? quoted : text);
}

static void write_keys(json_t *map, int indent, struct buffer *out)
{
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value) {
        buffer_format(out, "%*s%s:", indent, "", key);
        if (json_is_integer(value))
            buffer_format(out, " %d", (int)json_integer_value(value));
        buffer_add_text(out, "\n");
        write_keys(value, indent + 2, out);
        for (size_t index = 0; index < json_array_size(value); index++) {
            buffer_format(out, "%*s- ", indent + 2, "");
            write_item(json_string_value(json_array_get(value, index)), out);
            buffer_add_text(out, "\n");
        }
    }
}

static void write_comments(const char *heading, const strings *lines, struct buffer *out)
{
    if (lines->count)
        buffer_format(out, "\n# %s\n", heading);
    for (size_t index = 0; index < lines->count && index < COMMENTS_MAX; index++) {
        buffer_add_text(out, "#   ");
        buffer_add_escaped(out, lines->items[index]);
        buffer_add_text(out, "\n");
    }
    if (lines->count > COMMENTS_MAX)
        buffer_format(out, "#   and %zu more\n", lines->count - COMMENTS_MAX);
}

void learned_write(const struct learned *learned, json_t *policy, struct buffer *out)
{
    write_keys(policy, 0, out);
    write_comments("Not granted. `agentguard why` gives the fix for each:", &learned->withheld, out);
    write_comments("Left out, since tools that try these carry on without them:", &learned->routine, out);
}
