/* Finds a sandbox, saves it, and records its events. */
#include "daemon/sandbox/sandbox.h"

#include "lib/compiled_policy/gates.h"

bool sandbox_belongs_to(const struct sandbox *sandbox, const struct peer *peer)
{
    return peer->privileged || (sandbox->saved.owner == peer->user.uid && !sandbox_is_attached(sandbox));
}

int sandbox_find(const struct peer *peer, const char *name, struct sandbox **sandbox, struct error *error)
{
    *sandbox = NULL;
    FOREACH_SANDBOX (each) {
        bool named = each->stage != STAGE_DRAINING && strcmp(each->saved.name, name) == 0;
        if (!sandbox_belongs_to(each, peer) || (!named && strcmp(each->saved.id, name) != 0))
            continue;
        if (TAKE(*sandbox, each))
            return fail(error, ENOTUNIQ, "several users have a sandbox named %s; give its id, which ps shows",
                        name);
    }
    return *sandbox ? 0
                    : fail(error, ESRCH, "you have no sandbox named %.80s; 'agentguard ps' lists them", name);
}

struct sandbox *sandbox_around(const char *cgroup)
{
    FOREACH_SANDBOX (each)
        if (each->walls && path_within(cgroup, each->saved.placement.cgroup))
            return each;
    return NULL;
}

char *sandbox_file(const struct sandbox *sandbox, const char *suffix)
{
    return instance_file(&supervisor.instance, sandbox->saved.id, suffix);
}

int sandbox_save(struct sandbox *sandbox, struct error *error)
{
    AUTO_FREE char *path = sandbox_file(sandbox, SAVED_STATE_SUFFIX);
    return saved_state_save(&sandbox->saved, path, error);
}

void sandbox_record(struct sandbox *sandbox, struct event *event)
{
    const char *fingerprint = gates_value(&sandbox->saved.compiled.gates, REDACT_SECTION, "concealed");
    event->sandbox = sandbox->saved.name;
    const struct buffer *line = supervisor_record(sandbox->saved.owner, event, fingerprint);
    if (sandbox->event_pipe)
        feed_send(sandbox->event_pipe->feed, event, line);
}

void sandbox_announce(struct sandbox *sandbox, const struct peer *peer, struct event event)
{
    /* What the kernel reported earlier comes first. */
    if (sandbox->walls)
        walls_flush(sandbox->walls);
    event.target = event.target ?: sandbox->saved.command;
    event.rule = event.rule ?: "";
    event.exe = "";
    event.pid = peer ? peer->pid : sandbox->saved.pid;
    event.uid = peer ? peer->user.uid : sandbox->saved.user.uid;
    sandbox_record(sandbox, &event);
}
