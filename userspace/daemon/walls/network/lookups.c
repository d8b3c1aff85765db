/* The supervisor's decisions on what a resolver asks. It takes nothing on trust but the addresses. */

#include <bpf/bpf.h>

#include "agentguard.skel.h"
#include "daemon/walls/network/parts.h"
#include "lib/compiled_policy/hosts.h"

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
#define QUESTIONS_MAX 16
/* Apart from the tickets of other walls. */
#define FIRST_TICKET (1ULL << 48)

struct lookup {
    const struct resolver_request *request;
    struct host_name name; /* under which it is judged */
    struct host_name stem;
    const struct host_rule *rule;
    enum host_action action;
    bool is_host;
};

static const struct host_rule *rule_for(const struct network_wall *wall, const struct host_name *name)
{
    return hosts_match(wall->compiled->hosts, &(struct host_query){.subject = ABOUT_LOOKUP}, name);
}

static struct lookup read_lookup(const struct network_wall *wall, struct resolver_request *request)
{
    struct lookup lookup = {.request = request};
    request->name[HOST_NAME_LENGTH_MAX] = '\0';
    lookup.is_host = host_name_from_text(request->name, &lookup.name);
    if (!lookup.is_host) {
        lookup.name = (struct host_name){.length = strlen(request->name)};
        memcpy(lookup.name.text, request->name, lookup.name.length);
    } else if (request->stem_length < lookup.name.length) {
        lookup.stem.length = request->stem_length;
        memcpy(lookup.stem.text, lookup.name.text, lookup.stem.length);
    }
    lookup.rule = lookup.is_host ? rule_for(wall, &lookup.name) : NULL;
    /* A listed name without a dot means whatever the search domains make of it. */
    if (!lookup.rule && lookup.stem.length && !strchr(lookup.stem.text, '.')) {
        lookup.rule = rule_for(wall, &lookup.stem);
        if (lookup.rule)
            lookup.name = lookup.stem;
    }
    lookup.action = lookup.rule ? lookup.rule->action : HOST_UNLISTED;
    return lookup;
}

static void report(const struct network_wall *wall, const struct lookup *lookup, struct lookup_report facts)
{
    facts.name = lookup->name;
    facts.stem_length = lookup->stem.length;
    facts.slot = wall->slot;
    facts.client_socket = lookup->request->client_socket;
    facts.client_port = lookup->request->client_port;
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &facts, .ctx_size_in = sizeof facts);
    bpf_prog_test_run_opts(bpf_program__fd(wall->network->programs->progs.net_report_lookup), &run);
}

static void report_fault(const struct network_wall *wall, const struct lookup *lookup, enum net_reason reason)
{
    report(wall, lookup,
           (struct lookup_report){
               .rule = RULE_BOUND, .verdict = VERDICT_DENY, .severity = SEVERITY_NOTICE, .reason = reason});
}

static bool audit_excuses(const struct network_wall *wall, const struct lookup *lookup)
{
    return wall->compiled->audit && lookup->is_host && !(lookup->rule && lookup->rule->firm);
}

/* A client tries each search domain on a name that is listed, or that has just been refused. */
static bool is_search_attempt(const struct network_wall *wall, const struct lookup *lookup)
{
    return !lookup->rule && lookup->stem.length &&
           (rule_for(wall, &lookup->stem) || name_equal(&lookup->stem, &wall->last_refused));
}

static bool refuse(struct network_wall *wall, const struct lookup *lookup)
{
    bool excused = audit_excuses(wall, lookup), searching = is_search_attempt(wall, lookup);
    bool routine = searching || (!lookup->rule && lookup->request->is_routine);
    if (!searching)
        wall->last_refused = lookup->name;
    report(wall, lookup,
           (struct lookup_report){.rule = lookup->rule ? lookup->rule->index : RULE_DEFAULT,
                                  .verdict = excused ? VERDICT_WOULD_DENY : VERDICT_DENY,
                                  .severity = routine ? SEVERITY_INFO : SEVERITY_WARNING});
    return excused;
}

/* Forgets the answers that have expired. */
static struct host_question *find_question(struct network_wall *wall, const struct host_name *name)
{
    for (size_t i = wall->questions.count; i-- > 0;) {
        struct host_question *question = &wall->questions.items[i];
        if (question->answer_expires && question->answer_expires < boot_time())
            *question = wall->questions.items[--wall->questions.count];
    }
    vector_foreach (question, &wall->questions)
        if (name_equal(&question->name, name))
            return question;
    return NULL;
}

static void deliver_question(const struct network_wall *wall, const struct lookup *lookup, uint64_t ticket)
{
    const strings *origins = &wall->compiled->origins;
    struct owner asker = {0};
    struct asker_key key = {wall->slot, lookup->request->client_socket, lookup->request->client_port};
    bpf_map_lookup_elem(bpf_map__fd(wall->network->programs->maps.net_askers), &key, &asker);
    AUTO_FREE char *link = format_text("/proc/%u/exe", asker.actor.pid);
    char exe[EVENT_EXE_MAX] = "";
    struct event event = {
        .kind = KIND_DNS,
        .op = "resolve",
        .verdict = VERDICT_ASK,
        .severity = SEVERITY_NOTICE,
        .target = lookup->name.text,
        .rule = lookup->rule->index < origins->count ? origins->items[lookup->rule->index] : "default",
        .pid = asker.actor.pid,
        .ppid = asker.actor.ppid,
        .uid = asker.actor.uid,
        .exe = readlink(link, exe, sizeof exe - 1) > 0 ? exe : "",
        .request = ticket,
    };
    wall->network->on_event(wall->owner, &event);
}

static void hold(struct network_wall *wall, const struct lookup *lookup)
{
    uint32_t id = lookup->request->id;
    struct host_question *question = find_question(wall, &lookup->name);
    if (question && question->answer_expires) {
        resolver_reply(wall, id, question->allowed);
    } else if (question) {
        question->waiting[id] = true;
    } else if (wall->questions.count == QUESTIONS_MAX) {
        resolver_reply(wall, id, refuse(wall, lookup));
    } else {
        struct host_question asked = {.name = lookup->name,
                                      .ticket = FIRST_TICKET + ++wall->network->last_ticket};
        asked.waiting[id] = true;
        vector_push(&wall->questions, asked);
        deliver_question(wall, lookup, asked.ticket);
    }
}

bool network_answer(struct network_wall *wall, uint64_t ticket, bool allow)
{
    vector_foreach (question, &wall->questions) {
        if (question->ticket != ticket || question->answer_expires)
            continue;
        question->allowed = allow;
        question->answer_expires = boot_time() + (allow ? YES_SECONDS : NO_SECONDS) * NANOSECONDS;
        for (uint32_t id = 0; id < LOOKUPS_MAX; id++)
            if (question->waiting[id])
                resolver_reply(wall, id, allow);
        return true;
    }
    return false;
}

static bool grant(struct network_wall *wall, const struct lookup *lookup)
{
    const struct resolver_request *request = lookup->request;
    const struct host_question *question = find_question(wall, &lookup->name);
    struct grant grant = {.name = lookup->name,
                          .approved = lookup->action == HOST_ASK && question && question->allowed};
    if (!action_allows(lookup->action) && !grant.approved && !audit_excuses(wall, lookup))
        return false;
    uint64_t life = request->seconds < LIFE_SECONDS_MAX ? request->seconds : LIFE_SECONDS_MAX;
    grant.expires = boot_time() + (life + GRACE_SECONDS) * NANOSECONDS;
    grant.expires += EXPIRY_STEP - grant.expires % EXPIRY_STEP;
    if (grant.approved)
        grant.expires = question->answer_expires + CONNECT_SECONDS * NANOSECONDS;

    for (uint32_t i = 0; i < request->address_count; i++) {
        const struct answered_address *answered = &request->addresses[i];
        grant.local = answered->is_own || host_address_is_special(&answered->address);
        if (grants_insert(wall, &answered->address, &grant) < 0) {
            report_fault(wall, lookup, REASON_NO_ROOM);
            return false;
        }
    }
    return true;
}

void lookups_serve(struct network_wall *wall, struct resolver_request *request)
{
    struct lookup lookup = read_lookup(wall, request);
    if (request->kind == REQUEST_GRANT) {
        resolver_reply(wall, request->id, grant(wall, &lookup));
    } else if (request->kind == REQUEST_NO_REPLY) {
        report_fault(wall, &lookup, REASON_NO_UPSTREAM);
        resolver_reply(wall, request->id, false);
    } else if (lookup.action == HOST_ASK && !wall->compiled->audit) {
        hold(wall, &lookup);
    } else {
        resolver_reply(wall, request->id, action_allows(lookup.action) || refuse(wall, &lookup));
    }
}
