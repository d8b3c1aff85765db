/* Merges the files of the stored log by time. */
#include "client/events/events.h"
#include "lib/events/log_names.h"

/* File times come from a coarser clock than events do. */
#define CLOCK_SLACK_SECONDS 2

struct log_merge_source {
    char *name;
    int files[LOG_GENERATIONS]; /* the last is read next */
    size_t file_count;
    struct event_reader reader;
    struct event next;
};

static struct log_merge_source *add_source(struct log_merge *history, const char *name)
{
    struct log_merge_source *source = allocate(1, sizeof *source);
    *source = (struct log_merge_source){copy_text(name), .reader = {.fd = -1, .ended = true}};
    vector_push(&history->sources, source);
    return source;
}

static void source_free(struct log_merge_source *source)
{
    while (source->file_count)
        close(source->files[--source->file_count]);
    reader_clear(&source->reader);
    free(source->name);
    free(source);
}

void log_merge_clear(struct log_merge *history)
{
    vector_foreach (source, &history->sources)
        source_free(*source);
    free(history->sources.items);
    *history = (struct log_merge){0};
}

int log_merge_add_file(struct log_merge *history, const char *path, struct error *error)
{
    int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return fail_system(error, errno, "cannot read %s", path);
    struct log_merge_source *source = add_source(history, path);
    source->files[source->file_count++] = fd;
    return 0;
}

static bool is_open(const struct log_merge_source *source, const struct stat *file)
{
    struct stat other;
    for (size_t i = 0; i < source->file_count; i++)
        if (fstat(source->files[i], &other) == 0 && other.st_ino == file->st_ino)
            return true;
    return false;
}

/* Newest first: a rotation meanwhile may then show a file twice, but hides none. */
static int open_generations(struct log_merge_source *source, int directory, uid_t owner, uint64_t since)
{
    for (int generation = 0; generation < LOG_GENERATIONS; generation++) {
        struct stat status;
        AUTO_CLOSE int fd = openat(directory, log_name(owner, generation).text, O_RDONLY | O_CLOEXEC);
        if (fd < 0 && (errno == ENOENT || (errno == EACCES && owner != geteuid())))
            continue;
        if (fd < 0 || fstat(fd, &status) < 0)
            return -errno;
        if ((uint64_t)status.st_mtime + CLOCK_SLACK_SECONDS >= since / NANOSECONDS &&
            !is_open(source, &status))
            source->files[source->file_count++] = TAKE(fd, -1);
    }
    return 0;
}

/* Opens a user's files when the folder first shows one of them. */
static int add_user(struct log_merge *history, const char *directory, int folder, const char *file,
                    uint64_t since, struct error *error)
{
    uid_t owner = strtoul(file + strcspn(file, "0123456789"), NULL, 10);
    struct log_name newest = log_name(owner, 0);
    if (strncmp(file, newest.text, strlen(newest.text)) != 0)
        return 0;
    AUTO_FREE char *name = path_from(directory, newest.text);
    vector_foreach (source, &history->sources)
        if (!strcmp((*source)->name, name))
            return 0;
    int result = open_generations(add_source(history, name), folder, owner, since);
    return result < 0 ? fail_system(error, result, "cannot read %s", name) : 0;
}

int log_merge_add_store(struct log_merge *history, const char *directory, uint64_t since, struct error *error)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return fail_system(error, errno, "cannot read %s", directory);
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(listing));)
        result = add_user(history, directory, dirfd(listing), entry->d_name, since, error);
    closedir(listing);
    return result;
}

/* Returns 1 if the source has a next event. */
static int advance(struct log_merge *history, struct log_merge_source *source)
{
    struct event_reader *reader = &source->reader;
    while (!reader_next(reader, &source->next)) {
        if (reader->ended) {
            history->damaged += TAKE(reader->damaged, 0);
            history->newer += TAKE(reader->newer, 0);
            reader_clear(reader);
            if (!source->file_count)
                return 0;
            *reader = (struct event_reader){.fd = source->files[--source->file_count]};
        }
        TRY(reader_fill(reader));
    }
    return 1;
}

/* Reads the next event of the source at `index`, and moves it to its place among those after it. */
static int step(struct log_merge *history, size_t index, struct error *error)
{
    struct log_merge_source **sources = history->sources.items;
    struct log_merge_source *source = sources[index];
    int result = advance(history, source);
    if (result < 0)
        return fail_system(error, result, "cannot read %s", source->name);
    for (;
         index + 1 < history->sources.count && (!result || sources[index + 1]->next.time < source->next.time);
         index++)
        sources[index] = sources[index + 1];
    sources[index] = source;
    if (!result)
        source_free(sources[--history->sources.count]);
    return 0;
}

int log_merge_next(struct log_merge *history, struct event *event, struct error *error)
{
    size_t unread = history->started && history->sources.count ? 1 : history->sources.count;
    history->started = true;
    while (unread)
        TRY(step(history, --unread, error));
    if (!history->sources.count)
        return 0;
    *event = history->sources.items[0]->next;
    return 1;
}
