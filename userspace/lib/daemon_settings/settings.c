#include "lib/daemon_settings/settings.h"

#include "lib/base/quantity.h"
#include "lib/base/suggest.h"
#include "lib/yaml/document.h"
#include "lib/yaml/misnamed.h"

struct reading {
    struct document document;
    struct error *error;
};

#define REFUSE(reading, node, ...) document_fail(&(reading)->document, node, (reading)->error, __VA_ARGS__)

/* Sets the value of each key that is there. */
static int read_map(struct reading *reading, const struct node *map, const char *const *keys, size_t count,
                    const struct node **values)
{
    if (map->type != NODE_MAP)
        return REFUSE(reading, map, "expected keys, such as \"%s:\"", keys[0]);
    for (size_t pair = 0; pair < map->children.count; pair += 2) {
        const struct node *key = map->children.items[pair];
        struct suggestion suggestion = {.typed = key->text};
        size_t index = 0;
        for (; index < count && strcmp(keys[index], key->text) != 0; index++)
            suggestion_offer(&suggestion, keys[index]);
        if (index == count && suggestion.best)
            return REFUSE(reading, key, "unknown key \"%s\"; did you mean \"%s\"?", key->text,
                          suggestion.best);
        if (index == count || values[index])
            return REFUSE(reading, key, "%s key \"%s\"", index == count ? "unknown" : "repeated", key->text);
        values[index] = map->children.items[pair + 1];
    }
    return 0;
}

static int read_text(struct reading *reading, const struct node *node, bool is_path, char **text)
{
    if (node && (node->type != NODE_TEXT || (is_path && node->text[0] != '/')))
        return REFUSE(reading, node, "expected %s", is_path ? "an absolute path" : "a name");
    *text = node ? copy_text(node->text) : NULL;
    return 0;
}

/* One value, or a list of them. */
static int read_texts(struct reading *reading, const struct node *node, bool is_path, strings *list)
{
    bool is_list = node && node->type == NODE_LIST;
    for (size_t i = 0; i < (is_list ? node->children.count : node != NULL); i++) {
        char *text = NULL;
        if (read_text(reading, is_list ? node->children.items[i] : node, is_path, &text) < 0)
            return -EINVAL;
        vector_push(list, text);
    }
    return 0;
}

static int read_supervised(struct reading *reading, const struct node *node, struct supervised *supervised)
{
    enum {
        CGROUP,
        WORKSPACE,
        POLICY,
        PROFILE,
        KEYS
    };
    static const char *const keys[KEYS] = {"cgroup", "workspace", "policy", "profile"};
    const struct node *values[KEYS] = {0};
    if (read_map(reading, node, keys, KEYS, values) < 0 ||
        read_text(reading, values[CGROUP], true, &supervised->cgroup) < 0 ||
        read_text(reading, values[WORKSPACE], true, &supervised->workspace) < 0 ||
        read_texts(reading, values[POLICY], true, &supervised->policies) < 0 ||
        read_texts(reading, values[PROFILE], false, &supervised->profiles) < 0)
        return -EINVAL;
    if (!supervised->cgroup)
        return REFUSE(reading, node, "this needs a \"cgroup:\"");
    struct error said;
    if (cgroup_pattern_parse(supervised->cgroup, &supervised->pattern, &said) < 0)
        return REFUSE(reading, values[CGROUP], "%s", said.text);
    return 0;
}

static int read_settings(struct reading *reading, const struct node *root, struct settings *settings)
{
    enum {
        VERSION,
        SUPERVISE,
        METRICS,
        LOG_SIZE,
        GRANT,
        KEYS
    };
    static const char *const keys[KEYS] = {"version", "supervise", "metrics", "log_size",
                                           "grant_user_namespaces"};
    const struct node *values[KEYS] = {0};
    if (read_map(reading, root, keys, KEYS, values) < 0 ||
        read_text(reading, values[METRICS], true, &settings->metrics) < 0)
        return -EINVAL;
    if (values[VERSION] && strcmp(values[VERSION]->text, "1") != 0)
        return REFUSE(reading, values[VERSION], "this agentguard knows only version 1");
    if (values[LOG_SIZE] && parse_bytes(values[LOG_SIZE]->text, &settings->log_bytes) < 0)
        return REFUSE(reading, values[LOG_SIZE], "expected a size, such as 256M");
    settings->grants_user_namespaces = values[GRANT] && strcmp(values[GRANT]->text, "true") == 0;
    if (values[GRANT] && !settings->grants_user_namespaces && strcmp(values[GRANT]->text, "false") != 0)
        return REFUSE(reading, values[GRANT], "expected true or false");
    const struct node *list = values[SUPERVISE];
    if (!list || list->type == NODE_EMPTY)
        return 0;
    if (list->type != NODE_LIST || list->children.count > CGROUP_PATTERNS_MAX)
        return REFUSE(reading, list, "expected a list of at most %d items, each starting with \"- cgroup:\"",
                      CGROUP_PATTERNS_MAX);
    for (size_t i = 0; i < list->children.count; i++) {
        vector_push(&settings->supervised, (struct supervised){0});
        if (read_supervised(reading, list->children.items[i], &settings->supervised.items[i]) < 0)
            return -EINVAL;
    }
    return 0;
}

int settings_parse(const char *path, struct blob text, struct settings *settings, struct error *error)
{
    struct reading reading = {.error = error};
    int result = document_parse(path, text, &reading.document, error);
    if (result == 0 && reading.document.roots.count > 1)
        result = REFUSE(&reading, reading.document.roots.items[1], "the file may have only one document");
    if (result == 0 && reading.document.roots.count)
        result = read_settings(&reading, reading.document.roots.items[0], settings);
    document_clear(&reading.document);
    return result;
}

int settings_load(const char *path, struct settings *settings, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    int result = misnamed_check(path, error);
    /* A link that dangles is a mistake. */
    if (result < 0 || (lstat(path, &(struct stat){0}) < 0 && errno == ENOENT))
        return result;
    result = read_regular_file(path, DOCUMENT_BYTES_MAX, &text);
    if (result < 0)
        return fail_system(error, result, "cannot read %s", path);
    return settings_parse(path, (struct blob){text.data, text.length}, settings, error);
}

bool settings_grant_user_namespaces(void)
{
    CLEANUP(settings_clear) struct settings settings = {0};
    return settings_load(SETTINGS_FILE, &settings, &(struct error){0}) == 0 &&
           settings.grants_user_namespaces;
}

void settings_clear(struct settings *settings)
{
    vector_foreach (supervised, &settings->supervised) {
        free(supervised->cgroup);
        free(supervised->workspace);
        strings_clear(&supervised->policies);
        strings_clear(&supervised->profiles);
    }
    free(settings->supervised.items);
    free(settings->metrics);
    *settings = (struct settings){0};
}
