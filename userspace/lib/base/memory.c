#include "lib/base/base.h"

static void *present(void *memory)
{
    if (!memory) {
        fputs("agentguard: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return present(reallocarray(memory, count ? count : 1, size));
}

char *copy_text(const char *text)
{
    return present(strdup(text));
}

char *copy_start(const char *text, size_t length)
{
    return present(strndup(text, length));
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return present(length < 0 ? NULL : text);
}

void strings_clear(strings *list)
{
    vector_foreach (text, list)
        free(*text);
    free(list->items);
    *list = (strings){0};
}

strings strings_copy(const strings *list)
{
    strings copy = {0};
    vector_foreach (text, list)
        vector_push(&copy, copy_text(*text));
    return copy;
}

bool strings_have(const strings *list, const char *text)
{
    vector_foreach (item, list) {
        if (strcmp(*item, text) == 0)
            return true;
    }
    return false;
}

strings split_words(const char *text)
{
    strings words = {0};
    for (int length; *(text += strspn(text, " \t")); text += length) {
        length = (int)strcspn(text, " \t");
        vector_push(&words, format_text("%.*s", length, text));
    }
    return words;
}

bool words_have(const char *const words[], const char *text)
{
    while (*words && strcmp(*words, text) != 0)
        words++;
    return *words;
}
