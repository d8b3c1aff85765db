/* The file has a line of JSON, the request, the snapshot and the image. Later versions only add keys to the
 * line. */
#include "daemon/charter.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/json_bytes.h"
#include "base/path.h"

#define CHARTER_BYTES_MAX (2 * IMAGE_BYTES_MAX)

static json_t *to_json(const struct charter *charter)
{
    const struct placement *placement = &charter->placement;
    const struct view_key *view = &charter->view;
    json_t *json = json_pack("{ss ss so sb}", "id", charter->id, "name", charter->name, "command",
                             json_from_bytes(charter->command), "confined", charter->confined);
    json_object_set_new(json, "owner", json_integer(charter->owner));
    json_object_set_new(json, "user", user_to_json(&charter->user));
    json_object_set_new(json, "pid", json_integer(charter->pid));
    json_object_set_new(json, "started", json_integer((json_int_t)charter->started));
    json_object_set_new(json, "cgroup", json_from_bytes(placement->cgroup));
    json_object_set_new(json, "holder", json_from_bytes(placement->holder));
    json_object_set_new(json, "cgroup_id", json_integer((json_int_t)charter->cgroup_id));
    json_object_set_new(json, "mount_id", json_integer((json_int_t)view->mount_id));
    json_object_set_new(json, "net_id", json_integer((json_int_t)view->net_id));
    json_object_set_new(json, "view_pid", json_integer(view->pid));
    json_object_set_new(json, "view_start", json_integer((json_int_t)view->start_time));
    json_object_set_new(json, "grants", grants_to_json(&charter->grants, 0));
    json_object_set_new(json, "request", json_integer((json_int_t)charter->request.length));
    json_object_set_new(json, "snapshot", json_integer((json_int_t)charter->snapshot.length));
    return json;
}

static int write_parts(struct charter *charter, int fd)
{
    json_auto_t *json = to_json(charter);
    AUTO_FREE char *line = json_dumps(json, JSON_COMPACT);
    if (!line)
        return -ENOMEM;
    const struct iovec parts[] = {{line, strlen(line)},
                                  {"\n", 1},
                                  {charter->request.data, charter->request.length},
                                  {charter->snapshot.data, charter->snapshot.length}};
    ssize_t written = writev(fd, parts, COUNT_OF(parts));
    if (written != (ssize_t)(parts[0].iov_len + 1 + parts[2].iov_len + parts[3].iov_len))
        return written < 0 ? -errno : -ENOSPC;
    return charter->confined && charter->image.workspace ? image_store(&charter->image, fd) : 0;
}

int charter_save(struct charter *charter, const char *path, struct error *error)
{
    AUTO_FREE char *draft = format_text("%s" DRAFT_SUFFIX, path);
    AUTO_CLOSE int fd = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : write_parts(charter, fd);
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

static bool from_json(const json_t *json, struct charter *charter)
{
    *charter = (struct charter){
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
    return charter->id && charter->name && charter->command && charter->placement.cgroup &&
           user_from_json(json_object_get(json, "user"), &charter->user) &&
           grants_from_json(json_object_get(json, "grants"), 0, &charter->grants);
}

int charter_load(const char *path, struct charter *charter, struct error *error)
{
    AUTO_BUFFER struct buffer content = {0};
    int result = read_regular_file(path, CHARTER_BYTES_MAX, &content);
    if (result < 0)
        return fail_system(error, result, "cannot read %s", path);
    char *rest = content.length ? memchr(content.data, '\n', content.length) : NULL;
    json_auto_t *json = rest ? json_loadb(content.data, rest++ - content.data, 0, NULL) : NULL;
    size_t request = number(json, "request");
    size_t snapshot = number(json, "snapshot");
    size_t left = json ? content.data + content.length - rest : 0;
    if (!json || !from_json(json, charter) || request > left || snapshot > left - request)
        return fail(error, EBADMSG, "%s is damaged", path);
    buffer_add(&charter->request, rest, request);
    buffer_add(&charter->snapshot, rest + request, snapshot);
    rest += request + snapshot;
    image_read((struct blob){rest, content.data + content.length - rest}, &charter->image, error);
    return 0;
}

void charter_clear(struct charter *charter)
{
    free(charter->id);
    free(charter->name);
    free(charter->command);
    user_clear(&charter->user);
    placement_clear(&charter->placement);
    grants_clear(&charter->grants);
    buffer_free(&charter->request);
    buffer_free(&charter->snapshot);
    image_clear(&charter->image);
    *charter = (struct charter){0};
}
