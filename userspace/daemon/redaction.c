#include "daemon/redaction.h"

#include "daemon/job.h"
#include "lib/events/pack.h"

#define PATIENCE_SECONDS 10
#define HIDDEN "*** (hidden, because it could not be redacted)"

static struct job *worker;
static int channel = -1;

static void start_worker(void)
{
    job_cancel(worker);
    close_descriptor(&channel);
    const struct user nobody = {.uid = NOBODY, .gid = NOBODY};
    channel = job_start_with_channel((struct job_spec){.name = JOB_REDACT, .user = &nobody}, &worker);
    setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS, 0},
               sizeof(struct timeval));
}

static bool ask(const struct event *request, struct event *reply)
{
    static struct buffer sent, received;
    event_pack(request, &sent);
    if (send(channel, sent.data, sent.length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return false;
    buffer_cut(&received, 0);
    char *room = buffer_room(&received, PACKED_EVENT_MAX);
    ssize_t size = TEMP_FAILURE_RETRY(recv(channel, room, PACKED_EVENT_MAX, 0));
    buffer_cut(&received, MAX(size, 0));
    return event_unpack(&received, reply) && reply->target;
}

void redaction_apply(struct event *event, const char *fingerprint)
{
    struct event request = *event, reply;
    request.sandbox = fingerprint;
    /* It is started when it is first needed, and again if it has died or hangs. */
    if (!ask(&request, &reply)) {
        start_worker();
        if (!ask(&request, &reply)) {
            reply = (struct event){.target = HIDDEN, .exe = ""};
            close_descriptor(&channel);
        }
    }
    event->target = reply.target;
    event->detail = reply.detail;
    event->exe = reply.exe;
    event->interpreter = reply.interpreter;
    event->cwd = reply.cwd;
    event->argv = reply.argv;
    event->argv_length = reply.argv_length;
}
