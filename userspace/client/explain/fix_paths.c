#include "client/explain/fix_paths.h"

#include "client/explain/typed_command.h"

/* What mkstemp fills in. */
#define RANDOM_LETTERS 6
#define SEPARATORS ".-_"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static bool exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

/* What may follow `start` in a name like that of `path`: anything, unless that would take in what is there.
 */
static char *wildcard_after(const char *start, const char *path)
{
    AUTO_BUFFER struct buffer literal = {0};
    add_literal_path(&literal, start, "*?{}[]\\");
    AUTO_STRINGS strings there = glob_paths("%s*", literal.data);
    char *wildcard = copy_text(path + strlen(start));
    if (there.count || text_after(basename(path), "sed"))
        return memset(wildcard, '?', strlen(wildcard));
    free(wildcard);
    return copy_text("*");
}

/* Git uses a repository as a whole. NULL if the path is in none. */
static char *git_directory_of(const char *path)
{
    AUTO_FREE char *folder = copy_text(path);
    for (char *last; (last = strrchr(folder, '/')); *last = '\0') {
        AUTO_FREE char *head = path_from(folder, "HEAD"), *objects = path_from(folder, "objects");
        if (exists(head) && is_folder(objects))
            return TAKE(folder, NULL);
    }
    return NULL;
}

/* A push reads first, and so do sed and perl before they replace a file. */
static bool goes_on_to_write(const struct event *event, const struct fix_context *context)
{
    const char *program = event_program(event);
    AUTO_STRINGS strings arguments = typed_arguments(&context->words, program);
    const char *sign = !strcmp(program, "git")           ? "push"
                       : matches("@(sed|perl)", program) ? "@(-*([nprszE])i*|--in-place*)"
                                                         : "";
    bool signalled = false, named = !strcmp(program, "git");
    vector_foreach (word, &arguments) {
        signalled |= matches(sign, *word);
        named |= !strcmp(basename(*word), basename(event->target));
    }
    return (signalled && named) || !strcmp(program, "git-receive-pack");
}

/* Adds the files in `folder` that these words name, and says whether there are any. */
static bool add_typed_files(struct fix *fix, const strings *words, const char *folder,
                            const struct fix_context *context)
{
    bool found = false;
    vector_foreach (word, words) {
        const char *in_home = text_after(*word, "~/") ?: text_after(*word, "$HOME/");
        const char *start = in_home ? context->home : context->directory;
        if (!start || !strchr(*word, '/') || strpbrk(in_home ?: *word, "$*?") || strstr(*word, "XXX"))
            continue;
        AUTO_FREE char *typed = path_from(start, in_home ?: *word);
        AUTO_FREE char *path = resolve_path(typed), *above = path_folder(path);
        if (strcmp(above, folder) != 0 || is_folder(path))
            continue;
        fix_add(fix, FILES_WRITE, path, NULL);
        found = true;
    }
    return found;
}

/* For a temp file whose name does not say which file it will replace. `start` is what is fixed of its path.
 */
static void add_unnamed(struct fix *fix, const struct event *event, const char *start, const char *wildcard,
                        const struct fix_context *context)
{
    AUTO_FREE char *folder = path_folder(start);
    AUTO_STRINGS strings arguments = typed_arguments(&context->words, event_program(event));
    bool shared = folder_is_shared(folder, context->home, context->workspace);
    if (add_typed_files(fix, &arguments, folder, context) ||
        add_typed_files(fix, &context->words, folder, context) || shared)
        fix_add(fix, FILES_WRITE, start, wildcard);
    else
        fix_add(fix, FILES_WRITE, folder, NULL);
}

/* Whether the part of a name that starts here would differ in the next run. */
static bool is_random(const char *part)
{
    size_t length = strcspn(part, SEPARATORS);
    if (length && strspn(part, DIGITS) == length)
        return length > 4 || matches("?(.tmp|.temp)", part + length);
    bool is_word = 1 + strspn(part + 1, LETTERS) >= length || strspn(part, CAPITALS) == length;
    return length >= RANDOM_LETTERS && strspn(part, LETTERS CAPITALS DIGITS) >= length && !is_word;
}

/* The file that `path` up to `end` stands for. Editors and rsync put a dot before its name. */
static void add_original(struct fix *fix, const char *path, const char *end)
{
    AUTO_FREE char *same = copy_start(path, end - path), *folder = path_folder(path);
    const char *name = basename(same);
    AUTO_FREE char *bare = format_text("%s/%s", folder, name + (name[0] == '.'));
    if (!is_folder(bare) && !exists(same))
        fix_add(fix, FILES_WRITE, bare, NULL);
    if (!is_folder(same) && (exists(same) || !exists(bare)))
        fix_add(fix, FILES_WRITE, same, NULL);
}

static bool is_beside_file(const char *path, const char *end)
{
    AUTO_FREE char *original = copy_start(path, end - path);
    return exists(original);
}

/* For a name such as FILE.lock, FILE~ or FILE.tmp.1234. False if it is not one. */
static bool add_companion(struct fix *fix, const char *path, bool is_typed)
{
    const char *name = basename(path);
    for (const char *at = name + strspn(name, SEPARATORS); (at = strpbrk(at + !!*at, SEPARATORS "~"));) {
        bool is_temp = matches("?@(tmp|temp)[-._]?*", at) || matches(".@(tmp|temp)??????*", at);
        bool is_fixed = matches("@(.lock|.lck|.tmp|.temp|.new|.part|.bak|~)", at);
        bool is_filled = *at == '.' && strlen(at + 1) == RANDOM_LETTERS && !strchr(at + 1, '.');
        bool varies = !is_typed && (is_temp || is_random(at + 1) || (is_filled && is_beside_file(path, at)));
        if (!varies && !is_fixed && !matches(".sw[a-px]", at))
            continue;
        if (*at == '.' || is_temp || is_beside_file(path, at))
            add_original(fix, path, at);
        const char *end = is_fixed  ? at + strlen(at)
                          : !varies ? at + strlen(".sw")
                          : is_temp ? at + strlen(text_after(at + 1, "tmp") ? ".tmp" : ".temp")
                                    : at + 1;
        AUTO_FREE char *start = copy_start(path, end - path);
        AUTO_FREE char *wildcard = is_fixed  ? NULL
                                   : !varies ? copy_text("?")
                                   : is_temp ? copy_text("*")
                                             : wildcard_after(start, path);
        fix_add(fix, FILES_WRITE, start, wildcard);
        return true;
    }
    return false;
}

/* How much is fixed of a name that mktemp, sed, Python or the like made up, or zero. */
static size_t made_up_start(const char *name)
{
    for (const char *const *word = WORDS("sed", "tmp", "temp", ".tmp", ".temp", "XX"); *word; word++) {
        const char *rest = text_after(name, *word);
        if (!rest)
            continue;
        bool is_exact = !strcmp(*word, "sed") ? matches("[!.][!.][!.][!.][!.][!.]", rest)
                                              : !strcmp(*word, "tmp") && matches("+([a-z0-9_])?(.*)", rest) &&
                                                    strcspn(rest, ".") == 8;
        if (is_exact || is_random(rest) || (*rest && strchr(SEPARATORS, *rest) && is_random(rest + 1)))
            return strlen(*word) + (!is_exact && !is_random(rest));
    }
    return 0;
}

static bool add_scratch_file(struct fix *fix, const struct event *event, const struct fix_context *context)
{
    const char *path = event->target, *name = basename(path);
    bool is_typed = typed_mentions(&context->words, name);
    size_t fixed = is_typed ? 0 : made_up_start(name);
    if (!fixed)
        return add_companion(fix, path, is_typed);
    AUTO_FREE char *start = copy_start(path, name + fixed - path);
    AUTO_FREE char *wildcard = wildcard_after(start, path);
    add_unnamed(fix, event, start, wildcard, context);
    return true;
}

/* The first of its folders that would have to be made, or else the path itself. */
static char *first_missing(const char *path)
{
    char *missing = copy_text(path);
    for (;;) {
        AUTO_FREE char *above = path_folder(missing);
        if (!*above || access(above, F_OK) == 0 || errno != ENOENT)
            return missing;
        missing[strlen(above)] = '\0';
    }
}

static void add_change(struct fix *fix, const struct event *event, const struct fix_context *context)
{
    const char *path = event->target;
    AUTO_FREE char *missing = first_missing(path), *folder = path_folder(path);
    bool is_named = strcmp(event->rule, "default") != 0;
    const char *database = "*@(.db|.sqlite|.sqlite3)?(-journal|-wal|-shm)";
    if (!strcmp(event->op, "read")) {
        AUTO_FREE char *start = format_text("%s/sed", folder);
        if (!strcmp(event_program(event), "sed"))
            fix_add(fix, FILES_WRITE, start, "??????");
        fix_add(fix, FILES_WRITE, path, NULL);
    } else if (strcmp(missing, path) != 0 && !is_named) {
        fix_add(fix, FILES_WRITE, missing, NULL);
    } else if (!strcmp(event->op, "symlink") && !is_named) {
        /* No link may take the place of what is granted. */
        if (folder_is_shared(folder, context->home, context->workspace))
            fix_give_up(fix, copy_text("a link needs a grant of its whole folder; make it outside"));
        else
            fix_add(fix, FILES_WRITE, folder, NULL);
    } else if (matches(database, path) && !is_named) {
        AUTO_FREE char *file =
            copy_start(path, matches("*-@(journal|wal|shm)", path) ? strrchr(path, '-') - path : PATH_MAX);
        fix_add(fix, FILES_WRITE, file, "{,-journal,-wal,-shm}");
    } else if (exists(path) || !add_scratch_file(fix, event, context)) {
        fix_add(fix, FILES_WRITE, path, NULL);
    }
}

void fix_add_paths(struct fix *fix, const struct event *event, const struct fix_context *context)
{
    bool writes = event_changes_file(event) || (event->kind == KIND_FILE && goes_on_to_write(event, context));
    bool by_git = matches("git?(-*)", event_program(event));
    bool is_open = context->workspace && path_within(event->target, context->workspace);
    AUTO_FREE char *repository =
        by_git && !is_open && !strcmp(event->rule, "default") ? git_directory_of(event->target) : NULL;
    if (repository)
        fix_add(fix, writes ? FILES_WRITE : FILES_READ, repository, NULL);
    else if (event_changes_file(event) || (writes && !by_git))
        add_change(fix, event, context);
    else
        fix_add(fix, FILES_READ, event->target, NULL);
}
