#include "lib/review/repository.h"

#include "lib/undo/git_index.h"
#include "lib/vet/git/directories.h"
#include "lib/vet/git/git.h"

#define REPOSITORIES_FOLDER "repositories"
/* With a run's id after it, this names the refs that the run began with. */
#define REFS_PREFIX "refs-"
#define REFS_BYTES_MAX (64 << 20)
#define BRANCH_PREFIX " refs/heads/"
#define STEPS_UNASKED 8

static bool run_in(const char *git_directory, const char *const arguments[], struct buffer *output)
{
    AUTO_CLOSE int folder = open(git_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && git_run(folder, -1, arguments, output);
}

/* Adds the object that each line of a file names at this column. */
static void add_named(const char *git_directory, const char *name, bool second_column, struct buffer *refs)
{
    AUTO_FREE char *path = path_from(git_directory, name);
    AUTO_BUFFER struct buffer text = {0};
    read_regular_file(path, REFS_BYTES_MAX, &text);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        line += second_column ? MIN(strcspn(line, " ") + 1, strlen(line)) : 0;
        if (isxdigit((uint8_t)*line))
            buffer_format(refs, "%.*s %s\n", (int)strcspn(line, " "), line, name);
    }
}

/* A symbolic ref is left out, since it could lead to one whose changes nobody hears of. */
static bool list_refs(const struct repository *repository, struct buffer *refs)
{
    const char *common = repository->objects.git_directory;
    AUTO_BUFFER struct buffer listed = {0};
    buffer_cut(refs, 0);
    if (!run_in(common,
                WORDS("--git-dir=.", "for-each-ref", "--sort=-HEAD",
                      "--format=%(if)%(symref)%(then)-%(else)%(objectname) %(refname)%(end)", "refs/heads",
                      "refs/tags", "refs/remotes", "refs/stash"),
                &listed))
        return false;
    /* What is checked out comes first, as new commits are compared with the first. */
    add_named(common, "HEAD", false, refs);
    buffer_add(refs, listed.data, listed.length);
    add_named(common, "logs/refs/stash", true, refs);
    vector_foreach (head, &repository->heads)
        add_named(*head, "HEAD", false, refs);
    return true;
}

static char *refs_file(const struct repository *repository, const char *run)
{
    return format_text("%s/" REFS_PREFIX "%s", repository->folder, run);
}

/* Other runs may be going on, or may have been killed. */
static bool add_work_of_others(struct repository *repository, const char *refs_now)
{
    AUTO_STRINGS strings names = folder_names(AT_FDCWD, repository->folder);
    bool done = true;
    vector_foreach (name, &names) {
        const char *run = text_after(*name, REFS_PREFIX);
        if (!run || strcmp(run, repository->all->run) == 0)
            continue;
        AUTO_FREE char *path = refs_file(repository, run);
        AUTO_BUFFER struct buffer refs = {0};
        read_regular_file(path, REFS_BYTES_MAX, &refs);
        bool added = refs_now && ledger_add_new(repository, refs.data ?: "", refs_now, false);
        AUTO_FREE char *held = path_folder(repository->all->held_folder);
        AUTO_STRINGS strings going = glob_paths("%s/*/" RUNS_FOLDER "/%s", held, run);
        if (added && !going.count)
            unlink(path);
        done &= added;
    }
    return done;
}

static void start_from(struct repository *repository, const char *refs)
{
    walk_clear(repository, &repository->known);
    AUTO_FREE char *lines = copy_text(refs);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (strstr(line, BRANCH_PREFIX) || strstr(line, " HEAD"))
            vector_push(&repository->branches, object_named(&repository->objects, line));
}

/* If this fails, no ref may change. */
static int begin(struct repository *repository)
{
    if (repository->begun)
        return 0;
    struct repositories *all = repository->all;
    AUTO_FREE char *path = refs_file(repository, all->run),
                   *objects = path_from(repository->objects.git_directory, "objects");
    AUTO_BUFFER struct buffer refs = {0};
    repository->trusted = true;
    ledger_load(repository);
    /* It is there already if the saver was started again. */
    repository->changed_any = read_regular_file(path, REFS_BYTES_MAX, &refs) == 0;
    if (!repository->changed_any && all->compiled) {
        bool listed = access(objects, F_OK) == 0 && list_refs(repository, &refs);
        bool trusted = repository->trusted;
        /* Until the ledger is whole, nothing counts as known. */
        repository->trusted = false;
        repository->trusted = add_work_of_others(repository, listed ? refs.data : NULL) && trusted;
        buffer_cut(&refs, repository->trusted ? refs.length : 0);
        TRY(all->open_run(all->context) ?: make_folders(repository->folder, 0700));
        AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        TRY(file < 0 ? -errno : write_whole(file, refs.data, refs.length));
    }
    start_from(repository, refs.data ?: "");
    repository->begun = true;
    return 0;
}

/* Taken from the layout, because the `commondir` file comes last. */
static char *common_of(const char *git_directory)
{
    AUTO_FREE char *above = path_folder(git_directory);
    return strcmp(basename(above), "worktrees") == 0 && git_path_in_repository(above) &&
                   *git_path_in_repository(git_directory)
               ? path_folder(above)
               : copy_text(git_directory);
}

struct repository *repository_at(struct repositories *all, const char *git_directory)
{
    AUTO_FREE char *common = common_of(git_directory), *packed = path_from(common, "packed-refs"),
                   *identity = git_folder_identity(common), *held = path_folder(all->held_folder);
    if (!identity)
        return NULL;
    /* So the ledger follows it when it moves, and a new one in its place starts with none. */
    AUTO_FREE char *folder = format_text("%s/" REPOSITORIES_FOLDER "/%s", held, held_key_of(identity).text);
    vector_foreach (known, &all->list)
        if (strcmp((*known)->folder, folder) == 0 && strcmp((*known)->objects.git_directory, common) == 0)
            return *known;
    if (all->compiled && !(review_at(all, packed) & REVIEW_REPOSITORY))
        return NULL;
    struct repository *repository = allocate(1, sizeof *repository);
    *repository = (struct repository){all, .folder = TAKE(folder, NULL), .known.mark = MARK_KNOWN};
    objects_open(&repository->objects, common);
    vector_push(&all->list, repository);
    return repository;
}

struct repository *repository_of_tree(struct repositories *all, const char *tree, char **head)
{
    AUTO_FREE char *pointer = path_from(tree, ".git");
    AUTO_FREE char *git_directory = repository_pointed_to(tree) ?: realpath(pointer, NULL);
    struct repository *repository = git_directory ? repository_at(all, git_directory) : NULL;
    if (!repository || begin(repository) < 0)
        return NULL;
    const char *within = git_directory + strlen(repository->objects.git_directory);
    *head = format_text("%s%sHEAD", within + (*within == '/'), *within ? "/" : "");
    return repository;
}

static char *git_directory_of(const char *path)
{
    const char *first = NULL;
    for (const char *const *part =
             WORDS("/refs/heads/", "/refs/tags/", "/refs/remotes/", "/logs/refs/stash", "/reftable/");
         *part; part++) {
        const char *found = strstr(path, *part);
        first = found && (!first || found < first) ? found : first;
    }
    if (first)
        return copy_start(path, first - path);
    AUTO_FREE char *folder = path_folder(path);
    return strcmp(basename(folder), "refs") == 0 ? path_folder(folder) : TAKE(folder, NULL);
}

static uint64_t digest_of_index(const char *git_directory)
{
    AUTO_FREE char *path = path_from(git_directory, "index");
    AUTO_LOCATION struct location index = NO_LOCATION;
    return location_open(&index, path, 0) == 0 ? git_index_digest(&index) | 1 : 1;
}

int repositories_hear(struct repositories *all, const char *path)
{
    AUTO_FREE char *git_directory = git_directory_of(path);
    const char *name = path + strlen(git_directory) + 1;
    struct repository *repository = strcmp(name, "config.lock") ? repository_at(all, git_directory) : NULL;
    if (!repository)
        return 0;
    bool is_index = strcmp(name, "index") == 0;
    TRY(is_index ? 0 : begin(repository));
    name = text_after(name, "logs/") ?: name;
    intern(&repository->changed_refs, name, strlen(name));
    repository->changed_any |= strcmp(name, "packed-refs") == 0 || text_after(name, "reftable");
    size_t head = 0;
    while (head < repository->heads.count && strcmp(repository->heads.items[head], git_directory) != 0)
        head++;
    if (head == repository->heads.count) {
        vector_push(&repository->heads, copy_text(git_directory));
        vector_push(&repository->staged, 0);
    }
    if (is_index && !repository->staged.items[head])
        repository->staged.items[head] = digest_of_index(git_directory);
    return 0;
}

/* Each change is ":MODE MODE BLOB BLOB STATUS", a NUL, the path and a NUL. */
static void warn_of_staged(struct repository *repository, const char *git_directory)
{
    AUTO_BUFFER struct buffer changes = {0};
    run_in(git_directory,
           WORDS("--git-dir=.", "--work-tree=.", "diff", "--cached", "--raw", "-z", "--no-abbrev",
                 "--no-renames"),
           &changes);
    for (size_t at = 0; at < changes.length; at += strlen(changes.data + at) + 1) {
        AUTO_STRINGS strings words = split_words(changes.data + at);
        at += strlen(changes.data + at) + 1;
        if (words.count < 4 || at >= changes.length)
            return;
        struct tree_entry entry = {.mode = strtoul(words.items[1], NULL, 8),
                                   object_named(&repository->objects, words.items[3])};
        if (begin(repository) == 0 && is_unreviewed(repository, changes.data + at, entry))
            warn_of(repository, changes.data + at);
    }
}

static bool is_in_place(const struct repository *repository)
{
    AUTO_FREE char *identity = git_folder_identity(repository->objects.git_directory);
    return identity && strcmp(held_key_of(identity).text, basename(repository->folder)) == 0;
}

/* The others are the user's work, or another run's. */
static const char *keep_changed_refs(const struct repository *repository, struct buffer *refs)
{
    AUTO_FREE char *lines = copy_text(refs->data);
    buffer_cut(refs, 0);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, ' ') ? strchr(line, ' ') + 1 : "";
        name = text_after(name, "logs/") ?: name;
        if (repository->changed_any ||
            intern_find(&repository->changed_refs, name, strlen(name)) != NOT_INTERNED)
            buffer_format(refs, "%s\n", line);
    }
    return refs->data;
}

static void conclude(struct repository *repository)
{
    AUTO_FREE char *path = refs_file(repository, repository->all->run);
    AUTO_BUFFER struct buffer before = {0}, now = {0};
    /* Should it have moved, the list of refs stays for a later run. */
    if (!is_in_place(repository))
        return;
    for (size_t head = 0; head < repository->heads.count; head++)
        if (repository->staged.items[head] &&
            repository->staged.items[head] != digest_of_index(repository->heads.items[head]))
            warn_of_staged(repository, repository->heads.items[head]);
    if (!repository->begun || !repository->all->compiled ||
        read_regular_file(path, REFS_BYTES_MAX, &before) < 0)
        return;
    /* With no trust, the list of an earlier run stands for this one too. */
    if (!repository->trusted ||
        (list_refs(repository, &now) &&
         ledger_add_new(repository, before.data, keep_changed_refs(repository, &now), true)))
        unlink(path);
    rmdir(repository->folder);
}

static void repository_free(struct repository *repository)
{
    walk_clear(repository, &repository->known);
    objects_close(&repository->objects);
    interner_clear(&repository->brought);
    interner_clear(&repository->changed_refs);
    strings_clear(&repository->heads);
    free(repository->staged.items);
    free(repository->branches.items);
    free(repository->folder);
    free(repository);
}

void repositories_conclude(struct repositories *all, const char *beneath)
{
    /* The workspace's own is asked about the others, and may join the list meanwhile. */
    for (size_t at = all->list.count; at-- > 0;)
        if (path_within(all->list.items[at]->objects.git_directory, beneath))
            conclude(all->list.items[at]);
    size_t kept = 0;
    vector_foreach (repository, &all->list) {
        if (path_within((*repository)->objects.git_directory, beneath))
            repository_free(*repository);
        else
            all->list.items[kept++] = *repository;
    }
    all->list.count = kept;
}

void repositories_pause(struct repositories *all)
{
    vector_foreach (repository, &all->list)
        objects_pause(&(*repository)->objects);
}

/* Reading the first commits waits until one is asked for. */
static struct commit_walk *known_commits(struct repository *repository)
{
    vector_foreach (branch, &repository->branches)
        walk_add(repository, &repository->known, *branch);
    repository->branches.count = 0;
    return &repository->known;
}

static bool holds(struct repository *repository, uint32_t commit, const char *path, mode_t mode,
                  uint32_t blob)
{
    struct objects *objects = &repository->objects;
    struct tree_entry entry;
    return tree_find(objects, commit_tree(objects, commit), path, &entry) && entry.mode == mode &&
           entry.object == blob;
}

bool repository_knows(struct repository *repository, const char *path, mode_t mode, const char *name)
{
    if (begin(repository) < 0 || !repository->trusted || ledger_has(repository, path, name))
        return false;
    uint32_t blob = object_named(&repository->objects, name);
    struct commit_walk *walk = known_commits(repository);
    vector_foreach (commit, &walk->passed)
        if (holds(repository, *commit, path, mode, blob))
            return true;
    /* Most new content is in no object, which spares reading the whole history. */
    for (size_t steps = 0;
         (steps++ < STEPS_UNASKED || object_read(&repository->objects, blob)) && walk_step(repository, walk);)
        if (holds(repository, walk->passed.items[walk->passed.count - 1], path, mode, blob))
            return true;
    return false;
}

bool commit_knows(struct repository *repository, const char *commit_name, const char *path, mode_t mode,
                  const char *blob)
{
    struct objects *objects = &repository->objects;
    uint32_t commit = object_named(objects, commit_name);
    return repository->trusted && !ledger_has(repository, path, blob) && object_read(objects, commit) &&
           !(object_at(objects, commit)->marks & MARK_MADE) &&
           holds(repository, commit, path, mode, object_named(objects, blob)) &&
           walk_reaches(repository, known_commits(repository), commit);
}

bool commit_is_reviewed(struct repository *repository, const char *name, bool whole)
{
    struct objects *objects = &repository->objects;
    AUTO_VECTOR numbers parents = {0};
    uint32_t commit = begin(repository) == 0 ? object_resolve(objects, name) : NO_OBJECT;
    if (!commit || !commit_tree(objects, commit))
        return false;
    commit_parents(objects, commit, &parents);
    uint32_t base =
        !whole && parents.count && object_read(objects, *parents.items) ? *parents.items : NO_OBJECT;
    uint32_t tree = commit_tree(objects, commit), old_tree = base ? commit_tree(objects, base) : NO_OBJECT;
    /* To revert it brings the parent's files. */
    return tree_is_reviewed(repository, tree, old_tree) &&
           (!old_tree || tree_is_reviewed(repository, old_tree, tree));
}
