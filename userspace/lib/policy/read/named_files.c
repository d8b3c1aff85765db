/*
 * Opens the files that the user's own instructions and settings name, such as an import or a hook's script.
 * These are plain grants of one file each, so every deny still holds.
 */
#include "lib/policy/read/agent.h"
#include "lib/policy/trail.h"
#include "lib/vet/settings.h"

#define NAMED_GROUP "builtin:named-by-settings"
#define SOURCE_BYTES_MAX (8 << 20)
#define NAMED_FILES_MAX 128
/* As in Claude Code and Gemini CLI. */
#define IMPORT_DEPTH_MAX 5

/* A file that names others. */
struct source {
    struct loader *loader;
    strings *opened;
    const char *settings_folder; /* of the file that the profile names */
    const char *path;
    const char *real;
    char *place; /* where a sandbox may have written it, or NULL */
    int depth;
};

static bool has_ending(const char *path, const char *const endings[])
{
    return words_have(endings, strrchr(basename(path), '.') ?: "");
}

static bool is_markdown(const char *path)
{
    return has_ending(path, WORDS(".md", ".markdown", ".mdc"));
}

/* Whatever else a command names may be a key or a database. */
static bool is_script(const char *path)
{
    if (has_ending(path,
                   WORDS(".sh", ".bash", ".zsh", ".fish", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")))
        return true;
    char start[4] = {0};
    AUTO_CLOSE int file = access(path, X_OK) == 0 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return read(file, start, sizeof start) > 0 && (!memcmp(start, "#!", 2) || !memcmp(start, "\177ELF", 4));
}

/* A link that a sandbox could have planted may lead only to what that sandbox had anyway. */
static char *real_file(const struct loader *loader, const char *path)
{
    AUTO_TRAIL struct trail trail = trail_follow(path);
    struct stat status;
    if (!trail.real || stat(trail.real, &status) < 0 || !S_ISREG(status.st_mode) ||
        path_within(trail.real, "/proc") || path_within(trail.real, "/sys"))
        return NULL;
    vector_foreach (link, &trail.links) {
        AUTO_FREE char *place = writable_place_of(loader->request, *link);
        if (place && !path_within(trail.real, place))
            return NULL;
    }
    return TAKE(trail.real, NULL);
}

static bool may_name(const struct source *source, const char *path, const char *real)
{
    /* Any other folder may have been granted to some run, so a file there brings only the Markdown beside it.
     */
    AUTO_FREE char *folder = path_folder(source->path), *beside = path_folder(real);
    if (source->depth && !path_within(folder, source->settings_folder) &&
        !(path_within(path, folder) && is_markdown(real)))
        return false;
    /* A name that a sandbox could have written, as in a repository of dotfiles, is as doubtful as such a
     * link. */
    if (!source->place || path_within(real, source->place))
        return true;
    return is_one_file(beside, source->settings_folder) &&
           !is_one_file(beside, source->loader->places.home) && (is_markdown(real) || is_script(real));
}

/* Gives the path without its dots, or NULL if it stays closed. The rule follows only links that any grant
 * does. */
static char *open_named(const struct source *source, const char *name, bool runs)
{
    struct loader *loader = source->loader;
    AUTO_FREE char *pattern = pattern_of_path(name);
    AUTO_FREE char *path = pattern_remove_dots(pattern) ? path_of_pattern(pattern) : NULL;
    if (!path || source->opened->count == NAMED_FILES_MAX || strings_have(source->opened, path))
        return NULL;
    AUTO_FREE char *real = real_file(loader, path);
    if (!real || !may_name(source, path, real) || (runs && !is_script(real)))
        return NULL;
    add_path_rule(loader, FILES_READ, path, NAMED_GROUP);
    if (runs)
        add_path_rule(loader, EXEC_SYSTEM, path, NAMED_GROUP);
    vector_push(source->opened, copy_text(path));
    return TAKE(path, NULL);
}

/* NULL unless it starts at the root or at the home. */
static char *absolute_name(const struct source *source, const char *word)
{
    const char *rest = text_after(word, "~/") ?: text_after(word, "$HOME/") ?: text_after(word, "${HOME}/");
    return rest ? path_from(source->loader->places.home, rest) : word[0] == '/' ? copy_text(word) : NULL;
}

static void read_naming_file(struct source source, const strings *keys);

static void open_import(const struct source *source, const char *name)
{
    /* Agents differ in whether a relative name starts beside a link or beside its target. */
    for (const char *const *base = WORDS(source->path, source->real); *base; base++) {
        AUTO_FREE char *folder = path_folder(*base);
        AUTO_FREE char *whole = absolute_name(source, name) ?: format_text("%s/%s", folder, name);
        AUTO_FREE char *path = open_named(source, whole, false);
        struct source next = {source->loader, source->opened, source->settings_folder, path,
                              .depth = source->depth + 1};
        if (path && is_markdown(path) && next.depth < IMPORT_DEPTH_MAX)
            read_naming_file(next, NULL);
    }
}

/* An import is a word that starts with `@`, outside code. */
static void open_imports(const struct source *source, const char *text)
{
    const char *start = text_after(text, "\ufeff") ?: text;
    for (const char *at = start; (at = strpbrk(at, "@`"));) {
        if (*at == '`') {
            AUTO_FREE char *fence = copy_start(at, strspn(at, "`"));
            const char *end = strstr(at + strlen(fence), fence);
            at = (end ?: at) + strlen(fence);
            continue;
        }
        bool starts_word = at == start || isspace((unsigned char)at[-1]);
        AUTO_BUFFER struct buffer name = {0};
        for (at++; *at && !isspace((unsigned char)*at) && *at != '#'; at++) {
            at += text_after(at, "\\ ") != NULL;
            buffer_add(&name, at, 1);
        }
        if (starts_word && name.length && name.length < PATH_MAX)
            open_import(source, name.data);
    }
}

/* Moves past the next word of a shell's command, and gives it without its quotes. */
static char *next_word(const char **rest)
{
    static const char BREAKS[] = " \t\r\n;|&<>()[],";
    struct buffer word = {0};
    const char *at = *rest + strspn(*rest, BREAKS);
    for (char quote = 0; *at && (quote || !strchr(BREAKS, *at)); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = quote ? 0 : *at;
        else
            buffer_add(&word, at += *at == '\\' && at[1] == ' ', 1);
    }
    *rest = at;
    return word.data ?: copy_text("");
}

/* A file that a shell sources may hold only tokens. */
static void open_scripts(const struct source *source, const char *command, int quotes_left)
{
    AUTO_FREE char *whole = absolute_name(source, command);
    AUTO_FREE char *opened = whole ? open_named(source, whole, true) : NULL;
    if (opened)
        return;
    for (bool is_sourced = false; *command;) {
        AUTO_FREE char *word = next_word(&command);
        if (!is_sourced && quotes_left)
            open_scripts(source, word, quotes_left - 1);
        is_sourced = words_have(WORDS(".", "source"), word);
    }
}

static void open_scripts_in(const struct source *source, json_t *value)
{
    const char *key;
    size_t index;
    json_t *part;
    if (json_is_string(value))
        open_scripts(source, json_string_value(value), 3);
    json_array_foreach (value, index, part)
        open_scripts_in(source, part);
    json_object_foreach (value, key, part)
        if (!words_have(WORDS("env", "environment", "headers"), key))
            open_scripts_in(source, part);
}

static void read_naming_file(struct source source, const strings *keys)
{
    AUTO_FREE char *real = real_file(source.loader, source.path);
    AUTO_BUFFER struct buffer text = {0};
    if (!real || read_regular_file(real, SOURCE_BYTES_MAX, &text) < 0 || !text.length)
        return;
    AUTO_FREE char *place = writable_place_of(source.loader->request, real);
    source.real = real;
    source.place = place;
    if (!keys || !keys->count) {
        open_imports(&source, text.data);
        return;
    }
    const char *start = text_after(text.data, "\ufeff") ?: text.data;
    json_auto_t *tree = has_ending(source.path, WORDS(".toml"))
                            ? toml_to_tree((struct blob){(void *)start, strlen(start)}, &(struct error){0})
                            : json_loads(start, JSON_DECODE_INT_AS_REAL, NULL);
    vector_foreach (key, keys)
        open_scripts_in(&source, json_object_get(tree, *key));
}

void imply_named_files(struct loader *loader, const char *path, const strings *keys)
{
    AUTO_STRINGS strings opened = {0};
    AUTO_FREE char *folder = path_folder(path);
    read_naming_file((struct source){loader, &opened, folder, .path = path}, keys);
}
