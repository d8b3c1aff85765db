/*
 * A repository's files depend on each other. If somebody else has changed it, their work may build on objects
 * that the sandbox made, and a part of the old refs would not fit the rest.
 */
#include "client/undo/judge.h"
#include "lib/undo/git_index.h"

struct repository {
    struct stored_run *run;
    uint32_t folder;
    bool changed;    /* by somebody else */
    bool conflicted; /* in what says where it stands */
};

static int look_for_others_work(void *context, const char *path, const struct dirent *entry)
{
    struct repository *repository = context;
    struct history *history = &repository->run->history;
    if (entry->d_type == DT_DIR)
        return words_have(WORDS("objects", "lfs", "hooks"), entry->d_name) && !strstr(path, "/refs/")
                   ? WALK_PAST
                   : 0;
    bool stands =
        words_have(WORDS("HEAD", "packed-refs", "tables.list"), entry->d_name) && !strstr(path, "/logs/");
    AUTO_LOCATION struct location location = NO_LOCATION;
    struct file_status status;
    if ((!stands && !strstr(path, "/refs/") && strcmp(entry->d_name, "index") != 0) ||
        location_open(&location, path, 0) < 0 || location_status(&location, &status) < 0 ||
        status.modified < repository->run->header.started)
        return 0;
    uint32_t name = history_find_path(history, path, false);
    /* What the run touched has a verdict of its own, and an index that was only refreshed is known. */
    uint64_t digest = history_index_digest(history, name);
    if ((VERDICT(history, name) && name) || (digest && digest == git_index_digest(&location)))
        return 0;
    repository->changed = true;
    repository->conflicted |= stands && !strstr(path, "/refs/remotes/");
    return 0;
}

static void judge_repository(struct stored_run *run, uint32_t folder, const uint8_t *inside, bool force)
{
    struct history *history = &run->history;
    struct repository repository = {.run = run, folder};
    AUTO_BUFFER struct buffer path = {0};
    walk_tree(history_path(history, folder, &path), look_for_others_work, &repository);
    for (uint32_t name = folder; name < history->names.count; name++)
        if (inside[name] && VERDICT(history, name) == CHANGED_SINCE) {
            repository.changed = true;
            repository.conflicted |= is_git_ref_or_index(history, name, folder);
        }
    /* What others did during the run is put back, and may build on what the sandbox had done by then. */
    for (uint32_t name = folder; name < history->names.count && !repository.changed; name++) {
        const struct file_status first =
            history_first_status(history, inside[name] ? name_at(history, name)->before : 0, NULL);
        repository.changed = S_ISREG(first.mode) && first.modified >= run->header.started &&
                             is_git_ref_or_index(history, name, folder);
    }
    /* All of a new repository is needed by whoever has worked in it. */
    const struct name *top = name_at(history, folder);
    repository.conflicted |= repository.changed && top->flags & NAME_TOUCHED && !top->before;
    for (uint32_t name = folder; repository.changed && name < history->names.count; name++) {
        if (!inside[name] || VERDICT(history, name) <= AS_BEFORE)
            continue;
        const struct name *known = name_at(history, name);
        bool is_folder = S_ISDIR(file_at(history, known->before)->mode);
        if (is_git_object(history, name, folder))
            VERDICT(history, name) = known->before ? VERDICT(history, name) : KEPT_OBJECT;
        else if (repository.conflicted && !force && VERDICT(history, name) == AS_LEFT && !is_folder)
            VERDICT(history, name) = LEFT_FOR_GIT;
    }
}

void judge_repositories(struct stored_run *run, bool force)
{
    struct history *history = &run->history;
    AUTO_VECTOR name_list folders = {0};
    FOREACH_NAME (name, history) {
        uint32_t folder = VERDICT(history, name) > AS_BEFORE ? git_folder_of(history, name) : 0;
        for (size_t at = folders.count; folder && at-- > 0;)
            folder = folders.items[at] == folder ? 0 : folder;
        if (folder)
            vector_push(&folders, folder);
    }
    vector_foreach (folder, &folders) {
        AUTO_FREE uint8_t *inside = allocate(history->names.count, 1);
        for (uint32_t name = *folder; name < history->names.count; name++)
            inside[name] = name == *folder || inside[name_at(history, name)->folder];
        judge_repository(run, *folder, inside, force);
    }
}
