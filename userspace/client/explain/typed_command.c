#include "client/explain/typed_command.h"

static void end_word(strings *words, struct buffer *word)
{
    if (word->length)
        vector_push(words, copy_text(word->data));
    buffer_cut(word, 0);
}

static void add_script(strings *words, const char *script)
{
    AUTO_BUFFER struct buffer word = {0};
    char quote = 0;
    vector_push(words, copy_text(""));
    for (const char *at = script; *at; at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? 0 : *at;
        } else if (quote || !strchr(" \t\r\n<>;|&()`", *at)) {
            buffer_add(&word, at, 1);
        } else {
            end_word(words, &word);
            if (strchr("\n;|&()`", *at))
                vector_push(words, copy_text(""));
        }
    }
    end_word(words, &word);
}

strings typed_words(char *const argv[])
{
    strings words = {0};
    vector_push(&words, copy_text(""));
    for (size_t at = 0; argv && argv[at]; at++) {
        if (at && fnmatch("-*([a-z])c", argv[at - 1], FNM_EXTMATCH) == 0)
            add_script(&words, argv[at]);
        else if (*argv[at])
            vector_push(&words, copy_text(argv[at]));
    }
    return words;
}

strings typed_arguments(const strings *words, const char *program)
{
    strings arguments = {0};
    bool follows = false;
    vector_foreach (word, words) {
        if (follows && **word)
            vector_push(&arguments, copy_text(*word));
        else
            follows = **word && strcmp(basename(*word), program) == 0;
    }
    return arguments;
}

bool typed_starts(const strings *words, const char *program)
{
    for (size_t at = 1; at < words->count; at++)
        if (!*words->items[at - 1] && strcmp(basename(words->items[at]), program) == 0)
            return true;
    return false;
}

bool typed_mentions(const strings *words, const char *text)
{
    vector_foreach (word, words)
        if (strstr(*word, text))
            return true;
    return false;
}
