/* Turns a path as it was written into the absolute pattern of a rule. */
#include "lib/policy/read/loader.h"
#include "lib/vet/git/git.h"

#define SPECIAL "*?{},\\"
/* Claude Code cuts a project folder's name here, and adds a hash of its own. */
#define DASHED_MAX 200

struct expansion {
    const struct places *places;
    bool pattern;
    struct buffer out;
    struct error *error;
};

static void add_value(struct expansion *expansion, const char *value)
{
    (expansion->pattern ? pattern_add_literal : buffer_add_text)(&expansion->out, value);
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
        {"WORKSPACE", places->base},
        {"USER", places->user},
        {"UID", places->uid},
        {"CACHE", places->cache},
        {"AGENTGUARD_TEMP", places->temp},
        {"AGENTGUARD_STATE", places->own_state},
        {"GIT_COMMON", places->git_common},
        {"PWD", places->request->directory},
    };
    for (size_t index = 0; index < COUNT_OF(own); index++)
        if (strcmp(own[index].name, name) == 0)
            return own[index].value;
    return request_variable(places->request, name);
}

/* A list that the git vetters know too stands for its words with commas between them, as in braces. */
static bool add_list(struct buffer *out, const char *name)
{
    const char *const *words = !strcmp(name, "GIT_LFS_HOOKS")        ? GIT_LFS_HOOKS
                               : !strcmp(name, "GIT_NO_PUSH")        ? GIT_NO_PUSH
                               : !strcmp(name, "GIT_ORDINARY_NAMES") ? GIT_ORDINARY_NAMES
                                                                     : NULL;
    for (const char *const *word = words; word && *word; word++)
        buffer_format(out, "%s%s", word == words ? "" : ",", *word);
    return words;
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
    AUTO_FREE char *name = copy_start(start, rest - start);
    AUTO_FREE char *modifier = copy_start(rest, braced ? strcspn(rest, "}") : 0);
    const char *fallback = text_after(modifier, ":-");
    bool dashed = strcmp(modifier, ":dashed") == 0;
    bool slug = strcmp(modifier, ":slug") == 0;
    if (!*name || (braced && !rest[strlen(modifier)]) || (*modifier && !fallback && !dashed && !slug))
        return fail(expansion->error, EINVAL, "write a variable as $NAME, ${NAME} or ${NAME:-fallback}");
    *text = rest + strlen(modifier) + braced;

    if (add_list(&expansion->out, name))
        return 0;
    const char *value = look_up(expansion->places, name);
    if (!value && fallback)
        return add_text(expansion, fallback);
    if (!value)
        return fail(expansion->error, ENOENT, "%s", name);
    (dashed ? add_dashed : slug ? add_slug : add_value)(expansion, value);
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

static bool braces_pair_up(const char *pattern)
{
    int depth = 0;
    for (const char *at = pattern; depth >= 0 && (at = strpbrk(at, "{}\\")); at += *at == '\\' ? 2 : 1)
        depth += (*at == '{') - (*at == '}');
    return depth == 0;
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
    AUTO_FREE char *written = expansion.out.data;
    if (result < 0)
        return result;
    AUTO_FREE char *workspace = written[0] == '/' ? NULL : pattern_of_path(places->base);
    AUTO_FREE char *expanded = workspace ? path_from(workspace, written) : TAKE(written, NULL);
    if (strlen(expanded) >= 2 * PATH_MAX)
        return fail(error, EINVAL, "it expands to more than %d bytes", 2 * PATH_MAX - 1);
    if (!braces_pair_up(expanded))
        return fail(error, EINVAL, "its braces do not pair up; write \\{ or \\} for a brace in a name");
    if (!pattern_remove_dots(expanded))
        return fail(error, EINVAL, "\"..\" cannot follow a wildcard or a brace");
    *pattern = *expanded ? TAKE(expanded, NULL) : copy_text("/");
    return 0;
}
