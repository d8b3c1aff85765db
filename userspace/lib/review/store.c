#include "lib/review/store.h"

#include "lib/base/sha256.h"

#define DRAFT_NAME "draft"
#define WORKSPACE_RECORD "workspace"
#define LOCKS_NAME "locks"
#define ACCEPTED_FOLDER "accepted"
#define PARTS WORDS(PART_WAITS, PART_HELD, PART_EARLIER, PART_SHOWN)

struct held_key held_key_of(const char *path)
{
    struct held_key key = {0};
    memcpy(key.text, SHA256_HEX(path, strlen(path)), HELD_KEY_LENGTH);
    return key;
}

char *held_folder_of(const char *store, const char *workspace)
{
    return format_text("%s/" HELD_STORE "/%s", store, held_key_of(workspace).text);
}

/* The spare store lies where anybody could have made a folder of its name. */
static bool is_private(const char *folder)
{
    AUTO_FREE char *held = path_folder(folder), *store = path_folder(held);
    struct stat status;
    return stat(store, &status) == 0 && status.st_uid == geteuid();
}

int held_folder_open(const char *folder, const char *workspace)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && workspace) {
        TRY(make_folders(folder, 0700));
        fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (fd < 0)
        return -errno;
    if (!is_private(folder)) {
        close(fd);
        return -EPERM;
    }
    if (workspace)
        (void)!symlinkat(workspace, fd, WORKSPACE_RECORD);
    return fd;
}

int held_locks_open(const char *folder)
{
    AUTO_FREE char *held = path_folder(folder), *path = path_from(held, LOCKS_NAME);
    TRY(make_folders(held, 0700));
    return is_private(folder) ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -EPERM;
}

char *held_folder_workspace(int folder)
{
    return read_link(folder, WORKSPACE_RECORD);
}

int held_lock(int folder)
{
    TEMP_FAILURE_RETRY(flock(folder, LOCK_EX));
    return folder;
}

void held_unlock(const int *folder)
{
    flock(*folder, LOCK_UN);
}

const struct location *held_part(struct held_part *room, int folder, const struct held_key *key,
                                 const char *part)
{
    stpcpy(stpcpy(stpcpy(room->name, key->text), "."), part);
    room->location = (struct location){folder, .name = room->name, .locked_mode = -1};
    return &room->location;
}

bool part_exists(const struct location *part)
{
    return faccessat(part->folder, part->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

void part_remove(const struct location *part)
{
    unlinkat(part->folder, part->name, 0);
}

static struct location beside(const struct location *location, const char *name)
{
    return (struct location){location->folder, .name = name, location->device, -1};
}

static int move_into_place(const struct location *draft, const struct location *to, bool is_link)
{
    int result = renameat(draft->folder, draft->name, to->folder, to->name) < 0 ? -errno : 0;
    /* A rename between two names of one file does nothing. */
    if (result < 0 || is_link)
        part_remove(draft);
    return result;
}

int part_set_record(const struct location *part, const char *text)
{
    if (symlinkat(text, part->folder, part->name) == 0)
        return 0;
    const struct location draft = beside(part, DRAFT_NAME);
    part_remove(&draft);
    return symlinkat(text, draft.folder, draft.name) < 0 ? -errno : move_into_place(&draft, part, false);
}

static int copy_to(const struct location *from, const struct location *draft, bool syncs)
{
    struct file_status status;
    TRY(location_status(from, &status));
    part_remove(draft);
    TRY(status.mode ? file_copy(from, &status, draft) : -ENOENT);
    AUTO_CLOSE int copy = syncs && S_ISREG(status.mode) ? location_open_file(draft, O_RDONLY) : -1;
    return copy >= 0 && fsync(copy) < 0 ? -errno : 0;
}

int place_draft(const struct location *from, const struct location *draft, bool links)
{
    if (links)
        part_remove(draft);
    return links && linkat(from->folder, from->name, draft->folder, draft->name, 0) == 0
               ? 0
               : copy_to(from, draft, links);
}

int part_set_copy(const struct location *part, const struct location *from, bool syncs)
{
    const struct location draft = beside(part, DRAFT_NAME);
    return copy_to(from, &draft, syncs) ?: move_into_place(&draft, part, false);
}

int part_set_link(const struct location *part, const struct location *from)
{
    if (linkat(from->folder, from->name, part->folder, part->name, 0) == 0)
        return 0;
    const struct location draft = beside(part, DRAFT_NAME);
    return place_draft(from, &draft, true) ?: move_into_place(&draft, part, true);
}

int place_file(const struct location *from, const struct location *to, bool links)
{
    const struct location draft = beside(to, DRAFT_BESIDE);
    return place_draft(from, &draft, links) ?: move_into_place(&draft, to, links);
}

void held_move(int folder, const struct held_key *key, int to, const struct held_key *new_key)
{
    for (const char *const *name = PARTS; *name; name++) {
        const struct location *part = PART(folder, key, *name);
        if (to < 0)
            part_remove(part);
        else
            renameat(folder, part->name, to, PART(to, new_key, *name)->name);
    }
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct held_change *)one)->path, ((const struct held_change *)other)->path);
}

static void add_change(held_changes *changes, int folder, const char *name)
{
    const char *dot = strchr(name, '.');
    char *record =
        dot == name + HELD_KEY_LENGTH && !strcmp(dot + 1, PART_WAITS) ? read_link(folder, name) : NULL;
    char *gap = record ? strstr(record, " /") : NULL;
    if (!gap) {
        free(record);
        return;
    }
    struct held_change change = {.run = record, copy_text(gap + 1)};
    *gap = '\0';
    memcpy(change.key.text, name, HELD_KEY_LENGTH);
    vector_push(changes, change);
}

void held_list(int folder, held_changes *changes)
{
    AUTO_STRINGS strings names = folder_names(folder, ".");
    vector_foreach (name, &names)
        add_change(changes, folder, *name);
    if (changes->count)
        qsort(changes->items, changes->count, sizeof *changes->items, by_path);
}

void held_changes_clear(held_changes *changes)
{
    vector_foreach (change, changes) {
        free(change->run);
        free(change->path);
    }
    free(changes->items);
    *changes = (held_changes){0};
}

bool held_is_in_use(int folder, const struct held_key *key, const char *own)
{
    AUTO_STRINGS strings runs = folder_names(folder, RUNS_FOLDER);
    vector_foreach (run, &runs) {
        AUTO_FREE char *record = format_text(RUNS_FOLDER "/%s/%s", *run, key->text);
        if (!(own && strcmp(*run, own) == 0) && faccessat(folder, record, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    }
    return false;
}

/* A file that its owner cannot read is as good as missing to a tool, so that is a mode of its own. */
mode_t kept_mode(mode_t mode)
{
    return !S_ISREG(mode) ? mode & S_IFMT : !(mode & S_IRUSR) ? S_IFREG : mode & S_IXUSR ? 0100755 : 0100644;
}

int version_read(const struct location *location, struct version *version)
{
    struct file_status status = {0};
    buffer_cut(&version->content, 0);
    TRY(location ? location_status(location, &status) : 0);
    version->mode = kept_mode(status.mode);
    if (S_ISLNK(status.mode)) {
        AUTO_FREE char *text = read_link(location->folder, location->name);
        if (!text)
            return -errno;
        buffer_add_text(&version->content, text);
        return 0;
    }
    if (!S_ISREG(status.mode))
        return status.mode ? -EINVAL : 0;
    AUTO_CLOSE int file = status.size > VERSION_BYTES_MAX ? -EFBIG : location_open_file(location, O_RDONLY);
    return file < 0 ? file : read_descriptor(file, VERSION_BYTES_MAX, &version->content);
}

void version_clear(struct version *version)
{
    buffer_free(&version->content);
}

bool locations_agree(const struct location *one, const struct location *other)
{
    struct file_status first = {0}, second = {0};
    if ((one && location_status(one, &first) < 0) || (other && location_status(other, &second) < 0))
        return false;
    return kept_mode(first.mode) == kept_mode(second.mode) &&
           (!first.mode || (first.size == second.size && files_are_equal(one, other, first.mode)));
}

static char *accepted_record(const char *path, const struct version *version)
{
    return format_text(ACCEPTED_FOLDER "/%s.%o.%s", held_key_of(path).text, version->mode,
                       SHA256_HEX(version->content.data, version->content.length));
}

int held_note_accepted(int folder, const char *path, const struct version *version)
{
    AUTO_FREE char *record = accepted_record(path, version);
    mkdirat(folder, ACCEPTED_FOLDER, 0700);
    return mknodat(folder, record, S_IFREG | 0600, 0) < 0 && errno != EEXIST ? -errno : 0;
}

bool held_was_accepted(int folder, const char *path, const struct version *version)
{
    if (faccessat(folder, ACCEPTED_FOLDER, F_OK, 0) < 0)
        return false;
    AUTO_FREE char *record = accepted_record(path, version);
    return faccessat(folder, record, F_OK, 0) == 0;
}

int held_copy(int folder, const struct held_key *key, int to, const struct held_key *new_key)
{
    held_move(to, new_key, -1, NULL);
    for (const char *const *name = WORDS(PART_HELD, PART_EARLIER, PART_SHOWN, PART_WAITS); *name; name++) {
        const struct location *part = PART(folder, key, *name);
        TRY(part_exists(part) ? part_set_link(PART(to, new_key, *name), part) : 0);
    }
    return 0;
}

bool held_was_accepted_anywhere(int folder, const struct version *version)
{
    AUTO_FREE char *record = accepted_record("", version);
    AUTO_STRINGS strings records =
        glob_paths("%s/" ACCEPTED_FOLDER "/*%s", DESCRIPTOR_PATH(folder), strchr(record, '.'));
    return records.count;
}
