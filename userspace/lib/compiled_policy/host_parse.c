/* The text of a host rule or of a target, and the verdict on a target. */
#include "lib/compiled_policy/hosts.h"

#define RULE_TEXT_MAX 320

static bool parse_number(const char *text, unsigned long least, unsigned long most, unsigned long *number)
{
    char *end;
    *number = strtoul(text, &end, 10);
    return is_digit(*text) && !*end && *number >= least && *number <= most;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    if (length <= suffix_length || strcasecmp(text + length - suffix_length, suffix) != 0)
        return false;
    text[length - suffix_length] = '\0';
    return true;
}

/* Leaves the host alone in `text`, and gives the ports' text or NULL. */
static char *cut_ports(char *text)
{
    char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    if (bracket) {
        memmove(bracket, bracket + 1, strlen(bracket));
        memmove(text, text + 1, strlen(text));
        text = bracket - 1;
    } else if (strchr(text, '/')) {
        text = strchr(text, '/');
    }
    char *colon = strchr(text, ':');
    if (!colon || strchr(colon + 1, ':'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static bool parse_ports(char *text, struct host_rule *rule)
{
    unsigned long first = 0, last = UINT16_MAX;
    if (strcmp(text, "*") != 0) {
        const char *low = strsep(&text, "-");
        if (!parse_number(low, 1, UINT16_MAX, &first) ||
            !parse_number(text ? text : low, first, UINT16_MAX, &last))
            return false;
    }
    rule->first_port = first;
    rule->last_port = last;
    rule->ends_only = false;
    return true;
}

/* One if it is an address or a block, zero if it is something else. */
static int parse_block(const char *host, struct host_rule *rule, struct error *error)
{
    char address[RULE_TEXT_MAX];
    char *length = strcpy(address, host); /* NOLINT(*.strcpy): the caller's buffer has the same size */
    strsep(&length, "/");
    if (!host_address_from_text(address, &rule->address))
        return 0;

    unsigned long width = strchr(address, ':') ? 128 : 32, bits = width;
    if (length && !parse_number(length, 0, width, &bits))
        return fail(error, EINVAL, "the block \"%s\" needs a length from 0 to %lu", host, width);
    for (unsigned bit = 0; bit < 128 - width + bits; bit++)
        rule->mask.bytes[bit / 8] |= 0x80 >> bit % 8;
    rule->form = HOST_BLOCK;
    host_address_to_text(&rule->address, address);
    rule->name.length = snprintf(rule->name.text, sizeof rule->name.text,
                                 bits < width ? "%.45s/%lu" : "%.45s", address, bits);
    return 1;
}

static int explain_name(const char *host, struct error *error)
{
    for (const char *at = host; *at; at++)
        if (*at & 0x80)
            return fail(error, EINVAL, "\"%s\" is not ASCII; write the name in its xn-- form", host);
    if (strchr(host, '/'))
        return fail(error, EINVAL, "a host rule has no path; write \"%.*s\"", (int)strcspn(host, "/"), host);
    if (host[0] == '.' && host[1])
        return fail(error, EINVAL, "\"%s\" starts with a dot; for the names below it, write \"*%s\"", host,
                    host);
    if (strchr(host, '*'))
        return fail(error, EINVAL, "in \"%s\", * may only be the first label, as in \"*.example.com\"", host);
    if (strpbrk(host, ", "))
        return fail(error, EINVAL, "\"%s\" is not one host; give each host a rule of its own", host);
    if (strchr(host, '@'))
        return fail(error, EINVAL, "a host rule has no user; write \"%s\"", strrchr(host, '@') + 1);
    return fail(error, EINVAL, "\"%s\" is neither a host's name nor an address", host);
}

static int parse_name(const char *host, struct host_rule *rule, struct error *error)
{
    bool wildcard = !strncmp(host, "*.", 2);
    rule->form = wildcard || !strcmp(host, "*") ? HOST_SUFFIX : HOST_NAME;
    if (!strcmp(host, "*"))
        return 0;

    struct host_name name;
    if (!host_name_from_text(wildcard ? host + 2 : host, &name))
        return explain_name(host, error);
    const char *last_dot = strrchr(name.text, '.');
    const char *last_label = last_dot ? last_dot + 1 : name.text;
    if (!last_label[strspn(last_label, "0123456789")])
        return fail(error, EINVAL, "\"%s\" is not an address; for a local port, write \"localhost:PORT\"",
                    host);
    rule->name.length = snprintf(rule->name.text, sizeof rule->name.text, "%s%.*s", wildcard ? "." : "",
                                 HOST_NAME_LENGTH_MAX, name.text);
    return 0;
}

/* A URL's host and port, without its user or path. */
static void copy_authority(const char *text, char authority[RULE_TEXT_MAX])
{
    size_t length = strcspn(text, "/?#");
    const char *user_end = memrchr(text, '@', length);
    const char *start = user_end ? user_end + 1 : text;
    snprintf(authority, RULE_TEXT_MAX, "%.*s", (int)(text + length - start), start);
}

/* Zero if the scheme is unknown. */
static uint16_t port_of_scheme(const char *url)
{
    static const struct {
        const char *prefix;
        uint16_t port;
    } schemes[] = {{"https:", PORT_HTTPS}, {"wss:", PORT_HTTPS}, {"http:", PORT_HTTP}, {"ws:", PORT_HTTP},
                   {"ssh:", 22},           {"git:", 9418},       {"socks", 1080}};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (!strncasecmp(url, schemes[i].prefix, strlen(schemes[i].prefix)))
            return schemes[i].port;
    return 0;
}

static int explain_url(const char *url, struct error *error)
{
    char authority[RULE_TEXT_MAX];
    copy_authority(strstr(url, "://") + 3, authority);
    uint16_t port = port_of_scheme(url);
    if (port && !is_web_port(port) && !strchr(authority, ':'))
        return fail(error, EINVAL, "a host rule is not a URL; write \"%s:%u\"", authority, port);
    return fail(error, EINVAL, "a host rule is not a URL; write \"%s\"", authority);
}

int host_rule_parse(const char *text, struct host_rule *rule, struct error *error)
{
    char host[RULE_TEXT_MAX];
    if (strstr(text, "://"))
        return explain_url(text, error);
    if (snprintf(host, sizeof host, "%s", text) >= (int)sizeof host)
        return fail(error, EINVAL, "a host's name has at most %d bytes", HOST_NAME_LENGTH_MAX);

    struct host_rule parsed = {.first_port = PORT_HTTP, .last_port = PORT_HTTPS, .ends_only = true};
    parsed.channels = cut_suffix(host, "/udp")  ? CHANNEL_UDP
                      : cut_suffix(host, "/in") ? CHANNEL_IN
                                                : CHANNEL_TCP;
    if (parsed.channels == CHANNEL_TCP)
        cut_suffix(host, "/tcp");
    char *ports = cut_ports(host);
    if (ports && !parse_ports(ports, &parsed))
        return fail(error, EINVAL, "in \"%s\", the port must be a number from 1 to 65535, a range or *",
                    text);

    TRY(parse_block(host, &parsed, error) ?: parse_name(host, &parsed, error));
    if (parsed.channels == CHANNEL_IN && (parsed.form != HOST_BLOCK || !ports))
        return fail(error, EINVAL,
                    "\"%s\" needs the peers' addresses and a port, as in \"10.0.0.0/8:3000/in\"", text);
    if (rule)
        *rule = parsed;
    return 0;
}

int host_target_parse(const char *text, uint16_t usual_port, struct host_rule *target, struct error *error)
{
    char authority[RULE_TEXT_MAX];
    const char *scheme_end = strstr(text, "://");
    if (scheme_end) {
        copy_authority(scheme_end + 3, authority);
        usual_port = port_of_scheme(text);
        text = authority;
    }
    TRY(host_rule_parse(text, target, error));
    if (target->ends_only)
        target->first_port = target->last_port = usual_port;
    target->ends_only = false;
    if (target->form == HOST_SUFFIX || strchr(target->name.text, '/') || !target->first_port ||
        target->first_port != target->last_port)
        return fail(error, EINVAL, "\"%s\" must name one host and one port, as in \"example.com:443\"", text);
    return 0;
}

static struct host_match match_connection(struct blob table, const struct host_rule *target)
{
    struct host_query query = {target->address, target->first_port, target->channels,
                               target->form == HOST_BLOCK ? ABOUT_ADDRESS : ABOUT_NAME};
    if (target->form == HOST_NAME && host_name_is_localhost(&target->name)) {
        query.subject = ABOUT_ADDRESS;
        address_make_loopback(&query.address, true);
    }
    return match_of_rule(hosts_find(table, &query, &target->name), OP_CONNECT);
}

/* Clients find localhost, and the names in /etc/hosts, without asking. */
static bool needs_lookup(struct blob table, const struct host_rule *target)
{
    const struct host_rule *rules = table.data;
    for (size_t i = 0; i < table.size / sizeof *rules; i++)
        if (rules[i].by_name && name_equal(&rules[i].name, &target->name))
            return false;
    return target->form == HOST_NAME && !host_name_is_localhost(&target->name);
}

bool hosts_allow(struct blob table, const char *target)
{
    struct host_rule asked = {0};
    return host_target_parse(target, PORT_HTTPS, &asked, &(struct error){0}) == 0 &&
           action_allows(match_connection(table, &asked).action);
}

int hosts_explain(struct blob table, bool audit, const char *target, struct host_verdict *verdict,
                  struct error *error)
{
    struct host_rule asked = {0};
    TRY(host_target_parse(target, PORT_HTTPS, &asked, error));
    struct host_match match = match_connection(table, &asked);
    /* A rule that asks holds the name's look-up, whichever port it is for. A yes opens its own ports too. */
    if ((match_allows(&match) || match.action == HOST_ASK) && needs_lookup(table, &asked)) {
        struct host_match lookup = hosts_match_lookup(table, &asked.name);
        match = match_allows(&lookup) ? match : lookup;
    }
    verdict->decision = decide_net(&match, audit, false);
    verdict->cannot_ask = match.action == HOST_ASK && verdict->decision.verdict == VERDICT_DENY;
    host_target_to_text(asked.name.text, asked.first_port, asked.channels, verdict->target);
    return 0;
}
