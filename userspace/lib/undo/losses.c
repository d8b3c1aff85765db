/* Notices when a run removes git's history or much of the tree. Each warning is given once. */
#include "lib/undo/git_index.h"
#include "lib/undo/operand.h"
#include "record.h"

#define FEW_FILES 10

struct count {
    struct saver *saver;
    uint64_t left;
};

static int count_file(void *context, const char *, const struct dirent *entry)
{
    struct count *count = context;
    if (strcmp(entry->d_name, ".git") == 0 || strings_have(&count->saver->coverage.skipped, entry->d_name))
        return WALK_PAST;
    return entry->d_type != DT_DIR && count->left-- == 0 ? WALK_STOP : 0;
}

/* The tree is counted only as far as the removals go, and only each time that they have doubled. */
static bool is_half_gone(struct saver *saver)
{
    if (saver->removed < MAX(saver->next_count, FEW_FILES))
        return false;
    saver->next_count = 2 * saver->removed;
    return walk_tree(saver->run.header.workspace, count_file, &(struct count){saver, saver->removed + 1}) ==
           0;
}

/* A bare one, or one that lies deeper down, is more likely a test's or a mirror. */
static bool is_main_repository(const struct saver *saver, uint32_t repository)
{
    const struct history *history = &saver->run.history;
    uint32_t above = name_at(history, repository)->folder, workspace = saver->coverage.workspace;
    return !coverage_in_workspace(&saver->coverage, history, above) ||
           (history_text(history, repository)[0] == '.' &&
            (above == workspace || name_at(history, above)->folder == workspace));
}

static bool loses_history(const struct saver *saver, uint32_t name, uint32_t repository, bool removed)
{
    const struct history *history = &saver->run.history;
    bool vital = name == repository
                     ? !removed && S_ISDIR(file_at(history, name_at(history, name)->before)->mode)
                     : name_at(history, name)->folder == repository &&
                           words_have(WORDS("HEAD", "objects", "refs"), history_text(history, name));
    return vital && is_main_repository(saver, repository);
}

uint32_t saver_count_loss(struct saver *saver, uint32_t name, bool removed)
{
    const struct history *history = &saver->run.history;
    uint32_t repository = git_folder_of(history, name);
    if (!saver->allowance)
        return 0;
    if (repository)
        return loses_history(saver, name, repository, removed) && !TAKE(saver->warned_of_history, true)
                   ? RULE_LOST_HISTORY
                   : 0;
    if (!removed || saver->warned_of_tree || S_ISDIR(file_at(history, name_at(history, name)->before)->mode))
        return 0;
    saver->removed++;
    if (!is_half_gone(saver))
        return 0;
    AUTO_BUFFER struct buffer path = {0};
    /* A build's output may outnumber its sources. What is left of the tree is then counted afresh. */
    if (saver->is_ignored && saver->is_ignored(history_path(history, name, &path))) {
        saver->removed = saver->next_count = 0;
        return 0;
    }
    saver->warned_of_tree = true;
    return RULE_LOST_TREE;
}
