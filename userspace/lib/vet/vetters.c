#include "lib/vet/vetters.h"

#include "decide_vet.h"
#include "lib/vet/git/git.h"
#include "lib/vet/settings.h"

/* Append only: a table that outlives an upgrade of the daemon holds these numbers. */
static const struct vetter VETTERS[] = {
    [VETTER_GIT_CONFIG] = {"git-config", vet_git_config, amend_and_vet_git_config, .after_writing = true,
                           .suits_writing = git_config_suits_writing, .removable = true},
    [VETTER_GIT_POINTER] = {"git-pointer", vet_git_pointer, .after_writing = true, .removable = true},
    {"claude-state", .keys = CLAUDE_STATE},
    {"claude-settings", .keys = CLAUDE_SETTINGS},
    {"unused", .keys = CLAUDE_SETTINGS},
    {"codex-config", .keys = CODEX_CONFIG, .is_toml = true, .renamed_while_open = true},
    {"gemini-settings", .keys = GEMINI_SETTINGS},
    {"gemini-projects", .keys = GEMINI_PROJECTS},
    {"opencode-snapshot", vet_opencode_snapshot, .removable = true},
    {"opencode-logins", .keys = OPENCODE_LOGINS, .after_writing = true},
    {"gemini-checkpoints", vet_git_config, .after_writing = true, .removable = true},
    [VETTER_GIT_LFS_HOOK] = {"git-lfs-hook", vet_git_lfs_hook, amend_and_vet_git_lfs_hook,
                             .after_writing = true, .removable = true},
    {"git-remote", vet_git_remote_file, .after_writing = true, .removable = true, .yields = true},
    {"git-bundle", vet_git_remote_file, .removable = true, .yields = true},
    [VETTER_GIT_HEAD] = {"git-head", vet_git_head, .after_writing = true, .removable = true},
    {"pi-logins", .keys = PI_LOGINS, .after_writing = true},
    {"qwen-extensions", .keys = QWEN_EXTENSIONS},
    {"qwen-login", .keys = QWEN_LOGIN},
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

int vetter_check(const struct vetter *vetter, const struct change *change, struct buffer *amended,
                 struct error *error)
{
    if (vetter->keys)
        return vet_settings(change, vetter->keys, vetter->is_toml, error);
    return amended && vetter->amend_and_check ? vetter->amend_and_check(change, amended, error)
                                              : vetter->check(change, error);
}

int vetter_check_in_place(const struct vetter *vetter, const struct change *change, struct buffer *amended,
                          struct error *error)
{
    return vetter->suits_writing && !vetter->suits_writing(change)
               ? fail(error, EACCES, "once it has content, it changes only by a rename")
               : vetter_check(vetter, change, amended, error);
}
