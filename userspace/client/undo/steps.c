#include "client/undo/steps.h"

#include "lib/base/clock.h"

#define FIRST_PROGRESS_MICROSECONDS 500000
#define TERMINAL_PROGRESS_MICROSECONDS 100000
#define LOG_PROGRESS_MICROSECONDS (2 * MICROSECONDS)

void show_progress(struct reverting *reverting)
{
    uint64_t now = boot_microseconds();
    reverting->steps_done++;
    if (now < reverting->progress_due)
        return;
    bool terminal = isatty(STDERR_FILENO);
    reverting->progress_due = now + (terminal ? TERMINAL_PROGRESS_MICROSECONDS : LOG_PROGRESS_MICROSECONDS);
    reverting->shows_progress = terminal;
    fprintf(stderr, "%sagentguard: putting back, %" PRIu64 "%% done%s", terminal ? "\r" : "",
            100 * reverting->steps_done / reverting->steps, terminal ? "" : "\n");
}

void clear_progress(struct reverting *reverting)
{
    if (TAKE(reverting->shows_progress, false))
        fputs("\r\033[K", stderr);
}

int announce(struct reverting *reverting, enum change_kind kind, const struct live_name *live)
{
    return saver_prepare(reverting->recorder, &(struct file_change){kind, .file.path = live->path.data},
                         &(struct save_outcome){0});
}

int announce_made(struct reverting *reverting, struct live_name *live)
{
    TRY(location_status(&live->location, &live->status));
    saver_note_arrival(reverting->recorder, live->path.data, &live->status);
    return 0;
}

int restore_attributes(struct reverting *reverting, uint32_t file, struct live_name *live)
{
    AUTO_BUFFER struct buffer attributes = {0};
    const struct file_status first = history_first_status(&reverting->run->history, file, NULL);
    if (read_first_attributes(reverting->run, file, &attributes))
        attributes_write(&live->location, (struct blob){attributes.data, attributes.length});
    TRY(status_write(&live->location, &first));
    return location_status(&live->location, &live->status);
}

bool is_in_store(struct stored_run *run, uint32_t file)
{
    struct saved_file saved;
    struct file_status status;
    saved_file_find(run, file, &saved);
    if (file_at(&run->history, file)->flags & FILE_SAVED && location_status(&saved.location, &status) == 0 &&
        !status.mode)
        RECORD(&run->history, RECORD_UNSAVED, .file = file);
    return file_at(&run->history, file)->flags & FILE_SAVED;
}

void note_failure(struct reverting *reverting, uint32_t name, int result)
{
    if (result >= 0)
        return;
    clear_progress(reverting);
    VERDICT(&reverting->run->history, name) = NOT_PUT_BACK;
    reverting->failed++;
    reverting->on_failure(reverting, name, -result);
}

void start_progress(struct reverting *reverting)
{
    reverting->progress_due = boot_microseconds() + FIRST_PROGRESS_MICROSECONDS;
}
