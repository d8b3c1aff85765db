#include "lib/review/secrets.h"

#include "lib/base/sha256.h"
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
    /* What a sandbox has been shown once is no secret to it, and asking git is slow. */
    static struct interner shown;
    const char *digest = SHA256_HEX(version.content.data, version.content.length),
               *store = held_folder(&compiled->gates);
    if (!version.content.length || intern_find(&shown, digest, strlen(digest)) != NOT_INTERNED)
        return true;
    AUTO_CLOSE int held = store ? held_folder_open(store, NULL) : -1;
    if (!(held >= 0 && held_was_accepted(held, path, &version)) &&
        !git_history_holds(folder, &version.content))
        return false;
    intern(&shown, digest, strlen(digest));
    return true;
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

bool is_users_secret(struct holder *holder, const char *path)
{
    AUTO_REAL struct real_file file = NO_REAL_FILE;
    return is_secret_at(holder, path) && (real_file_find(path, &file) < 0 || !S_ISREG(file.status.mode) ||
                                          check_copy_of_secret(holder, &file.location, &file.location) < 0);
}
