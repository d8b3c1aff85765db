#include "lib/undo/totals.h"

#include "lib/base/json_bytes.h"
#include "lib/undo/git_index.h"

#define TOTALS_FILE "totals"
#define TOTALS_BYTES_MAX 4096

bool name_is_left_out(const struct history *history, uint32_t name)
{
    if (name_at(history, name)->before || file_at(history, name_at(history, name)->now)->flags & FILE_FOUND)
        return false;
    while (name && !(file_at(history, name_at(history, name)->now)->flags & FILE_MARKED))
        name = name_at(history, name)->folder;
    return name;
}

bool name_needs_look(const struct history *history, uint32_t number)
{
    const struct name *name = name_at(history, number);
    const struct file *file = file_at(history, name->now);
    return name->flags & NAME_UNCONFIRMED || file->flags & FILE_LOOSE ||
           (name->before == name->now && file->flags & (FILE_WRITTEN | FILE_ALTERED | FILE_SAVED)) ||
           (name->flags & NAME_TOUCHED && is_git_index(history, number));
}

void run_count(const struct stored_run *run, struct run_totals *totals)
{
    const struct history *history = &run->history;
    *totals = (struct run_totals){.changed = history->unloaded, .bytes = history->saved_bytes};
    FOREACH_NAME (number, history) {
        const struct name *name = name_at(history, number);
        if (!history_is_changed(history, number) || name_is_left_out(history, number))
            continue;
        if (name->now && !S_ISDIR(file_at(history, name->now)->mode))
            totals->changed++;
        else if (name->before && !S_ISDIR(file_at(history, name->before)->mode))
            /* One that has moved counts at its new name. */
            totals->removed += name_at(history, file_at(history, name->before)->name)->now != name->before ||
                               name_at(history, file_at(history, name->before)->name)->before == name->before;
        else
            totals->folders++;
    }
}

void run_write_totals(struct stored_run *run, struct run_totals *totals)
{
    RECORD(&run->history, RECORD_SEALED);
    run_count(run, totals);
    if (journal_flush(&run->history.journal) == 0)
        totals_write(run, totals);
}

int totals_write(const struct stored_run *run, const struct run_totals *totals)
{
    AUTO_FREE char *line = format_text("{\"changed\":%" PRIu64 ",\"removed\":%" PRIu64 ",\"folders\":%" PRIu64
                                       ",\"bytes\":%" PRIu64 "}\n",
                                       totals ? totals->changed : 0, totals ? totals->removed : 0,
                                       totals ? totals->folders : 0, totals ? totals->bytes : 0);
    AUTO_CLOSE int fd =
        run_open_part(run->header.folder, TOTALS_FILE, O_WRONLY | O_TRUNC | (totals ? O_CREAT : 0));
    return fd < 0 ? fd : totals ? write_whole(fd, line, strlen(line)) : 0;
}

bool totals_read(const char *folder, struct run_totals *totals)
{
    AUTO_CLOSE int fd = run_open_part(folder, TOTALS_FILE, O_RDONLY);
    AUTO_BUFFER struct buffer text = {0};
    json_auto_t *json =
        read_descriptor(fd, TOTALS_BYTES_MAX, &text) < 0 ? NULL : json_loadb(text.data, text.length, 0, NULL);
    *totals = (struct run_totals){json_get_number(json, "changed"), json_get_number(json, "removed"),
                                  json_get_number(json, "folders"), json_get_number(json, "bytes")};
    return json;
}
