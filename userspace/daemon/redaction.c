#include "daemon/redaction.h"

#include "daemon/job.h"
#include "lib/events/pack.h"
#include "lib/events/token_prefixes.h"

/* No distribution gives this id to an account, so nobody but root can signal the worker that we wait for. */
#define REDACTOR_ID 65533
#define REDACTORS_MAX 16
#define PATIENCE_SECONDS 5
#define HIDDEN "*** (hidden, because it could not be redacted)"

/* Each sees one user's events alone. */
static struct redactor {
    uid_t owner;
    struct job *job;
    int channel; /* or zero */
    uint64_t last_use;
} redactors[REDACTORS_MAX];

static void on_worker_end(void *, int result, struct blob, const struct error *error)
{
    if (result < 0)
        complain("the worker that redacts events has ended: %s", error->text);
}

static void stop_worker(struct redactor *redactor)
{
    job_cancel(redactor->job);
    if (redactor->channel)
        close(TAKE(redactor->channel, 0));
}

static int start_worker(struct redactor *redactor, struct error *error)
{
    const struct user user = {.uid = REDACTOR_ID, .gid = REDACTOR_ID};
    const struct job_spec spec = {.name = JOB_REDACT, .user = &user, .done = on_worker_end};
    int channel = job_start_with_channel(spec, &redactor->job, error);
    TRY(channel);
    setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS, 0},
               sizeof(struct timeval));
    redactor->channel = channel;
    return 0;
}

/* If the user has none, the one that has been idle longest makes room. */
static struct redactor *redactor_of(uid_t owner)
{
    static uint64_t uses;
    struct redactor *found = redactors;
    for (struct redactor *each = redactors; each < redactors + REDACTORS_MAX; each++)
        if (!(found->channel && found->owner == owner) &&
            ((each->channel && each->owner == owner) || each->last_use < found->last_use))
            found = each;
    if (found->owner != owner)
        stop_worker(found);
    found->owner = owner;
    found->last_use = ++uses;
    return found;
}

static int ask(struct redactor *redactor, const struct event *request, struct event *reply,
               struct error *error)
{
    static struct buffer sent, received;
    if (!redactor->channel)
        TRY(start_worker(redactor, error));
    event_pack(request, &sent);
    buffer_cut(&received, 0);
    char *room = buffer_room(&received, PACKED_EVENT_MAX);
    ssize_t size = send(redactor->channel, sent.data, sent.length, MSG_DONTWAIT | MSG_NOSIGNAL) < 0
                       ? 0
                       : TEMP_FAILURE_RETRY(recv(redactor->channel, room, PACKED_EVENT_MAX, 0));
    buffer_cut(&received, MAX(size, 0));
    if (event_unpack(&received, reply) && reply->target)
        return 0;
    stop_worker(redactor);
    return fail(error, EIO, "its worker did not answer");
}

void redaction_apply(uid_t owner, struct event *event, const char *fingerprint)
{
    static bool failing;
    if (!fingerprint && !event_may_hold_secret(event))
        return;
    struct redactor *redactor = redactor_of(owner);
    struct event request = *event, reply;
    struct error error;
    request.sandbox = fingerprint;
    /* The second try is with a new worker. */
    int result = ask(redactor, &request, &reply, &error);
    bool failed = result < 0 && ask(redactor, &request, &reply, &error) < 0;
    if (!TAKE(failing, failed) && failed)
        complain("the text of events is hidden, because it cannot be redacted: %s", error.text);
    if (failed)
        reply = (struct event){.target = HIDDEN, .exe = ""};
    event->target = reply.target;
    event->detail = reply.detail;
    event->exe = reply.exe;
    event->interpreter = reply.interpreter;
    event->cwd = reply.cwd;
    event->argv = reply.argv;
    event->argv_length = reply.argv_length;
}
