#include "client/events/ocsf.h"

#include <arpa/inet.h>

#include "lib/base/escape.h"
#include "lib/events/event.h"

struct caption {
    int id;
    const char *name;
};

static const struct caption SEVERITIES[SEVERITY_COUNT] = {
    [SEVERITY_INFO] = {1, "Informational"},
    [SEVERITY_NOTICE] = {2, "Low"},
    [SEVERITY_WARNING] = {3, "Medium"},
    [SEVERITY_CRITICAL] = {5, "Critical"},
};

static const struct caption DISPOSITIONS[VERDICT_COUNT] = {
    [VERDICT_ALLOW] = {1, "Allowed"},        [VERDICT_DENY] = {2, "Blocked"},
    [VERDICT_WOULD_DENY] = {15, "Detected"}, [VERDICT_FLAG] = {17, "Logged"},
    [VERDICT_ASK] = {14, "Delayed"},
};

static void add_text(struct buffer *line, const char *before, const char *text)
{
    buffer_add_text(line, before);
    json_text_write(line, text, strlen(text));
}

static void add_caption(struct buffer *line, const char *name, struct caption caption)
{
    buffer_format(line, ",\"%s_id\":%d,\"%s\":\"%s\"", name, caption.id, name, caption.name);
}

static void add_file(struct buffer *line, const char *path)
{
    add_text(line, ",\"file\":{\"type_id\":0,\"path\":", path);
    add_text(line, ",\"name\":", *basename(path) ? basename(path) : path);
    buffer_add_text(line, "}");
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

static bool is_address(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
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
    AUTO_FREE char *target = copy_text(event->target);
    const char *host = split_port(target, &port);
    bool inward = !strcmp(event->op, "accept");
    add_text(line, inward ? ",\"src_endpoint\":{\"name\":" : ",\"dst_endpoint\":{\"name\":", event->target);
    if (port >= 0 && port <= UINT16_MAX)
        buffer_format(line, ",\"port\":%ld", port);
    if (!is_address(host) && is_host_name(host))
        add_text(line, ",\"hostname\":", host);
    AUTO_FREE char *address = copy_text(event->address ? event->address : event->target);
    host = split_port(address, &port);
    if (is_address(host))
        add_text(line, ",\"ip\":", host);
    buffer_add_text(line, "}");
}

static void add_program(struct buffer *line, const struct event *event)
{
    AUTO_BUFFER struct buffer command = {0};
    buffer_add_command(&command, event->argv, event->argv_length);
    buffer_format(line, ",\"process\":{\"pid\":%u", event->pid);
    add_text(line, ",\"cmd_line\":", command.data ? command.data : "");
    add_file(line, event->target);
    buffer_add_text(line, "}");
}

static void add_evidence(struct buffer *line, const struct event *event)
{
    buffer_format(line,
                  ",\"evidences\":[{\"actor\":{\"user\":{\"uid\":\"%u\"},"
                  "\"process\":{\"pid\":%u,\"parent_process\":{\"pid\":%u}",
                  event->uid, event->pid, event->ppid);
    add_text(line, ",\"sandbox\":", event->sandbox);
    if (*event->exe)
        add_file(line, event->exe);
    buffer_add_text(line, "}}");

    if (event->kind == KIND_FILE || event->kind == KIND_SOCKET) {
        add_file(line, event->target);
    } else if (event->kind == KIND_EXEC) {
        add_program(line, event);
    } else if (event->kind == KIND_DNS && is_host_name(event->target)) {
        add_text(line, ",\"query\":{\"hostname\":", event->target);
        buffer_add_text(line, "}");
    } else if (event->kind == KIND_NET) {
        add_endpoint(line, event);
    }
    buffer_add_text(line, "}]");
}

static void add_finding(struct buffer *line, const struct event *event, const char *host)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text, "%s-%lu-%lu", host, event->time, event->seq);
    add_text(line, ",\"finding_info\":{\"uid\":", text.data);
    buffer_cut(&text, 0);
    buffer_format(&text, "%s %s: %s", kind_names[event->kind], event->op, verdict_names[event->verdict]);
    add_text(line, ",\"title\":", text.data);
    add_text(line, ",\"types\":[", *event->rule ? event->rule : kind_names[event->kind]);
    buffer_cut(&text, 0);
    display_sentence(event, &text);
    add_text(line, "]},\"message\":", text.data);
}

void event_to_ocsf(const struct event *event, const char *host, struct buffer *line)
{
    static const struct caption allowed = {1, "Allowed"};
    static const struct caption denied = {2, "Denied"};
    buffer_format(line,
                  "{\"category_uid\":2,\"category_name\":\"Findings\",\"class_uid\":2004,"
                  "\"class_name\":\"Detection Finding\",\"activity_id\":1,\"activity_name\":\"Create\","
                  "\"type_uid\":200401,\"time\":%lu,\"count\":%lu,"
                  "\"metadata\":{\"version\":\"1.3.0\",\"profiles\":[\"host\",\"security_control\"],"
                  "\"product\":{\"name\":\"agentguard\",\"vendor_name\":\"agentguard\"},\"sequence\":%lu}",
                  event->time / 1000000, event->count, event->seq);
    add_caption(line, "severity", SEVERITIES[event->severity]);
    /* The schema pairs "Delayed" with "Allowed". A held call's answer is an event of its own. */
    add_caption(line, "action", event->verdict == VERDICT_DENY ? denied : allowed);
    add_caption(line, "disposition", DISPOSITIONS[event->verdict]);
    add_text(line, ",\"device\":{\"type_id\":0,\"name\":", host);
    if (is_host_name(host))
        add_text(line, ",\"hostname\":", host);
    buffer_add_text(line, "}");
    add_finding(line, event, host);
    if (event->kind != KIND_LOST)
        add_evidence(line, event);
    buffer_add_text(line, ",\"unmapped\":");
    event_to_line(event, line);
    buffer_cut(line, line->length - 1);
    buffer_add_text(line, "}\n");
}
