/*
 * Gives a sandbox its channel to the saver (include/save_channel.h), and starts that worker when the first
 * note comes. Root reads no note.
 */
#include "daemon/walls/lsm/lsm.h"

#include <bpf/bpf.h>

#include "lib/base/cgroup.h"
#include "lib/base/escape.h"
#include "lib/base/fd_message.h"
#include "lib/compiled_policy/undo_settings.h"
#include "save_channel.h"

/* The user can stop a worker, and the whole supervisor waits here. */
#define LAST_WAIT_MILLISECONDS 3000
#define RESTART_MICROSECONDS 200000

struct saving {
    struct walls *walls;
    struct save_area *area;
    int maps[2]; /* the ring and the area */
    int channel;
    struct job *job;
    struct watch watch;
    bool takes_open_files;
};

/* A slot keeps its maps for its next sandbox, because adding one waits for every processor. */
static int open_map(int outer, uint32_t slot, enum bpf_map_type type)
{
    uint32_t id;
    if (map_lookup(outer, &slot, &id) == 0)
        return bpf_map_get_fd_by_id(id);
    LIBBPF_OPTS(bpf_map_create_opts, mapped, .map_flags = BPF_F_MMAPABLE);
    AUTO_CLOSE int map =
        type == BPF_MAP_TYPE_RINGBUF
            ? bpf_map_create(type, "save_ring", 0, 0, SAVE_RING_BYTES, NULL)
            : bpf_map_create(type, "save_area", sizeof slot, sizeof(struct save_area), 1, &mapped);
    TRY(map < 0 ? map : map_update(outer, &slot, &map, BPF_ANY));
    return TAKE(map, -1);
}

static void start_worker(void *context);

static void await_notes(void *context)
{
    struct saving *saving = context;
    saving->area->asleep = true;
    watch_descriptor(&saving->watch, saving->maps[0], EPOLLIN, start_worker, saving);
}

static void on_worker_end(void *context, int result, struct blob, const struct error *error)
{
    struct saving *saving = context;
    AUTO_FREE char *reason = result < 0 ? escape_text(error->text) : NULL;
    if (reason)
        complain("a saver has failed: %s", reason);
    close_descriptor(&saving->channel);
    watch_delay(&saving->watch, RESTART_MICROSECONDS, await_notes, saving);
}

static void start_worker(void *context)
{
    struct saving *saving = context;
    const struct walls *walls = saving->walls;
    const struct job_spec spec = {
        .name = JOB_SAVE,
        .user = walls->spec.user,
        .arguments = json_pack(
            "{so}", "attached",
            json_from_bytes(TAKE(saving->takes_open_files, false) ? walls->spec.cgroup_path : NULL)),
        .saved = &(struct saved_state){.compiled = {.mounts = walls->compiled.mounts,
                                                    .gates = walls->compiled.gates,
                                                    .workspace = walls->compiled.workspace}},
        .mount_namespace = walls->spec.mount_namespace,
        .done = on_worker_end,
        .context = saving,
    };
    struct error error;
    watch_stop(&saving->watch);
    saving->area->used = true;
    saving->channel = job_start_with_channel(spec, &saving->job, &error);
    if (saving->channel < 0)
        on_worker_end(saving, saving->channel, (struct blob){0}, &error);
    else
        fd_message_send(saving->channel, "", 1, saving->maps, COUNT_OF(saving->maps));
}

static void stop_worker(struct saving *saving, char word)
{
    if (saving->job && send(saving->channel, &word, 1, MSG_NOSIGNAL) == 1)
        poll(&(struct pollfd){saving->channel, POLLIN, 0}, 1, LAST_WAIT_MILLISECONDS);
    job_cancel(saving->job);
    close_descriptor(&saving->channel);
    watch_stop(&saving->watch);
}

void saver_release(struct walls *walls, bool ended)
{
    AUTO_FREE struct saving *saving = TAKE(walls->saving, NULL);
    if (!saving)
        return;
    if (ended && !saving->job && saving->area &&
        (saving->area->used || poll(&(struct pollfd){saving->maps[0], POLLIN, 0}, 1, 0) > 0))
        start_worker(saving);
    stop_worker(saving, ended ? SAVER_END : SAVER_PAUSE);
    if (saving->area && ended)
        saving->area->sandbox = 0;
    if (saving->area)
        munmap(saving->area, sizeof *saving->area);
    close_descriptor(&saving->maps[0]);
    close_descriptor(&saving->maps[1]);
}

static int open_channel(struct walls *walls)
{
    struct saving *saving = walls->saving = allocate(1, sizeof *saving);
    *saving = (struct saving){walls, .channel = -1,
                              .maps = {open_map(MAP(save_rings), walls->index, BPF_MAP_TYPE_RINGBUF),
                                       open_map(MAP(save_areas), walls->index, BPF_MAP_TYPE_ARRAY)}};
    TRY(MIN(saving->maps[0], saving->maps[1]));
    struct save_area *area = mmap(NULL, sizeof *area, PROT_READ | PROT_WRITE, MAP_SHARED, saving->maps[1], 0);
    if (area == MAP_FAILED)
        return -errno;
    saving->area = area;
    uint64_t sandbox = cgroup_id(walls->spec.cgroup);
    if (area->sandbox != sandbox) {
        *area = (struct save_area){.sandbox = sandbox, .asleep = true};
        saving->takes_open_files = walls->spec.running;
    }
    return 0;
}

int saver_stage(struct walls *walls, const struct compiled_policy *compiled, struct error *error)
{
    if (!undo_folder(&compiled->gates))
        return 0;
    int result = walls->saving ? 0 : open_channel(walls);
    if (result < 0) {
        saver_release(walls, false);
        return fail_system(error, result, "the kernel has no room for the notes that undo needs");
    }
    /* The next one gets the policy that is then in force. */
    stop_worker(walls->saving, SAVER_PAUSE);
    watch_delay(&walls->saving->watch, 0, walls->saving->takes_open_files ? start_worker : await_notes,
                walls->saving);
    return 0;
}
