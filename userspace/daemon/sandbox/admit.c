#include "daemon/sandbox/admit.h"

#include "bounds.h"
#include "daemon/sandbox/change.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"
#define STEM_MAX 40
#define SUFFIX_LENGTH 4

static bool is_taken(const struct supervisor *supervisor, const struct saved_state *saved)
{
    const struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        if (each->stage != STAGE_DRAINING && each->saved.owner == saved->owner &&
            strcmp(each->saved.name, saved->name) == 0)
            return true;
    return false;
}

static void invent_name(const struct supervisor *supervisor, struct saved_state *saved)
{
    const char *stem = basename(saved->command);
    stem += strspn(stem, ".-");
    size_t length = strspn(stem, NAME_CHARACTERS);
    if (!length)
        length = strlen(stem = "sandbox");
    do {
        AUTO_FREE char *suffix = make_id();
        free(saved->name);
        saved->name = format_text("%.*s-%.*s", (int)(length < STEM_MAX ? length : STEM_MAX), stem,
                                  SUFFIX_LENGTH, suffix);
    } while (is_taken(supervisor, saved));
}

static int check_name(const struct supervisor *supervisor, const struct saved_state *saved,
                      struct error *error)
{
    const char *name = saved->name;
    if (!*name || strchr(".-", *name) || name[strspn(name, NAME_CHARACTERS)] ||
        strlen(name) > SANDBOX_NAME_MAX)
        return fail(
            error, EINVAL,
            "a name has up to %d letters, digits and the signs . _ - @, and starts with neither . nor -",
            SANDBOX_NAME_MAX);
    return is_taken(supervisor, saved) ? fail(error, EEXIST, "a sandbox named %s is running already", name)
                                       : 0;
}

static int check_room(const struct supervisor *supervisor, uid_t owner, struct error *error)
{
    size_t owned = 0;
    const struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link)
        owned += each->saved.owner == owner;
    if (owner != 0 && owned >= SANDBOXES_PER_USER)
        return fail(error, EDQUOT, "user %u has %d sandboxes already, which is the limit", owner,
                    SANDBOXES_PER_USER);
    /* The enforcer keeps one slot for its proof. */
    if (supervisor->sandbox_count >= SANDBOXES_MAX - 1)
        return fail(error, EDQUOT, "this machine has %d sandboxes already, which is the limit",
                    SANDBOXES_MAX - 1);
    return 0;
}

int admit(struct supervisor *supervisor, struct saved_state *saved, pid_t viewer, struct sandbox **sandbox,
          struct error *error)
{
    int result = check_room(supervisor, saved->owner, error);
    if (result == 0 && saved->name)
        result = check_name(supervisor, saved, error);
    if (result < 0)
        return result;
    if (!saved->name)
        invent_name(supervisor, saved);
    saved->id = make_id();
    struct sandbox *made = sandbox_new(supervisor, saved);
    result = view_open(viewer, &made->view, error);
    made->saved.view = made->view.key;
    if (result == 0)
        result = changes_follow_mounts(made, error);
    if (result < 0)
        sandbox_end(made, error->text, NULL);
    else
        *sandbox = made;
    return result;
}
