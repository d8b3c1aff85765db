/* Events in the Open Cybersecurity Schema Framework. */
#include "client/events/events.h"

#include "lib/base/escape.h"
#include "lib/compiled_policy/hosts.h"

struct caption {
    int id;
    const char *name;
};

static const struct caption SEVERITIES[SEVERITY_COUNT] = {
    {1, "Informational"}, {2, "Low"}, {3, "Medium"}, {5, "Critical"}};
static const struct caption DISPOSITIONS[VERDICT_COUNT] = {
    [VERDICT_ALLOW] = {1, "Allowed"},        [VERDICT_DENY] = {2, "Blocked"},
    [VERDICT_WOULD_DENY] = {15, "Detected"}, [VERDICT_FLAG] = {17, "Logged"},
    [VERDICT_ASK] = {14, "Delayed"},
};

static void add_caption(struct buffer *line, const char *name, struct caption caption)
{
    buffer_format(line, ",\"%s_id\":%d,\"%s\":\"%s\"", name, caption.id, name, caption.name);
}

static void add_file(struct buffer *line, const char *path)
{
    json_fill(line, ",\"file\":{\"type_id\":0,\"path\":$,\"name\":$}", path,
              *basename(path) ? basename(path) : path);
}

/* Splits "host:port" or "[address]:port" in place. Returns the host; the port is -1 if there is none. */
static char *split_port(char *text, long *port)
{
    char *colon = strrchr(text, ':');
    bool bracketed = text[0] == '[' && colon && colon[-1] == ']';
    *port = -1;
    if (!colon || (!bracketed && colon != strchr(text, ':')))
        return text;
    *port = strtol(colon + 1, NULL, 10);
    colon[bracketed ? -1 : 0] = '\0';
    return text + bracketed;
}

/* The schema holds host names to their grammar, and an agent may ask for anything. */
static bool is_host_name(const char *text)
{
    static const char bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-";
    for (;; text++) {
        size_t length = strspn(text, bytes);
        if (!length || text[0] == '-' || text[length - 1] == '-')
            return false;
        text += length;
        if (*text != '.')
            return !*text;
    }
}

static void add_endpoint(struct buffer *line, const struct event *event)
{
    long port;
    union host_address parsed;
    AUTO_FREE char *target = copy_text(event->target);
    const char *host = split_port(target, &port);
    json_fill(line, ",$:{\"name\":$", strcmp(event->op, "accept") ? "dst_endpoint" : "src_endpoint",
              event->target);
    if (port >= 0 && port <= UINT16_MAX)
        buffer_format(line, ",\"port\":%ld", port);
    if (!host_address_from_text(host, &parsed) && is_host_name(host))
        json_fill(line, ",\"hostname\":$", host);
    AUTO_FREE char *address = copy_text(event->address ?: event->target);
    host = split_port(address, &port);
    if (host_address_from_text(host, &parsed))
        json_fill(line, ",\"ip\":$", host);
    buffer_add_text(line, "}");
}

static void add_program(struct buffer *line, const struct event *event)
{
    AUTO_BUFFER struct buffer command = {0};
    buffer_add_command(&command, event->argv, event->argv_length);
    buffer_format(line, ",\"process\":{\"pid\":%u", event->pid);
    json_fill(line, ",\"cmd_line\":$", command.data ?: "");
    add_file(line, event->target);
    buffer_add_text(line, "}");
}

static void add_evidence(struct buffer *line, const struct event *event)
{
    buffer_format(line,
                  ",\"evidences\":[{\"actor\":{\"user\":{\"uid\":\"%u\"},"
                  "\"process\":{\"pid\":%u,\"parent_process\":{\"pid\":%u}",
                  event->uid, event->pid, event->ppid);
    json_fill(line, ",\"sandbox\":$", event->sandbox);
    if (*event->exe)
        add_file(line, event->exe);
    buffer_add_text(line, "}}");

    if (event->kind == KIND_FILE || event->kind == KIND_SOCKET)
        add_file(line, event->target);
    else if (event->kind == KIND_EXEC)
        add_program(line, event);
    else if (event->kind == KIND_DNS && is_host_name(event->target))
        json_fill(line, ",\"query\":{\"hostname\":$}", event->target);
    else if (event->kind == KIND_NET)
        add_endpoint(line, event);
    buffer_add_text(line, "}]");
}

static void add_finding(struct buffer *line, const struct event *event, const char *host)
{
    const char *kind = kind_names[event->kind];
    AUTO_FREE char *id = format_text("%s-%lu-%lu", host, event->time, event->seq);
    AUTO_FREE char *title = format_text("%s %s: %s", kind, event->op, verdict_names[event->verdict]);
    AUTO_BUFFER struct buffer message = {0};
    display_sentence(event, &message);
    json_fill(line, ",\"finding_info\":{\"uid\":$,\"title\":$,\"types\":[$]},\"message\":$", id, title,
              *event->rule ? event->rule : kind, message.data);
}

void event_to_ocsf(const struct event *event, const char *host, struct buffer *line)
{
    buffer_format(line,
                  "{\"category_uid\":2,\"category_name\":\"Findings\",\"class_uid\":2004,"
                  "\"class_name\":\"Detection Finding\",\"activity_id\":1,\"activity_name\":\"Create\","
                  "\"type_uid\":200401,\"time\":%lu,\"count\":%lu,"
                  "\"metadata\":{\"version\":\"1.3.0\",\"profiles\":[\"host\",\"security_control\"],"
                  "\"product\":{\"name\":\"agentguard\",\"vendor_name\":\"agentguard\"},\"sequence\":%lu}",
                  event->time / 1000000, event->count, event->seq);
    add_caption(line, "severity", SEVERITIES[event->severity]);
    /* The schema pairs "Delayed" with "Allowed". A held call's answer is an event of its own. */
    add_caption(line, "action",
                event->verdict == VERDICT_DENY ? (struct caption){2, "Denied"}
                                               : (struct caption){1, "Allowed"});
    add_caption(line, "disposition", DISPOSITIONS[event->verdict]);
    json_fill(line, ",\"device\":{\"type_id\":0,\"name\":$", host);
    if (is_host_name(host))
        json_fill(line, ",\"hostname\":$", host);
    buffer_add_text(line, "}");
    add_finding(line, event, host);
    if (event->kind != KIND_LOST)
        add_evidence(line, event);
    buffer_add_text(line, ",\"unmapped\":");
    event_to_line(event, line);
    buffer_cut(line, line->length - 1);
    buffer_add_text(line, "}\n");
}
