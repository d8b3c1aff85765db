/*
 * One pass over the words of a text, in which a NUL parts arguments. At each word, the rules below may name
 * a span to hide. They work alike on a list of arguments and on a script given to `sh -c`.
 */
#include "lib/redact/redact.h"

struct span {
    const char *start;
    const char *end;
};

struct word_scan {
    const char *start;
    const char *end;
    struct span word;
    struct span previous;
    const char *url_end;  /* of the last URL seen */
    char password_option; /* the letter that takes a password, for the program last named */
};

static const struct span NOTHING;

static size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool is(struct span span, const char *word)
{
    return span_length(span) == strlen(word) && !strncasecmp(span.start, word, span_length(span));
}

static bool follows(const struct word_scan *scan, const char *at, const char *text)
{
    return (size_t)(scan->end - at) >= strlen(text) && !memcmp(at, text, strlen(text));
}

/* The first byte that is one of `stops`, or that ends the argument. */
static const char *find(const struct word_scan *scan, const char *at, const char *stops)
{
    while (at < scan->end && !strchr(stops, *at))
        at++;
    return at;
}

static const char *pass(const struct word_scan *scan, const char *at, const char *bytes)
{
    while (at < scan->end && *at && strchr(bytes, *at))
        at++;
    return at;
}

static bool starts_argument(const struct word_scan *scan, const char *at)
{
    return at == scan->start || !at[-1];
}

/* Up to its closing quote if it has one, else up to one of `stops`. */
static struct span value_at(const struct word_scan *scan, const char *at, const char *stops)
{
    if (follows(scan, at, "\\\""))
        return (struct span){at + 2, find(scan, at + 2, "\\")};
    if (follows(scan, at, "\""))
        return (struct span){at + 1, find(scan, at + 1, "\"")};
    if (follows(scan, at, "'"))
        return (struct span){at + 1, find(scan, at + 1, "'")};
    return (struct span){at, find(scan, at, stops)};
}

/* A URL's parameter of this length is taken for a secret, whatever its name. */
#define LONG_PARAMETER 20
#define WORD_STOPS " \t\n\"';&|"

/* The argument after this word, or the next word of a script. */
static struct span next_value(const struct word_scan *scan)
{
    const char *at = scan->word.end;
    if (at < scan->end && !*at)
        return (struct span){at + 1, find(scan, at + 1, "")};
    const char *value = pass(scan, at, " \t");
    return value > at ? value_at(scan, value, WORD_STOPS) : NOTHING;
}

/* scheme://USER:PASSWORD@host */
static struct span url_login(struct word_scan *scan)
{
    if (!follows(scan, scan->word.end, "://"))
        return NOTHING;
    const char *start = scan->word.end + 3;
    if (start > scan->url_end)
        scan->url_end = find(scan, start, " \t\n\"'");
    const char *end = find(scan, start, " \t\n\"'/?#");
    const char *colon = follows(scan, start, "[") ? NULL : memchr(start, ':', (size_t)(end - start));
    const char *at = memrchr(start, '@', (size_t)(end - start));
    /* What follows the colon is no port, so it is a password with a slash in it. */
    if (!at && colon && pass(scan, colon + 1, "0123456789") < end)
        at = memrchr(end, '@', (size_t)(scan->url_end - end));
    bool ssh_user = !colon && memmem(scan->word.start, span_length(scan->word), "ssh", 3);
    return at && !ssh_user ? (struct span){start, at} : NOTHING;
}

/* NAME=VALUE, --name=VALUE, ?name=VALUE, "name": "VALUE" and Name: VALUE */
static struct span named_value(struct word_scan *scan)
{
    struct span name = scan->word;
    const char *sign = pass(scan, name.end, "\\\"'");
    if (!follows(scan, sign, "=") && !follows(scan, sign, ":"))
        return NOTHING;
    bool secret = name_is_secret(name.start, span_length(name));
    if (*sign == '=' && name.start < scan->url_end && strchr("?&#", name.start[-1])) {
        struct span value = value_at(scan, sign + 1, WORD_STOPS "#");
        return secret || is(name, "code") || span_length(value) >= LONG_PARAMETER ? value : NOTHING;
    }
    if (!secret || follows(scan, sign, "://"))
        return NOTHING;
    if (*sign == ':')
        return value_at(scan, pass(scan, sign + 1, " "), "\n\"'");
    bool whole_argument = starts_argument(scan, name.start) && !is(scan->previous, "-c");
    return value_at(scan, sign + 1, whole_argument ? "" : WORD_STOPS);
}

/* --token VALUE, Bearer VALUE and `config set token VALUE` */
static struct span announced_value(struct word_scan *scan)
{
    struct span name = scan->word;
    bool setting = *name.start == '-' || *name.start == '_' || is(scan->previous, "set");
    if (!is(name, "bearer") && !(setting && name_is_secret(name.start, span_length(name))))
        return NOTHING;
    struct span value = next_value(scan);
    return value.start && follows(scan, value.start, "--") ? NOTHING : value;
}

/* -u user:PASSWORD, but not the numbers of `docker run -u 1000:1000` */
static struct span user_password(struct word_scan *scan)
{
    struct span word = scan->word;
    struct span value;
    if (is(word, "-u") || is(word, "--user") || is(word, "--proxy-user"))
        value = follows(scan, word.end, "=") ? value_at(scan, word.end + 1, WORD_STOPS) : next_value(scan);
    else if (follows(scan, word.start, "-u") && follows(scan, word.end, ":"))
        value = value_at(scan, word.end, WORD_STOPS);
    else
        return NOTHING;
    const char *colon = value.start ? memchr(value.start, ':', span_length(value)) : NULL;
    if (!colon || follows(scan, colon, "://") || pass(scan, value.start, "0123456789:") >= value.end)
        return NOTHING;
    /* Some services take a key as the user's name, with no password. */
    return colon + 1 == value.end ? (struct span){value.start, colon} : (struct span){colon + 1, value.end};
}

/* mysql -pPASSWORD and docker login -p PASSWORD */
static struct span short_option_value(struct word_scan *scan)
{
    struct span word = scan->word;
    char letter = password_option_of(word.start, span_length(word));
    if (letter)
        scan->password_option = letter;
    if (!scan->password_option || !follows(scan, word.start, (char[]){'-', scan->password_option, '\0'}))
        return NOTHING;
    scan->password_option = '\0';
    if (find(scan, word.start + 2, " \t") == word.start + 2)
        return next_value(scan);
    return value_at(scan, word.start + 2, starts_argument(scan, word.start) ? "" : WORD_STOPS);
}

static struct span private_key(struct word_scan *scan)
{
    if (!is(scan->word, "KEY-----") || !is(scan->previous, "PRIVATE"))
        return NOTHING;
    return (struct span){scan->word.end, find(scan, scan->word.end, "\"'")};
}

static struct span known_token(struct word_scan *scan)
{
    size_t prefix = token_prefix_length(scan->word.start, span_length(scan->word));
    return prefix ? (struct span){scan->word.start + prefix, scan->word.end} : NOTHING;
}

static struct span random_word(struct word_scan *scan)
{
    return looks_random(scan->word.start, span_length(scan->word)) ? scan->word : NOTHING;
}

typedef struct span (*redact_rule)(struct word_scan *scan);
static const redact_rule COMMAND_RULES[] = {
    known_token, url_login,   named_value, announced_value, user_password, short_option_value,
    private_key, random_word, NULL,
};
/* In a path or a host's name, the other rules would hide what the reader needs. */
static const redact_rule TARGET_RULES[] = {known_token, NULL};

static bool is_word_byte(char byte)
{
    return (unsigned)((byte | 0x20) - 'a') < 26 || (unsigned)(byte - '0') < 10 || byte == '_' ||
           byte == '-' || byte == '.' || byte == '+';
}

static void redact_by(const redact_rule *rules, const char *text, size_t length, struct buffer *redacted)
{
    struct word_scan scan = {.start = text, .end = text + length, .url_end = text};
    const char *copied = text;
    for (const char *at = text; at < scan.end;) {
        if (!is_word_byte(*at)) {
            at++;
            continue;
        }
        scan.previous = scan.word;
        scan.word.start = at;
        while (at < scan.end && is_word_byte(*at))
            at++;
        scan.word.end = at;

        struct span secret = NOTHING;
        for (const redact_rule *rule = rules; *rule && !span_length(secret); rule++)
            secret = (*rule)(&scan);
        if (!span_length(secret))
            continue;
        buffer_add(redacted, copied, (size_t)(secret.start - copied));
        buffer_add_text(redacted, REDACTED);
        at = copied = secret.end;
    }
    buffer_add(redacted, copied, (size_t)(scan.end - copied));
}

void redact_text(const char *text, struct buffer *redacted)
{
    redact_by(COMMAND_RULES, text, strlen(text), redacted);
}

void redact_arguments(const char *argv, size_t length, struct buffer *redacted)
{
    redact_by(COMMAND_RULES, argv, length, redacted);
    if (length && argv[length - 1])
        buffer_add(redacted, "", 1);
}

void redact_event(struct event *event, struct buffer *storage)
{
    event->target = event->target ?: "";
    bool prose = event->kind == KIND_SANDBOX || event->kind == KIND_POLICY || strstr(event->target, "://");
    struct {
        const char **text;
        const redact_rule *rules;
        size_t offset;
    } fields[] = {
        {&event->target, prose ? COMMAND_RULES : TARGET_RULES, 0},
        {&event->detail, COMMAND_RULES, 0},
        {&event->exe, TARGET_RULES, 0},
        {&event->interpreter, TARGET_RULES, 0},
        {&event->cwd, TARGET_RULES, 0},
    };
    buffer_cut(storage, 0);
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i].offset = storage->length;
        if (*fields[i].text)
            redact_by(fields[i].rules, *fields[i].text, strlen(*fields[i].text) + 1, storage);
    }
    if (event->argv) {
        size_t start = storage->length;
        redact_arguments(event->argv, event->argv_length, storage);
        event->argv = storage->data + start;
        event->argv_length = (uint32_t)(storage->length - start);
    }
    /* Only now, because the storage moves as it grows. */
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (*fields[i].text)
            *fields[i].text = storage->data + fields[i].offset;
}
