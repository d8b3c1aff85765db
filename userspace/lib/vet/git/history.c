#include "lib/vet/git/git.h"
#include "lib/vet/git/program.h"

bool git_history_holds(int folder, int file)
{
    AUTO_BUFFER struct buffer name = {0}, type = {0};
    if (!git_run(folder, file, WORDS("hash-object", "--no-filters", "--stdin"), &name))
        return false;
    buffer_cut(&name, strcspn(name.data, "\n"));
    return git_run(folder, file, WORDS("cat-file", "-t", name.data), &type) &&
           strcmp(type.data, "blob\n") == 0;
}

bool git_ignores(const char *path)
{
    AUTO_FREE char *above = path_folder(path), *name = path_from(".", basename(path));
    AUTO_CLOSE int folder = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUFFER struct buffer nothing = {0};
    return folder >= 0 && git_run(folder, -1, WORDS("check-ignore", "--quiet", "--", name), &nothing);
}
