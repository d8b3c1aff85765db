#include "client/saved_policy.h"

#include <jansson.h>

#include "lib/base/escape.h"
#include "lib/yaml/reader.h"

#define KEY_DEPTH 2
#define INDENT 2

/* How far a key such as "network.allow" exists in a document. */
struct place {
    const struct yaml_node *key; /* NULL at the top */
    const struct yaml_node *value;
    size_t depth;
};

static struct place find_place(const struct document *document, char *const names[KEY_DEPTH])
{
    struct place place = {.value = document->roots.items[0]};
    for (struct yaml_node **pair; place.depth < KEY_DEPTH && place.value->type == NODE_MAP &&
                                  (pair = yaml_find(place.value, names[place.depth]));)
        place = (struct place){pair[0], pair[1], place.depth + 1};
    return place;
}

static bool has_item(const struct document *document, char *const names[KEY_DEPTH], const char *value)
{
    struct place place = find_place(document, names);
    vector_foreach (item, &place.value->children)
        if (place.depth == KEY_DEPTH && !strcmp((*item)->text, value))
            return true;
    return false;
}

static const char *find_column(const char *text, unsigned line, unsigned column)
{
    for (text = text_after(text, "\ufeff") ?: text; line > 1 && *text; text++)
        line -= *text == '\n';
    for (; column > 1 && *text; text++)
        column -= (text[1] & 0xc0) != 0x80;
    return text;
}

static void insert_item(const char *text, struct place place, char *const names[KEY_DEPTH], const char *item,
                        struct buffer *out)
{
    const char *at = find_column(text, place.value->line, place.value->column);
    if (place.value->type != NODE_EMPTY && (*at == '[' || *at == '{')) {
        buffer_add(out, text, ++at - text);
        for (size_t depth = place.depth; depth < KEY_DEPTH; depth++)
            buffer_format(out, "%s: %c", names[depth], "{["[depth]);
        buffer_format(out, "%s%.*s%s%s", item, (int)(KEY_DEPTH - place.depth), "]}",
                      place.value->children.count ? ", " : "", at);
        return;
    }
    at = place.key ? find_column(text, place.key->line + 1, 1) : strchr(text, '\0');
    buffer_format(out, "%.*s%s", (int)(at - text), text, at[-1] == '\n' ? "" : "\n");
    unsigned indent =
        place.key && place.value->type == NODE_EMPTY ? place.key->column + INDENT : place.value->column;
    for (size_t depth = place.depth; depth < KEY_DEPTH; depth++, indent += INDENT)
        buffer_format(out, "%*s%s:\n", (int)indent - 1, "", names[depth]);
    buffer_format(out, "%*s- %s\n%s", (int)indent - 1, "", item, at);
}

/* Leaves `after` empty if the item is there already. */
static int add_to_text(const char *path, struct buffer *text, const char *key, const char *value,
                       struct buffer *after, struct error *error)
{
    AUTO_FREE char *section = copy_start(key, strcspn(key, ".")), *safe = escape_text(value);
    char *const names[KEY_DEPTH] = {section, strchr(key, '.') + 1};
    json_auto_t *string = json_string(value);
    AUTO_FREE char *item = json_dumps(string, JSON_ENCODE_ANY);
    if (!item || strcmp(safe, value) != 0 || strlen(value) > DOCUMENT_VALUE_MAX)
        return fail(error, EINVAL, "its name cannot be written in a policy");
    CLEANUP(document_clear) struct document before = {0}, changed = {0};
    TRY(document_parse(path, (struct blob){text->data, text->length}, &before, error));
    if (!before.roots.count) {
        buffer_format(text, "%sversion: 1\n", text->data[text->length - 1] == '\n' ? "" : "\n");
        return add_to_text(path, text, key, value, after, error);
    }
    if (has_item(&before, names, value))
        return 0;
    insert_item(text->data, find_place(&before, names), names, item, after);
    if (document_parse(path, (struct blob){after->data, after->length}, &changed, error) < 0 ||
        !has_item(&changed, names, value))
        return fail(error, EINVAL, "%s has no place for it; add it under %s yourself", path, key);
    return 0;
}

static int add_to_file(const char *path, const char *workspace, const char *key, const char *value,
                       struct error *error)
{
    /* It may be a link into the user's repository of settings. */
    AUTO_FREE char *real = resolve_path(path), *folder = path_folder(real), *shown = escape_text(workspace);
    int result = make_folders(folder, 0700);
    AUTO_CLOSE int lock = result < 0 ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_system(error, result ?: errno, "cannot use %s", folder);
    AUTO_BUFFER struct buffer text = {0}, after = {0};
    result = read_regular_file(real, DOCUMENT_BYTES_MAX, &text);
    if (result < 0 && result != -ENOENT)
        return fail_system(error, result, "cannot read %s", path);
    if (!text.length)
        buffer_format(&text, "# What you allowed for always in %s. Remove a line to take it back.\n", shown);
    TRY(add_to_text(path, &text, key, value, &after, error));
    result = after.length ? replace_file(real, after.data, after.length, 0600) : 0;
    return result < 0 ? fail_system(error, result, "cannot write %s", path) : 0;
}

int saved_policy_add(const char *path, const char *workspace, const char *key, const char *value,
                     struct error *error)
{
    struct error reason;
    int result = add_to_file(path, workspace, key, value, &reason);
    return result < 0 ? fail(error, -result, "allowed for this run alone: %s", reason.text) : 0;
}
