#include "lib/daemon_settings/settings.h"

#include "lib/base/quantity.h"
#include "lib/yaml/misnamed.h"
#include "lib/yaml/reader.h"

/* A key's argument is the offset of its field in the reader's context. */
static void *field_of(const struct yaml_reader *reader, const struct yaml_key *key)
{
    return (char *)reader->context + key->argument;
}

static int check_text(struct yaml_reader *reader, const struct yaml_node *value, bool is_path)
{
    if (value->type != NODE_TEXT || (is_path && value->text[0] != '/'))
        return REJECT(reader, value, "expected %s", is_path ? "an absolute path" : "a name");
    return 0;
}

static int read_path(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    TRY(check_text(reader, value, true));
    *(char **)field_of(reader, key) = copy_text(value->text);
    return 0;
}

/* One value, or a list of them. */
static int read_texts(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    bool is_list = value->type == NODE_LIST;
    for (size_t index = 0; index < (is_list ? value->children.count : 1); index++) {
        const struct yaml_node *item = is_list ? value->children.items[index] : value;
        TRY(check_text(reader, item, key->argument == offsetof(struct supervised, policies)));
        vector_push((strings *)field_of(reader, key), copy_text(item->text));
    }
    return 0;
}

static int read_supervised(struct yaml_reader *reader, const struct yaml_key *key,
                           const struct yaml_node *list)
{
    struct settings *settings = reader->context;
    if ((list->type != NODE_LIST && list->type != NODE_EMPTY) || list->children.count > CGROUP_PATTERNS_MAX)
        return REJECT(reader, list, "expected a list of at most %d items, each starting with \"- cgroup:\"",
                      CGROUP_PATTERNS_MAX);
    vector_foreach (item, &list->children) {
        vector_push(&settings->supervised, (struct supervised){0});
        struct supervised *supervised = &settings->supervised.items[settings->supervised.count - 1];
        TRY(yaml_read_section(
            &(struct yaml_reader){reader->document, reader->top, supervised, .error = reader->error}, key,
            *item));
        if (!supervised->cgroup)
            return REJECT(reader, *item, "this needs a \"cgroup:\"");
        if (cgroup_pattern_parse(supervised->cgroup, &supervised->pattern, reader->error) < 0)
            return REJECT(reader, yaml_find(*item, "cgroup")[1], "%s", reader->error->text);
    }
    return 0;
}

static int read_version(struct yaml_reader *reader, const struct yaml_key *, const struct yaml_node *value)
{
    return strcmp(value->text, "1") ? REJECT(reader, value, "this agentguard knows only version 1") : 0;
}

static int read_size(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    return parse_bytes(value->text, field_of(reader, key)) < 0
               ? REJECT(reader, value, "expected a size, such as 256M")
               : 0;
}

static int read_switch(struct yaml_reader *reader, const struct yaml_key *key, const struct yaml_node *value)
{
    *(bool *)field_of(reader, key) = strcmp(value->text, "true") == 0;
    return words_have(WORDS("true", "false"), value->text) ? 0
                                                           : REJECT(reader, value, "expected true or false");
}

static const struct yaml_key SUPERVISE_KEYS[] = {
    {"cgroup", read_path, .argument = offsetof(struct supervised, cgroup)},
    {"workspace", read_path, .argument = offsetof(struct supervised, workspace)},
    {"policy", read_texts, .argument = offsetof(struct supervised, policies)},
    {"profile", read_texts, .argument = offsetof(struct supervised, profiles)},
    {0},
};

static const struct yaml_key TOP_KEYS[] = {
    {"version", .read = read_version},
    {"supervise", read_supervised, .keys = SUPERVISE_KEYS},
    {"metrics", read_path, .argument = offsetof(struct settings, metrics)},
    {"log_size", read_size, .argument = offsetof(struct settings, log_bytes)},
    {"grant_user_namespaces", read_switch, .argument = offsetof(struct settings, grants_user_namespaces)},
    {0},
};

int settings_parse(const char *path, struct blob text, struct settings *settings, struct error *error)
{
    static const struct yaml_key TOP = {"the file", .keys = TOP_KEYS};
    CLEANUP(document_clear) struct document document;
    TRY(document_parse(path, text, &document, error));
    struct yaml_reader reader = {&document, &TOP, settings, .error = error};
    if (document.roots.count > 1)
        return REJECT(&reader, document.roots.items[1], "the file may have only one document");
    return document.roots.count ? yaml_read_section(&reader, &TOP, document.roots.items[0]) : 0;
}

int settings_load(const char *path, struct settings *settings, struct error *error)
{
    TRY(misnamed_check(path, error));
    /* A link that dangles is a mistake. */
    if (lstat(path, &(struct stat){0}) < 0 && errno == ENOENT)
        return 0;
    AUTO_BUFFER struct buffer text = {0};
    int result = read_regular_file(path, DOCUMENT_BYTES_MAX, &text);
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
