/* Decides what a resolver asks. The supervisor takes nothing on trust but the addresses. */
#include "daemon/walls/network/internal.h"

/* Clients keep addresses for longer than they were told to. */
#define GRACE_SECONDS 3600
#define LIFE_SECONDS_MAX 86400
/* Ends are rounded up to this, so that a name that is asked for again and again is seldom written again. */
#define EXPIRY_STEP (60 * NANOSECONDS)

/* A client gives up long before a person answers, so a yes must last until its next try. */
#define YES_SECONDS 60
/* For a client whose look-up came at the very end of that. */
#define CONNECT_SECONDS 5
#define NO_SECONDS 2
#define HELD_NAMES_MAX 16
/* Apart from the tickets of other walls. */
#define FIRST_TICKET (1ULL << 48)

struct name_lookup {
    struct network_wall *wall;
    const struct resolver_request *request;
    struct dns_client_key client;
    struct host_name name; /* under which it is decided */
    struct host_name stem; /* the name without a search domain, if it ends with one */
    struct host_match match;
};

static void reply(const struct network_wall *wall, uint32_t id, bool yes)
{
    struct resolver_reply message = {id, yes};
    /* There is room for a reply to every request, unless it has stopped reading. It then starts afresh. */
    if (send(wall->resolver.channel, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        shutdown(wall->resolver.channel, SHUT_RDWR);
}

static void match_name(struct name_lookup *lookup, const char *text, size_t stem_length)
{
    struct blob rules = lookup->wall->compiled->hosts;
    if (!host_name_from_text(text, &lookup->name)) {
        lookup->name = (struct host_name){.length = strlen(text)};
        memcpy(lookup->name.text, text, lookup->name.length);
        /* Not even audit mode sends upstream what is no host's name. */
        lookup->match = match_of_rule(NULL, OP_RESOLVE);
        lookup->match.firm = true;
        return;
    }
    lookup->stem.length = stem_length < lookup->name.length ? stem_length : 0;
    memcpy(lookup->stem.text, lookup->name.text, lookup->stem.length);
    lookup->match = hosts_match_lookup(rules, &lookup->name);
    /* A listed name without a dot means whatever the search domains make of it. */
    if (!lookup->match.matched && lookup->stem.length && !strchr(lookup->stem.text, '.')) {
        lookup->match = hosts_match_lookup(rules, &lookup->stem);
        if (lookup->match.matched)
            lookup->name = lookup->stem;
    }
}

static void report(const struct name_lookup *lookup, struct decision decision, enum net_reason reason)
{
    struct lookup_report facts = {
        lookup->name, lookup->client, decision, {.reason = reason, .port = lookup->stem.length}};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &facts, .ctx_size_in = sizeof facts);
    bpf_prog_test_run_opts(bpf_program__fd(lookup->wall->network->programs->progs.net_report_lookup), &run);
}

static bool report_failure(const struct name_lookup *lookup, enum net_reason reason)
{
    report(lookup, denial(RULE_BOUND, SEVERITY_NOTICE, false), reason);
    return false;
}

/* A client tries each search domain on a name that is listed, or that has just been refused. */
static bool is_search_attempt(const struct name_lookup *lookup)
{
    return !lookup->match.matched && lookup->stem.length &&
           (hosts_match_lookup(lookup->wall->compiled->hosts, &lookup->stem).matched ||
            name_equal(&lookup->stem, &lookup->wall->last_refused));
}

static void refuse(const struct name_lookup *lookup, struct decision decision)
{
    if (!is_search_attempt(lookup))
        lookup->wall->last_refused = lookup->name;
    report(lookup, decision, REASON_NONE);
    reply(lookup->wall, lookup->request->id, !decision.error);
}

/* Forgets the answers that have expired. */
static struct held_name *find_held(struct network_wall *wall, const struct host_name *name)
{
    for (size_t i = wall->held_names.count; i-- > 0;) {
        struct held_name *held = &wall->held_names.items[i];
        if (held->answer_expires && held->answer_expires < boot_nanoseconds())
            *held = wall->held_names.items[--wall->held_names.count];
    }
    vector_foreach (held, &wall->held_names)
        if (name_equal(&held->name, name))
            return held;
    return NULL;
}

static void ask_for_approval(const struct name_lookup *lookup, struct decision decision, uint64_t ticket)
{
    const struct network_wall *wall = lookup->wall;
    const strings *origins = &wall->compiled->origins;
    struct socket_owner owner = {0};
    bpf_map_lookup_elem(NETWORK_MAP(wall->network, net_askers), &lookup->client, &owner);
    AUTO_FREE char *link = format_text("/proc/%u/exe", owner.actor.pid);
    AUTO_FREE char *exe = read_link(AT_FDCWD, link);
    struct event event = {
        .kind = KIND_DNS,
        .op = "resolve",
        .verdict = decision.verdict,
        .severity = decision.severity,
        .target = lookup->name.text,
        .rule = decision.rule < origins->count ? origins->items[decision.rule] : "default",
        .pid = owner.actor.pid,
        .ppid = owner.actor.ppid,
        .uid = owner.actor.uid,
        .exe = exe ?: "",
        .request = ticket,
    };
    wall->network->on_event(wall->owner, &event);
}

static void hold(const struct name_lookup *lookup, struct decision decision)
{
    struct network_wall *wall = lookup->wall;
    uint32_t id = lookup->request->id;
    struct held_name *held = find_held(wall, &lookup->name);
    if (held && held->answer_expires) {
        reply(wall, id, held->allowed);
    } else if (held) {
        held->waiting[id] = true;
    } else if (wall->held_names.count == HELD_NAMES_MAX) {
        refuse(lookup, denial(decision.rule, SEVERITY_WARNING, false));
    } else {
        struct held_name added = {.name = lookup->name,
                                  .ticket = FIRST_TICKET + ++wall->network->last_ticket};
        added.waiting[id] = true;
        vector_push(&wall->held_names, added);
        ask_for_approval(lookup, decision, added.ticket);
    }
}

bool network_answer(struct network_wall *wall, uint64_t ticket, bool allow)
{
    vector_foreach (held, &wall->held_names) {
        if (held->ticket != ticket || held->answer_expires)
            continue;
        held->allowed = allow;
        held->answer_expires = boot_nanoseconds() + (allow ? YES_SECONDS : NO_SECONDS) * NANOSECONDS;
        for (uint32_t id = 0; id < LOOKUPS_MAX; id++)
            if (held->waiting[id])
                reply(wall, id, allow);
        return true;
    }
    return false;
}

static bool open_addresses(const struct name_lookup *lookup, struct decision decision)
{
    const struct resolver_request *request = lookup->request;
    const struct held_name *held = find_held(lookup->wall, &lookup->name);
    struct resolved_name resolved = {.name = lookup->name,
                                     .approved = lookup->match.action == HOST_ASK && held && held->allowed};
    if (decision.error && !resolved.approved)
        return false;
    resolved.expires =
        boot_nanoseconds() + (MIN(request->seconds, LIFE_SECONDS_MAX) + GRACE_SECONDS) * NANOSECONDS;
    resolved.expires += EXPIRY_STEP - resolved.expires % EXPIRY_STEP;
    if (resolved.approved)
        resolved.expires = held->answer_expires + CONNECT_SECONDS * NANOSECONDS;

    for (uint32_t i = 0; i < request->address_count; i++) {
        const struct answered_address *answered = &request->addresses[i];
        resolved.local = answered->is_own || host_address_is_special(&answered->address);
        if (resolved_insert(lookup->wall, &answered->address, &resolved) < 0)
            return report_failure(lookup, REASON_NO_ROOM);
    }
    return true;
}

void lookups_serve(struct network_wall *wall, struct resolver_request *request)
{
    struct name_lookup lookup = {wall, request,
                                 .client = {wall->slot, request->client_socket, request->client_port}};
    request->name[HOST_NAME_LENGTH_MAX] = '\0';
    match_name(&lookup, request->name, request->stem_length);
    bool routine = is_search_attempt(&lookup) || (!lookup.match.matched && request->is_routine);
    struct decision decision = decide_net(&lookup.match, wall->compiled->audit, routine);
    if (request->kind == LOOKUP_ANSWERED)
        reply(wall, request->id, open_addresses(&lookup, decision));
    else if (request->kind == LOOKUP_UNANSWERED)
        reply(wall, request->id, report_failure(&lookup, REASON_NO_UPSTREAM));
    else if (decision.verdict == VERDICT_ALLOW)
        reply(wall, request->id, true);
    else if (decision.verdict == VERDICT_ASK)
        hold(&lookup, decision);
    else
        refuse(&lookup, decision);
}
