#include "lib/policy/read/expand.h"

#define WILDCARDS "*?{"
#define SPECIAL "*?{},\\"
/* Claude Code cuts a project folder's name here, and adds a hash of its own. */
#define DASHED_MAX 200

struct expansion {
    const struct places *places;
    bool pattern;
    struct buffer out;
    struct error *error;
};

static void add_literal(struct buffer *out, const char *text)
{
    for (;;) {
        size_t plain = strcspn(text, SPECIAL);
        buffer_add(out, text, plain);
        if (!text[plain])
            return;
        buffer_add(out, (char[]){'\\', text[plain]}, 2);
        text += plain + 1;
    }
}

char *pattern_of_path(const char *path)
{
    struct buffer out = {0};
    add_literal(&out, path);
    return out.data;
}

char *path_of_pattern(const char *pattern)
{
    AUTO_FREE char *path = copy_text(pattern);
    char *end = path;
    for (const char *at = pattern; *at; at++) {
        if (strchr(WILDCARDS, *at))
            return NULL;
        if (*at == '\\' && at[1])
            at++;
        *end++ = *at;
    }
    *end = '\0';
    return TAKE(path, NULL);
}

static void add_value(struct expansion *expansion, const char *value)
{
    if (expansion->pattern)
        add_literal(&expansion->out, value);
    else
        buffer_add_text(&expansion->out, value);
}

/* One dash for each UTF-16 unit that is not an ASCII letter or digit. */
static void add_dashed(struct expansion *expansion, const char *value)
{
    size_t start = expansion->out.length;
    for (const unsigned char *byte = (const unsigned char *)value; *byte; byte++) {
        if (*byte < 0x80 && isalnum(*byte))
            buffer_add(&expansion->out, byte, 1);
        else if (*byte < 0x80 || *byte >= 0xc0)
            buffer_add_text(&expansion->out, *byte >= 0xf0 ? "--" : "-");
    }
    if (expansion->out.length - start > DASHED_MAX) {
        buffer_cut(&expansion->out, start + DASHED_MAX);
        buffer_add_text(&expansion->out, "-*");
    }
}

/* Gemini CLI's name for a project: the last name in lower case, with a dash for each run of other bytes. */
static void add_slug(struct expansion *expansion, const char *value)
{
    size_t start = expansion->out.length;
    bool gap = false;
    for (const char *at = basename(value); *at; at++) {
        bool plain = isalnum((unsigned char)*at);
        if (plain)
            buffer_format(&expansion->out, "%s%c", gap && expansion->out.length > start ? "-" : "",
                          tolower(*at));
        gap = !plain;
    }
    buffer_add_text(&expansion->out, expansion->out.length > start ? "" : "project");
}

/* Our own names come first, so that the caller's environment cannot move a rule that uses them. */
static const char *look_up(const struct places *places, const char *name)
{
    const struct {
        const char *name;
        const char *value;
    } own[] = {
        {"HOME", places->home},
        {"WORKSPACE", places->workspace},
        {"USER", places->user},
        {"UID", places->uid},
        {"CACHE", places->cache},
        {"AGENTGUARD_STATE", places->own_state},
        {"GIT_COMMON", places->git_common},
        {"PWD", places->request->directory},
    };
    for (size_t index = 0; index < COUNT_OF(own); index++) {
        if (strcmp(own[index].name, name) == 0)
            return own[index].value;
    }
    return request_variable(places->request, name);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static int add_text(struct expansion *expansion, const char *text);

/* `*text` is at the dollar sign, and moves past the variable. */
static int add_variable(struct expansion *expansion, const char **text)
{
    bool braced = (*text)[1] == '{';
    const char *start = *text + 1 + braced;
    const char *rest = start + name_length(start);
    AUTO_FREE char *name = strndup(start, rest - start);
    AUTO_FREE char *modifier = strndup(rest, braced ? strcspn(rest, "}") : 0);
    if (!name || !modifier)
        return fail(expansion->error, ENOMEM, "out of memory");
    bool fallback = strncmp(modifier, ":-", 2) == 0;
    bool dashed = strcmp(modifier, ":dashed") == 0;
    bool slug = strcmp(modifier, ":slug") == 0;
    if (!*name || (braced && !rest[strlen(modifier)]) || (*modifier && !fallback && !dashed && !slug))
        return fail(expansion->error, EINVAL, "write a variable as $NAME, ${NAME} or ${NAME:-fallback}");
    *text = rest + strlen(modifier) + braced;

    const char *value = look_up(expansion->places, name);
    if (!value && fallback)
        return add_text(expansion, modifier + 2);
    if (!value)
        return fail(expansion->error, ENOENT, "%s", name);
    if (dashed)
        add_dashed(expansion, value);
    else if (slug)
        add_slug(expansion, value);
    else
        add_value(expansion, value);
    return 0;
}

static int add_text(struct expansion *expansion, const char *text)
{
    if (text[0] == '~' && (text[1] == '/' || !text[1])) {
        add_value(expansion, expansion->places->home ?: "/");
        text++;
    }
    for (;;) {
        size_t plain = strcspn(text, "$\\");
        buffer_add(&expansion->out, text, plain);
        text += plain;
        if (!*text)
            return 0;
        if (*text == '\\' && !text[1])
            return fail(expansion->error, EINVAL,
                        "a backslash at the end escapes nothing; remove or double it");
        if (*text == '\\') {
            bool needed = expansion->pattern && strchr(SPECIAL, text[1]);
            buffer_add(&expansion->out, text + !needed, 1 + needed);
            text += 2;
        } else if (text[1] != '{' && name_length(text + 1) == 0) {
            buffer_add(&expansion->out, text++, 1);
        } else {
            TRY(add_variable(expansion, &text));
        }
    }
}

int expand_value(const struct places *places, const char *text, char **value, struct error *error)
{
    struct expansion expansion = {.places = places, .error = error};
    int result = add_text(&expansion, text);
    if (result < 0)
        buffer_free(&expansion.out);
    else
        *value = expansion.out.data;
    return result;
}

static int check_braces(const char *pattern, struct error *error)
{
    int depth = 0;
    for (const char *at = pattern; depth >= 0 && (at = strpbrk(at, "{}\\")); at++) {
        if (*at == '\\')
            at++;
        else
            depth += *at == '{' ? 1 : -1;
    }
    if (depth)
        return fail(error, EINVAL, "its braces do not pair up; write \\{ or \\} for a brace in a name");
    return 0;
}

/* In place, since the result is never longer. */
static int remove_dots(char *pattern, struct error *error)
{
    char *end = pattern;
    for (const char *name = pattern; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        if (length == 2 && name[0] == '.' && name[1] == '.') {
            *end = '\0';
            AUTO_FREE char *literal = path_of_pattern(pattern);
            if (!literal)
                return fail(error, EINVAL, "\"..\" cannot follow a wildcard or a brace");
            end = strrchr(pattern, '/') ?: pattern;
        } else if (length != 1 || name[0] != '.') {
            *end++ = '/';
            end = (char *)memmove(end, name, length) + length;
        }
        name += length;
    }
    if (end == pattern)
        *end++ = '/';
    *end = '\0';
    return 0;
}

int expand_pattern(const struct places *places, const char *text, char **pattern, struct error *error)
{
    if (text[0] == '~' && isalpha((unsigned char)text[1]))
        return fail(error, EINVAL,
                    "only ~/ is known; write the home out, or ./~ for a name that starts with ~");
    if (text[0] == '{' && (strstr(text, ",/") || strstr(text, ",~/") || strchr("/~", text[1])))
        return fail(error, EINVAL,
                    "a path that starts with a brace lies in the workspace; list these one by one");
    struct expansion expansion = {.places = places, .pattern = true, .error = error};
    int result = add_text(&expansion, text);
    AUTO_FREE char *expanded = expansion.out.data;
    if (result < 0)
        return result;
    if (expanded[0] != '/') {
        AUTO_FREE char *relative = expanded;
        AUTO_FREE char *workspace = pattern_of_path(places->workspace);
        expanded = format_text("%s/%s", workspace, relative);
    }
    if (strlen(expanded) >= 2 * PATH_MAX)
        return fail(error, EINVAL, "it expands to more than %d bytes", 2 * PATH_MAX - 1);
    result = check_braces(expanded, error);
    if (result == 0)
        result = remove_dots(expanded, error);
    if (result == 0)
        *pattern = TAKE(expanded, NULL);
    return result;
}
