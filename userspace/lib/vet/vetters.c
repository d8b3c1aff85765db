#include "lib/vet/vetters.h"

#include "file_table.h"
#include "lib/vet/agents.h"
#include "lib/vet/git/git.h"

/* Append only: a table that outlives an upgrade of the daemon holds these numbers. */
static const struct vetter VETTERS[] = {
    {"git-config", vet_git_config, .removable = true, .amend = amend_git_config},
    [VETTER_GIT_POINTER] = {"git-pointer", vet_git_pointer, .after_writing = true, .removable = true},
    {"claude-state", .check = vet_claude_state},
    {"claude-settings", .check = vet_claude_settings},
    {"claude-local-settings", .check = vet_claude_local_settings},
    {"codex-config", .check = vet_codex_config, .renamed_while_open = true},
    {"gemini-settings", .check = vet_gemini_settings},
    {"gemini-projects", .check = vet_gemini_projects},
    {"opencode-snapshot", vet_opencode_snapshot, .removable = true},
    {"opencode-logins", vet_opencode_logins, .after_writing = true},
    {"gemini-checkpoints", vet_git_config, .after_writing = true, .removable = true},
    [VETTER_GIT_LFS_HOOK] = {"git-lfs-hook", vet_git_lfs_hook, .after_writing = true, .removable = true,
                             .amend = amend_git_lfs_hook},
    {"git-remote", vet_git_remote_file, .after_writing = true, .removable = true, .yields = true},
    {"git-bundle", vet_git_remote_file, .removable = true, .yields = true},
};

const struct vetter *vetter_find(const char *name, uint8_t *number)
{
    *number = 0;
    while (*number < COUNT_OF(VETTERS) && strcmp(VETTERS[*number].name, name) != 0)
        ++*number;
    return vetter_at(*number);
}

const struct vetter *vetter_at(uint8_t number)
{
    return number < COUNT_OF(VETTERS) ? &VETTERS[number] : NULL;
}
