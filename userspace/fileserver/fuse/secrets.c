/* Files with a secret's name, such as .env. The sandbox sees its own, and those whose content is harmless. */
#include "lib/review/secrets.h"

#include "fileserver/fuse/holding.h"
#include "lib/base/clock.h"
#include "lib/vet/git/git.h"

#define REMEMBERED 64
/* The user may commit the content meanwhile. */
#define REMEMBERED_MICROSECONDS 5000000

bool has_secret_name(const struct node *folder, const char *name)
{
    uint32_t start = 0;
    memcpy(&start, name, strnlen(name, START_BYTES));
    const struct subject subject = {0, (struct node *)folder, name, -1, .status = &(struct statx){0}};
    return MAY_BE_SECRET(files_header(rules_table()), start) && place_of(&subject).state->flags & FILE_SECRET;
}

static struct node *folder_of(const struct subject *file)
{
    return file->name ? file->node : file->node->parent;
}

static bool is_own_version(const struct subject *file)
{
    struct view view;
    struct statx held;
    view_find(&view, folder_of(file), -1, file->name ?: file->node->name);
    struct identity identity = identity_of(file->status);
    return view.aside && read_status(view.folder, view.name, &held) == 0 &&
           identity_of(&held).device == identity.device && held.stx_ino == file->status->stx_ino;
}

static bool holds_no_secret(const struct subject *file, int content)
{
    AUTO_BUFFER struct buffer path = {0};
    subject_path(file, &path);
    int folder = node_reach(folder_of(file));
    return folder >= 0 && secret_is_harmless(&rules_now()->compiled, path.data, folder, content);
}

/* Each answer takes a run of git or two, and watchers ask often. */
enum secrecy secrecy_of(const struct subject *file)
{
    static struct answer {
        uint64_t status, until;
        enum secrecy secrecy;
    } answers[REMEMBERED];
    if (!S_ISREG(file->status->stx_mode) || !folder_of(file))
        return SECRET;
    if (is_own_version(file))
        return HARMLESS;
    uint64_t status = hash_word(status_digest(file->status), file->status->stx_ino),
             now = boot_microseconds();
    struct answer *answer = &answers[status % REMEMBERED];
    if (answer->status == status && now < answer->until)
        return answer->secrecy;
    AUTO_CLOSE int content = reopen(file->fd, O_RDONLY);
    enum secrecy secrecy =
        content < 0                      ? SECRET
        : holds_no_secret(file, content) ? HARMLESS
        : git_index_matches(node_reach(folder_of(file)), file->name ?: file->node->name, content)
            ? SECRET_BUT_INDEXED
            : SECRET;
    /* It is only for show: whatever the sandbox reads or takes over is a copy that was judged. */
    *answer = (struct answer){status, now + REMEMBERED_MICROSECONDS, secrecy};
    return secrecy;
}

int open_copy_of_secret(const struct subject *file)
{
    struct place place = place_of(file);
    if (!is_secret(place.state, place.owned) || is_own_version(file))
        return -ENOTSUP;
    AUTO_CLOSE int real = reopen(file->fd, O_RDONLY), copy = memfd_create("copy", MFD_CLOEXEC);
    TRY(real < 0 ? real : copy < 0 ? -errno : content_copy(real, copy));
    TRY(result_of(fchmod(copy, (file->status->stx_mode & ACCESSPERMS) | S_IRUSR)));
    return holds_no_secret(file, copy) ? reopen(copy, O_RDONLY) : -ENOENT;
}
