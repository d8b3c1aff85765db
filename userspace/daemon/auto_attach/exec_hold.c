#include "daemon/auto_attach/exec_hold.h"

#include <bpf/bpf.h>

#include "daemon/walls/programs.h"
#include "exec_hold.skel.h"
#include "lib/base/clock.h"

#define INSTANCE "turnstile"
#define REFUSAL_MICROSECONDS (2 * MICROSECONDS)

static const char *const MAPS[] = {"patterns", "clearances", "arrivals"};

struct exec_hold {
    struct exec_hold_bpf *program;
    struct ring_buffer *ring;
    sd_event_source *source;
    held_exec_handler handler;
    void *context;
};

static int on_record(void *context, void *data, size_t)
{
    const struct exec_hold *exec_hold = context;
    exec_hold->handler(exec_hold->context, *(const pid_t *)data);
    return 0;
}

void exec_hold_drain(struct exec_hold *exec_hold)
{
    ring_buffer__consume(exec_hold->ring);
}

static int on_ring(sd_event_source *, int, uint32_t, void *exec_hold)
{
    exec_hold_drain(exec_hold);
    return 0;
}

static int load(struct exec_hold_bpf *program)
{
    AUTO_FREE char *pins = pins_of(INSTANCE);
    AUTO_FREE char *next = path_from(pins, "next");
    AUTO_FREE char *link = path_from(pins, "link");
    for (size_t i = 0; i < COUNT_OF(MAPS); i++) {
        AUTO_FREE char *pin = path_from(pins, MAPS[i]);
        bpf_map__set_pin_path(bpf_object__find_map_by_name(program->obj, MAPS[i]), pin);
    }
    int result = make_pins_folder(pins, &(struct error){0}) ?: exec_hold_bpf__load(program);
    if (result == 0)
        result = exec_hold_bpf__attach(program);
    unlink(next);
    if (result == 0)
        result = bpf_obj_pin(bpf_link__fd(program->links.hold_exec), next);
    return result == 0 && rename(next, link) < 0 ? -errno : result;
}

static int start(sd_event *loop, struct exec_hold *exec_hold)
{
    exec_hold->program = exec_hold_bpf__open();
    int result = exec_hold->program ? load(exec_hold->program) : -errno;
    if (result < 0)
        return result;
    int ring = bpf_map__fd(exec_hold->program->maps.held_execs);
    exec_hold->ring = ring_buffer__new(ring, on_record, exec_hold, NULL);
    return exec_hold->ring ? sd_event_add_io(loop, &exec_hold->source, ring, EPOLLIN, on_ring, exec_hold)
                           : -errno;
}

int exec_hold_open(sd_event *loop, held_exec_handler handler, void *context, struct exec_hold **exec_hold,
                   struct error *error)
{
    struct exec_hold *made = allocate(1, sizeof *made);
    *made = (struct exec_hold){.handler = handler, .context = context};
    int result = start(loop, made);
    if (result < 0) {
        exec_hold_close(made);
        return fail_system(error, result, "cannot load the program that watches for new cgroups");
    }
    *exec_hold = made;
    return 0;
}

void exec_hold_close(struct exec_hold *exec_hold)
{
    if (!exec_hold)
        return;
    sd_event_source_disable_unref(exec_hold->source);
    ring_buffer__free(exec_hold->ring);
    exec_hold_bpf__destroy(exec_hold->program);
    free(exec_hold);
}

void exec_hold_remove(void)
{
    programs_unpin(INSTANCE, &(struct error){0});
}

bool exec_hold_stands(void)
{
    AUTO_FREE char *pins = pins_of(INSTANCE);
    return access(pins, F_OK) == 0;
}

int exec_hold_set_pattern(struct exec_hold *exec_hold, uint32_t index, const struct cgroup_pattern *pattern)
{
    static const struct cgroup_pattern none;
    return bpf_map_update_elem(bpf_map__fd(exec_hold->program->maps.patterns), &index, pattern ?: &none,
                               BPF_ANY);
}

static int clearances(const struct exec_hold *exec_hold)
{
    return bpf_map__fd(exec_hold->program->maps.clearances);
}

void exec_hold_pass(struct exec_hold *exec_hold, uint64_t cgroup_id, uint64_t sandbox)
{
    bpf_map_update_elem(clearances(exec_hold), &cgroup_id, &(struct clearance){.sandbox = sandbox}, BPF_ANY);
}

void exec_hold_refuse(struct exec_hold *exec_hold, uint64_t cgroup_id)
{
    struct clearance clearance = {.refused_until = 1000 * (boot_microseconds() + REFUSAL_MICROSECONDS)};
    bpf_map_update_elem(clearances(exec_hold), &cgroup_id, &clearance, BPF_ANY);
}

void exec_hold_forget(struct exec_hold *exec_hold, uint64_t sandbox)
{
    int map = clearances(exec_hold);
    uint64_t next;
    for (bool more = bpf_map_get_next_key(map, NULL, &next) == 0; more;) {
        uint64_t cgroup_id = next;
        struct clearance clearance;
        more = bpf_map_get_next_key(map, &cgroup_id, &next) == 0;
        if (bpf_map_lookup_elem(map, &cgroup_id, &clearance) == 0 &&
            (!sandbox || clearance.sandbox == sandbox))
            bpf_map_delete_elem(map, &cgroup_id);
    }
}
