/* A line of JSON, the request, the snapshot and the compiled policy. Later versions only add keys to the
 * line. */
#include "lib/protocol/saved_state.h"

#include "lib/base/json_bytes.h"

static int write_head(const struct saved_state *saved, int fd)
{
    const struct namespace_ids *ids = &saved->namespaces;
    json_auto_t *json =
        json_pack("{ss? ss? so so so sb so so}", "id", saved->id, "name", saved->name, "command",
                  json_from_bytes(saved->command), "cgroup", json_from_bytes(saved->placement.cgroup),
                  "holder", json_from_bytes(saved->placement.holder), "confined", saved->confined, "user",
                  user_to_json(&saved->user), "grants", grants_to_json(&saved->grants, 0));
    const struct {
        const char *key;
        uint64_t value;
    } numbers[] = {{"version", saved->version},
                   {"owner", saved->owner},
                   {"pid", saved->pid},
                   {"started", saved->started},
                   {"cgroup_id", saved->cgroup_id},
                   {"mount_id", ids->mount},
                   {"net_id", ids->net},
                   {"view_pid", ids->pid},
                   {"view_start", ids->start_time},
                   {"request", saved->request.length},
                   {"snapshot", saved->snapshot.length}};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(json, numbers[i].key, json_integer((json_int_t)numbers[i].value));
    AUTO_FREE char *line = json_line(json);
    TRY(write_whole(fd, line, strlen(line)));
    TRY(write_whole(fd, saved->request.data, saved->request.length));
    return write_whole(fd, saved->snapshot.data, saved->snapshot.length);
}

int saved_state_write(const struct saved_state *saved, int fd)
{
    TRY(write_head(saved, fd));
    return saved->compiled.workspace ? compiled_policy_write(&saved->compiled, fd) : 0;
}

int saved_state_save(struct saved_state *saved, const char *path, struct error *error)
{
    AUTO_FREE char *draft = format_text("%s" DRAFT_SUFFIX, path);
    AUTO_CLOSE int fd = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : write_head(saved, fd);
    if (result == 0 && saved->confined && saved->compiled.workspace)
        result = compiled_policy_store(&saved->compiled, fd);
    if (result == 0 && rename(draft, path) == 0)
        return 0;
    result = fail_system(error, result ?: errno, "cannot write %s", path);
    unlink(draft);
    return result;
}

bool saved_state_read(struct blob bytes, struct saved_state *saved)
{
    json_auto_t *json = json_take_line(&bytes);
    *saved = (struct saved_state){
        .version = (int)json_get_number(json, "version"),
        .id = json_get_bytes(json, "id"),
        .name = json_get_bytes(json, "name"),
        .command = json_get_bytes(json, "command"),
        .owner = json_get_number(json, "owner"),
        .pid = (pid_t)json_get_number(json, "pid"),
        .started = json_get_number(json, "started"),
        .placement = {.cgroup = json_get_bytes(json, "cgroup"), .holder = json_get_bytes(json, "holder")},
        .cgroup_id = json_get_number(json, "cgroup_id"),
        .namespaces = {json_get_number(json, "mount_id"), json_get_number(json, "net_id"),
                       (pid_t)json_get_number(json, "view_pid"), json_get_number(json, "view_start")},
        .confined = json_get_flag(json, "confined"),
    };
    size_t request = json_get_number(json, "request"), snapshot = json_get_number(json, "snapshot");
    if (request > bytes.size || snapshot > bytes.size - request ||
        !user_from_json(json_object_get(json, "user"), &saved->user) ||
        !grants_from_json(json_object_get(json, "grants"), 0, &saved->grants))
        return false;
    char *rest = bytes.data;
    buffer_add(&saved->request, rest, request);
    buffer_add(&saved->snapshot, rest + request, snapshot);
    compiled_policy_read((struct blob){rest + request + snapshot, bytes.size - request - snapshot},
                         &saved->compiled, NO_ERROR);
    return true;
}

int saved_state_load(const char *path, struct saved_state *saved, struct error *error)
{
    AUTO_BUFFER struct buffer content = {0};
    int result = read_regular_file(path, 2 * COMPILED_POLICY_MAX, &content);
    if (result < 0)
        return fail_system(error, result, "cannot read %s", path);
    bool whole = saved_state_read((struct blob){content.data, content.length}, saved) && saved->id &&
                 saved->name && saved->command && saved->placement.cgroup;
    return whole ? 0 : fail(error, EBADMSG, "%s is damaged", path);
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
