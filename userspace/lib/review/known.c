/* Which content takes effect with no review. */
#include "lib/base/sha256.h"
#include "lib/review/holder.h"
#include "lib/vet/git/git.h"

#define LINKED_FILES_MAX 1000
#define LFS_POINTER "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %zu\n"

/* The repositories whose history may vouch for a path. */
struct history_place {
    struct repository *repositories[2]; /* that of the nearest work tree, and that of the workspace */
    char *head;                         /* of the first */
    const char *path;                   /* within that work tree */
};

static void history_place_clear(struct history_place *place)
{
    free(place->head);
}

static struct repository *repository_around(struct holder *holder, char *tree, char **head)
{
    for (char *slash = tree + strlen(tree); slash && slash > tree; slash = strrchr(tree, '/')) {
        *slash = '\0';
        AUTO_FREE char *pointer = path_from(tree, ".git");
        if (faccessat(AT_FDCWD, pointer, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return repository_of_tree(&holder->repositories, tree, head);
    }
    return NULL;
}

static struct repository *workspace_repository(struct holder *holder)
{
    AUTO_FREE char *tree = copy_text(holder->workspace), *head = NULL;
    return repository_around(holder, tree, &head);
}

/* A clone that the sandbox made has no history of its own that is known. */
static bool find_history(struct holder *holder, const char *path, struct history_place *place)
{
    AUTO_FREE char *tree = path_folder(path);
    if (!(place->repositories[0] = repository_around(holder, tree, &place->head)))
        return false;
    place->path = path + strlen(tree) + 1;
    struct repository *own = strcmp(tree, holder->workspace) == 0 ? NULL : workspace_repository(holder);
    place->repositories[1] = own == place->repositories[0] ? NULL : own;
    return true;
}

static char *blob_name(struct repository *repository, const struct buffer *content)
{
    struct objects *objects = &repository->objects;
    return copy_text(
        object_name(objects, object_of_content(objects, (struct blob){content->data, content->length})));
}

/* What git may have stored for it: the same bytes, or those with other line ends, or a pointer of Git LFS. */
static bool stored_form(const struct version *version, int form, struct buffer *stored)
{
    const struct buffer *content = &version->content;
    buffer_cut(stored, 0);
    if (form == 2)
        buffer_format(stored, LFS_POINTER, SHA256_HEX(content->data, content->length), content->length);
    else if (form == 1)
        git_add_with_lf(stored, content);
    else
        buffer_add(stored, content->data ?: "", content->length);
    return !form || (S_ISREG(version->mode) && (form == 2 || stored->length != content->length));
}

/* With a commit, only that one counts. */
static bool history_has(const struct history_place *place, const struct version *version, const char *commit)
{
    AUTO_BUFFER struct buffer stored = {0};
    for (int form = 0; form < 3; form++)
        for (int which = 0; which < 2 && place->repositories[which] && stored_form(version, form, &stored);
             which++) {
            struct repository *repository = place->repositories[which];
            /* The first object that is read tells which hash function the repository uses. */
            if (!repository->objects.name_length)
                object_resolve(&repository->objects, "HEAD");
            AUTO_FREE char *blob = version->mode ? blob_name(repository, &stored) : copy_text("");
            if (commit ? commit_knows(repository, commit, place->path, version->mode, blob)
                       : repository_knows(repository, place->path, version->mode, blob))
                return true;
        }
    return false;
}

static bool is_checked_out(const struct history_place *place, const struct version *version)
{
    struct objects *objects = &place->repositories[0]->objects;
    uint32_t head = object_resolve(objects, place->head);
    AUTO_FREE char *commit = head ? copy_text(object_name(objects, head)) : NULL;
    return commit && history_has(place, version, commit);
}

static bool is_in_history(struct holder *holder, const char *path, const struct version *version)
{
    CLEANUP(history_place_clear) struct history_place place = {0};
    return find_history(holder, path, &place) && history_has(&place, version, NULL);
}

struct linked_files {
    struct holder *holder;
    size_t count;
};

static int check_linked_file(void *context, const char *path, const struct dirent *entry)
{
    struct linked_files *linked = context;
    AUTO_LOCATION struct location file = NO_LOCATION;
    AUTO_VERSION struct version version = {0};
    if (entry && entry->d_type == DT_DIR)
        return 0;
    return linked->count++ < LINKED_FILES_MAX && location_open(&file, path, 0) == 0 &&
                   version_read(&file, &version) == 0 && S_ISREG(version.mode) &&
                   is_in_history(linked->holder, path, &version)
               ? 0
               : -EPERM;
}

/* A link from history is no better than what it leads to, which may be a file that the sandbox can write. */
static bool leads_to_known(struct holder *holder, const char *path, const char *text, bool last)
{
    struct repositories *all = &holder->repositories;
    AUTO_FREE char *folder = path_folder(path), *named = path_from(folder, text),
                   *target = resolve_path(named);
    if (!target || !all->compiled)
        return false;
    const struct file_state *state = state_at(all, target);
    if (state->review & REVIEW_CONTENT || !((state->rights | state->owned_rights) & RIGHT_WRITE))
        return true;
    struct linked_files linked = {holder, 0};
    struct stat status;
    return last && (stat(target, &status) < 0 ? errno == ENOENT
                    : S_ISDIR(status.st_mode) ? walk_tree(target, check_linked_file, &linked) == 0
                                              : check_linked_file(&linked, target, NULL) == 0);
}

/* Its tool reads it only in the project that it belongs to, which is above the tool's own folder. */
static size_t project_length(const char *path)
{
    const char *end = strrchr(path, '/');
    for (const char *at = path; (at = strstr(at, "/.")) && at < strrchr(path, '/'); at++)
        end = strstr(at, "/worktrees/") ? end : at;
    return end - path;
}

/* Such as a work tree or a clone. A file of the user's own could be dropped by moving its project and back.
 */
static bool is_gone_with_copy(struct holder *holder, const char *path, const struct version *earlier)
{
    AUTO_FREE char *project = copy_start(path, project_length(path));
    const struct history_place own = {{workspace_repository(holder)}, .path = path + strlen(project) + 1};
    return *project && access(project, F_OK) < 0 && errno == ENOENT &&
           (held_was_accepted(holder->folder, path, earlier) || history_has(&own, earlier, NULL));
}

static enum knowledge judge_restricting(struct holder *holder, const char *path,
                                        const struct version *version, const struct location *before)
{
    CLEANUP(history_place_clear) struct history_place place = {0};
    AUTO_VERSION struct version earlier = {0};
    bool had_file = !version->mode && version_read(before, &earlier) == 0;
    /* An agent's own sandbox makes empty files to mount on, and removes them again. */
    if (had_file && (!earlier.content.length || is_gone_with_copy(holder, path, &earlier)))
        return KNOWN;
    if (!find_history(holder, path, &place) || !is_checked_out(&place, version))
        return UNKNOWN;
    /* No commit has a file that was never tracked. */
    return version->mode || (had_file && history_has(&place, &earlier, NULL)) ? KNOWN_WHILE_CHECKED_OUT
                                                                              : UNKNOWN;
}

enum knowledge judge_version(struct holder *holder, const struct taken *taken, const struct location *file,
                             const struct location *before, bool last)
{
    const struct location *first = PART(holder->run, &taken->key, PART_FIRST);
    AUTO_VERSION struct version version = {0};
    int result = version_read(file, &version);
    bool restricts = taken->review & REVIEW_RESTRICTING;
    if ((!version.mode && result == 0 && !restricts) ||
        (version.mode && !is_reviewed(taken->review, FILE_TYPE(version.mode))) ||
        locations_agree(file, before))
        return KNOWN;
    if (result < 0)
        return UNKNOWN;
    if (S_ISLNK(version.mode) && !leads_to_known(holder, taken->path, version.content.data, last))
        return UNKNOWN;
    if (S_ISREG(version.mode) && !version.content.length && !part_exists(before))
        return KNOWN;
    if (restricts)
        return judge_restricting(holder, taken->path, &version, before);
    return locations_agree(file, first) || held_was_accepted(holder->folder, taken->path, &version) ||
                   is_harmless_version(holder, taken->path, &version) ||
                   is_in_history(holder, taken->path, &version)
               ? KNOWN
               : UNKNOWN;
}

static bool is_stored_as(struct repository *repository, const struct location *file, struct tree_entry entry)
{
    AUTO_VERSION struct version version = {0};
    AUTO_BUFFER struct buffer stored = {0};
    for (int form = version_read(file, &version) == 0 && version.mode == entry.mode ? 0 : 3; form < 3; form++)
        if (stored_form(&version, form, &stored) &&
            object_of_content(&repository->objects, (struct blob){stored.data, stored.length}) ==
                entry.object)
            return true;
    return false;
}

/* Such as the user's own edit, which the sandbox has committed. */
static bool is_outside_version(struct holder *holder, struct repository *repository, const char *path,
                               struct tree_entry entry)
{
    struct held_key key = held_key_of(path);
    AUTO_LOCATION struct location file = NO_LOCATION;
    AUTO_CLOSE int folder = held_folder_open(holder->folder_path, NULL);
    bool waits = part_exists(PART(folder, &key, PART_WAITS));
    const struct taken *taken = holder_find(holder, path);
    /* While a change is unsettled, the file at the path may be the sandbox's. */
    bool is_settled = taken ? !taken->changed_at : !held_is_in_use(folder, &key, holder->run_id);
    return (!waits && is_settled && location_open(&file, path, 0) == 0 &&
            is_stored_as(repository, &file, entry)) ||
           is_stored_as(repository, PART(folder, &key, PART_EARLIER), entry) ||
           is_stored_as(repository, PART(holder->run, &key, PART_FIRST), entry);
}

bool is_known_to_holder(void *holder, struct repository *repository, const char *path,
                        struct tree_entry entry)
{
    AUTO_FREE char *tree = repository_tree(repository), *whole = path_from(tree, path),
                   *blob = copy_text(object_name(&repository->objects, entry.object));
    if (is_outside_version(holder, repository, whole, entry) ||
        repository_knows(repository, path, entry.mode, blob))
        return true;
    struct repository *own = workspace_repository(holder);
    return own && own != repository && repository_knows(own, path, entry.mode, blob);
}
