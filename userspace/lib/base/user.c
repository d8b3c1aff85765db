#include "lib/base/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>

#define USUAL_GROUPS 64
/* Without these, uid 0 gets every capability back at its next exec. */
#define ROOT_IS_ORDINARY (SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_KEEP_CAPS_LOCKED)

void user_copy(struct user *to, const struct user *from)
{
    *to = (struct user){.uid = from->uid, .gid = from->gid};
    vector_foreach (group, &from->groups)
        vector_push(&to->groups, *group);
}

void user_clear(struct user *user)
{
    free(user->groups.items);
    *user = (struct user){0};
}

void user_look_up(uid_t uid, struct user *user)
{
    const struct passwd *account = getpwuid(uid);
    *user = (struct user){.uid = uid, .gid = account ? account->pw_gid : uid};
    for (int count = USUAL_GROUPS; account && !user->groups.count;) {
        user->groups.items = reallocate(user->groups.items, count, sizeof(gid_t));
        user->groups.capacity = count;
        if (getgrouplist(account->pw_name, user->gid, user->groups.items, &count) >= 0)
            user->groups.count = count;
    }
}

/* The uid, the gid, then the other groups. */
json_t *user_to_json(const struct user *user)
{
    json_t *json = json_pack("[II]", (json_int_t)user->uid, (json_int_t)user->gid);
    vector_foreach (group, &user->groups)
        json_array_append_new(json, json_integer(*group));
    return json;
}

bool user_from_json(const json_t *json, struct user *user)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        json_int_t id = json_integer_value(item);
        /* To setresuid, the last number means "as it is". */
        if (!json_is_integer(item) || id < 0 || id >= (uid_t)-1)
            return false;
        if (i == 0)
            user->uid = id;
        else if (i == 1)
            user->gid = id;
        else
            vector_push(&user->groups, id);
    }
    return json_array_size(json) >= 2;
}

static bool has_ids(const struct user *user)
{
    uid_t uids[3];
    gid_t gids[3];
    if (getresuid(&uids[0], &uids[1], &uids[2]) < 0 || getresgid(&gids[0], &gids[1], &gids[2]) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(uids); i++)
        if (uids[i] != user->uid || gids[i] != user->gid)
            return false;
    return true;
}

static int renounce_root(void)
{
    int capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability) == 0)
        capability++;
    return errno != EINVAL || prctl(PR_SET_SECUREBITS, ROOT_IS_ORDINARY) < 0 ? -errno : 0;
}

/* Until the saved uid is the user's too, the user cannot trace this process, whatever fs.suid_dumpable says.
 */
static int take_ids(const struct user *user)
{
    if (setgroups(user->groups.count, user->groups.items) < 0 ||
        setresgid(user->gid, user->gid, user->gid) < 0 || setresuid(user->uid, user->uid, -1) < 0 ||
        (user->uid && prctl(PR_SET_DUMPABLE, 0) < 0))
        return -errno;
    return setresuid(-1, -1, user->uid) < 0 ? -errno : 0;
}

static int keep_capabilities(uint32_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{.effective = kept, .permitted = kept}};
    if (syscall(SYS_capset, &header, sets) < 0 || syscall(SYS_capget, &header, sets) < 0)
        return -errno;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].permitted != (i ? 0 : kept) || sets[i].inheritable)
            return -EPERM;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;
}

int user_drop_capabilities(void)
{
    return renounce_root() ?: keep_capabilities(0);
}

int user_become(const struct user *user, struct error *error)
{
    /* Root that has been through this once has no capability left to do it again with. */
    bool privileged = geteuid() == 0 && (prctl(PR_GET_SECUREBITS) & ROOT_IS_ORDINARY) != ROOT_IS_ORDINARY;
    int result = privileged ? renounce_root() ?: take_ids(user) : 0;
    if (result == 0)
        result = keep_capabilities(0);
    if (result == 0 && !has_ids(user))
        result = -EPERM;
    if (result < 0)
        return fail_system(error, result, "cannot become user %u", user->uid);
    return 0;
}

int user_become_keeping(const struct user *user, int capability)
{
    return prctl(PR_SET_KEEPCAPS, 1) < 0 ? -errno : take_ids(user) ?: keep_capabilities(1U << capability);
}

char *user_to_text(const struct user *user)
{
    json_auto_t *json = user_to_json(user);
    return json_dumps(json, JSON_COMPACT);
}

int helper_become(const char *user_text, int mount_namespace, struct error *error)
{
    json_auto_t *json = json_loads(user_text, 0, NULL);
    CLEANUP(user_clear) struct user user = {0};
    struct stat status;
    if (!user_from_json(json, &user) || fstat(mount_namespace, &status) < 0)
        return fail(error, EINVAL, "this program is not for use by hand: the supervisor starts it");
    if ((!S_ISCHR(status.st_mode) && setns(mount_namespace, CLONE_NEWNS) < 0) || close(mount_namespace) < 0)
        return fail_system(error, errno, "cannot enter the sandbox's mount namespace");
    /* Before and after, since a change of groups resets the flag and uid 0 changes no user id. */
    prctl(PR_SET_DUMPABLE, 0);
    TRY(user_become(&user, error));
    return prctl(PR_SET_DUMPABLE, 0) < 0 ? fail_system(error, errno, "cannot shield a helper") : 0;
}
