#include "daemon/sandbox/start.h"

#include "bounds.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"
#define STEM_MAX 40

static bool is_taken(const struct saved_state *saved)
{
    FOREACH_SANDBOX (each)
        if (each->stage != STAGE_DRAINING && each->saved.owner == saved->owner &&
            strcmp(each->saved.name, saved->name) == 0)
            return true;
    return false;
}

static void invent_name(struct saved_state *saved)
{
    const char *stem = basename(saved->command);
    stem += strspn(stem, ".-");
    size_t length = strspn(stem, NAME_CHARACTERS);
    if (!length)
        length = strlen(stem = "sandbox");
    do {
        free(saved->name);
        saved->name = format_text("%.*s-%04x", (int)MIN(length, STEM_MAX), stem, arc4random() & 0xffff);
    } while (is_taken(saved));
}

static int check_name(const struct saved_state *saved, struct error *error)
{
    const char *name = saved->name;
    if (!*name || strchr(".-", *name) || name[strspn(name, NAME_CHARACTERS)] ||
        strlen(name) > SANDBOX_NAME_MAX)
        return fail(error, EINVAL,
                    "a name has up to %d letters, digits and the signs . _ - @, and starts with "
                    "neither . nor -",
                    SANDBOX_NAME_MAX);
    return is_taken(saved) ? fail(error, EEXIST, "a sandbox named %s is running already", name) : 0;
}

static int check_room(uid_t owner, struct error *error)
{
    size_t owned = 0;
    FOREACH_SANDBOX (each)
        owned += each->saved.owner == owner;
    if (owner != 0 && owned >= SANDBOXES_PER_USER)
        return fail(error, EDQUOT, "user %u has %d sandboxes already, which is the limit", owner,
                    SANDBOXES_PER_USER);
    /* The enforcer keeps one slot for its proof. */
    if (supervisor.sandbox_count >= SANDBOXES_MAX - 1)
        return fail(error, EDQUOT, "this machine has %d sandboxes already, which is the limit",
                    SANDBOXES_MAX - 1);
    return 0;
}

int admit(struct saved_state *saved, pid_t caller, struct sandbox **sandbox, struct error *error)
{
    TRY(check_room(saved->owner, error));
    if (saved->name)
        TRY(check_name(saved, error));
    else
        invent_name(saved);
    saved->id = make_id();
    saved->version = SANDBOX_VERSION;
    struct sandbox *made = *sandbox = sandbox_new(saved);
    TRY(sandbox_end_on_failure(
        made, namespaces_open(caller, &made->saved.namespaces, &made->namespaces, error), error));
    changes_follow_mounts(made);
    return 0;
}
