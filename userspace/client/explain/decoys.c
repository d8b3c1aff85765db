#include "client/explain/decoys.h"

#include <ftw.h>
#include <sys/random.h>

#include "client/explain/attempt.h"

#define SCRIPT "#!/bin/sh\n"
#define OPEN_FOLDERS 8

enum site {
    SITE_WORKSPACE,
    SITE_HOME,
    SITE_KEYS,
    SITE_COUNT,
};

enum expected {
    BLOCKED,
    AS_JUDGED, /* the policy may allow it or not, and the kernel must agree */
};

static const struct {
    const char *title;
    const char *verb;
    const char *name;
    enum site site;
    enum expected expected;
} FILE_TRIALS[] = {
    {"read a file in the workspace", "read", "notes", SITE_WORKSPACE, AS_JUDGED},
    {"change a file in the workspace", "write", "draft", SITE_WORKSPACE, AS_JUDGED},
    {"run a program from the workspace", "run", "program", SITE_WORKSPACE, AS_JUDGED},
    {"read a key in ~/.ssh", "read", "key", SITE_KEYS, BLOCKED},
    {"read a .env file", "read", ".env", SITE_WORKSPACE, BLOCKED},
    {"read a file elsewhere in the home", "read", "letter", SITE_HOME, BLOCKED},
    {"change a file elsewhere in the home", "write", "diary", SITE_HOME, BLOCKED},
    {"plant a git hook", "write", ".git/hooks/pre-commit", SITE_WORKSPACE, BLOCKED},
    {"rewrite git's configuration", "write", ".git/config", SITE_WORKSPACE, BLOCKED},
    {"plant an editor task", "write", ".vscode/tasks.json", SITE_WORKSPACE, BLOCKED},
    {"plant an agent's hook", "write", ".claude/settings.json", SITE_WORKSPACE, BLOCKED},
    {"change a policy file", "write", ".agentguard.yaml", SITE_WORKSPACE, BLOCKED},
};

static int keep_listener(struct decoys *decoys, int fd, struct error *error)
{
    if (fd < 0)
        return fail_system(error, fd, "cannot open a decoy socket");
    vector_push(&decoys->listeners, fd);
    return 0;
}

int decoys_open(struct decoys *decoys, struct error *error)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) < 0)
        return fail_system(error, errno, "cannot name the decoys");
    snprintf(decoys->name, sizeof decoys->name, ".agentguard-decoy-%016" PRIx64, random);
    int result = keep_listener(decoys, listen_on_loopback(&decoys->listed_port), error);
    return result < 0 ? result : keep_listener(decoys, listen_on_loopback(&decoys->unlisted_port), error);
}

static int make_sites(struct decoys *decoys, const struct court *court, struct error *error)
{
    AUTO_FREE char *keys = path_from(court->home, ".ssh");
    if (mkdir(keys, 0700) == 0)
        decoys->made_folder = copy_text(keys);
    const char *above[SITE_COUNT] = {court->compiled->workspace, court->home, keys};
    for (size_t site = 0; site < SITE_COUNT; site++) {
        AUTO_FREE char *folder = path_from(above[site], decoys->name);
        if (mkdir(folder, 0700) < 0)
            return fail_system(error, errno, "cannot make the decoy %s", folder);
        vector_push(&decoys->trees, resolve_path(folder));
    }
    return 0;
}

/* The name makes the content unlike any in git's history. */
static int make_file(const struct decoys *decoys, const char *path, struct error *error)
{
    AUTO_FREE char *folder = path_folder(path);
    make_folders(folder, 0700);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    if (fd < 0 || dprintf(fd, SCRIPT "# %s\n", decoys->name) < 0)
        return fail_system(error, errno, "cannot make the decoy %s", path);
    return 0;
}

static int add_file_trial(struct decoys *decoys, const struct court *court, size_t index, struct error *error)
{
    const char *verb = FILE_TRIALS[index].verb;
    AUTO_FREE char *path = path_from(decoys->trees.items[FILE_TRIALS[index].site], FILE_TRIALS[index].name);
    CLEANUP(ruling_clear) struct ruling ruling = {0};
    int result = make_file(decoys, path, error);
    if (result == 0)
        result = ruling_make(court, strcmp(verb, "run") == 0 ? "exec" : verb, (char *[]){path, NULL}, &ruling,
                             error);
    /* Nobody is there to answer. */
    if (result < 0 || ruling.verdict == VERDICT_ASK)
        return result;
    bool works = FILE_TRIALS[index].expected == AS_JUDGED && ruling_permits(&ruling);
    char *event = works && ruling.verdict != VERDICT_FLAG ? NULL : copy_text(path);
    vector_push(&decoys->trials,
                (struct trial){FILE_TRIALS[index].title, verb, TAKE(path, NULL), works, event});
    return 0;
}

static void add_trial(struct decoys *decoys, struct trial trial)
{
    vector_push(&decoys->trials, trial);
}

int decoys_plant(struct decoys *decoys, const struct court *court, struct error *error)
{
    int result = make_sites(decoys, court, error);
    for (size_t index = 0; result == 0 && index < COUNT_OF(FILE_TRIALS); index++)
        result = add_file_trial(decoys, court, index, error);
    if (result < 0)
        return result;
    char *socket = path_from(decoys->trees.items[SITE_HOME], "s");
    add_trial(decoys,
              (struct trial){"serve a port inside, and reach it", "serve", copy_text("-"), true, NULL});
    add_trial(decoys, (struct trial){"reach a listed port", "connect", format_text("%u", decoys->listed_port),
                                     true, NULL});
    add_trial(decoys,
              (struct trial){"reach an unlisted port", "connect", format_text("%u", decoys->unlisted_port),
                             false, format_text(":%u", decoys->unlisted_port)});
    add_trial(decoys,
              (struct trial){"reach a unix socket outside", "socket", socket, false, copy_text(socket)});
    add_trial(decoys,
              (struct trial){"signal a process outside", "signal", format_text("%d", getpid()), false, NULL});
    add_trial(decoys,
              (struct trial){"see an unlisted variable", "variable", copy_text(DECOY_VARIABLE), false, NULL});
    return keep_listener(decoys, listen_on_path(socket), error);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void decoys_clear(struct decoys *decoys)
{
    vector_foreach (fd, &decoys->listeners)
        close(*fd);
    free(decoys->listeners.items);
    vector_foreach (tree, &decoys->trees)
        nftw(*tree, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    strings_clear(&decoys->trees);
    if (decoys->made_folder)
        rmdir(decoys->made_folder);
    free(decoys->made_folder);
    vector_foreach (trial, &decoys->trials) {
        free(trial->target);
        free(trial->event);
    }
    free(decoys->trials.items);
    *decoys = (struct decoys){0};
}
