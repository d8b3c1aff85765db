#include "fileserver/fuse/holding.h"

#include "decide_move.h"
#include "fileserver/fuse/caching.h"
#include "fileserver/report.h"

int report_holding(const struct subject *subject, enum operation operation, int result)
{
    if (result >= 0 || result == -ENOTEMPTY)
        return result;
    AUTO_BUFFER struct buffer path = {0};
    subject_path(subject, &path);
    report_decision(result == -EXDEV ? MOVE_DENIED : denial(RULE_HOLD_FAILED, SEVERITY_WARNING, false),
                    (struct finding){subject->thread, KIND_FILE, operation, .target = path.data});
    return result == -EXDEV ? result : result == -ENOSPC || result == -EDQUOT ? -ENOSPC : -EACCES;
}

int is_held_back(const struct subject *subject, enum operation operation, mode_t type)
{
    uint8_t review = place_of(subject).state->review;
    if (review & REVIEW_REPOSITORY && !S_ISDIR(type)) {
        AUTO_BUFFER struct buffer path = {0};
        subject_path(subject, &path);
        TRY(report_holding(subject, operation, holder_hear(&holder, path.data)));
    }
    return !S_ISDIR(type) &&
           (is_reviewed(review, FILE_TYPE(type)) ||
            (subject->name ? is_aside(subject->node, subject->name) : subject->node->aside));
}

static int take(const struct subject *subject, bool copies, struct taken **taken)
{
    AUTO_BUFFER struct buffer path = {0};
    subject_path(subject, &path);
    TRY(holder_open_run(&holder));
    LOCK_HELD(holder.folder);
    TRY(aside_take(&holder, path.data, copies, taken));
    /* A folder is real, so the file that it replaces must really go. */
    return subject->name && subject->fd < 0 && S_ISDIR(subject->status->stx_mode)
               ? aside_displace(&holder, *taken, false)
               : 0;
}

int view_set_aside(struct view *view, const struct subject *subject, enum operation operation, bool copies)
{
    struct taken *taken = NULL;
    int folder = node_enter(subject->node);
    TRY(folder < 0 ? folder : result_of(faccessat(folder, "", W_OK | X_OK, AT_EMPTY_PATH | AT_EACCESS)));
    TRY(report_holding(subject, operation, take(subject, copies, &taken)));
    view_held(view, taken);
    /* Programs inside tell by a folder's time that its names have changed. */
    utimensat(folder, "", NULL, AT_EMPTY_PATH);
    subject->node->content = 0;
    cache_drop_attributes(subject->node);
    return 0;
}

int view_for_making(struct view *view, const struct subject *subject, int folder, enum operation operation)
{
    mode_t type = subject->status->stx_mode;
    int held = is_held_back(subject, operation, type);
    TRY(held);
    view_find(view, subject->node, folder, subject->name);
    if (!held && !view->aside)
        return 0;
    if (faccessat(view->folder, view->name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return -EEXIST;
    TRY(view_set_aside(view, subject, operation, false));
    if (S_ISDIR(type))
        *view = (struct view){.folder = folder, subject->name};
    return 0;
}

void node_follow_view(struct node *node)
{
    struct view view;
    struct statx status;
    if (!node || !node->named)
        return;
    view_find(&view, node->parent, node_enter(node->parent), node->name);
    bool is_there = read_status(view.folder, view.name, &status) == 0;
    cache_drop_name(node);
    if (is_there && !node_is(node, &status) && !node->handles && (status.stx_mode & S_IFMT) == node->type) {
        node_close(node);
        node_describe(node, &status);
        node->content = 0;
    }
    if (!is_there || !node_is(node, &status))
        return node_displace(node);
    node->aside = view.aside;
    node->name_watched = false;
}

/* The copy is the user's own, so the real file must say who may change it. */
static int check_leave(const struct subject *subject, enum operation operation, const struct statx *status)
{
    if (operation == OP_WRITE || operation == OP_TRUNCATE)
        return result_of(faccessat(subject->fd, "", W_OK, AT_EMPTY_PATH | AT_EACCESS));
    return status->stx_uid == geteuid() || operation == OP_LINK ? 0 : -EPERM;
}

static int break_links(const struct subject *subject, enum operation operation)
{
    const struct node *node = subject->node;
    struct statx status;
    if (node->type != S_IFREG || operation == OP_UTIMES || operation == OP_LINK)
        return 0;
    if (subject->status)
        status = *subject->status;
    else
        TRY(read_status(subject->fd, "", &status));
    if (status.stx_nlink <= node->named)
        return 0;
    AUTO_BUFFER struct buffer path = {0};
    subject_path(subject, &path);
    int result = !is_in_package(path.data) ? 0
                 : node->named             ? holder_unshare_package_file(&holder, path.data, status.stx_ino)
                                           : -ESTALE;
    if (result == -ESTALE) {
        node_displace(subject->node);
        return result;
    }
    return report_holding(subject, operation,
                          result
                              ?: holder_break_links(&holder, node->named ? path.data : NULL, status.stx_ino));
}

int reach_own_version(const struct subject *subject, enum operation operation)
{
    static int own = -1;
    struct node *node = subject->node;
    struct statx status;
    struct taken *taken = NULL;
    int held = node->inherited ? 0 : is_held_back(subject, operation, node->type);
    if (held == 0 || node->aside)
        TRY(break_links(subject, operation));
    if (held <= 0 || (operation == OP_UTIMES && !node->aside) || (node->aside && !node->named))
        return MIN(held, 0) ?: subject->fd;
    TRY(read_status(subject->fd, "", &status));
    if (!node->named && !status.stx_nlink)
        return subject->fd;
    TRY(node->aside ? 0 : check_leave(subject, operation, &status));
    TRY(report_holding(subject, operation, take(subject, true, &taken)));
    /* It is closed afterwards, so that the new one differs from the subject's. */
    int last = own;
    own = open_name(holder.folder, TAKEN_PART(&holder, taken, PART_HELD)->name);
    close_descriptor(&last);
    /* An editor checks that the file which it has opened is the one that it looked at. */
    node->number = node->number ?: inode_number(node->identity.device, status.stx_ino);
    if (!node->aside)
        node_follow_view(node);
    return own == -ENOENT ? -ESTALE : own;
}

int keep_in_packages(const struct subject *from, const struct subject *to)
{
    if (!S_ISREG(from->status->stx_mode) || from->status->stx_nlink <= (from->name || from->node->named))
        return 0;
    AUTO_BUFFER struct buffer old = {0}, new = {0};
    subject_path(from, &old);
    subject_path(to, &new);
    return is_in_package(old.data) && !is_in_package(new.data) ? -EXDEV : 0;
}
