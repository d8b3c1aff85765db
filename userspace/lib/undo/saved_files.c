#include "lib/undo/saved_files.h"

#define DRAFT_NAME "draft"
/* In a name, these stand for a slash and for the first of the two. */
#define ESCAPE '%'
#define ESCAPED_SLASH '+'

void saved_file_at(struct stored_run *run, uint32_t file, uint32_t name, struct saved_file *saved)
{
    static struct buffer whole;
    const char *path = history_path(&run->history, name, &whole), *workspace = run->header.workspace;
    if (path_within(path, workspace) && path[strlen(workspace)])
        path += strlen(workspace) + 1;
    struct buffer number = {saved->name, 0, sizeof saved->name};
    buffer_add_number(&number, file);
    buffer_add_text(&number, "-");
    char *start = saved->name + number.length, *end = start;
    for (; *path && end < saved->name + NAME_MAX - 1; path++) {
        if (*path == ESCAPE || *path == ESCAPED_SLASH)
            *end++ = ESCAPE;
        *end++ = (char)(*path == '/' ? ESCAPED_SLASH : *path);
    }
    saved->names_path = !*path;
    *(saved->names_path ? end : start) = '\0';
    saved->location = (struct location){run->files, .name = saved->name, .locked_mode = -1};
}

void saved_file_find(struct stored_run *run, uint32_t file, struct saved_file *saved)
{
    saved_file_at(run, file, file_at(&run->history, file)->saved_as, saved);
}

char *saved_file_path(const struct stored_run *run, const char *name)
{
    AUTO_BUFFER struct buffer path = {0};
    for (const char *at = strchr(name, '-'); at && *at && *++at;) {
        bool escaped = *at == ESCAPE && at[1];
        at += escaped;
        buffer_add(&path, !escaped && *at == ESCAPED_SLASH ? "/" : at, 1);
    }
    return path.data ? path_from(run->header.workspace, path.data) : NULL;
}

static int link_or_copy(const struct location *from, const struct file_status *status,
                        const struct location *to, bool links)
{
    if (links && linkat(from->folder, from->name, to->folder, to->name, 0) == 0)
        return FILE_LINKED;
    if (links && (errno == EEXIST || errno == ENOENT || errno == ENOSPC || errno == EDQUOT))
        return -errno;
    return file_copy(from, status, to) ?: FILE_COPIED;
}

static int sync_file(const struct location *location, mode_t mode)
{
    AUTO_CLOSE int fd = S_ISREG(mode) ? location_open_file(location, O_RDONLY) : dup(location->folder);
    return fd < 0 ? fd : fsync(fd) < 0 ? -errno : 0;
}

int saved_file_add(struct stored_run *run, uint32_t file, uint32_t name, const struct location *from,
                   const struct file_status *status, bool links)
{
    /* Saved files are of no use without the header. */
    if (!run->header_is_synced && fsync(run->history.journal.fd) < 0)
        return -errno;
    run->header_is_synced = true;
    bool replaces = file_at(&run->history, file)->flags & FILE_SAVED;
    struct saved_file saved;
    name = replaces ? file_at(&run->history, file)->saved_as : name;
    saved_file_at(run, file, name, &saved);
    const struct location draft = {run->files, .name = DRAFT_NAME}, *to = replaces ? &draft : &saved.location;
    int how = link_or_copy(from, status, to, links);
    /* A saver that was killed may have left it. */
    if (how == -EEXIST && unlinkat(to->folder, to->name, 0) == 0)
        how = link_or_copy(from, status, to, links);
    TRY(how);
    if (replaces) {
        TRY(how == FILE_COPIED ? sync_file(to, status->mode) : 0);
        if (renameat(run->files, DRAFT_NAME, run->files, saved.name) < 0)
            return -errno;
        /* A rename between two names of one file does nothing. */
        unlinkat(run->files, DRAFT_NAME, 0);
    }
    RECORD(&run->history, RECORD_SAVED, .flags = how, .name = name, .file = file);
    /* A filesystem keeps the order of its own changes, so a link is there before the removal is. */
    if (how == FILE_LINKED && saved.names_path)
        file_at(&run->history, file)->flags |= FILE_SYNCED;
    return 0;
}

void saved_file_start_sync(struct stored_run *run, uint32_t file)
{
    if (!(file_at(&run->history, file)->flags & FILE_COPIED))
        return;
    struct saved_file saved;
    saved_file_find(run, file, &saved);
    AUTO_CLOSE int fd = location_open_file(&saved.location, O_RDONLY);
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

int saved_file_sync(struct stored_run *run, uint32_t number)
{
    struct file *file = file_at(&run->history, number);
    if (file->flags & FILE_SYNCED)
        return 0;
    struct saved_file saved;
    saved_file_find(run, number, &saved);
    TRY(file->flags & FILE_COPIED ? sync_file(&saved.location, file->mode) : 0);
    if (!saved.names_path) {
        TRY(journal_flush(&run->history.journal));
        fdatasync(run->history.journal.fd);
    }
    file->flags |= FILE_SYNCED;
    return 0;
}

void saved_file_remove(struct stored_run *run, uint32_t file)
{
    struct saved_file saved;
    if (!(file_at(&run->history, file)->flags & FILE_SAVED))
        return;
    saved_file_find(run, file, &saved);
    RECORD(&run->history, RECORD_UNSAVED, .file = file);
    unlinkat(run->files, saved.name, 0);
}
