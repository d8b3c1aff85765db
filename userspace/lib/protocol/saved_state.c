/* The file has a line of JSON, the request, the snapshot and the compiled policy. Later versions only add
 * keys to the line. */
#include "lib/protocol/saved_state.h"

#include "lib/base/json_bytes.h"

#define SAVED_STATE_BYTES_MAX (2 * COMPILED_POLICY_MAX)

static json_t *to_json(const struct saved_state *saved)
{
    const struct placement *placement = &saved->placement;
    const struct view_key *view = &saved->view;
    json_t *json = json_pack("{ss ss so sb}", "id", saved->id, "name", saved->name, "command",
                             json_from_bytes(saved->command), "confined", saved->confined);
    json_object_set_new(json, "owner", json_integer(saved->owner));
    json_object_set_new(json, "user", user_to_json(&saved->user));
    json_object_set_new(json, "pid", json_integer(saved->pid));
    json_object_set_new(json, "started", json_integer((json_int_t)saved->started));
    json_object_set_new(json, "cgroup", json_from_bytes(placement->cgroup));
    json_object_set_new(json, "holder", json_from_bytes(placement->holder));
    json_object_set_new(json, "cgroup_id", json_integer((json_int_t)saved->cgroup_id));
    json_object_set_new(json, "mount_id", json_integer((json_int_t)view->mount_id));
    json_object_set_new(json, "net_id", json_integer((json_int_t)view->net_id));
    json_object_set_new(json, "view_pid", json_integer(view->pid));
    json_object_set_new(json, "view_start", json_integer((json_int_t)view->start_time));
    json_object_set_new(json, "grants", grants_to_json(&saved->grants, 0));
    json_object_set_new(json, "request", json_integer((json_int_t)saved->request.length));
    json_object_set_new(json, "snapshot", json_integer((json_int_t)saved->snapshot.length));
    return json;
}

static int write_parts(struct saved_state *saved, int fd)
{
    json_auto_t *json = to_json(saved);
    AUTO_FREE char *line = json_dumps(json, JSON_COMPACT);
    if (!line)
        return -ENOMEM;
    const struct iovec parts[] = {{line, strlen(line)},
                                  {"\n", 1},
                                  {saved->request.data, saved->request.length},
                                  {saved->snapshot.data, saved->snapshot.length}};
    ssize_t written = writev(fd, parts, COUNT_OF(parts));
    if (written != (ssize_t)(parts[0].iov_len + 1 + parts[2].iov_len + parts[3].iov_len))
        return written < 0 ? -errno : -ENOSPC;
    return saved->confined && saved->compiled.workspace ? compiled_policy_store(&saved->compiled, fd) : 0;
}

int saved_state_save(struct saved_state *saved, const char *path, struct error *error)
{
    AUTO_FREE char *draft = format_text("%s" DRAFT_SUFFIX, path);
    AUTO_CLOSE int fd = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : write_parts(saved, fd);
    if (result == 0 && rename(draft, path) < 0)
        result = -errno;
    if (result == 0)
        return 0;
    unlink(draft);
    return fail_system(error, result, "cannot write %s", path);
}

static json_int_t number(const json_t *json, const char *key)
{
    return json_integer_value(json_object_get(json, key));
}

static char *text(const json_t *json, const char *key)
{
    return json_to_bytes(json_object_get(json, key));
}

static bool from_json(const json_t *json, struct saved_state *saved)
{
    *saved = (struct saved_state){
        .id = text(json, "id"),
        .name = text(json, "name"),
        .command = text(json, "command"),
        .owner = number(json, "owner"),
        .pid = (pid_t)number(json, "pid"),
        .started = number(json, "started"),
        .placement = {.cgroup = text(json, "cgroup"), .holder = text(json, "holder")},
        .cgroup_id = number(json, "cgroup_id"),
        .view = {number(json, "mount_id"), number(json, "net_id"), (pid_t)number(json, "view_pid"),
                 number(json, "view_start")},
        .confined = json_is_true(json_object_get(json, "confined")),
    };
    return saved->id && saved->name && saved->command && saved->placement.cgroup &&
           user_from_json(json_object_get(json, "user"), &saved->user) &&
           grants_from_json(json_object_get(json, "grants"), 0, &saved->grants);
}

int saved_state_load(const char *path, struct saved_state *saved, struct error *error)
{
    AUTO_BUFFER struct buffer content = {0};
    int result = read_regular_file(path, SAVED_STATE_BYTES_MAX, &content);
    if (result < 0)
        return fail_system(error, result, "cannot read %s", path);
    char *rest = content.length ? memchr(content.data, '\n', content.length) : NULL;
    json_auto_t *json = rest ? json_loadb(content.data, rest++ - content.data, 0, NULL) : NULL;
    size_t request = number(json, "request");
    size_t snapshot = number(json, "snapshot");
    size_t left = json ? content.data + content.length - rest : 0;
    if (!json || !from_json(json, saved) || request > left || snapshot > left - request)
        return fail(error, EBADMSG, "%s is damaged", path);
    buffer_add(&saved->request, rest, request);
    buffer_add(&saved->snapshot, rest + request, snapshot);
    rest += request + snapshot;
    compiled_policy_read((struct blob){rest, content.data + content.length - rest}, &saved->compiled, error);
    return 0;
}

void saved_state_clear(struct saved_state *saved)
{
    free(saved->id);
    free(saved->name);
    free(saved->command);
    user_clear(&saved->user);
    free(saved->placement.cgroup);
    free(saved->placement.holder);
    free(saved->placement.caller);
    grants_clear(&saved->grants);
    buffer_free(&saved->request);
    buffer_free(&saved->snapshot);
    compiled_policy_clear(&saved->compiled);
    *saved = (struct saved_state){0};
}
