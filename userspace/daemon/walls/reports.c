/* From the ring's records, and the counts of their repeats, to events. */
#include "daemon/walls/backend.h"
#include "lib/base/process.h"

#define COLLECT_MICROSECONDS 200000
/* How much is read before the loop may do something else. */
#define TURN_BYTES (64 << 10)

struct repeats {
    struct blob firsts[REPEAT_SLOTS]; /* the record that each slot counts the repeats of */
    uint64_t unmatched[REPEAT_SLOTS]; /* the signature that had no record when counts were last collected */
};

static struct ring_buffer *ring;
static struct watch timer;
static uint64_t boot_time; /* since the epoch */
static int64_t bytes_left;
static bool busy; /* an event's handler may ask for a flush */

static void collect_all(void *unused);

static void deliver_lost(const struct walls *walls, uint64_t count, const char *detail)
{
    struct event event = event_lost("kernel", count & ~LOST_CRITICAL, detail);
    if (count & LOST_CRITICAL)
        event.severity = SEVERITY_CRITICAL;
    if (count > 0)
        enforcer.spec.on_event(walls->spec.owner, &event);
}

static void collect_soon(void)
{
    if (!timer.source)
        watch_delay(&timer, COLLECT_MICROSECONDS, collect_all, NULL);
}

void reports_expect(struct walls *walls)
{
    walls->repeats = walls->repeats ?: allocate(1, sizeof *walls->repeats);
    collect_soon();
}

void reports_forget(struct walls *walls)
{
    for (size_t index = 0; walls->repeats && index < REPEAT_SLOTS; index++)
        free(walls->repeats->firsts[index].data);
    free(TAKE(walls->repeats, NULL));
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

static int on_record(void *, void *data, size_t size)
{
    const struct record *record = data;
    struct walls *walls =
        size >= sizeof *record && record->slot < SANDBOXES_MAX ? enforcer.walls[record->slot] : NULL;
    struct described_record report;
    if (walls && walls->slot->id == record->sandbox && record_describe(walls, record, size, &report)) {
        walls->slot->drained[record->lane % LANE_COUNT] += size;
        if (denial_is_routine(walls, &report))
            report.event.severity = SEVERITY_INFO;
        if (record->repeat_slot < REPEAT_SLOTS)
            keep_first(walls, record, size, report.event.severity);
        report.event.time = boot_time + record->time;
        if (record->question)
            enforcer.steps->consider(walls, &report);
        else
            enforcer.spec.on_event(walls->spec.owner, &report.event);
    }
    /* Another sandbox may have lost a record to this one. */
    collect_soon();
    bytes_left -= (int64_t)size;
    return bytes_left > 0 ? 0 : -EAGAIN;
}

static void drain(int64_t bytes)
{
    boot_time = event_now() - 1000 * boot_microseconds();
    bytes_left = bytes;
    busy = true;
    ring_buffer__consume(ring);
    busy = false;
}

/* False once the slot is free. */
static bool collect_slot(struct walls *walls, size_t index, bool last)
{
    struct blob *first = &walls->repeats->firsts[index];
    const struct record *record = first->data;
    __u64 *place = &walls->slot->repeats[index];
    __u64 word = __atomic_load_n(place, __ATOMIC_RELAXED);
    uint64_t signature, count;
    bool matched;
    do {
        signature = word & ~REPEAT_COUNT_MASK;
        count = word & REPEAT_COUNT_MASK;
        matched = record && record->signature == signature;
        /* Its record may still be on the way. */
        if (word && !matched && !last && TAKE(walls->repeats->unmatched[index], signature) != signature)
            return true;
    } while (word &&
             !__atomic_compare_exchange_n(place, &word, matched && count && !walls->older ? signature : 0,
                                          false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    struct described_record report;
    if (matched && count && record_describe(walls, record, first->size, &report)) {
        report.event.time = event_now();
        report.event.count = count;
        enforcer.spec.on_event(walls->spec.owner, &report.event);
        return true;
    }
    deliver_lost(walls, count,
                 "repeats of an event that an earlier supervisor read, or that was itself lost");
    walls->repeats->unmatched[index] = 0;
    return false;
}

static void collect(struct walls *walls, bool last)
{
    busy = true;
    if (last)
        reports_expect(walls);
    bool counting = false;
    for (size_t index = 0; walls->repeats && index < REPEAT_SLOTS; index++)
        counting |= collect_slot(walls, index, last);
    if (counting)
        collect_soon();
    else
        reports_forget(walls);
    deliver_lost(walls, __atomic_exchange_n(&walls->slot->lost, 0, __ATOMIC_SEQ_CST),
                 "events came faster than they could be read");
    busy = false;
}

void reports_flush(struct walls *walls, bool last)
{
    if (busy)
        return;
    drain(RING_BYTES);
    collect(walls, last);
}

static void on_ring(void *)
{
    drain(TURN_BYTES);
}

static void collect_all(void *)
{
    watch_stop(&timer);
    drain(RING_BYTES);
    FOREACH_WALLS (each)
        collect(each, false);
}

int reports_open(struct error *error)
{
    static struct watch watch;
    if (!(ring = ring_buffer__new(MAP(ring), on_record, NULL, NULL)))
        return fail_system(error, errno, "cannot read the kernel's events");
    watch_descriptor(&watch, MAP(ring), EPOLLIN, on_ring, NULL);
    collect_soon();
    return 0;
}

void reports_ask(struct walls *walls, struct described_record *report)
{
    struct event *event = &report->event;
    AUTO_FREE char *exe = event->pid ? read_link(AT_FDCWD, PROC_PATH(event->pid, "exe")) : NULL;
    event->request = report->record->ticket;
    event->cwd = event->exe;
    event->exe = exe ?: "";
    enforcer.spec.on_event(walls->spec.owner, event);
}
