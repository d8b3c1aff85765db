/* usage: bench-removals FOLDER COUNT. Leaves in FOLDER/home the store of a run that removed so many files. */
#include "lib/compiled_policy/undo_settings.h"
#include "lib/undo/saver.h"

#define FILES_IN_FOLDER 50

static int remove_saved(struct saver *saver, const char *path)
{
    TRY(saver_prepare(saver, &(struct file_change){CHANGE_REMOVE, .file.path = path},
                      &(struct save_outcome){0}));
    return remove(path) < 0 ? -errno : 0;
}

static int make_and_remove(struct saver *saver, unsigned long number)
{
    AUTO_FREE char *folder =
        format_text("%s/package-%lu/module-%lu", saver->run.header.workspace, number / 100, number);
    TRY(make_folders(folder, 0755));
    for (int file = 0; file < FILES_IN_FOLDER; file++) {
        AUTO_FREE char *path = format_text("%s/source-file-%d.js", folder, file);
        TRY(mknod(path, 0644, 0) < 0 ? -errno : remove_saved(saver, path));
    }
    return remove_saved(saver, folder);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    CLEANUP(saver_close) struct saver saver = {0};
    struct run_header header = {format_text("%s/home/" UNDO_STORE "/bench", argv[1]), copy_text("bench"),
                                path_from(argv[1], "project"), .started = wall_nanoseconds(),
                                .keep = INT32_MAX};
    run_begin(&saver.run, &header);
    for (unsigned long number = 0; number < strtoul(argv[2], NULL, 10) / FILES_IN_FOLDER; number++)
        if (make_and_remove(&saver, number) < 0)
            return EXIT_FAILURE;
    saver_end(&saver);
    return EXIT_SUCCESS;
}
