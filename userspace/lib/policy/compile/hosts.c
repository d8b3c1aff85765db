/* Compiles a policy's host rules, with the text of /etc/hosts, to the table that the kernel scans. */
#include "lib/policy/compile/tables.h"

/* How many names from /etc/hosts are kept only so that an event can name an address. */
#define UNLISTED_NAMES_MAX 28

typedef VECTOR(struct host_rule) host_rules;

/* A verdict on one name does not bind the others at its address, so those refusals come last. */
static unsigned rank(const struct host_rule *rule)
{
    unsigned tier = action_allows(rule->action) ? rule->by_name : 2 * rule->by_name;
    return tier << 8 | rule->action << 1 | !rule->firm;
}

static int compare_rules(const void *left, const void *right)
{
    const struct host_rule *a = left, *b = right;
    return (int)rank(a) - (int)rank(b) ?: (a->index > b->index) - (a->index < b->index);
}

static void sort_rules(host_rules *rules)
{
    if (rules->count)
        qsort(rules->items, rules->count, sizeof *rules->items, compare_rules);
}

static void push_at_address(host_rules *rules, struct host_rule rule, const union host_address *address)
{
    rule.form = HOST_BLOCK;
    rule.address = *address;
    memset(&rule.mask, 0xff, sizeof rule.mask);
    vector_push(rules, rule);
}

/* Clients know where localhost is without asking, so its rules hold for both loopback addresses. */
static void push_rule(host_rules *rules, const struct host_rule *rule)
{
    vector_push(rules, *rule);
    if (rule->form == HOST_BLOCK || !host_name_is_localhost(&rule->name))
        return;
    union host_address ipv4, ipv6;
    address_make_loopback(&ipv4, true);
    address_make_loopback(&ipv6, false);
    push_at_address(rules, *rule, &ipv4);
    push_at_address(rules, *rule, &ipv6);
}

/* A refusal that names no port, or no protocol, means all of them. */
static void widen_refusal(struct host_rule *rule)
{
    if (rule->channels == CHANNEL_TCP)
        rule->channels = CHANNEL_ALL;
    if (rule->ends_only) {
        rule->ends_only = false;
        rule->first_port = 0;
        rule->last_port = UINT16_MAX;
    }
}

static int add_policy_rules(host_rules *rules, const struct policy *policy, struct error *error)
{
    vector_foreach (source, &policy->rules) {
        enum host_action action = source->kind == NETWORK_ALLOW  ? HOST_ALLOW
                                  : source->kind == NETWORK_API  ? HOST_API
                                  : source->kind == NETWORK_ASK  ? HOST_ASK
                                  : source->kind == NETWORK_DENY ? HOST_DENY
                                                                 : HOST_UNLISTED;
        if (action == HOST_UNLISTED)
            continue;
        struct host_rule rule;
        struct error cause;
        if (host_rule_parse(source->text, &rule, &cause) < 0)
            return fail(error, EINVAL, "%s: %s", source->origin, cause.text);
        rule.action = action;
        rule.index = source - policy->rules.items;
        rule.firm = source->firm && action == HOST_DENY;
        if (action == HOST_DENY)
            widen_refusal(&rule);
        push_rule(rules, &rule);
    }
    return 0;
}

/* A value that cannot be read names no proxy that a client could use. */
static void add_proxies(host_rules *rules, const struct policy *policy)
{
    vector_foreach (value, &policy->proxies) {
        AUTO_FREE char *url = format_text("%s%s", strstr(*value, "://") ? "" : "http://", *value);
        struct host_rule rule;
        struct error ignored;
        if (host_target_parse(url, 0, &rule, &ignored) < 0)
            continue;
        rule.action = HOST_UNLISTED;
        rule.index = RULE_DEFAULT;
        rule.channels = CHANNEL_PROXY;
        push_rule(rules, &rule);
    }
}

/* The last port, from `port` on, that every rule treats as it does `port`. */
static uint16_t end_of_stretch(const host_rules *rules, uint16_t port)
{
    int end = UINT16_MAX;
    vector_foreach (rule, rules) {
        int edges[] = {rule->first_port - 1, rule->last_port, rule->first_port, rule->last_port - 1};
        for (size_t i = 0; i < (rule->ends_only ? 4U : 2U); i++)
            if (edges[i] >= port && edges[i] < end)
                end = edges[i];
    }
    return end;
}

/* Restates the verdicts on a name, port by port, as verdicts on its address. False if there are none. */
static bool bind_name(host_rules *rules, size_t listed_count, const struct host_name *name,
                      const union host_address *address)
{
    static const uint8_t channels[] = {CHANNEL_TCP, CHANNEL_UDP, CHANNEL_PROXY};
    host_rules about = {0};
    /* "*" is meant for the internet, and does not open this machine. */
    for (const struct host_rule *rule = rules->items; rule && rule < rules->items + listed_count; rule++)
        if (host_rule_names(rule, name) && (rule->name.length || !host_address_is_special(address)))
            vector_push(&about, *rule);
    for (unsigned port = 0, end; about.count && port <= UINT16_MAX; port = end + 1) {
        end = end_of_stretch(&about, port);
        for (size_t i = 0; i < COUNT_OF(channels); i++) {
            struct host_query query = {.subject = ABOUT_NAME, .port = port, .channel = channels[i]};
            const struct host_rule *match =
                hosts_find((struct blob){about.items, about.count * sizeof *about.items}, &query, name);
            if (!match)
                continue;
            struct host_rule rule = *match;
            rule.first_port = port;
            rule.last_port = end;
            rule.ends_only = false;
            rule.channels = channels[i];
            rule.by_name = true;
            rule.name = *name;
            push_at_address(rules, rule, address);
        }
    }
    free(about.items);
    return about.count > 0;
}

static void label_address(host_rules *rules, const struct host_name *name, const union host_address *address)
{
    struct host_rule rule = {.index = RULE_DEFAULT,
                             .last_port = UINT16_MAX,
                             .channels = CHANNEL_TCP | CHANNEL_UDP,
                             .action = HOST_UNLISTED,
                             .by_name = true,
                             .name = *name};
    push_at_address(rules, rule, address);
}

/* Clients find these names without asking the resolver. */
static void bind_hosts_file(host_rules *rules, const char *text)
{
    static const char blanks[] = " \t\r";
    const size_t listed_count = rules->count;
    size_t unlisted = 0;
    AUTO_FREE char *copy = copy_text(text);
    for (char *lines = copy; lines && rules->count <= HOST_RULES_MAX;) {
        char *line = strsep(&lines, "\n");
        char *rest, *word = strtok_r(strsep(&line, "#"), blanks, &rest);
        union host_address address;
        if (!word || !host_address_from_text(word, &address))
            continue;
        for (bool first = true; (word = strtok_r(NULL, blanks, &rest)); first = false) {
            struct host_name name;
            if (!host_name_from_text(word, &name) || host_name_is_localhost(&name))
                continue;
            if (bind_name(rules, listed_count, &name, &address) ||
                (first && !host_address_is_special(&address) && unlisted++ < UNLISTED_NAMES_MAX))
                label_address(rules, &name, &address);
        }
    }
}

int hosts_compile(const struct policy *policy, const char *hosts_file, struct blob *table,
                  struct error *error)
{
    host_rules rules = {0};
    int result = add_policy_rules(&rules, policy, error);
    add_proxies(&rules, policy);
    sort_rules(&rules);
    bind_hosts_file(&rules, hosts_file);
    sort_rules(&rules);
    if (!result && rules.count > HOST_RULES_MAX)
        result = fail(error, E2BIG, "the policy comes to more than %d host rules; use wildcards or blocks",
                      HOST_RULES_MAX);
    if (result < 0)
        free(rules.items);
    else
        *table = (struct blob){rules.items, rules.count * sizeof *rules.items};
    return result;
}
