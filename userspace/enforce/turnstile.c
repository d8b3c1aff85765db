#include "enforce/turnstile.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/epoll.h>

#include "arrival.skel.h"
#include "base/clock.h"
#include "base/path.h"
#include "enforce/programs.h"

#define INSTANCE "turnstile"
#define REFUSAL_MICROSECONDS (2 * MICROSECONDS)

static const char *const MAPS[] = {"patterns", "clearances", "arrivals"};

struct turnstile {
    struct arrival_bpf *program;
    struct ring_buffer *ring;
    sd_event_source *source;
    arrival_handler handler;
    void *context;
};

static int on_record(void *context, void *data, size_t size)
{
    (void)size;
    const struct turnstile *turnstile = context;
    turnstile->handler(turnstile->context, *(const pid_t *)data);
    return 0;
}

void turnstile_drain(struct turnstile *turnstile)
{
    ring_buffer__consume(turnstile->ring);
}

static int on_ring(sd_event_source *source, int fd, uint32_t events, void *turnstile)
{
    (void)source;
    (void)fd;
    (void)events;
    turnstile_drain(turnstile);
    return 0;
}

static int load(struct arrival_bpf *program)
{
    AUTO_FREE char *pins = pins_of(INSTANCE);
    AUTO_FREE char *next = path_from(pins, "next");
    AUTO_FREE char *link = path_from(pins, "link");
    for (size_t i = 0; i < COUNT_OF(MAPS); i++) {
        AUTO_FREE char *pin = path_from(pins, MAPS[i]);
        bpf_map__set_pin_path(bpf_object__find_map_by_name(program->obj, MAPS[i]), pin);
    }
    int result = make_pins_folder(pins, &(struct error){0}) ?: arrival_bpf__load(program);
    if (result == 0)
        result = arrival_bpf__attach(program);
    unlink(next);
    if (result == 0)
        result = bpf_obj_pin(bpf_link__fd(program->links.hold_arrival), next);
    return result == 0 && rename(next, link) < 0 ? -errno : result;
}

static int start(sd_event *loop, struct turnstile *turnstile)
{
    turnstile->program = arrival_bpf__open();
    int result = turnstile->program ? load(turnstile->program) : -errno;
    if (result < 0)
        return result;
    int ring = bpf_map__fd(turnstile->program->maps.arrivals);
    turnstile->ring = ring_buffer__new(ring, on_record, turnstile, NULL);
    return turnstile->ring ? sd_event_add_io(loop, &turnstile->source, ring, EPOLLIN, on_ring, turnstile)
                           : -errno;
}

int turnstile_open(sd_event *loop, arrival_handler handler, void *context, struct turnstile **turnstile,
                   struct error *error)
{
    struct turnstile *made = allocate(1, sizeof *made);
    *made = (struct turnstile){.handler = handler, .context = context};
    int result = start(loop, made);
    if (result < 0) {
        turnstile_close(made);
        return fail_system(error, result, "cannot load the program that watches for new cgroups");
    }
    *turnstile = made;
    return 0;
}

void turnstile_close(struct turnstile *turnstile)
{
    if (!turnstile)
        return;
    sd_event_source_disable_unref(turnstile->source);
    ring_buffer__free(turnstile->ring);
    arrival_bpf__destroy(turnstile->program);
    free(turnstile);
}

void turnstile_remove(void)
{
    programs_unpin(INSTANCE, &(struct error){0});
}

bool turnstile_stands(void)
{
    AUTO_FREE char *pins = pins_of(INSTANCE);
    return access(pins, F_OK) == 0;
}

int turnstile_set_pattern(struct turnstile *turnstile, uint32_t index, const struct cgroup_pattern *pattern)
{
    static const struct cgroup_pattern none;
    return bpf_map_update_elem(bpf_map__fd(turnstile->program->maps.patterns), &index, pattern ?: &none,
                               BPF_ANY);
}

static int clearances(const struct turnstile *turnstile)
{
    return bpf_map__fd(turnstile->program->maps.clearances);
}

void turnstile_pass(struct turnstile *turnstile, uint64_t cgroup_id, uint64_t sandbox)
{
    bpf_map_update_elem(clearances(turnstile), &cgroup_id, &(struct clearance){.sandbox = sandbox}, BPF_ANY);
}

void turnstile_refuse(struct turnstile *turnstile, uint64_t cgroup_id)
{
    struct clearance clearance = {.refused_until = 1000 * (boot_microseconds() + REFUSAL_MICROSECONDS)};
    bpf_map_update_elem(clearances(turnstile), &cgroup_id, &clearance, BPF_ANY);
}

void turnstile_forget(struct turnstile *turnstile, uint64_t sandbox)
{
    int map = clearances(turnstile);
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
