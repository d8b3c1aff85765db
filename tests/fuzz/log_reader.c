/* Reads any bytes as a log, shows each event in every form, and checks that its line is a fixed point. */
#include <assert.h>
#include <sys/mman.h>

#include "client/events/events.h"
#include "lib/redact/redact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_line(const struct event *event)
{
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    event_to_line(event, &first);
    assert(line_count(first.data, first.length) == event->count);
    assert(line_is_rare(first.data, first.length) == event_is_rare(event));
    struct event again;
    AUTO_FREE char *copy = copy_text(first.data);
    int result = event_from_line(copy, first.length, &again);
    assert(result == 0);
    event_to_line(&again, &second);
    assert(!strcmp(first.data, second.data));
}

static void check_views(struct event *event)
{
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer out = {0};
    redact_event(event, &storage);
    display_row(event, true, false, &out);
    event_to_ocsf(event, "host", &out);
    size_t controls = 0;
    for (size_t i = 0; i < out.length; i++)
        controls += (unsigned char)out.data[i] < ' ';
    assert(controls == 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(reader_clear) struct event_reader reader = {.fd = memfd_create("log", 0)};
    if (pwrite(reader.fd, data, size, 0) != (ssize_t)size)
        abort();
    while (!reader.ended && reader_fill(&reader) >= 0)
        for (struct event event; reader_next(&reader, &event);) {
            check_line(&event);
            check_views(&event);
        }
    return 0;
}
