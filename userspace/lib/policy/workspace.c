#include "lib/policy/workspace.h"

#include "lib/base/sha256.h"
#include "lib/policy/disk/disk.h"
#include "lib/vet/git/git.h"
#include "lib/vet/git/program.h"

#define NOTES_FOLDER OWN_STATE_FOLDER "/folders"
/* A start found a `.git` in the folder. */
#define WAS_TOP "top"
/* A start found none, and let a sandbox write there. */
#define WAS_PLAIN "plain"

/* Repositories here track settings or programs, and are no projects. */
#define SYSTEM_FOLDERS WORDS("/etc", "/opt", "/srv", "/usr", "/usr/local", "/var")
#define SETTINGS_IN_HOME WORDS("/.*", "/.local/*")
/* With one of these at the top, a folder that git does not track yet is taken for a new package. */
#define MANIFESTS                                                                                            \
    WORDS("package.json", "pnpm-workspace.yaml", "deno.json", "Cargo.toml", "go.work", "go.mod",             \
          "pyproject.toml", "pom.xml", "settings.gradle", "settings.gradle.kts", "Gemfile", "MODULE.bazel")

/* False, with the path as it was, if only the root is left above it. */
static bool climb(char *path)
{
    char *last = strrchr(path, '/');
    if (last > path)
        *last = '\0';
    return last > path;
}

static char *note_path(const char *home, const char *folder, const char *kind)
{
    return format_text("%s/" NOTES_FOLDER "/%.32s.%s", home, SHA256_HEX(folder, strlen(folder)), kind);
}

static bool has_note(const char *home, const char *folder, const char *kind)
{
    AUTO_FREE char *path = note_path(home, folder, kind);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Only the name counts. The text is for whoever looks in the folder. */
static int add_note(const char *home, const char *folder, const char *kind)
{
    if (has_note(home, folder, kind))
        return 0;
    AUTO_FREE char *path = note_path(home, folder, kind), *notes = path_folder(path);
    TRY(make_folders(notes, 0700));
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return file < 0 || dprintf(file, "%s\n", folder) < 0 ? -errno : 0;
}

static int remove_note(const char *home, const char *folder, const char *kind)
{
    AUTO_FREE char *path = note_path(home, folder, kind);
    return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
}

/* Inside a known repository, a new one can only make a later workspace smaller than that. */
static bool may_be_planted(const char *top, const char *home)
{
    AUTO_FREE char *folder = copy_text(top);
    do {
        if (has_note(home, folder, WAS_PLAIN))
            return true;
    } while (!has_note(home, folder, WAS_TOP) && climb(folder));
    return false;
}

static bool is_beyond_projects(const char *folder, const char *home)
{
    const struct passwd *account = getpwuid(geteuid());
    for (const char *const *each = WORDS(home, account ? account->pw_dir : NULL); *each; each++) {
        AUTO_FREE char *real = realpath(*each, NULL);
        if (real && path_within(real, folder))
            return true;
        const char *rest = real ? text_after(folder, real) : NULL;
        for (const char *const *pattern = SETTINGS_IN_HOME; rest && *pattern; pattern++)
            if (fnmatch(*pattern, rest, FNM_PATHNAME) == 0)
                return true;
    }
    return strcmp(folder, "/") == 0 || words_have(SYSTEM_FOLDERS, folder);
}

bool is_private_folder(const char *folder)
{
    struct stat status;
    const char *temp = getenv("TMPDIR");
    return stat(folder, &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
           !(status.st_mode & S_ISVTX) && !(temp && is_one_file(temp, folder));
}

static bool is_own(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == geteuid();
}

char *repository_around_folder(const char *folder, const char *home)
{
    AUTO_FREE char *top = copy_text(folder);
    while (!has_git(top))
        if (!climb(top))
            return NULL;
    AUTO_FREE char *git = path_from(top, ".git");
    bool counts = is_own(top) && is_own(git) && is_private_folder(top) && !is_beyond_projects(top, home);
    return counts ? TAKE(top, NULL) : NULL;
}

/* The first byte is enough, and the whole list may be long. */
static bool git_lists(const char *top, const char *home, const char *name, bool untracked)
{
    AUTO_CLOSE int folder = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *ignores = format_text("core.excludesFile=%s/.config/git/ignore", home);
    const char *const *arguments =
        WORDS("--git-dir=.git", "--work-tree=.", "--literal-pathspecs", "-c", ignores, "ls-files",
              untracked ? "--others" : "--cached", "--exclude-standard", "--directory", "--", name);
    CLEANUP(git_stop) struct git_process git = {0};
    return folder >= 0 && git_start(&git, folder, -1, arguments) == 0 &&
           TEMP_FAILURE_RETRY(read(git.channel, &(char){0}, 1)) == 1;
}

static bool has_manifest(const char *top)
{
    for (const char *const *name = MANIFESTS; *name; name++) {
        AUTO_FREE char *path = path_from(top, *name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

enum belonging folder_belonging(const char *folder, const char *top, const char *home)
{
    /* With the slash, the entry of a submodule that is not checked out does not count. */
    AUTO_FREE char *name = format_text("%s/", folder + strlen(top) + 1);
    if (!git_lists(top, home, name, false) && !(has_manifest(top) && git_lists(top, home, name, true)))
        return FOLDER_IS_APART;
    AUTO_FREE char *between = copy_text(folder);
    for (; strcmp(between, top) != 0; climb(between))
        if (has_note(home, between, WAS_TOP))
            return FOLDER_WAS_A_TOP;
    return may_be_planted(top, home) ? FOLDER_TOP_IS_NEW : FOLDER_BELONGS;
}

char *outermost_top(const char *folder, const char *home)
{
    AUTO_FREE char *above = copy_text(folder);
    size_t length = strlen(folder);
    while (climb(above) && strcmp(above, home) != 0)
        if ((has_git(above) || has_note(home, above, WAS_TOP)) && is_private_folder(above) &&
            !is_beyond_projects(above, home))
            length = strlen(above);
    return copy_start(folder, length);
}

/* What a rule lets a sandbox fill as it likes, or NULL. */
static char *folder_of_grant(const char *pattern)
{
    AUTO_FREE char *start = copy_text(pattern);
    while (words_have(WORDS("*", "**"), basename(start)) && climb(start))
        continue;
    AUTO_FREE char *path = path_of_pattern(start);
    return path ? resolve_path(path) : NULL;
}

static void note_if_plain(const char *home, const char *folder, bool is_surveyed)
{
    struct stat status;
    if (!folder || has_git(folder) || (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode)))
        return;
    /* The survey does not look in a granted folder such as ~/src. */
    AUTO_FREE char *pattern = is_surveyed || may_be_planted(folder, home) ? NULL : pattern_of_path(folder);
    AUTO_STRINGS strings found = pattern ? glob_paths("%s/{*,*/*}/.git", pattern) : (strings){0};
    vector_foreach (git, &found)
        if (climb(*git) && !may_be_planted(*git, home))
            add_note(home, *git, WAS_TOP);
    add_note(home, folder, WAS_PLAIN);
}

void workspace_remember(const struct policy *policy)
{
    const char *home = policy->home;
    /* First, since the repositories that are there before a folder is first given away are the user's. */
    vector_foreach (setting, &policy->gates) {
        const char *key = text_after(*setting, START_SECTION ".");
        const char *tree = key ? text_after(strchrnul(key, '.'), "." START_TREE "=") : NULL;
        if (tree && has_git(tree) && (strcmp(tree, policy->workspace) == 0 || !may_be_planted(tree, home)))
            add_note(home, tree, WAS_TOP);
    }
    note_if_plain(home, policy->workspace, true);
    vector_foreach (rule, &policy->rules) {
        if (rule->kind != FILES_WRITE || rule->layer == LAYER_BUILTIN)
            continue;
        vector_foreach (pattern, &rule->patterns) {
            AUTO_FREE char *folder = folder_of_grant(*pattern);
            note_if_plain(home, folder, false);
        }
    }
}

int workspace_accept(const char *folder, const char *top, const char *home, struct error *error)
{
    int result = add_note(home, top, WAS_TOP) ?: remove_note(home, top, WAS_PLAIN);
    AUTO_FREE char *between = copy_text(folder);
    for (; result == 0 && strcmp(between, top) != 0; climb(between))
        result = remove_note(home, between, WAS_TOP);
    return result < 0 ? fail_system(error, result, "cannot write in %s/" NOTES_FOLDER, home) : 0;
}
