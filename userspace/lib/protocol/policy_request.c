#include "lib/protocol/policy_request.h"

#include "lib/base/json_bytes.h"

static const char *const FLAGS[RULE_KIND_COUNT] = {
    [FILES_READ] = "read",    [FILES_WRITE] = "write",     [FILES_DENY] = "deny", [FILES_EXPOSE] = "expose",
    [NETWORK_ALLOW] = "host", [NETWORK_SOCKET] = "socket", [ENV_KEEP] = "env",
};

enum rule_kind flag_kind(const char *name)
{
    enum rule_kind kind = 0;
    while (kind < RULE_KIND_COUNT && !(FLAGS[kind] && strcmp(FLAGS[kind], name) == 0))
        kind++;
    return kind;
}

const char *flag_name(enum rule_kind kind)
{
    return kind < RULE_KIND_COUNT ? FLAGS[kind] : NULL;
}

void request_note_inherited(struct policy_request *request, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return;
    char *path = realpath(DESCRIPTOR_PATH(fd), NULL);
    if (path)
        vector_push(&request->inherited, path);
}

void request_note_streams(struct policy_request *request)
{
    for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
        struct stream *stream = &request->streams[fd];
        free(stream->path);
        *stream = (struct stream){.terminal = isatty(fd)};
        /* A rule for a folder would cover all beneath it. */
        struct stat status;
        if (fstat(fd, &status) < 0 ||
            !(stream->terminal || S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))
            continue;
        int access = fcntl(fd, F_GETFL) & O_ACCMODE;
        stream->readable = access != O_WRONLY;
        stream->writable = access != O_RDONLY;
        stream->path = realpath(DESCRIPTOR_PATH(fd), NULL);
    }
}

const char *request_variable(const struct policy_request *request, const char *name)
{
    size_t length = strlen(name);
    vector_foreach (entry, &request->environment) {
        if (**entry == *name && strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
    }
    return NULL;
}

json_t *request_to_json(const struct policy_request *request)
{
    json_t *rules = json_array();
    vector_foreach (rule, &request->rules)
        json_array_append_new(rules, json_pack("[so]", flag_name(rule->kind), json_from_bytes(rule->text)));
    json_t *streams = json_array();
    for (const struct stream *stream = request->streams; stream < request->streams + STANDARD_STREAMS;
         stream++)
        json_array_append_new(streams, json_pack("[obbb]", json_from_bytes(stream->path), stream->readable,
                                                 stream->writable, stream->terminal));

    json_t *json = json_pack("{so so sb sI sI}", "rules", rules, "streams", streams, "audit", request->audit,
                             "seconds", (json_int_t)request->seconds, "uid", (json_int_t)request->uid);
    json_object_set_new(json, "trial", json_boolean(request->trial));
    json_object_set_new(json, "workspace", json_from_bytes(request->workspace));
    json_object_set_new(json, "start", json_from_bytes(request->start));
    json_object_set_new(json, "outermost", json_from_bytes(request->outermost));
    json_object_set_new(json, "notice", json_from_bytes(request->notice));
    json_object_set_new(json, "events", json_from_bytes(request->events));
    json_object_set_new(json, "command", json_from_bytes(request->command));
    json_object_set_new(json, "concealed", json_from_bytes(request->redacted));
    json_object_set_new(json, "directory", json_from_bytes(request->directory));
    json_object_set_new(json, "terminal", json_from_bytes(request->outer_terminal));
    json_object_set_new(json, "home", json_from_bytes(request->home));
    json_object_set_new(json, "files", json_from_strings(&request->files));
    json_object_set_new(json, "inherited", json_from_strings(&request->inherited));
    json_object_set_new(json, "profiles", json_from_strings(&request->profiles));
    json_object_set_new(json, "environment", json_from_strings(&request->environment));
    return json;
}

static bool rules_from_json(json_t *rules, struct policy_request *request)
{
    if (!json_is_array(rules) || json_array_size(rules) > REQUEST_ITEMS_MAX)
        return false;
    for (size_t index = 0; index < json_array_size(rules); index++) {
        const char *flag;
        json_t *text;
        if (json_unpack(json_array_get(rules, index), "[so!]", &flag, &text) < 0)
            return false;
        struct flag_rule rule = {flag_kind(flag), json_to_bytes(text)};
        vector_push(&request->rules, rule);
        if (rule.kind == RULE_KIND_COUNT || !rule.text)
            return false;
    }
    return true;
}

static bool streams_from_json(json_t *streams, struct policy_request *request)
{
    for (size_t fd = 0; fd < STANDARD_STREAMS; fd++) {
        json_t *path;
        int readable, writable, terminal;
        if (json_unpack(json_array_get(streams, fd), "[obbb!]", &path, &readable, &writable, &terminal) < 0)
            return false;
        request->streams[fd] = (struct stream){json_to_bytes(path), readable, writable, terminal};
    }
    return true;
}

static bool lists_from_json(json_t *json, struct policy_request *request)
{
    json_to_strings(json_object_get(json, "inherited"), REQUEST_ITEMS_MAX, &request->inherited);
    return json_to_strings(json_object_get(json, "files"), REQUEST_ITEMS_MAX, &request->files) &&
           json_to_strings(json_object_get(json, "profiles"), REQUEST_ITEMS_MAX, &request->profiles) &&
           json_to_strings(json_object_get(json, "environment"), REQUEST_ITEMS_MAX, &request->environment) &&
           rules_from_json(json_object_get(json, "rules"), request) &&
           streams_from_json(json_object_get(json, "streams"), request);
}

int request_from_json(json_t *json, struct policy_request *request, struct error *error)
{
    json_int_t seconds = json_integer_value(json_object_get(json, "seconds"));
    CLEANUP(request_clear)
    struct policy_request read = {
        .workspace = json_to_bytes(json_object_get(json, "workspace")),
        .start = json_to_bytes(json_object_get(json, "start")),
        .outermost = json_to_bytes(json_object_get(json, "outermost")),
        .notice = json_to_bytes(json_object_get(json, "notice")),
        .events = json_to_bytes(json_object_get(json, "events")),
        .command = json_to_bytes(json_object_get(json, "command")),
        .redacted = json_to_bytes(json_object_get(json, "concealed")),
        .directory = json_to_bytes(json_object_get(json, "directory")),
        .outer_terminal = json_to_bytes(json_object_get(json, "terminal")),
        .home = json_to_bytes(json_object_get(json, "home")),
        .audit = json_is_true(json_object_get(json, "audit")),
        .trial = json_get_flag(json, "trial"),
        .seconds = seconds,
        .uid = json_integer_value(json_object_get(json, "uid")),
    };
    if (!read.workspace || !read.home || seconds < 0 || seconds > UINT32_MAX || !lists_from_json(json, &read))
        return fail(error, EBADMSG, "the policy request is malformed, or has a list of more than %d items",
                    REQUEST_ITEMS_MAX);
    *request = TAKE(read, (struct policy_request){0});
    return 0;
}

void request_clear(struct policy_request *request)
{
    free(request->workspace);
    free(request->start);
    free(request->outermost);
    free(request->notice);
    free(request->events);
    free(request->command);
    free(request->redacted);
    free(request->directory);
    free(request->home);
    free(request->outer_terminal);
    strings_clear(&request->files);
    strings_clear(&request->profiles);
    strings_clear(&request->inherited);
    strings_clear(&request->environment);
    vector_foreach (rule, &request->rules)
        free(rule->text);
    free(request->rules.items);
    for (size_t fd = 0; fd < STANDARD_STREAMS; fd++)
        free(request->streams[fd].path);
    *request = (struct policy_request){0};
}

void request_use_account(struct policy_request *request, uid_t uid)
{
    const struct passwd *account = getpwuid(uid);
    bool has_home = account && account->pw_dir[0] == '/' && account->pw_dir[1];
    request->uid = uid;
    free(request->home);
    request->home = copy_text(has_home ? account->pw_dir : "/nonexistent");
    strings_clear(&request->environment);
    vector_push(&request->environment, format_text("HOME=%s", request->home));
}
