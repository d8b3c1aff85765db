
#include "lib/vet/settings.h"

/*
 * JavaScript writes half of a surrogate pair when it cuts text inside an emoji, and Jansson refuses that.
 * Trees are only compared, so each surrogate is read as a private-use character instead.
 */
static void move_surrogates(char *text, size_t length)
{
    for (size_t at = 0; at + 3 < length; at++) {
        if (text[at] != '\\')
            continue;
        at++;
        if (text[at] == 'u' && (text[at + 1] | 0x20) == 'd' && text[at + 2] >= '8')
            text[at + 1] = 'e';
    }
}

json_t *settings_from_json(struct blob text, struct error *error)
{
    if (!text.size)
        return json_object();
    AUTO_FREE char *copy = memcpy(allocate(text.size, 1), text.data, text.size);
    move_surrogates(copy, text.size);
    json_error_t problem;
    json_t *tree = json_loadb(copy, text.size,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &problem);
    if (json_is_object(tree))
        return tree;
    /* Jansson's own words quote the text, which may hold a token. */
    fail(error, EINVAL, "not a plain JSON object with each key once (line %d)", tree ? 1 : problem.line);
    json_decref(tree);
    return NULL;
}
