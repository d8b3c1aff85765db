#include "client/explain/fix_hosts.h"

#include "client/explain/typed_command.h"

#define PORTS_MAX 4
#define GIT_CONFIG_MAX (1 << 20)

/* The port that a scheme implies, or a program that speaks only one protocol. */
static const struct {
    const char *names;
    unsigned port;
} USUAL_PORTS[] = {
    {"@(ssh|sftp|git+ssh|ssh-keyscan)", 22},
    {"git", 9418},
    {"rsync", 873},
    {"@(postgres|postgresql|psql|pg_*)", 5432},
    {"@(mysql*|mariadb*)", 3306},
    {"@(redis|redis-cli)", 6379},
    {"@(mongodb|mongosh)", 27017},
    {"@(http|https|ws|wss)", 443},
};

static unsigned usual_port(const char *name)
{
    for (size_t at = 0; at < COUNT_OF(USUAL_PORTS); at++)
        if (fnmatch(USUAL_PORTS[at].names, name, FNM_EXTMATCH) == 0)
            return USUAL_PORTS[at].port;
    return 0;
}

/* A rule with no port opens both of the web's. */
static void add_port(struct fix *fix, const char *host, unsigned port)
{
    AUTO_FREE char *rule = port == 443 || port == 80 ? copy_text(host) : format_text("%s:%u", host, port);
    if (port && fix->flags.count < PORTS_MAX)
        fix_add(fix, NETWORK_ALLOW, rule, NULL);
}

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || (byte && strchr("-_.", byte));
}

static unsigned port_at(const char *text)
{
    char *end;
    unsigned long port = isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;
    return port && port <= UINT16_MAX && !is_in_name(*end) ? port : 0;
}

/* Of the URL whose host starts at `host`, or zero. */
static unsigned port_of_scheme(const char *text, const char *host)
{
    const char *end = host;
    while (end > text && !strchr("/ \n", end[-1]))
        end--;
    if (end - text < 3 || !text_after(end - 3, "://"))
        return 0;
    const char *start = end -= 3;
    while (start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '+'))
        start--;
    AUTO_FREE char *scheme = copy_start(start, end - start);
    return usual_port(scheme);
}

/* It knows HOST:PORT, a URL, and bash's /dev/tcp/HOST/PORT. */
static void add_ports_in(struct fix *fix, const char *host, const char *text)
{
    for (const char *at = text; (at = strcasestr(at, host)); at++) {
        const char *end = at + strlen(host);
        if ((at > text && is_in_name(at[-1])) || is_in_name(*end))
            continue;
        bool has_port = *end == ':' || (*end == '/' && at - text >= 5 && text_after(at - 5, "/tcp/"));
        add_port(fix, host, (has_port ? port_at(end + 1) : 0) ?: port_of_scheme(text, at));
    }
}

/* As in `nc HOST PORT`, `ssh -p PORT HOST` or `psql --port=PORT`. */
static void add_ports_of_arguments(struct fix *fix, const struct event *event, const strings *words)
{
    bool is_client = usual_port(event_program(event));
    for (size_t at = 1; at < words->count; at++)
        if (!strcasecmp(words->items[at - 1], event->target))
            add_port(fix, event->target, port_at(words->items[at]));
    AUTO_STRINGS strings arguments = typed_arguments(words, event_program(event));
    for (size_t at = 0; is_client && at < arguments.count; at++) {
        const char *word = arguments.items[at];
        const char *value = text_after(word, "--port") ?: text_after(word, "-p") ?: text_after(word, "-P");
        if (value && *value)
            add_port(fix, event->target, port_at(value + (*value == '=')));
        else if (value && at + 1 < arguments.count)
            add_port(fix, event->target, port_at(arguments.items[at + 1]));
    }
}

static void add_ports_of_remotes(struct fix *fix, const struct event *event, const char *workspace)
{
    AUTO_FREE char *path = path_from(workspace, ".git/config");
    AUTO_BUFFER struct buffer text = {0};
    if (read_regular_file(path, GIT_CONFIG_MAX, &text) == 0 && text.data)
        add_ports_in(fix, event->target, text.data);
}

void fix_add_looked_up(struct fix *fix, const struct event *event, const struct fix_context *context)
{
    const char *program = event_program(event);
    vector_foreach (word, &context->words)
        add_ports_in(fix, event->target, *word);
    add_ports_of_arguments(fix, event, &context->words);
    if (!fix->flags.count && context->workspace && (text_after(program, "git") || !strcmp(program, "ssh")))
        add_ports_of_remotes(fix, event, context->workspace);
    /* A remote may have an address of each kind, and ssh takes neither's word for the web's port. */
    if (usual_port(program) && fix->flags.count && !strchr(fix->flags.items[0].target, ':'))
        fix_clear(fix);
    if (!fix->flags.count && context->environment && !usual_port(program))
        vector_foreach (variable, context->environment)
            add_ports_in(fix, event->target, *variable);
    if (!fix->flags.count)
        add_port(fix, event->target, usual_port(program) ?: 443);
}
