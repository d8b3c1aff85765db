#include "client/explain/learn.h"

#include "client/explain/generalise.h"
#include "client/explain/risks.h"
#include "client/explain/suggested_fix.h"
#include "lib/base/escape.h"
#include "lib/redact/redact.h"

#define COMMENTS_MAX 20

static void remember(struct learned *learned, strings *list, const char *text)
{
    if (list->count == LEARNED_ITEMS_MAX)
        learned->lost++;
    else if (!strings_have(list, text))
        vector_push(list, copy_text(text));
}

static void set_aside(struct learned *learned, strings *list, const char *op, const char *target,
                      const char *why)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_format(&line, "%s ", op);
    shorten_path(target, learned->home, learned->workspace, &line);
    if (why)
        buffer_format(&line, " (%s)", why);
    remember(learned, list, line.data);
}

static bool can_be_written_down(const char *text)
{
    uint32_t character;
    for (size_t left = strlen(text), length; left; left -= length, text += length) {
        length = utf8_decode(text, left, &character);
        if (!length || character_is_hazard(character))
            return false;
    }
    return true;
}

static enum rule_kind kind_that_grants(const struct event *event)
{
    bool is_path = event->target[0] == '/';
    if (strcmp(event->rule, "builtin:unexpected") == 0)
        return is_path && event->verdict == VERDICT_WOULD_DENY ? EXEC_EXPECT : RULE_KIND_COUNT;
    if (strcmp(event->rule, "default") != 0 || event->verdict != VERDICT_WOULD_DENY)
        return RULE_KIND_COUNT;
    if ((event->kind == KIND_FILE || event->kind == KIND_EXEC) && is_path)
        return strcmp(event->op, "read") == 0 || strcmp(event->op, "exec") == 0 ? FILES_READ : FILES_WRITE;
    if (event->kind == KIND_SOCKET && (is_path || event->target[0] == '@'))
        return NETWORK_SOCKET;
    bool outward = strcmp(event->op, "connect") == 0 || strcmp(event->op, "send") == 0;
    return event->kind == KIND_DNS || (event->kind == KIND_NET && outward) ? NETWORK_ALLOW : RULE_KIND_COUNT;
}

void learned_add(struct learned *learned, const struct event *event)
{
    learned->lost += event->kind == KIND_LOST ? event->count : 0;
    if (event->verdict != VERDICT_WOULD_DENY && event->verdict != VERDICT_DENY)
        return;
    enum rule_kind kind = kind_that_grants(event);
    const char *hazard = kind == NETWORK_SOCKET ? socket_hazard(event->target) : NULL;
    if (event->severity == SEVERITY_INFO && kind != EXEC_EXPECT)
        set_aside(learned, &learned->routine, event->op, event->target, NULL);
    else if (kind == RULE_KIND_COUNT || hazard)
        set_aside(learned, &learned->withheld, event->op, event->target, hazard ?: event->rule);
    else if (!can_be_written_down(event->target) || strstr(event->target, REDACTED))
        set_aside(learned, &learned->withheld, event->op, event->target,
                  "its name cannot be written in a policy");
    else
        remember(learned, event->kind == KIND_DNS ? &learned->looked_up : &learned->wanted[kind],
                 event->target);
}

static void add_item(json_t *policy, const char *key, const char *text)
{
    const char *dot = strchr(key, '.');
    AUTO_FREE char *name = format_text("%.*s", dot ? (int)(dot - key) : 0, key);
    if (dot && !json_object_get(policy, name))
        json_object_set_new(policy, name, json_object());
    json_t *section = dot ? json_object_get(policy, name) : policy;
    key = dot ? dot + 1 : key;
    if (!json_object_get(section, key))
        json_object_set_new(section, key, json_array());
    json_t *list = json_object_get(section, key);
    json_auto_t *item = json_string(text);
    for (size_t index = 0; index < json_array_size(list); index++) {
        if (json_equal(json_array_get(list, index), item))
            return;
    }
    json_array_append(list, item);
}

/* The command chose the name, so nothing in it may act as a pattern or a variable. */
static void add_path(const struct learned *learned, json_t *policy, enum rule_kind kind, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer brief = {0};
    shorten_path(path, learned->home, learned->workspace, &brief);
    const char *rest = brief.data;
    if (strncmp(rest, "/proc/", strlen("/proc/")) == 0 && isdigit((unsigned char)rest[strlen("/proc/")])) {
        buffer_add_text(&text, "/proc/*");
        rest = strchrnul(rest + strlen("/proc/"), '/');
    }
    for (; *rest; rest++) {
        if (strchr("*?{}$\\", *rest))
            buffer_add_text(&text, "\\");
        buffer_add(&text, rest, 1);
    }
    add_item(policy, rule_key(kind), text.data);
}

/* A file that is gone again had a name for one run, so the rule must be for the folder that it was in. */
static void settle_paths(struct learned *learned, enum rule_kind kind)
{
    CLEANUP(strings_clear) strings paths = TAKE(learned->wanted[kind], (strings){0});
    vector_foreach (path, &paths) {
        AUTO_FREE char *place = copy_text(*path);
        struct stat status = {0};
        while (lstat(place, &status) < 0 && !path_within(place, "/proc")) {
            AUTO_FREE char *above = path_folder(place);
            if (folder_is_shared(above, learned->home, learned->workspace))
                break;
            *strrchr(place, '/') = '\0';
        }
        if (S_ISDIR(status.st_mode) && folder_is_shared(place, learned->home, learned->workspace))
            set_aside(learned, &learned->withheld, kind == FILES_READ ? "list" : "change", place,
                      "a rule would open all that is in it");
        else
            vector_push(&learned->wanted[kind], TAKE(place, NULL));
    }
    generalise_paths(&learned->wanted[kind], learned->home, learned->workspace);
}

static bool is_covered(const strings *folders, const char *path)
{
    vector_foreach (folder, folders) {
        if (path_within(path, *folder))
            return true;
    }
    return false;
}

static void add_hosts(const struct learned *learned, json_t *policy)
{
    CLEANUP(strings_clear) strings reached = {0};
    vector_foreach (target, &learned->wanted[NETWORK_ALLOW]) {
        const char *port = strrchr(*target, ':') ?: "";
        char *host = format_text("%.*s", (int)(strlen(*target) - strlen(port)), *target);
        bool usual =
            (strcmp(port, ":443") == 0 || strcmp(port, ":80") == 0) && strcmp(host, "localhost") != 0;
        add_item(policy, rule_key(NETWORK_ALLOW), usual ? host : *target);
        vector_push(&reached, host);
    }
    vector_foreach (name, &learned->looked_up) {
        if (!strings_have(&reached, *name))
            add_item(policy, rule_key(NETWORK_ALLOW), *name);
    }
}

json_t *learned_policy(struct learned *learned, const struct policy_request *request)
{
    json_t *policy = json_pack("{si}", "version", 1);
    vector_foreach (profile, &request->profiles)
        add_item(policy, "extends", *profile);
    vector_foreach (file, &request->files)
        add_item(policy, "extends", *file);
    settle_paths(learned, FILES_READ);
    settle_paths(learned, FILES_WRITE);
    settle_paths(learned, EXEC_EXPECT);
    vector_foreach (path, &learned->wanted[FILES_READ]) {
        if (!is_covered(&learned->wanted[FILES_WRITE], *path))
            add_path(learned, policy, FILES_READ, *path);
    }
    vector_foreach (path, &learned->wanted[FILES_WRITE])
        add_path(learned, policy, FILES_WRITE, *path);
    add_hosts(learned, policy);
    vector_foreach (path, &learned->wanted[NETWORK_SOCKET])
        add_path(learned, policy, NETWORK_SOCKET, *path);
    vector_foreach (path, &learned->wanted[EXEC_EXPECT])
        add_path(learned, policy, EXEC_EXPECT, *path);
    vector_foreach (rule, &request->rules)
        add_item(policy, rule_key(rule->kind), rule->text);
    return policy;
}

static void write_item(const char *text, struct buffer *out)
{
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._~-";
    json_auto_t *string = json_string(text);
    AUTO_FREE char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    buffer_add_text(out, text[strspn(text, PLAIN)] || text[0] == '-' ? quoted : text);
}

static void write_keys(json_t *map, int indent, struct buffer *out)
{
    const char *key;
    json_t *value;
    json_object_foreach (map, key, value) {
        buffer_format(out, "%*s%s:", indent, "", key);
        if (json_is_integer(value))
            buffer_format(out, " %d", (int)json_integer_value(value));
        buffer_add_text(out, "\n");
        write_keys(value, indent + 2, out);
        for (size_t index = 0; index < json_array_size(value); index++) {
            buffer_format(out, "%*s- ", indent + 2, "");
            write_item(json_string_value(json_array_get(value, index)), out);
            buffer_add_text(out, "\n");
        }
    }
}

static void write_comments(const char *heading, const strings *lines, struct buffer *out)
{
    if (lines->count)
        buffer_format(out, "\n# %s\n", heading);
    for (size_t index = 0; index < lines->count && index < COMMENTS_MAX; index++) {
        buffer_add_text(out, "#   ");
        buffer_add_escaped(out, lines->items[index]);
        buffer_add_text(out, "\n");
    }
    if (lines->count > COMMENTS_MAX)
        buffer_format(out, "#   and %zu more\n", lines->count - COMMENTS_MAX);
}

void learned_write(const struct learned *learned, json_t *policy, struct buffer *out)
{
    write_keys(policy, 0, out);
    write_comments("Not granted. `agentguard why` gives the fix for each:", &learned->withheld, out);
    write_comments("Left out, since tools that try these carry on without them:", &learned->routine, out);
}

void learned_clear(struct learned *learned)
{
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++)
        strings_clear(&learned->wanted[kind]);
    strings_clear(&learned->looked_up);
    strings_clear(&learned->withheld);
    strings_clear(&learned->routine);
}
