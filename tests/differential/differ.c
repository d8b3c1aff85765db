/*
 * The kernel against the userspace matcher.
 *
 *   differ plant SEED        makes a random tree in ~/arena, and a random policy in ~/arena.yaml
 *   differ play SEED COUNT   inside a sandbox with that policy: predicts and then tries COUNT operations
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/path.h"
#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/events/event.h"
#include "lib/policy/read/load.h"

#define UNPREDICTABLE (-1)
#define PLAIN_NAMES 4

static const char *const NAMES[] = {
    "a",       "b",          "ab",       "a.c",          ".git",
    "hooks",   "config",     ".envrc",   "node_modules", "HEAD",
    ".vscode", "tasks.json", "x.sample", ".env.example", "a-name-of-more-than-two-words"};
static const char *const WILDCARDS[] = {"*", "**", "a*", "*.c", "?", "{a,b}"};
static const enum operation OPERATIONS_TRIED[] = {OP_READ,   OP_READ,   OP_WRITE,  OP_CREATE,   OP_CREATE,
                                                  OP_MKDIR,  OP_MKDIR,  OP_REMOVE, OP_TRUNCATE, OP_CHMOD,
                                                  OP_RENAME, OP_RENAME, OP_LINK};

static unsigned seed;
static const char *home;
static struct compiled_policy compiled;
static struct mounts mounts;

static unsigned draw(size_t bound)
{
    return rand_r(&seed) % bound;
}

static const char *draw_name(void)
{
    return NAMES[draw(draw(3) ? PLAIN_NAMES : COUNT_OF(NAMES))];
}

/* It leads through folders that exist. Its last name may be new. */
static char *draw_path(void)
{
    struct buffer path = {0};
    buffer_format(&path, "%s/arena/%s", home, draw(3) ? "work" : "other");
    struct stat status;
    do
        buffer_format(&path, "/%s", draw_name());
    while (draw(5) && lstat(path.data, &status) == 0 && S_ISDIR(status.st_mode));
    return path.data;
}

static int touch(const char *path, int flags)
{
    AUTO_CLOSE int file = open(path, flags | O_CLOEXEC, 0644);
    return file < 0 ? -1 : 0;
}

static int plant(void)
{
    for (int made = 0; made < 150; made++) {
        AUTO_FREE char *path = draw_path();
        (void)(draw(2) ? mkdir(path, 0755) : touch(path, O_WRONLY | O_CREAT));
    }
    AUTO_FREE char *name = format_text("%s/arena.yaml", home);
    AUTO_FCLOSE FILE *policy = fopen(name, "we");
    if (!policy)
        return EXIT_FAILURE;
    fputs("version: 1\nfiles:\n", policy);
    const char *const keys[] = {"read", "write", "protect", "deny", "expose"};
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        fprintf(policy, "  %s:\n", keys[key]);
        for (unsigned rules = 1 + draw(2); rules > 0; rules--) {
            fprintf(policy, "    - \"~/arena/%s", key < 2 || draw(3) == 0 ? "other" : "work");
            for (unsigned names = key < 2 ? 1 + draw(2) : 2 + draw(2); names > 0; names--)
                fprintf(policy, "/%s", draw(3) ? draw_name() : WILDCARDS[draw(COUNT_OF(WILDCARDS))]);
            fputs("\"\n", policy);
        }
    }
    return EXIT_SUCCESS;
}

static const struct file_state *state_of(const char *path)
{
    return files_state(compiled.files, files_locate(compiled.files, &mounts, path));
}

static int errno_of(enum file_answer answer)
{
    return answer == ANSWER_ALLOW   ? 0
           : answer == ANSWER_DENY  ? EACCES
           : answer == ANSWER_CROSS ? EXDEV
                                    : UNPREDICTABLE;
}

static int predict(enum operation operation, const char *path, const char *second)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists == (operation == OP_CREATE || operation == OP_MKDIR) || (second && strcmp(path, second) == 0))
        return UNPREDICTABLE;
    struct file_facts facts = {
        .type = (exists ? S_ISDIR(status.st_mode) : operation == OP_MKDIR) ? TYPE_FOLDER : TYPE_REGULAR,
        .placeholder = operation == OP_REMOVE && exists && status.st_size == 0};
    if (!second)
        return errno_of(file_decide(state_of(path), operation, &facts));
    enum file_answer source = file_decide_source(state_of(path), &facts, state_of(second), &facts, operation);
    enum file_answer destination = file_decide(state_of(second), operation, &facts);
    return errno_of(destination == ANSWER_DENY || source == ANSWER_ALLOW ? destination : source);
}

/* The namespace back end judges a folder when it is listed, not when it is opened. */
static int look_at(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char entries[sizeof(struct dirent64)];
    return fd < 0 || (getdents64(fd, entries, sizeof entries) < 0 && errno != ENOTDIR) ? -1 : 0;
}

static int attempt(enum operation operation, const char *path, const char *second)
{
    switch (operation) {
    case OP_READ:
        return look_at(path);
    case OP_WRITE:
        return touch(path, O_WRONLY);
    case OP_CREATE:
        return touch(path, O_WRONLY | O_CREAT | O_EXCL);
    case OP_MKDIR:
        return mkdir(path, 0755);
    case OP_REMOVE:
        return remove(path);
    case OP_TRUNCATE:
        return truncate(path, 0);
    case OP_CHMOD:
        return chmod(path, 0755);
    case OP_RENAME:
        return rename(path, second);
    default:
        return link(path, second);
    }
}

static int compile(void)
{
    CLEANUP(request_clear)
    struct policy_request request = {
        .workspace = format_text("%s/arena/work", home), .home = copy_text(home), .uid = getuid()};
    vector_push(&request.files, format_text("%s/arena.yaml", home));
    CLEANUP(policy_clear) struct policy policy = {0};
    struct error error;
    if (policy_load(&request, &policy, &error) < 0 || policy_compile(&policy, &compiled, &error) < 0) {
        fprintf(stderr, "%s\n", error.text);
        return -1;
    }
    mounts_parse(compiled.mounts, &mounts);
    return 0;
}

static int play(long count)
{
    if (compile() < 0)
        return EXIT_FAILURE;
    unsigned allowed = 0;
    unsigned crossed = 0;
    unsigned denied = 0;
    while (allowed + crossed + denied < count) {
        enum operation operation = OPERATIONS_TRIED[draw(COUNT_OF(OPERATIONS_TRIED))];
        AUTO_FREE char *path = draw_path();
        AUTO_FREE char *second = operation == OP_RENAME || operation == OP_LINK ? draw_path() : NULL;
        int expected = predict(operation, path, second);
        if (expected == UNPREDICTABLE)
            continue;
        int found = attempt(operation, path, second ?: path) < 0 ? errno : 0;
        /* Any other error is the filesystem's own. */
        if (found != 0 && found != EACCES && found != EXDEV)
            continue;
        if (found != expected) {
            printf("%s %s %s: errno %d, not %d\n", operation_names[operation], path, second ?: "", found,
                   expected);
            return EXIT_FAILURE;
        }
        ++*(found == 0 ? &allowed : found == EXDEV ? &crossed : &denied);
    }
    printf("%u %u %u\n", allowed, crossed, denied);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    home = getenv("HOME");
    if (argc < 3 || !home)
        return EXIT_FAILURE;
    seed = strtoul(argv[2], NULL, 10);
    return argc == 3 ? plant() : play(strtol(argv[3], NULL, 10));
}
