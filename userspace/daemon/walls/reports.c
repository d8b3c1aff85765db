#include "daemon/walls/reports.h"

#include "agentguard.skel.h"
#include "daemon/walls/routine.h"
#include "lib/base/clock.h"

#define HARVEST_MICROSECONDS 200000
/* How much is read before the loop may do something else. */
#define TURN_BYTES (256 << 10)

struct repeats {
    struct blob firsts[REPEAT_SLOTS]; /* the record that each slot counts the twins of */
    uint64_t unmatched[REPEAT_SLOTS]; /* the signature that had no record at the last harvest */
};

struct reports {
    struct enforcer *enforcer;
    struct ring_buffer *ring;
    sd_event_source *source;
    sd_event_source *timer;
    struct record_text text;
    uint64_t boot_time; /* since the epoch */
    int64_t bytes_left;
    bool busy; /* an event's handler may ask for a flush */
    bool timer_set;
};

static void deliver(const struct walls *walls, struct event *event)
{
    walls->enforcer->spec.on_event(walls->spec.owner, event);
}

static void deliver_lost(const struct walls *walls, uint64_t count, const char *detail)
{
    struct event event = event_lost("kernel", count & ~LOST_CRITICAL, detail);
    if (count & LOST_CRITICAL)
        event.severity = SEVERITY_CRITICAL;
    if (count > 0)
        deliver(walls, &event);
}

static void harvest_soon(struct reports *reports)
{
    if (reports->timer_set)
        return;
    reports->timer_set = true;
    sd_event_source_set_time_relative(reports->timer, HARVEST_MICROSECONDS);
    sd_event_source_set_enabled(reports->timer, SD_EVENT_ONESHOT);
}

void reports_expect(struct walls *walls)
{
    walls->repeats = walls->repeats ?: allocate(1, sizeof *walls->repeats);
    harvest_soon(walls->enforcer->reports);
}

/* Its repeats get the severity that it was given, although the process may be gone by then. */
static void keep_first(struct walls *walls, const struct record *record, size_t size, enum severity severity)
{
    uint64_t word = __atomic_load_n(&walls->slot->repeats[record->repeat_slot], __ATOMIC_RELAXED);
    if ((word & ~REPEAT_COUNT_MASK) != record->signature)
        return;
    reports_expect(walls);
    struct blob *first = &walls->repeats->firsts[record->repeat_slot];
    *first = (struct blob){memcpy(reallocate(first->data, size, 1), record, size), size};
    ((struct record *)first->data)->severity = severity;
}

static int on_record(void *context, void *data, size_t size)
{
    struct reports *reports = context;
    const struct record *record = data;
    struct enforcer *enforcer = reports->enforcer;
    struct walls *walls =
        size >= sizeof *record && record->slot < SANDBOXES_MAX ? enforcer->walls[record->slot] : NULL;
    struct notice notice;
    if (walls && walls->slot->id == record->sandbox &&
        record_describe(walls, record, size, &reports->text, &notice)) {
        walls->slot->drained[record->lane % LANE_COUNT] += size;
        if (denial_is_routine(walls, &notice))
            notice.event.severity = SEVERITY_INFO;
        if (record->repeat_slot < REPEAT_SLOTS)
            keep_first(walls, record, size, notice.event.severity);
        notice.event.time = reports->boot_time + record->time;
        if (record->question)
            enforcer->steps->consider(walls, &notice);
        else
            deliver(walls, &notice.event);
    }
    /* Another sandbox may have lost a record to this one. */
    harvest_soon(reports);
    reports->bytes_left -= (int64_t)size;
    return reports->bytes_left > 0 ? 0 : -EAGAIN;
}

static void drain(struct reports *reports, int64_t bytes)
{
    reports->boot_time = event_now() - 1000 * boot_microseconds();
    reports->bytes_left = bytes;
    ring_buffer__consume(reports->ring);
}

/* False once the slot is free. */
static bool harvest_slot(struct walls *walls, size_t index, bool last)
{
    struct blob *first = &walls->repeats->firsts[index];
    const struct record *record = first->data;
    __u64 *place = &walls->slot->repeats[index];
    __u64 word = __atomic_load_n(place, __ATOMIC_RELAXED);
    uint64_t signature;
    uint64_t count;
    bool matched;
    do {
        signature = word & ~REPEAT_COUNT_MASK;
        count = word & REPEAT_COUNT_MASK;
        matched = record && record->signature == signature;
        /* Its record may still be on the way. */
        if (word && !matched && !last && TAKE(walls->repeats->unmatched[index], signature) != signature)
            return true;
    } while (word && !__atomic_compare_exchange_n(
                         place, &word, matched && count && !walls->older_compiled_policy ? signature : 0,
                         false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));

    struct notice notice;
    if (matched && count &&
        record_describe(walls, record, first->size, &walls->enforcer->reports->text, &notice)) {
        notice.event.time = event_now();
        notice.event.count = count;
        deliver(walls, &notice.event);
        return true;
    }
    deliver_lost(walls, count,
                 "repeats of an event that an earlier supervisor read, or that was itself lost");
    walls->repeats->unmatched[index] = 0;
    return false;
}

static void harvest(struct walls *walls, bool last)
{
    if (last)
        reports_expect(walls);
    bool counting = false;
    for (size_t index = 0; walls->repeats && index < REPEAT_SLOTS; index++)
        counting |= harvest_slot(walls, index, last);
    if (counting)
        harvest_soon(walls->enforcer->reports);
    else
        repeats_free(TAKE(walls->repeats, NULL));
    deliver_lost(walls, __atomic_exchange_n(&walls->slot->lost, 0, __ATOMIC_SEQ_CST),
                 "events came faster than they could be read");
}

void reports_flush(struct walls *walls, bool last)
{
    struct reports *reports = walls->enforcer->reports;
    if (reports->busy)
        return;
    reports->busy = true;
    drain(reports, RING_BYTES);
    harvest(walls, last);
    reports->busy = false;
}

static int on_ring(sd_event_source *, int, uint32_t, void *context)
{
    struct reports *reports = context;
    reports->busy = true;
    drain(reports, TURN_BYTES);
    reports->busy = false;
    return 0;
}

static int on_timer(sd_event_source *, uint64_t, void *context)
{
    struct reports *reports = context;
    reports->timer_set = false;
    reports->busy = true;
    drain(reports, RING_BYTES);
    for (size_t index = 0; index < SANDBOXES_MAX; index++)
        if (reports->enforcer->walls[index])
            harvest(reports->enforcer->walls[index], false);
    reports->busy = false;
    return 0;
}

int reports_open(struct enforcer *enforcer, struct error *error)
{
    struct reports *reports = enforcer->reports = allocate(1, sizeof *reports);
    reports->enforcer = enforcer;
    int ring = bpf_map__fd(enforcer->bpf->maps.ring);
    reports->ring = ring_buffer__new(ring, on_record, reports, NULL);
    int result = reports->ring ? 0 : -errno;
    if (result == 0)
        result = sd_event_add_io(enforcer->spec.loop, &reports->source, ring, EPOLLIN, on_ring, reports);
    if (result >= 0)
        result =
            sd_event_add_time_relative(enforcer->spec.loop, &reports->timer, CLOCK_MONOTONIC,
                                       HARVEST_MICROSECONDS, HARVEST_MICROSECONDS / 10, on_timer, reports);
    reports->timer_set = true;
    return result < 0 ? fail_system(error, result, "cannot read the kernel's events") : 0;
}

void reports_close(struct reports *reports)
{
    if (!reports)
        return;
    sd_event_source_disable_unref(reports->source);
    sd_event_source_disable_unref(reports->timer);
    ring_buffer__free(reports->ring);
    buffer_free(&reports->text.target);
    buffer_free(&reports->text.exe);
    buffer_free(&reports->text.text);
    free(reports);
}

void repeats_free(struct repeats *repeats)
{
    for (size_t index = 0; repeats && index < REPEAT_SLOTS; index++)
        free(repeats->firsts[index].data);
    free(repeats);
}

void reports_ask(struct walls *walls, struct notice *notice)
{
    struct event *event = &notice->event;
    AUTO_FREE char *link = format_text("/proc/%u/exe", event->pid);
    AUTO_FREE char *exe = read_link(AT_FDCWD, link);
    event->request = notice->record->ticket;
    event->cwd = event->exe;
    event->exe = exe ?: "";
    walls->enforcer->spec.on_event(walls->spec.owner, event);
}
