/* Renames and links that take a file into the store or out of it, and the moves of folders with such files.
 */
#include "fileserver/fuse/holding.h"
#include "fileserver/fuse/saving.h"

static struct location location_of(const struct view *view)
{
    return (struct location){view->folder, .name = view->name, .locked_mode = -1};
}

/* One of the two names of a call that concerns the store. */
struct side {
    struct view view;
    struct buffer path;
};

static void side_close(struct side *side)
{
    if (side->path.data && !side->view.aside)
        holder_note_placed(&holder, side->path.data);
    buffer_free(&side->path);
}

static int side_open(struct side *side, const struct subject *subject, int folder, bool held, bool copies)
{
    side->view = (struct view){.folder = folder, subject->name};
    subject_path(subject, &side->path);
    return held ? view_set_aside(&side->view, subject, OP_RENAME, copies)
                : report_holding(subject, OP_RENAME, holder_keep_for_undo(&holder, side->path.data, NULL));
}

static int clear_folder(const char *path)
{
    LOCK_HELD(holder.folder);
    vector_foreach (taken, &holder.taken)
        if ((*taken)->aside && path_within((*taken)->path, path))
            TRY(aside_displace(&holder, *taken, false));
    return 0;
}

int clear_hidden_files(const struct subject *folder, enum operation operation)
{
    if (folder->fd < 0 || !S_ISDIR(folder->status->stx_mode) || !holder.taken.count)
        return 0;
    AUTO_BUFFER struct buffer entries = {0}, path = {0};
    struct node *node = node_get(folder->node, folder->name, folder->status);
    bool differs = has_aside_names(node);
    int result = differs ? list_with_aside_names(node, folder->fd, &entries) : 0;
    node_release(node, 1);
    if (!differs || result < 0)
        return result;
    size_t count = 0;
    for (size_t at = 0; at < entries.length; count++)
        at += ((const struct dirent64 *)(entries.data + at))->d_reclen;
    subject_path(folder, &path);
    return report_holding(folder, operation, count > 2 ? -ENOTEMPTY : clear_folder(path.data));
}

/* The files that are in the store while their folder moves. */
static struct carried_files {
    VECTOR(struct taken *) taken;
    strings destinations;
} carried;

static void carried_clear(struct carried_files **files)
{
    (*files)->taken.count = 0;
    strings_clear(&(*files)->destinations);
}

static int carry(struct holder *, const char *from, const char *to, mode_t type)
{
    struct taken *taken;
    /* The user's own secret goes along as it is. One that is aside has been carried already. */
    if (type && is_users_secret(&holder, from))
        return 0;
    TRY(holder_open_run(&holder));
    LOCK_HELD(holder.folder);
    bool reviewed = !type || is_reviewed_at(&holder, from, type);
    TRY(aside_take(&holder, from, reviewed, &taken));
    vector_push(&carried.taken, taken);
    vector_push(&carried.destinations, copy_text(to));
    return aside_displace(&holder, taken, !reviewed);
}

static int carry_all(const char *from, const char *to)
{
    vector_foreach (taken, &holder.taken) {
        AUTO_FREE char *path = path_within((*taken)->path, from) && aside_is_shown(&holder, *taken)
                                   ? format_text("%s%s", to, (*taken)->path + strlen(from))
                                   : NULL;
        TRY(path ? carry(&holder, (*taken)->path, path, 0) : 0);
    }
    return holder_walk_move(&holder, from, to, carry);
}

static int deliver(const struct location *file, const char *path)
{
    AUTO_LOCATION struct location real = NO_LOCATION;
    struct file_status status;
    struct taken *taken;
    TRY(location_status(file, &status));
    if (!status.mode)
        return 0;
    if (is_reviewed_at(&holder, path, status.mode))
        return aside_take(&holder, path, false, &taken)
                   ?: move_file(file, TAKEN_PART(&holder, taken, PART_HELD));
    TRY(holder_keep_for_undo(&holder, path, NULL) ?: location_open(&real, path, S_IWUSR) ?: move_file(file, &real));
    holder_note_placed(&holder, path);
    return 0;
}

/* After an exchange, one's destination is another's old place. So all leave before any arrives. */
static int deliver_all(bool moved)
{
    int result = 0;
    if (!carried.taken.count)
        return 0;
    LOCK_HELD(holder.folder);
    for (int arrives = 0; arrives < 2; arrives++)
        for (size_t at = 0; at < carried.taken.count; at++) {
            struct taken *taken = carried.taken.items[at];
            const struct location *file = TAKEN_PART(&holder, taken, "moving");
            if (arrives) {
                result = deliver(file, moved ? carried.destinations.items[at] : taken->path) ?: result;
                continue;
            }
            move_file(TAKEN_PART(&holder, taken, PART_HELD), file);
            if (!(taken->review & (REVIEW_CONTENT | REVIEW_LINK)))
                aside_drop(&holder, taken);
        }
    return result;
}

static int rename_folder(const struct subject *from, const struct subject *to, const int fds[2],
                         unsigned flags)
{
    AUTO_BUFFER struct buffer old = {0}, new = {0};
    CLEANUP(carried_clear) struct carried_files *files = &carried;
    struct view view;
    subject_path(from, &old);
    subject_path(to, &new);
    if (!holder.folder_path || path_within(new.data, old.data))
        return 0;
    if (!(flags & RENAME_EXCHANGE))
        TRY(clear_hidden_files(to, OP_RENAME));
    if (to->fd < 0 && is_aside(to->node, to->name))
        TRY(view_set_aside(&view,
                           &(struct subject){to->thread, to->node, to->name, -1, .status = from->status},
                           OP_RENAME, false));
    int result = S_ISDIR(from->status->stx_mode) ? carry_all(old.data, new.data) : 0;
    if (result == 0 && flags & RENAME_EXCHANGE && S_ISDIR(to->status->stx_mode))
        result = carry_all(new.data, old.data);
    result = report_holding(from, OP_RENAME, result);
    if (!files->taken.count)
        return result;
    result = result
                 ?: save_before(flags & RENAME_EXCHANGE ? CHANGE_EXCHANGE : CHANGE_RENAME, OP_RENAME, from, to)
                 ?: result_of(renameat2(fds[0], from->name, fds[1], to->name, flags));
    report_holding(from, OP_RENAME, deliver_all(result == 0));
    return result ?: HANDLED;
}

int rename_held(const struct subject *from, const struct subject *to, const int fds[2], unsigned flags)
{
    bool exchanges = flags & RENAME_EXCHANGE;
    mode_t type = from->status->stx_mode, replaced = to->fd < 0 ? type : to->status->stx_mode;
    int held[2];
    TRY(held[0] = is_held_back(from, OP_RENAME, type)
                      ?: exchanges ? is_held_back(from, OP_RENAME, replaced)
                                   : 0);
    TRY(held[1] = is_held_back(to, OP_RENAME, type) ?: is_held_back(to, OP_RENAME, replaced));
    if (S_ISDIR(type) != S_ISDIR(replaced) && (!exchanges || held[0] || held[1]))
        return exchanges ? -EINVAL : 0;
    if (S_ISDIR(type) || S_ISDIR(replaced))
        return rename_folder(from, to, fds, flags);
    if (!held[0] && !held[1])
        return 0;
    CLEANUP(side_close) struct side old = {0}, new = {0};
    TRY(side_open(&old, from, fds[0], held[0], true) ?: side_open(&new, to, fds[1], held[1], true));
    const struct location source = location_of(&old.view), target = location_of(&new.view);
    LOCK_HELD(holder.folder);
    return (exchanges ? result_of(renameat2(source.folder, source.name, target.folder, target.name, flags))
                      : move_file(&source, &target))
               ?: HANDLED;
}

static int copy_open_file(int fd, mode_t mode, const struct view *to)
{
    AUTO_CLOSE int from = S_ISREG(mode) ? reopen(fd, O_RDONLY) : -EXDEV;
    TRY(from);
    AUTO_CLOSE int copy =
        openat(to->folder, to->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return copy < 0 ? -errno : content_copy(from, copy) ?: result_of(fchmod(copy, mode & ALLPERMS));
}

int link_held(const struct subject *from, const struct subject *to, int folder)
{
    int fd = reach_own_version(from, OP_LINK), held = is_held_back(to, OP_LINK, from->status->stx_mode);
    TRY(MIN(fd, held));
    if (!held && fd == from->fd)
        return 0;
    CLEANUP(side_close) struct side new = {0};
    TRY(side_open(&new, to, folder, held, false));
    int result =
        result_of(linkat(AT_FDCWD, DESCRIPTOR_PATH(fd), new.view.folder, new.view.name, AT_SYMLINK_FOLLOW));
    /* The store may lie on another filesystem. */
    return (result == -EXDEV ? copy_open_file(fd, from->status->stx_mode, &new.view) : result) ?: HANDLED;
}
