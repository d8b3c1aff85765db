#include "lib/policy/registries/filter.h"

#include <fnmatch.h>

#include "lib/base/scan.h"
#include "lib/redact/redact.h"

/* In the place of a part of a path, so that the request fails and shows why. */
#define WITHHELD "token-withheld"
#define SPACES " \t\n"
#define NAME_BYTES_MAX 512
#define HEX_TOKEN_MIN 32
#define SHORT_TOKEN_MIN 12

/* Of a URL, from after its "://". A comma or a bar may be in a password, so it ends one only before the next.
 */
static size_t url_length(const char *start)
{
    size_t length = strcspn(start, SPACES "\"");
    const char *next = memmem(start, length, "://", strlen("://"));
    while (next && next > start && !strchr(",|", *next))
        next--;
    return next && next > start ? (size_t)(next - start) : length;
}

/* Where the host starts. A password may hold a slash, and a path an "@", as that of npm's scopes does. */
static const char *after_user(const char *start, const char *end)
{
    const char *path = start + MIN(strcspn(start, "/?#"), (size_t)(end - start));
    const char *sign = memrchr(start, '@', path - start), *colon = memrchr(start, ':', path - start);
    bool has_port = colon && colon + 1 < path && colon + 1 + strspn(colon + 1, "0123456789") == path;
    if (!sign && colon && !has_port && *start != '[')
        sign = memrchr(start, '@', end - start);
    return sign ? sign + 1 : start;
}

/* Some services' tokens are too short or too plain to look random, but have a fixed place in the path. */
static bool is_in_place_of_token(const char *before, const char *part, size_t length)
{
    AUTO_FREE char *previous = copy_start(before, part - before), *word = copy_start(part, length);
    if (words_have(WORDS("auth/", "priv/"), previous))
        return length >= HEX_TOKEN_MIN && strspn(word, "0123456789abcdefABCDEF-") == length;
    /* The name of an account, which may stand there too, has no capital. */
    return fnmatch("@(*.fury.io|dl.cloudsmith.io)/", previous, FNM_EXTMATCH) == 0 &&
           length >= SHORT_TOKEN_MIN && strpbrk(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

char *without_url_secrets(const char *text)
{
    struct buffer out = {0};
    for (const char *start; (start = strstr(text, "://"));) {
        bool is_ssh = start - text >= 3 && text_after(start - 3, "ssh");
        start += strlen("://");
        buffer_add(&out, text, start - text);
        const char *end = start + url_length(start), *at = after_user(start, end);
        /* The "git" of ssh://git@host is no secret. */
        if (is_ssh && !memchr(start, ':', at - start))
            at = start;
        for (const char *before = NULL; at < end && *at != '?';) {
            size_t length = MIN(strcspn(at, "/?"), (size_t)(end - at));
            bool is_token = before && (looks_random(at, length) || token_prefix_length(at, length) ||
                                       is_in_place_of_token(before, at, length));
            buffer_add(&out, is_token ? WITHHELD : at, is_token ? strlen(WITHHELD) : length);
            before = TAKE(at, at + length);
            if (at < end && *at == '/')
                buffer_add(&out, at++, 1);
        }
        text = end;
    }
    buffer_add_text(&out, text);
    return out.data;
}

static strings urls_in(const char *text)
{
    strings urls = {0};
    for (const char *mark; (mark = strstr(text, "://"));) {
        const char *start = mark;
        while (start > text && isalnum((unsigned char)start[-1]))
            start--;
        text = mark + strcspn(mark, SPACES "\",|");
        vector_push(&urls, copy_start(start, text - start));
    }
    return urls;
}

/* The sandbox will not have the variable. One that is unset is left for the tool to judge. */
static char *with_variables(const struct filter *filter, const char *text, bool *had_secret)
{
    struct buffer out = {0};
    const char *prefix = filter->request ? filter->tool->variables : NULL, *start, *end;
    for (; prefix && (start = strstr(text, "${")) && (end = strchr(start, '}')); text = end + 1) {
        const char *inner = text_after(start + 2, prefix) ?: end;
        AUTO_FREE char *name = copy_start(inner, strcspn(inner, ":-?}"));
        const char *value = request_variable(filter->request, name), *rest = inner + strlen(name);
        bool is_secret = name_is_secret(name, strlen(name));
        *had_secret |= is_secret;
        buffer_add(&out, text, start - text);
        if (value || is_secret)
            buffer_add_text(&out, is_secret ? WITHHELD : value);
        else if (scan_past(&rest, ":-") || scan_past(&rest, "-"))
            buffer_add(&out, rest, end - rest);
        else
            buffer_add(&out, start, end + 1 - start);
    }
    buffer_add_text(&out, text);
    return out.data;
}

static bool row_fits(const struct kept *row, const char *path)
{
    for (const char *name = row->names; *name; name += strspn(name, " ")) {
        size_t length = strcspn(name, " ");
        bool is_tree = name[length - 1] == '/';
        char pattern[NAME_BYTES_MAX];
        *(char *)mempcpy(stpcpy(pattern, row->section), name, length - is_tree) = '\0';
        bool may_fit = *pattern == '*' || tolower(*pattern) == tolower((unsigned char)*path);
        if (may_fit &&
            fnmatch(pattern, path, FNM_PATHNAME | FNM_CASEFOLD | (is_tree ? FNM_LEADING_DIR : 0)) == 0)
            return true;
        name += length;
    }
    return false;
}

static void note_change(struct filter *filter, const struct rc_node *node)
{
    filter->first_change = filter->first_change ?: node->line;
}

/* `url` says whom it is for, if it has "//" before one host. */
static void note_secret(struct filter *filter, const struct rc_node *node, const char *url)
{
    const char *host = strstr(url, "//");
    host = host && !strstr(host + 2, "://") ? host : NULL;
    note_change(filter, node);
    vector_push(
        &filter->secrets,
        (struct withheld){host ? copy_start(host + 2, strcspn(host + 2, "/:,| ")) : NULL, node->line});
}

bool holds_secret(const char *text)
{
    /* Oracle's URLs have USER/PASSWORD@HOST with no slashes before it. */
    if (fnmatch("*jdbc:oracle:*:?*/?*@*", text, 0) == 0)
        return true;
    if (strstr(text, "-----BEGIN "))
        return strstr(text, "PRIVATE KEY");
    AUTO_BUFFER struct buffer redacted = {0};
    redact_text(text, &redacted);
    return strcmp(redacted.data ?: "", text) != 0;
}

static void add_finding(struct filter *filter, enum meaning meaning, struct rc_node *node, char *text)
{
    vector_push(&filter->findings, (struct finding){meaning, text, node});
}

static void find_proxy(struct filter *filter, const struct rc_node *parent, struct rc_node *node)
{
    size_t length = strlen(node->name);
    bool is_host = length >= 4 && strcasecmp(node->name + length - 4, "host") == 0;
    AUTO_FREE char *port_name =
        is_host ? format_text("%.*s%s", (int)length - 4, node->name, length > 4 ? "Port" : "port") : NULL;
    const struct rc_node *port = port_name ? rc_find(parent, port_name) : NULL;
    add_finding(filter, PROXY, node,
                format_text("%s%s%s", node->text, port ? ":" : "", port ? port->text : ""));
}

static void find_meaning(struct filter *filter, enum meaning meaning, const struct rc_node *parent,
                         struct rc_node *node)
{
    const struct rc_node *blocked = rc_find(parent, "blocked");
    if (meaning == REGISTRY && !(blocked && strcmp(blocked->text, "true") == 0)) {
        AUTO_STRINGS strings urls = urls_in(node->text);
        vector_foreach (url, &urls)
            add_finding(filter, REGISTRY, node, copy_text(*url));
    } else if (meaning == PROXY && *node->text) {
        find_proxy(filter, parent, node);
    } else if (meaning >= LOCAL_PATH && meaning <= TRUST_STORE && node->type == RC_TEXT &&
               !words_have(WORDS("", "null", "NONE"), node->text) && !strstr(node->text, "://")) {
        const char *in_home = text_after(node->text, "~/");
        rc_set_text(node, path_from(in_home ? filter->home : filter->folder, in_home ?: node->text));
        add_finding(filter, meaning, node, copy_text(node->text));
    }
}

char *without_proxy_secrets(const char *text)
{
    const char *sign = strstr(text, "://") ? NULL : strrchr(text, '@');
    return without_url_secrets(sign ? sign + 1 : text);
}

static bool keep_value(struct filter *filter, const struct rc_node *parent, struct rc_node *node,
                       const char *path, const char *owner)
{
    const struct kept *row = filter->tool->kept;
    while (row->names && !row_fits(row, path))
        row++;
    if (row->meaning == INCLUSION) {
        filter->inclusion = node->line;
        note_change(filter, node);
        return false;
    }
    /* A wildcard in a list must not take in a token. Of what is dropped anyway, the whole path may tell. */
    const char *key = row->names ? basename(path) : path;
    bool is_secret = name_is_secret(key, strlen(key)) && strcmp(key, "@key") != 0 &&
                     !words_have(WORDS("", "true", "false"), node->text);
    if (row->meaning == WELL_KNOWN && strcmp(node->text, "changeit") == 0)
        return true;
    enum meaning meaning = row->meaning == MIRROR ? REGISTRY : row->meaning == OPTIONS ? PLAIN : row->meaning;
    if (meaning == REGISTRY && strstr(node->text, "://"))
        is_secret = false;
    else if (row->meaning == MIRROR || row->meaning == LOGIN ||
             (row->meaning == OPTIONS && *node->text != '-'))
        is_secret = true;

    bool had_secret = false;
    AUTO_FREE char *whole = with_variables(filter, node->text, &had_secret);
    AUTO_FREE char *text = (meaning == PROXY ? without_proxy_secrets : without_url_secrets)(whole);
    had_secret |= strcmp(text, whole) != 0;
    if (!row->names || is_secret || (meaning == PLAIN && holds_secret(text))) {
        if (row->names || is_secret || had_secret)
            note_secret(filter, node, is_secret ? owner : text);
        note_change(filter, node);
        return false;
    }
    if (had_secret)
        note_secret(filter, node, text);
    rc_set_text(node, TAKE(text, NULL));
    find_meaning(filter, meaning, parent, node);
    return true;
}

/* `owner` is the last name on the way that has a URL, as npm's and yarn's tokens do. */
static void filter_children(struct filter *filter, struct rc_node *parent, struct buffer *path,
                            const char *owner)
{
    size_t length = path->length;
    for (size_t index = 0; index < parent->children.count;) {
        struct rc_node *node = parent->children.items[index];
        /* NuGet's settings are all <add key="NAME" value="..."/>. */
        const struct rc_node *key = filter->tool->format == &XML_FORMAT ? rc_find(node, "@key") : NULL;
        const char *name = key ? key->text : node->name;
        buffer_cut(path, length);
        buffer_add_text(path, length && parent->type == RC_MAP ? "/" : "");
        for (const char *at = name; *at; at++)
            buffer_add(path, *at == '/' ? "|" : at, 1);

        AUTO_FREE char *plain_name = without_url_secrets(node->name);
        const char *its_owner = strstr(node->name, "//") ? plain_name : owner;
        bool kept = false;
        if (strcmp(plain_name, node->name) != 0 || strlen(name) > NAME_BYTES_MAX) {
            note_secret(filter, node, its_owner);
        } else if (node->type == RC_TEXT || node->type == RC_BARE) {
            kept = keep_value(filter, parent, node, path->data, its_owner);
        } else {
            filter_children(filter, node, path, its_owner);
            kept = node->children.count;
        }
        if (kept)
            index++;
        else
            rc_remove(parent, index);
    }
}

void filter_settings(struct filter *filter, struct rc_node *root)
{
    AUTO_BUFFER struct buffer path = {0};
    filter_children(filter, root, &path, "");
}

void filter_clear(struct filter *filter)
{
    vector_foreach (finding, &filter->findings)
        free(finding->text);
    vector_foreach (secret, &filter->secrets)
        free(secret->host);
    free(filter->findings.items);
    free(filter->secrets.items);
}
