/* Renames, exchanges and links. A folder's move is recorded as the move of each name beneath it. */
#include <linux/magic.h>

#include "lib/undo/git_index.h"
#include "lib/undo/operand.h"

struct moved_name {
    uint32_t from, to; /* either is zero if it is not recorded */
    uint32_t file;
    uint8_t from_cover, to_cover;
};

struct move {
    struct saver *saver;
    const struct file_change *change;
    VECTOR(struct moved_name) names;
    /* Of the file or folder that is being collected. */
    const char *from_path, *to_path;
    bool records_new;
};

/* What comes from where nothing is covered goes back there, unless it is no older than the run. */
static bool is_older(const struct saver *saver, const struct operand *operand)
{
    const struct history *history = &saver->run.history;
    uint32_t known = history_find_file(history, &operand->status);
    if (history_matches(history, known, &operand->status))
        return true;
    return operand->location.folder >= 0 &&
           birth_of(operand->location.folder, operand->text) < saver->run.header.started - TICK_NANOSECONDS;
}

static int collect_one(struct move *move, struct operand *from, struct operand *to)
{
    struct saver *saver = move->saver;
    bool keeps_name = move->change->kind == CHANGE_LINK;
    bool records_old =
        !from->given->nameless && (from->cover == COVER_FULL || (!keeps_name && is_older(saver, from)));
    uint32_t file = records_old ? operand_identify(saver, from, true) : operand_adopt(saver, from);
    /* What lies in a folder that moves is not copied up. */
    if (from->given->path == move->from_path)
        TRY(operand_copy_up(saver, from, &file));
    vector_push(&move->names, (struct moved_name){records_old && !keeps_name ? from->name : 0,
                                                  move->records_new ? operand_name(saver, to) : 0, file,
                                                  from->cover, to->cover});
    if (keeps_name || from->cover != COVER_FULL)
        return 0;
    /* What happens to it where nothing is covered is not seen. */
    TRY(saver->run.files < 0 && from->location.folder >= 0 ? saver_write_journal(saver) : 0);
    return operand_keep(saver, from, file, to->cover == COVER_FULL ? KEEP_IF_CHEAP : KEEP_BY_COPY);
}

/* A folder takes its marker along. */
static void carry_cover(struct saver *saver, struct operand *from, struct operand *to)
{
    struct history *history = &saver->run.history;
    uint32_t old = operand_name(saver, from), new = operand_name(saver, to);
    bool marked =
        cover_of_folder(&saver->coverage, &saver->run, old) == COVER_SKIPPED && from->cover == COVER_FULL;
    name_at(history, new)->device = name_at(history, old)->device;
    name_at(history, new)->scratch = marked && to->cover == COVER_FULL ? COVER_SKIPPED : to->cover;
}

static int collect_entry(void *context, const char *path, const struct dirent *)
{
    struct move *move = context;
    AUTO_FREE char *new_path = format_text("%s%s", move->to_path, path + strlen(move->from_path));
    const struct changed_file old = {.path = path}, new = {.path = new_path};
    AUTO_OPERAND struct operand from = NO_OPERAND, to = NO_OPERAND;
    TRY(operand_open(move->saver, &old, true, &from));
    TRY(operand_open(move->saver, &new, false, &to));
    if (S_ISDIR(from.status.mode))
        carry_cover(move->saver, &from, &to);
    return from.status.mode ? collect_one(move, &from, &to) : WALK_PAST;
}

static int collect(struct move *move, struct operand *from, struct operand *to)
{
    struct saver *saver = move->saver;
    move->from_path = from->given->path;
    move->to_path = to->given->path;
    move->records_new = to->cover != COVER_OUTSIDE;
    if (from->cover != COVER_FULL && to->cover != COVER_FULL)
        return 0;
    TRY(collect_one(move, from, to));
    if (!S_ISDIR(from->status.mode))
        return 0;
    saver->moved_folder_out |= from->cover == COVER_FULL && to->cover != COVER_FULL;
    carry_cover(saver, from, to);
    int result = walk_tree(move->from_path, collect_entry, move);
    /* The move may yet fail, or be an exchange. */
    vector_foreach (moved, &move->names)
        if (moved->to)
            name_at(&saver->run.history, moved->to)->scratch = COVER_UNKNOWN;
    return result;
}

static int refuse_entry(void *, const struct dirent *)
{
    return -ENOTEMPTY;
}

static int keep_replaced(struct saver *saver, struct operand *to)
{
    if (S_ISDIR(to->status.mode) && location_list(&to->location, refuse_entry, NULL) == -ENOTEMPTY)
        return -ENOTEMPTY;
    if (to->cover != COVER_FULL)
        return 0;
    TRY(operand_keep(saver, to, operand_identify(saver, to, false), KEEP_BY_LINK));
    operand_vacate(saver, to);
    return 0;
}

/* If the rename was only noted, it may have happened. */
static void note_index(struct saver *saver, const struct file_change *change, uint32_t name, uint64_t inode)
{
    uint64_t digest = 0;
    for (const struct changed_file *file = &change->file; file <= &change->to && !digest; file++) {
        AUTO_LOCATION struct location location = NO_LOCATION;
        struct file_status status;
        if (location_open(&location, file->path, 0) == 0 && location_status(&location, &status) == 0 &&
            status.inode == inode)
            digest = git_index_digest(&location);
    }
    history_add(&saver->run.history,
                (struct journal_record){.size = sizeof digest, RECORD_INDEX, .name = name}, &digest);
}

static void apply(const struct move *move)
{
    struct saver *saver = move->saver;
    vector_foreach (moved, &move->names)
        if (moved->from)
            saver_set_name(saver, moved->from, 0, moved->from_cover, false);
    vector_foreach (moved, &move->names)
        if (moved->to)
            saver_set_name(saver, moved->to, moved->file, moved->to_cover, false);
}

int saver_move(struct saver *saver, const struct file_change *change, struct operand *from,
               struct operand *to)
{
    bool exchanges = change->kind == CHANGE_EXCHANGE, replaces = to->status.mode && !exchanges;
    /* Between two names of one file a rename does nothing, unless they are in an overlay's lower layer. */
    bool is_idle = from->status.inode == to->status.inode &&
                   (S_ISDIR(from->status.mode) || !location_is_on(&from->location, OVERLAYFS_SUPER_MAGIC));
    if (!from->status.mode || (from->cover != COVER_FULL && to->cover != COVER_FULL) ||
        (replaces && (S_ISDIR(from->status.mode) != S_ISDIR(to->status.mode) || is_idle)))
        return 0;
    struct move move = {.saver = saver, change};
    int result = (replaces ? keep_replaced(saver, to) : 0) ?: collect(&move, from, to);
    if (result == 0 && exchanges && to->status.mode)
        result = collect(&move, to, from);
    if (result == 0 && move.names.count) {
        struct history *history = &saver->run.history;
        uint32_t file = move.names.items->file;
        apply(&move);
        if (from->given->has_writers && !(file_at(history, file)->flags & (FILE_OPEN | FILE_FOUND)))
            RECORD(history, RECORD_OPEN, .file = file, change->handle);
        /* After a power cut, the file that it replaces must not be put back over the only copy of it. */
        if ((replaces || exchanges) && from->location.folder >= 0 &&
            file_at(history, file)->flags & FILE_FOUND && saver_write_journal(saver) == 0)
            fdatasync(history->journal.fd);
        if (to->name && is_git_index(history, to->name))
            note_index(saver, change, to->name, from->status.inode);
    }
    free(move.names.items);
    return result;
}
