#include "lib/review/secrets.h"

#include "lib/compiled_policy/undo_settings.h"
#include "lib/review/holder.h"
#include "lib/vet/git/git.h"

bool secret_is_harmless(const struct compiled_policy *compiled, const char *path, int folder, int file)
{
    struct stat status;
    AUTO_VERSION struct version version = {0};
    if (fstat(file, &status) < 0 ||
        read_regular_file(DESCRIPTOR_PATH(file), VERSION_BYTES_MAX, &version.content) < 0)
        return false;
    version.mode = kept_mode(status.st_mode);
    const char *store = held_folder(&compiled->gates);
    AUTO_CLOSE int held = store ? held_folder_open(store, NULL) : -1;
    if (!version.content.length || (held >= 0 && held_was_accepted(held, path, &version)))
        return true;
    AUTO_CLOSE int content = open(DESCRIPTOR_PATH(file), O_RDONLY | O_CLOEXEC);
    return content >= 0 && git_history_holds(folder, content);
}

bool is_secret_at(struct holder *holder, const char *path)
{
    return holder->repositories.compiled && state_at(&holder->repositories, path)->flags & FILE_SECRET;
}

int check_copy_of_secret(struct holder *holder, const struct location *original, const struct location *copy)
{
    if (!is_secret_at(holder, original->path))
        return 0;
    AUTO_CLOSE int file = location_open_file(copy, O_RDONLY);
    return file >= 0 &&
                   secret_is_harmless(holder->repositories.compiled, original->path, original->folder, file)
               ? 0
               : -EACCES;
}
