#include "daemon/auto_attach/exec_hold.h"

#include <bpf/bpf.h>

#include "daemon/loop.h"
#include "daemon/walls/programs.h"
#include "exec_hold.skel.h"

/* A daemon of 0.1.0 pinned its program under this name, and that program must be replaced. */
#define INSTANCE "turnstile"
#define REFUSAL_MICROSECONDS (2 * MICROSECONDS)

static struct exec_hold_bpf *program;
static struct ring_buffer *ring;
static struct watch watch;
static void (*on_held)(pid_t pid);

static int on_record(void *, void *pid, size_t)
{
    on_held(*(const pid_t *)pid);
    return 0;
}

void exec_hold_drain(void *)
{
    ring_buffer__consume(ring);
}

static int load(void)
{
    AUTO_FREE char *pins = pins_of(INSTANCE), *next = path_from(pins, "next"),
                   *link = path_from(pins, "link");
    if (!(program = exec_hold_bpf__open()))
        return -errno;
    for (const char *const *name = WORDS("patterns", "exec_answers", "held_execs"); *name; name++) {
        AUTO_FREE char *pin = path_from(pins, *name);
        bpf_map__set_pin_path(bpf_object__find_map_by_name(program->obj, *name), pin);
    }
    unlink(next);
    TRY(make_pins_folder(pins, NO_ERROR));
    TRY(exec_hold_bpf__load(program));
    TRY(exec_hold_bpf__attach(program));
    TRY(bpf_obj_pin(bpf_link__fd(program->links.hold_exec), next));
    ring = ring_buffer__new(MAP_OF(program, held_execs), on_record, NULL, NULL);
    return !ring || rename(next, link) < 0 ? -errno : 0;
}

static void unload(void)
{
    watch_stop(&watch);
    ring_buffer__free(TAKE(ring, NULL));
    exec_hold_bpf__destroy(TAKE(program, NULL));
}

int exec_hold_open(void (*handler)(pid_t pid), struct error *error)
{
    on_held = handler;
    int result = load();
    if (result < 0) {
        unload();
        return fail_system(error, result, "cannot load the program that watches for new cgroups");
    }
    watch_descriptor(&watch, MAP_OF(program, held_execs), EPOLLIN, exec_hold_drain, NULL);
    return 0;
}

bool exec_hold_is_open(void)
{
    return program;
}

bool exec_hold_is_pinned(void)
{
    AUTO_FREE char *pins = pins_of(INSTANCE);
    return access(pins, F_OK) == 0;
}

void exec_hold_remove(void)
{
    unload();
    programs_unpin(INSTANCE, NO_ERROR);
}

void exec_hold_set_pattern(uint32_t index, const struct cgroup_pattern *pattern)
{
    map_update(MAP_OF(program, patterns), &index, pattern ?: &(struct cgroup_pattern){0}, BPF_ANY);
}

void exec_hold_pass(uint64_t cgroup_id, uint64_t sandbox)
{
    map_update(MAP_OF(program, exec_answers), &cgroup_id, &(struct exec_answer){.sandbox = sandbox}, BPF_ANY);
}

void exec_hold_refuse(uint64_t cgroup_id)
{
    struct exec_answer answer = {.refused_until = 1000 * (boot_microseconds() + REFUSAL_MICROSECONDS)};
    map_update(MAP_OF(program, exec_answers), &cgroup_id, &answer, BPF_ANY);
}

static bool is_answer_for(const void *, const void *answer, void *sandbox)
{
    return !*(uint64_t *)sandbox || ((const struct exec_answer *)answer)->sandbox == *(uint64_t *)sandbox;
}

void exec_hold_forget(uint64_t sandbox)
{
    map_sweep(MAP_OF(program, exec_answers), is_answer_for, &sandbox);
}
