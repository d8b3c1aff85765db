/* Files with a secret's name, such as .env. The sandbox sees its own, and those whose content is harmless. */
#include "lib/review/secrets.h"

#include "fileserver/fuse/holding.h"
#include "fileserver/thread.h"
#include "lib/base/clock.h"
#include "lib/vet/git/git.h"

#define REMEMBERED 64
/* The user may commit the content meanwhile. */
#define REMEMBERED_MICROSECONDS 5000000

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
bool is_harmless_secret(const struct subject *file)
{
    static struct answer {
        uint64_t status, until;
        bool harmless;
    } answers[REMEMBERED];
    if (!S_ISREG(file->status->stx_mode) || !folder_of(file))
        return false;
    if (is_own_version(file))
        return true;
    uint64_t status = hash_word(status_digest(file->status), file->status->stx_ino),
             now = boot_microseconds();
    struct answer *answer = &answers[status % REMEMBERED];
    /* An old answer gives nothing away: whatever the sandbox reads or takes over is a copy that was judged.
     */
    if (answer->status != status || now >= answer->until) {
        AUTO_CLOSE int content = reopen(file->fd, O_RDONLY);
        *answer = (struct answer){status, now + REMEMBERED_MICROSECONDS,
                                  content >= 0 && holds_no_secret(file, content)};
    }
    return answer->harmless;
}

bool find_stand_in(const struct subject *file, struct stand_in *stand_in)
{
    AUTO_FREE char *copy = NULL;
    if (!git_find_stand_in(&rules_now()->compiled, node_reach(file->node), file->name, &stand_in->status,
                           &copy))
        return false;
    if (!copy)
        return thread_only_looks(file->thread);
    AUTO_CLOSE int found = open_exactly(copy);
    struct stat status;
    return fstat(found, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
           (stand_in->fd = reopen(found, O_RDONLY)) >= 0;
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
