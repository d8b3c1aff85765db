/* Checks findings against a table of what the OCSF schema says of each attribute that we write. */
#include <arpa/inet.h>
#include <regex.h>

#include "client/events/events.h"
#include "event_fixture.h"

enum need {
    OPTIONAL,
    REQUIRED,
    ONE_OF, /* the object needs at least one of these */
};

/* A type is the name of an object in this table, or one of the schema's own. [] marks an array. */
static const struct attribute {
    const char *object, *name, *type;
    enum need need;
} SCHEMA[] = {
    {"finding", "activity_id", "integer_t", REQUIRED},
    {"finding", "category_uid", "integer_t", REQUIRED},
    {"finding", "class_uid", "integer_t", REQUIRED},
    {"finding", "type_uid", "integer_t", REQUIRED},
    {"finding", "severity_id", "integer_t", REQUIRED},
    {"finding", "action_id", "integer_t", REQUIRED},
    {"finding", "time", "integer_t", REQUIRED},
    {"finding", "metadata", "metadata", REQUIRED},
    {"finding", "finding_info", "finding_info", REQUIRED},
    {"finding", "activity_name", "string_t", OPTIONAL},
    {"finding", "category_name", "string_t", OPTIONAL},
    {"finding", "class_name", "string_t", OPTIONAL},
    {"finding", "severity", "string_t", OPTIONAL},
    {"finding", "action", "string_t", OPTIONAL},
    {"finding", "disposition", "string_t", OPTIONAL},
    {"finding", "disposition_id", "integer_t", OPTIONAL},
    {"finding", "message", "string_t", OPTIONAL},
    {"finding", "count", "integer_t", OPTIONAL},
    {"finding", "device", "device", OPTIONAL},
    {"finding", "evidences", "[]evidences", OPTIONAL},
    {"finding", "unmapped", "object", OPTIONAL},
    {"metadata", "version", "string_t", REQUIRED},
    {"metadata", "product", "product", REQUIRED},
    {"metadata", "profiles", "[]string_t", OPTIONAL},
    {"metadata", "sequence", "integer_t", OPTIONAL},
    {"product", "vendor_name", "string_t", REQUIRED},
    {"product", "name", "string_t", ONE_OF},
    {"finding_info", "uid", "string_t", REQUIRED},
    {"finding_info", "title", "string_t", REQUIRED},
    {"finding_info", "types", "[]string_t", OPTIONAL},
    {"device", "type_id", "integer_t", REQUIRED},
    {"device", "name", "string_t", ONE_OF},
    {"device", "hostname", "hostname_t", ONE_OF},
    {"evidences", "actor", "actor", ONE_OF},
    {"evidences", "file", "file", ONE_OF},
    {"evidences", "process", "process", ONE_OF},
    {"evidences", "query", "dns_query", ONE_OF},
    {"evidences", "src_endpoint", "network_endpoint", ONE_OF},
    {"evidences", "dst_endpoint", "network_endpoint", ONE_OF},
    {"actor", "process", "process", ONE_OF},
    {"actor", "user", "user", ONE_OF},
    {"user", "uid", "string_t", ONE_OF},
    {"process", "pid", "integer_t", ONE_OF},
    {"process", "parent_process", "process", OPTIONAL},
    {"process", "file", "file", OPTIONAL},
    {"process", "cmd_line", "string_t", OPTIONAL},
    {"process", "sandbox", "string_t", OPTIONAL},
    {"file", "name", "string_t", REQUIRED},
    {"file", "type_id", "integer_t", REQUIRED},
    {"file", "path", "string_t", OPTIONAL},
    {"dns_query", "hostname", "hostname_t", REQUIRED},
    {"network_endpoint", "name", "string_t", ONE_OF},
    {"network_endpoint", "hostname", "hostname_t", ONE_OF},
    {"network_endpoint", "ip", "ip_t", ONE_OF},
    {"network_endpoint", "port", "port_t", OPTIONAL},
};

static bool is_hostname(const char *text)
{
    static regex_t grammar;
    if (!grammar.re_nsub)
        regcomp(&grammar, "^([a-z0-9]([a-z0-9-]*[a-z0-9])?\\.)*[a-z0-9]([a-z0-9-]*[a-z0-9])?$",
                REG_EXTENDED | REG_ICASE);
    return regexec(&grammar, text, 0, NULL, 0) == 0;
}

static bool conforms(const json_t *value, const char *type);

static bool object_conforms(const json_t *value, const char *object)
{
    size_t known = 0;
    bool wants_one = false, has_one = false;
    for (const struct attribute *row = SCHEMA; row < SCHEMA + COUNT_OF(SCHEMA); row++) {
        if (strcmp(row->object, object) != 0)
            continue;
        const json_t *member = json_object_get(value, row->name);
        if (member ? !conforms(member, row->type) : row->need == REQUIRED)
            return false;
        known += member != NULL;
        wants_one |= row->need == ONE_OF;
        has_one |= row->need == ONE_OF && member;
    }
    return json_is_object(value) && known == json_object_size(value) && wants_one == has_one;
}

static bool conforms(const json_t *value, const char *type)
{
    struct in6_addr address;
    const char *text = json_string_value(value);
    if (type[0] == '[') {
        for (size_t i = 0; i < json_array_size(value); i++)
            if (!conforms(json_array_get(value, i), type + 2))
                return false;
        return json_is_array(value);
    }
    if (!strcmp(type, "integer_t") || !strcmp(type, "port_t"))
        return json_is_integer(value) && (type[0] != 'p' || (uint64_t)json_integer_value(value) <= 65535);
    if (!strcmp(type, "string_t") || !strcmp(type, "hostname_t"))
        return text && (type[0] != 'h' || is_hostname(text));
    if (!strcmp(type, "ip_t"))
        return text && (inet_pton(AF_INET, text, &address) || inet_pton(AF_INET6, text, &address));
    return !strcmp(type, "object") ? json_is_object(value) : object_conforms(value, type);
}

static json_t *finding_of(const struct event *event)
{
    AUTO_BUFFER struct buffer line = {0};
    event_to_ocsf(event, "build-7.example.com", &line);
    assert_safe_on_terminal(line.data);
    json_auto_t *lines = parse_lines(line.data);
    if (!conforms(json_array_get(lines, 0), "finding"))
        cr_assert_fail("%s", line.data);
    return json_incref(json_array_get(lines, 0));
}

Test(event_ocsf, every_kind_and_verdict_conforms_whatever_the_target)
{
    static const char *const targets[] = {"",        "/",   "/a/b", "example.com", "a_b.example.com:443",
                                          "[::1]:1", "::1", "[:",   "a:99999",     "192.0.2.1:80"};
    char text[60];
    for (unsigned seed = 6, round = 0; round < 2000; round++) {
        hostile_text(&seed, text, sizeof text);
        size_t choice = (size_t)rand_r(&seed) % (2 * COUNT_OF(targets));
        struct event event = common_event(choice < COUNT_OF(targets) ? targets[choice] : text);
        event.kind = round % KIND_COUNT;
        event.verdict = round % VERDICT_COUNT;
        event.severity = round % SEVERITY_COUNT;
        json_decref(finding_of(&event));
    }
}

Test(event_ocsf, a_refused_connection_is_a_blocked_detection_finding)
{
    struct event event = rare_event("example.com:443");
    event.kind = KIND_NET;
    event.address = "[2001:db8::1]:443";
    json_auto_t *finding = finding_of(&event);
    int type, severity, action, disposition, port;
    json_int_t time;
    const char *host, *address;
    cr_assert_eq(json_unpack(finding, "{si si si si sI s[{s{ss ss si}}]}", "type_uid", &type, "severity_id",
                             &severity, "action_id", &action, "disposition_id", &disposition, "time", &time,
                             "evidences", "dst_endpoint", "hostname", &host, "ip", &address, "port", &port),
                 0);
    cr_assert(type == 200401 && severity == 5 && action == 2 && disposition == 2 &&
              time == SOME_TIME / 1000000);
    cr_assert(!strcmp(host, "example.com") && !strcmp(address, "2001:db8::1") && port == 443);
    json_object_del(finding, "finding_info");
    cr_assert_not(conforms(finding, "finding"), "the check itself can fail");
}
