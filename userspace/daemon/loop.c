#include "daemon/loop.h"

#define DEADLINE_ACCURACY_MICROSECONDS 1000

sd_event *event_loop;

static int call(const struct watch *watch)
{
    watch->handler(watch->context);
    return 0;
}

static int on_descriptor(sd_event_source *, int, uint32_t, void *watch)
{
    return call(watch);
}

static int on_time(sd_event_source *, uint64_t, void *watch)
{
    return call(watch);
}

static int on_signal(sd_event_source *, const struct signalfd_siginfo *, void *watch)
{
    return call(watch);
}

static int on_removal(sd_event_source *, const struct inotify_event *, void *watch)
{
    return call(watch);
}

static sd_event_source **renew(struct watch *watch, watch_handler handler, void *context)
{
    watch_stop(watch);
    *watch = (struct watch){NULL, handler, context};
    return &watch->source;
}

/* The walls stand without this process. */
static void require(int result)
{
    if (result >= 0)
        return;
    complain("cannot add to the event loop: %s", strerror(-result));
    abort();
}

void watch_descriptor(struct watch *watch, int fd, uint32_t events, watch_handler handler, void *context)
{
    require(sd_event_add_io(event_loop, renew(watch, handler, context), fd, events, on_descriptor, watch));
}

void watch_deadline(struct watch *watch, uint64_t due, watch_handler handler, void *context)
{
    require(sd_event_add_time(event_loop, renew(watch, handler, context), CLOCK_BOOTTIME, due,
                              DEADLINE_ACCURACY_MICROSECONDS, on_time, watch));
}

void watch_delay(struct watch *watch, uint64_t delay, watch_handler handler, void *context)
{
    /* The loop's own idea of the present is from before a slow handler. An accuracy of zero would mean 250
     * ms. */
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    require(sd_event_add_time(event_loop, renew(watch, handler, context), CLOCK_MONOTONIC,
                              now.tv_sec * MICROSECONDS + now.tv_nsec / 1000 + delay, delay / 10 + 1, on_time,
                              watch));
}

void watch_signal(int number, watch_handler handler)
{
    static struct watch watches[NSIG];
    struct watch *watch = &watches[number];
    require(sd_event_add_signal(event_loop, renew(watch, handler, NULL), number, on_signal, watch));
}

int watch_removals(struct watch *watch, const char *folder, watch_handler handler, void *context)
{
    return sd_event_add_inotify(event_loop, renew(watch, handler, context), folder, IN_DELETE | IN_ONLYDIR,
                                on_removal, watch);
}

void watch_stop(struct watch *watch)
{
    watch->source = sd_event_source_disable_unref(watch->source);
}
