/* Reads git's configuration syntax as git does. Includes are listed, not followed. */
#include "lib/base/scan.h"
#include "lib/vet/git/git.h"

struct scanner {
    const char *at;
    const char *end;
    bool ended;
};

/* The end of the text reads as the end of a line. */
static char next(struct scanner *scanner)
{
    if (scanner->at == scanner->end) {
        scanner->ended = true;
        return '\n';
    }
    if (scanner->at[0] == '\r' && scanner->at + 1 < scanner->end && scanner->at[1] == '\n')
        scanner->at++;
    return *scanner->at++;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static bool is_letter(char byte)
{
    return isascii(byte) && isalpha(byte);
}

static bool is_in_key(char byte)
{
    return is_letter(byte) || (byte >= '0' && byte <= '9') || byte == '-';
}

static void add(struct buffer *buffer, char byte)
{
    buffer_add(buffer, &byte, 1);
}

static void skip_line(struct scanner *scanner)
{
    while (next(scanner) != '\n')
        continue;
}

static bool read_subsection(struct scanner *scanner, struct buffer *section)
{
    add(section, '.');
    for (char byte = next(scanner); byte != '"'; byte = next(scanner)) {
        if (byte == '\\')
            byte = next(scanner);
        if (byte == '\n')
            return false;
        add(section, byte);
    }
    return next(scanner) == ']';
}

static bool read_section(struct scanner *scanner, struct buffer *section)
{
    buffer_cut(section, 0);
    char byte = next(scanner);
    for (; is_in_key(byte) || byte == '.'; byte = next(scanner))
        add(section, (char)tolower(byte));
    if (!is_blank(byte))
        return byte == ']' && section->length > 0;
    while (is_blank(byte))
        byte = next(scanner);
    return byte == '"' && read_subsection(scanner, section);
}

static bool read_escape(struct scanner *scanner, struct buffer *value)
{
    static const char WRITTEN[] = "tbn\\\"";
    static const char MEANT[] = "\t\b\n\\\"";
    char byte = next(scanner);
    const char *known = strchr(WRITTEN, byte);
    if (known)
        add(value, MEANT[known - WRITTEN]);
    return known || byte == '\n';
}

static bool read_value(struct scanner *scanner, struct buffer *value)
{
    bool quoted = false;
    size_t kept = 0;
    for (char byte = next(scanner); byte != '\n'; byte = next(scanner)) {
        if (!quoted && (byte == '#' || byte == ';')) {
            skip_line(scanner);
            break;
        }
        if (!quoted && is_blank(byte)) {
            if (value->length > 0)
                add(value, byte);
            continue;
        }
        if (byte == '"')
            quoted = !quoted;
        else if (byte != '\\')
            add(value, byte);
        else if (!read_escape(scanner, value))
            return false;
        kept = value->length;
    }
    buffer_cut(value, kept);
    return !quoted;
}

static bool read_setting(struct scanner *scanner, char byte, const struct buffer *section,
                         git_settings *settings)
{
    AUTO_BUFFER struct buffer key = {0}, value = {0};
    if (section->length > 0)
        buffer_format(&key, "%s.", section->data);
    for (; is_in_key(byte); byte = next(scanner))
        add(&key, (char)tolower(byte));
    while (byte == ' ' || byte == '\t')
        byte = next(scanner);
    if (byte != '\n' && (byte != '=' || !read_value(scanner, &value)))
        return false;
    vector_push(settings, (struct git_setting){TAKE(key.data, NULL), TAKE(value.data, NULL)});
    return true;
}

unsigned git_config_parse(struct blob text, git_settings *settings)
{
    if (text.size == 0)
        return 0;
    const char *start = text.data;
    /* Git would cut a name short there. */
    const char *nul = memchr(start, '\0', text.size);
    if (nul)
        return line_number_at(start, nul);

    struct scanner scanner = {.at = start, .end = start + text.size};
    if (blob_starts_with(text, "\xef\xbb\xbf"))
        scanner.at += 3;
    AUTO_BUFFER struct buffer section = {0};
    while (!scanner.ended) {
        const char *item = scanner.at;
        char byte = next(&scanner);
        if (byte == '\n' || is_blank(byte))
            continue;
        if (byte == '#' || byte == ';')
            skip_line(&scanner);
        else if (byte == '[' ? !read_section(&scanner, &section)
                             : !is_letter(byte) || !read_setting(&scanner, byte, &section, settings))
            return line_number_at(start, item);
    }
    return 0;
}

void git_settings_add(git_settings *settings, const char *key, const char *value)
{
    vector_push(settings, (struct git_setting){copy_text(key), copy_text(value)});
}

void git_settings_clear(git_settings *settings)
{
    vector_foreach (setting, settings) {
        free(setting->key);
        free(setting->value);
    }
    free(settings->items);
    *settings = (git_settings){0};
}

bool git_settings_equal(const struct git_setting *one, const struct git_setting *other)
{
    return strcmp(one->key, other->key) == 0 &&
           (one->value && other->value ? strcmp(one->value, other->value) == 0 : one->value == other->value);
}

bool git_settings_have(const git_settings *settings, const struct git_setting *wanted)
{
    vector_foreach (setting, settings)
        if (git_settings_equal(setting, wanted))
            return true;
    return false;
}

bool git_is_false(const struct git_setting *setting)
{
    return setting->value && fnmatch("?(false|no|off|0)", setting->value, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}
