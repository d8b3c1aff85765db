/*
 * No unix socket inside can reach one outside by itself: the file server's inodes are not the host's, and its
 * abstract names are those of the system call server's network namespace. So the look at a `connect` holds no
 * wall up. It reports the refusal, or makes the connection that the policy grants.
 */
#include "fileserver/calls/syscall_server.h"
#include "fileserver/fuse/file_verdict.h"
#include "fileserver/report.h"
#include "fileserver/thread.h"
#include "net_family.h"
#include "net_wall.h"

#define SOCKET_TYPE_MASK 0xf
#define UNIX_TABLE_BYTES 65536

static int judge_family(const struct held_call *call)
{
    int family = (int)call->arguments[0], protocol = (int)call->arguments[2];
    /* The kernel takes this type to mean the family of that name. */
    if ((call->arguments[1] & SOCKET_TYPE_MASK) == SOCK_PACKET)
        family = AF_PACKET;
    int code = family_refusal(family, protocol);
    if (!code)
        return CALL_GO_ON;
    const union net_note note = {.reason = REASON_SOCKET, .family = family, .port = protocol};
    report(&(struct finding){call->thread, KIND_NET, OP_CREATE, VERDICT_DENY,
                             code == EACCES ? SEVERITY_WARNING : SEVERITY_INFO, RULE_ISOLATION,
                             .number = note.number});
    return -code;
}

int sockets_create(const struct held_call *call)
{
    int family = (int)call->arguments[0], type = (int)call->arguments[1], protocol = (int)call->arguments[2];
    if (family != AF_UNIX)
        return judge_family(call);
    AUTO_CLOSE int made = socket(AF_UNIX, type | SOCK_CLOEXEC, protocol);
    TRY(made < 0 ? -errno : call_give(call, made, type & SOCK_CLOEXEC, true));
    return CALL_ANSWERED;
}

/* One of a datagram pair can still send to any name. */
int sockets_create_pair(const struct held_call *call)
{
    int type = (int)call->arguments[1];
    if ((int)call->arguments[0] != AF_UNIX)
        return judge_family(call);
    int kind = type & SOCKET_TYPE_MASK;
    if (kind == SOCK_STREAM || kind == SOCK_SEQPACKET)
        return CALL_GO_ON;
    int made[2], given[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, (int)call->arguments[2], made) < 0)
        return -errno;
    AUTO_CLOSE int one = made[0], other = made[1];
    TRY(given[0] = call_give(call, one, type & SOCK_CLOEXEC, false));
    TRY(given[1] = call_give(call, other, type & SOCK_CLOEXEC, false));
    return thread_write(call->thread, call->arguments[3], given, sizeof given);
}

static bool refuses(const struct held_call *call, const struct file_state *state, struct finding finding)
{
    const struct file_facts facts = {OP_CONNECT, TYPE_SPECIAL, .audit = rules_now()->compiled.audit};
    struct decision decision = file_decide(state, &facts);
    report_decision(decision, (struct finding){call->thread, KIND_SOCKET, OP_CONNECT,
                                               .target = finding.target, .text = finding.text});
    return decision.error;
}

/*
 * A socket that was bound inside, or left behind, has no listener on the host. Connecting a datagram socket
 * to it tells, and the listener notices nothing.
 */
static bool has_listener(int target)
{
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return socket_connect_to(probe, target) != -ECONNREFUSED;
}

static int connect_by_path(const struct held_call *call, const char *name)
{
    AUTO_CLOSE int found = thread_open(call->thread, AT_FDCWD, name);
    AUTO_FREE char *path = found < 0 ? NULL : thread_host_path(call->thread, found);
    AUTO_CLOSE int target = path ? open_exactly(path) : -1;
    if (target < 0 || !has_listener(target))
        return CALL_GO_ON;
    if (refuses(call, place_of_path(path).state, (struct finding){.target = path}))
        return -EACCES;
    socket_proxy_open(call, TAKE(target, -1));
    return CALL_ANSWERED;
}

/* The table shows each NUL of a name as "@". */
static bool table_has(int table, const char *name, size_t length)
{
    AUTO_BUFFER struct buffer text = {0}, line_end = {0};
    for (ssize_t size; (size = pread(table, buffer_room(&text, UNIX_TABLE_BYTES), UNIX_TABLE_BYTES,
                                     (off_t)text.length)) > 0;)
        buffer_cut(&text, text.length + size);
    buffer_add_text(&line_end, " @");
    for (size_t at = 0; at < length; at++)
        buffer_add(&line_end, name[at] ? &name[at] : "@", 1);
    buffer_add_text(&line_end, "\n");
    return memmem(text.data, text.length, line_end.data, line_end.length) != NULL;
}

static int connect_by_name(const struct held_call *call, const char *name, size_t length)
{
    AUTO_CLOSE int own_table = open("/proc/self/net/unix", O_RDONLY | O_CLOEXEC);
    if (table_has(own_table, name, length) || !table_has(HELPER_HOST_SOCKETS, name, length))
        return CALL_GO_ON;
    AUTO_FREE char *text = format_text("%.*s", (int)length, name);
    const struct file_state *state =
        files_state(rules_table(), files_locate_abstract(rules_table(), name, length));
    return refuses(call, state, (struct finding){.text = text}) ? -EACCES : CALL_GO_ON;
}

int sockets_connect(const struct held_call *call)
{
    struct {
        struct sockaddr_un address;
        char terminator;
    } given = {0};
    size_t size = (socklen_t)call->arguments[2];
    size_t start = offsetof(struct sockaddr_un, sun_path);
    if (size <= start || size > sizeof given.address ||
        thread_read(call->thread, call->arguments[1], &given.address, size) < 0 ||
        given.address.sun_family != AF_UNIX)
        return CALL_GO_ON;
    const char *name = (const char *)&given + start;
    return *name ? connect_by_path(call, name) : connect_by_name(call, name + 1, size - start - 1);
}
