#include "lib/compiled_policy/gates.h"

/* What follows `word` and `separator` at the start of `text`, or NULL. */
static const char *after(const char *text, const char *word, char separator)
{
    size_t length = strlen(word);
    return text && !strncmp(text, word, length) && text[length] == separator ? text + length + 1 : NULL;
}

static const char *value_in(const char *setting, const char *section, const char *key)
{
    const char *rest = after(setting, section, '.');
    return key ? after(rest, key, '=') : rest;
}

void gates_add(strings *gates, const char *section, const char *key, const char *value)
{
    vector_push(gates, format_text("%s.%s=%s", section, key, value));
}

void gates_remove(strings *gates, const char *section, const char *key)
{
    size_t kept = 0;
    vector_foreach (setting, gates) {
        if (value_in(*setting, section, key))
            free(*setting);
        else
            gates->items[kept++] = *setting;
    }
    gates->count = kept;
}

const char *gates_value(const strings *gates, const char *section, const char *key)
{
    const char *value = NULL;
    for (size_t i = 0; !value && i < gates->count; i++)
        value = value_in(gates->items[i], section, key);
    return value;
}

strings gates_values(const strings *gates, const char *section, const char *key)
{
    strings values = {0};
    vector_foreach (setting, gates) {
        const char *value = value_in(*setting, section, key);
        if (value)
            vector_push(&values, copy_text(value));
    }
    return values;
}

bool gates_switch(const strings *gates, const char *section, const char *key)
{
    return !strcmp(gates_value(gates, section, key) ?: "", "true");
}

strings gates_for_inside(const strings *gates)
{
    strings told = {0};
    vector_foreach (setting, gates) {
        const char *dot = memrchr(*setting, '.', strcspn(*setting, "="));
        for (const char *const *key = WORDS("wait", "refuse", "ask", "commands", "options", "start");
             dot && *key; key++)
            if (after(dot + 1, *key, '='))
                vector_push(&told, copy_text(*setting));
    }
    return told;
}

/* Options are what makes a program run other code, or print its environment. */
static bool adds_only(const strings *options, const strings *argv, size_t first)
{
    for (size_t i = first; i < argv->count; i++) {
        AUTO_FREE char *name = copy_start(argv->items[i], strcspn(argv->items[i], "="));
        if (name[0] == '-' && !strings_have(options, name))
            return false;
    }
    return true;
}

bool secret_permits(const strings *gates, const char *section, const strings *argv)
{
    AUTO_STRINGS strings commands = gates_values(gates, section, "commands");
    AUTO_STRINGS strings options = gates_values(gates, section, "options");
    vector_foreach (command, &commands) {
        AUTO_STRINGS strings words = split_words(*command);
        size_t same = 0;
        while (same < words.count && same < argv->count && !strcmp(words.items[same], argv->items[same]))
            same++;
        if (same && same == words.count && adds_only(&options, argv, same))
            return true;
    }
    return false;
}
