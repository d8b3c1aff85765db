#include "lib/base/sha256.h"
#include "lib/compiled_policy/gates.h"
#include "lib/vet/git/git.h"

char *git_start_section(const char *config_path)
{
    return format_text(START_SECTION ".%s", SHA256_HEX(config_path, strlen(config_path)));
}

char *git_folder_identity(const char *folder)
{
    struct statx status;
    if (statx(AT_FDCWD, folder, 0, STATX_INO | STATX_BTIME, &status) < 0)
        return NULL;
    struct statx_timestamp birth =
        status.stx_mask & STATX_BTIME ? status.stx_btime : (struct statx_timestamp){0};
    return format_text("%llu %lld.%u", status.stx_ino, birth.tv_sec, birth.tv_nsec);
}

void git_keep_start(strings *gates, const strings *start, const char *workspace)
{
    strings kept = {0};
    vector_foreach (setting, start)
        if (text_after(*setting, START_SECTION "."))
            vector_push(&kept, copy_text(*setting));
    if (kept.count == 0)
        return;
    vector_foreach (setting, gates) {
        const char *digest = text_after(*setting, START_SECTION ".");
        AUTO_FREE char *section =
            digest ? format_text(START_SECTION ".%.*s", (int)strcspn(digest, "."), digest) : NULL;
        const char *tree = section ? gates_value(gates, section, START_TREE) : NULL;
        if (!section || (tree && !path_within(tree, workspace) && !gates_value(start, section, START_TREE)))
            vector_push(&kept, copy_text(*setting));
    }
    strings_clear(gates);
    *gates = kept;
}
