#include "client/options.h"

#include "lib/base/quantity.h"
#include "lib/base/suggest.h"

const char OPTIONS_HELP[] =
    "  --workspace DIR   the folder that the command may change (default: the current one)\n"
    "  --policy FILE     add a policy file\n"
    "  --profile NAME    add a built-in profile, such as node, python or reader\n"
    "  --read PATH       allow reading it\n"
    "  --write PATH      allow reading and changing it\n"
    "  --deny PATH       refuse it, whatever allows it\n"
    "  --expose PATH     lift a built-in deny or protect for exactly this\n"
    "  --host HOST       allow NAME[:PORT], *.NAME[:PORT] or ADDRESS[/BITS][:PORT]\n"
    "  --socket PATH     allow a unix socket that is served outside\n"
    "  --env NAME        keep an environment variable\n"
    "  --audit           report instead of refusing; credentials stay denied\n"
    "  --timeout TIME    end the sandbox after, say, 90s, 10m or 2h\n"
    "  --name NAME       name the sandbox\n"
    "  --user USER       act as this user (root only)\n"
    "  --events FILE     append the events to it, as JSON Lines\n"
    "  --backend NAME    bpf-lsm or namespace\n"
    "  --quiet           print no notices and no summary\n"
    "  --json            report as JSON\n";

/* May be given many times. */
static const char *const LIST_OPTIONS[] = {"policy", "profile", "read",   "write", "deny",
                                           "expose", "host",    "socket", "env"};

struct parser {
    const struct own_option *tables[2];
    struct options *options;
    char **next;
    char **end;
};

/* The values that are checked once all options are read. */
struct raw_values {
    const char *workspace;
    const char *timeout;
    const char *events;
    const char *backend;
};

static const struct own_option *find_option(const struct parser *parser, struct suggestion *suggestion)
{
    for (size_t table = 0; table < COUNT_OF(parser->tables); table++) {
        for (const struct own_option *option = parser->tables[table]; option && option->name; option++) {
            if (strcmp(option->name, suggestion->typed) == 0)
                return option;
            suggestion_offer(suggestion, option->name);
        }
    }
    for (size_t index = 0; index < COUNT_OF(LIST_OPTIONS); index++)
        suggestion_offer(suggestion, LIST_OPTIONS[index]);
    return NULL;
}

static bool is_list_option(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(LIST_OPTIONS); index++) {
        if (strcmp(LIST_OPTIONS[index], name) == 0)
            return true;
    }
    return false;
}

/* The supervisor has another current directory. */
static char *absolute(const struct policy_request *request, const char *path)
{
    return path_from(request->directory ?: "/proc/self/cwd", path);
}

static void add_to_list(struct policy_request *request, const char *name, const char *value)
{
    if (strcmp(name, "policy") == 0)
        vector_push(&request->files, absolute(request, value));
    else if (strcmp(name, "profile") == 0)
        vector_push(&request->profiles, copy_text(value));
    else
        vector_push(&request->rules, (struct flag_rule){flag_kind(name), copy_text(value)});
}

static int take_option(struct parser *parser, const char *word, struct error *error)
{
    AUTO_FREE char *name = copy_text(strcmp(word, "-h") == 0   ? "help"
                                     : strcmp(word, "-q") == 0 ? "quiet"
                                                               : word + (word[1] == '-' ? 2 : 1));
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    *strchrnul(name, '=') = '\0';

    bool listed = is_list_option(name);
    struct suggestion suggestion = {.typed = name};
    const struct own_option *option = listed ? NULL : find_option(parser, &suggestion);
    if (!listed && !option && suggestion.best)
        return fail(error, EINVAL, "unknown option %s; did you mean --%s?", word, suggestion.best);
    if (!listed && !option)
        return fail(error, EINVAL, "unknown option %s; --help lists them", word);
    if (option && !option->value) {
        *option->given = true;
        return value ? fail(error, EINVAL, "--%s takes no value", name) : 0;
    }

    if (!value && parser->next < parser->end && strncmp(*parser->next, "--", 2) != 0)
        value = *parser->next++;
    if (!value || !*value)
        return fail(error, EINVAL, "--%s needs a value", name);
    if (option)
        *option->value = value;
    else
        add_to_list(&parser->options->request, name, value);
    return 0;
}

static int take_words(struct parser *parser, enum operands operands, struct error *error)
{
    struct options *options = parser->options;
    options->operands = allocate(parser->end - parser->next + 1, sizeof(char *));
    bool ended = false;
    while (parser->next < parser->end) {
        char *word = *parser->next++;
        if (ended || word[0] != '-' || !word[1]) {
            options->operands[options->operand_count++] = word;
            ended = ended || operands == OPERANDS_COMMAND;
        } else if (strcmp(word, "--") == 0) {
            ended = true;
        } else if (take_option(parser, word, error) < 0) {
            return -EINVAL;
        }
    }
    return 0;
}

static int apply_values(const struct raw_values *raw, struct options *options, struct error *error)
{
    struct policy_request *request = &options->request;
    if (!raw->workspace && !request->directory)
        return fail(error, ENOENT, "the current directory is gone; change to another, or give --workspace");
    request->workspace = absolute(request, raw->workspace ?: request->directory);
    request->events = raw->events ? absolute(request, raw->events) : NULL;
    if (raw->timeout && parse_seconds(raw->timeout, &request->seconds) < 0)
        return fail(error, EINVAL, "--timeout %s: give a time such as 90s, 10m or 2h", raw->timeout);

    if (!raw->backend)
        options->backend = BACKEND_ANY;
    else if (strcmp(raw->backend, "bpf-lsm") == 0)
        options->backend = BACKEND_BPF_LSM;
    else if (strcmp(raw->backend, "namespace") == 0)
        options->backend = BACKEND_NAMESPACE;
    else
        return fail(error, EINVAL, "--backend %s: give bpf-lsm or namespace", raw->backend);
    return 0;
}

static bool parse_uid(const char *text, uid_t *uid)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || value >= (uid_t)-1)
        return false;
    *uid = value;
    return true;
}

static int choose_user(struct options *options, struct error *error)
{
    struct policy_request *request = &options->request;
    const char *sudo_uid = getenv("SUDO_UID");
    request->uid = getuid();
    if (options->user && !parse_uid(options->user, &request->uid)) {
        const struct passwd *named = getpwnam(options->user);
        if (!named)
            return fail(error, ENOENT, "--user %s: there is no such user", options->user);
        request->uid = named->pw_uid;
    } else if (!options->user && request->uid == 0 && sudo_uid && !parse_uid(sudo_uid, &request->uid)) {
        return fail(error, EINVAL, "SUDO_UID is not a user's number; give --user");
    }

    const char *home = request->uid == getuid() ? getenv("HOME") : NULL;
    if (!home || home[0] != '/') {
        const struct passwd *account = getpwuid(request->uid);
        home = account && account->pw_dir[0] == '/' ? account->pw_dir : "/nonexistent";
    }
    request->home = copy_text(home);
    return 0;
}

int options_parse(int argc, char **argv, enum operands operands, const struct own_option *own,
                  struct options *options, struct error *error)
{
    CLEANUP(options_clear) struct options read = {.request.directory = getcwd(NULL, 0)};
    struct raw_values raw = {0};
    const struct own_option shared[] = {
        {"workspace", &raw.workspace, NULL},
        {"timeout", &raw.timeout, NULL},
        {"events", &raw.events, NULL},
        {"backend", &raw.backend, NULL},
        {"name", &read.name, NULL},
        {"user", &read.user, NULL},
        {"audit", NULL, &read.request.audit},
        {"quiet", NULL, &read.quiet},
        {"json", NULL, &read.json},
        {"help", NULL, &read.help},
        {0},
    };
    struct parser parser = {{own, shared}, &read, argv + 1, argv + argc};
    TRY(take_words(&parser, operands, error));
    TRY(apply_values(&raw, &read, error));
    TRY(choose_user(&read, error));
    for (char **entry = environ; *entry; entry++)
        vector_push(&read.request.environment, copy_text(*entry));
    *options = TAKE(read, (struct options){0});
    return 0;
}

void options_clear(struct options *options)
{
    request_clear(&options->request);
    free(options->operands);
    *options = (struct options){0};
}
