/*
 * What a large workspace's folders held is kept from one start to the next, under each folder's inode and
 * time of change, which no sandbox can set. A start then costs one `stat` for each folder, and nothing for a
 * file.
 */
#include "lib/policy/compile/survey.h"

#include <linux/magic.h>
#include <sha2.h>

#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/intern.h"
#include "lib/policy/read/expand.h"
#include "lib/policy/read/trust.h"
#include "lib/vet/git/git.h"

#define SURVEY_SECONDS 5
#define LISTINGS_START "listings 1\n"
#define LISTINGS_BYTES_MAX (256 << 20)
/* Fewer are read again sooner than the listings are saved. */
#define NAMES_WORTH_SAVING 2000
/* A change within one tick of a filesystem's clock leaves the time as it was. */
#define SETTLED_SECONDS 2
/* Together, these keep the number of rules and their bytes below what a compiled policy can hold. */
#define COST_OF_ENTRY 128
#define COST_MAX (6 << 20)
#define COST_WORTH_BLAME (COST_MAX / 16)

/* A listing is the names that matter, each after one of these and before a NUL. */
enum {
    IS_FOLDER = 'd',
    IS_LINK = 'l',
    IS_FILE = 'f'
};

struct version {
    uint64_t device, inode, seconds, nanoseconds;
};

/* As it is saved. The listing follows. */
struct heading {
    struct version version;
    uint64_t size;
};

struct surveyor {
    struct survey *survey;
    strings folders; /* nearest first, so that time runs out on the deepest */
    struct buffer saved;
    struct interner saved_versions;
    VECTOR(struct blob) saved_listings;
    struct buffer to_save;
    size_t names_read;
    uint64_t deadline;
};

bool has_git(const char *folder)
{
    AUTO_FREE char *git = path_from(folder, ".git");
    return access(git, F_OK) == 0;
}

static void load_listings(struct surveyor *surveyor, const char *path)
{
    struct buffer *saved = &surveyor->saved;
    size_t at = strlen(LISTINGS_START);
    if (read_regular_file(path, LISTINGS_BYTES_MAX, saved) < 0 ||
        strncmp(saved->data, LISTINGS_START, at) != 0)
        return;
    for (struct heading heading; saved->length - at >= sizeof heading; at += heading.size) {
        memcpy(&heading, saved->data + at, sizeof heading);
        at += sizeof heading;
        if (heading.size > saved->length - at || (heading.size && saved->data[at + heading.size - 1]))
            return;
        if (intern(&surveyor->saved_versions, &heading.version, sizeof heading.version) ==
            surveyor->saved_listings.count)
            vector_push(&surveyor->saved_listings, (struct blob){saved->data + at, heading.size});
    }
}

/* If this fails, the next start is only slower. */
static void save_listings(const struct buffer *listings, const char *folder, const char *path)
{
    AUTO_FREE char *draft = format_text("%s.XXXXXX", path);
    AUTO_CLOSE int fd = make_folders(folder, 0700) < 0 ? -1 : mkostemp(draft, O_CLOEXEC);
    if (fd >= 0 && (write_whole(fd, listings->data, listings->length) < 0 || fdatasync(fd) < 0 ||
                    rename(draft, path) < 0))
        unlink(draft);
}

static char kind_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    int type = entry->d_type;
    if (type == DT_UNKNOWN && fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        type = IFTODT(status.st_mode);
    if (type == DT_DIR)
        return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 ? IS_FOLDER : 0;
    if (type == DT_LNK)
        return IS_LINK;
    return strcmp(entry->d_name, ".git") == 0 || strcmp(entry->d_name, "config") == 0 ? IS_FILE : 0;
}

static bool read_listing(struct surveyor *surveyor, const char *path, struct buffer *listing)
{
    /* Only a folder's owner may leave its time of access alone. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(TAKE(fd, -1)) : opendir(path);
    if (!folder)
        return false;
    /* A chroot may have these mounted in it. */
    struct statfs volume;
    bool is_kernels = fstatfs(dirfd(folder), &volume) == 0 &&
                      (volume.f_type == PROC_SUPER_MAGIC || volume.f_type == SYSFS_MAGIC);
    for (const struct dirent *entry; !is_kernels && (entry = readdir(folder)); surveyor->names_read++) {
        char kind = kind_of(folder, entry);
        if (kind) {
            buffer_add(listing, &kind, 1);
            buffer_add(listing, entry->d_name, strlen(entry->d_name) + 1);
        }
    }
    closedir(folder);
    return true;
}

static void get_listing(struct surveyor *surveyor, const char *path, struct buffer *listing)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    if (status.st_uid == geteuid() && status.st_uid != 0 && ~status.st_mode & (S_IRUSR | S_IXUSR))
        vector_push(&surveyor->survey->unreadable, copy_text(path));
    struct heading heading = {
        .version = {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
    bool settled = status.st_ctim.tv_sec + SETTLED_SECONDS < time(NULL);
    uint32_t number = intern_find(&surveyor->saved_versions, &heading.version, sizeof heading.version);
    if (number < surveyor->saved_listings.count)
        buffer_add(listing, surveyor->saved_listings.items[number].data,
                   surveyor->saved_listings.items[number].size);
    else if (!read_listing(surveyor, path, listing) || !settled)
        return;
    heading.size = listing->length;
    buffer_add(&surveyor->to_save, &heading, sizeof heading);
    buffer_add(&surveyor->to_save, listing->data, listing->length);
}

/* Installed packages are outside the rules on names, and git's own data holds no repository. */
static bool is_left_out(const char *name, bool in_git_directory)
{
    static const char *const NAMES[] = {"node_modules", "site-packages", "objects", "refs", "logs", "lfs"};
    for (size_t index = 0; index < (in_git_directory ? COUNT_OF(NAMES) : 2); index++)
        if (strcmp(name, NAMES[index]) == 0)
            return true;
    return false;
}

static void visit(struct surveyor *surveyor, const char *path)
{
    struct survey *survey = surveyor->survey;
    AUTO_BUFFER struct buffer listing = {0};
    buffer_cut(&listing, 0);
    get_listing(surveyor, path, &listing);
    const char *end = listing.data + listing.length;
    bool is_git_directory = false;
    for (const char *entry = listing.data; entry < end; entry += strlen(entry) + 1)
        is_git_directory |=
            *entry == IS_FILE && !strcmp(entry + 1, "config") && git_directory_is_guarded(path);
    if (is_git_directory)
        vector_push(&survey->git_directories, copy_text(path));
    for (const char *entry = listing.data; entry < end && *entry; entry += strlen(entry) + 1) {
        if (strcmp(entry + 1, ".git") == 0)
            vector_push(&survey->trees, copy_text(path));
        if (*entry == IS_LINK)
            vector_push(&survey->links, path_from(path, entry + 1));
        else if (*entry == IS_FOLDER && !is_left_out(entry + 1, is_git_directory))
            vector_push(&surveyor->folders, path_from(path, entry + 1));
    }
}

static void find_roots(const struct policy *policy, strings *roots)
{
    vector_push(roots, copy_text(policy->workspace));
    vector_foreach (rule, &policy->rules) {
        AUTO_FREE char *path = rule->kind == FILES_WRITE ? path_of_pattern(rule->text) : NULL;
        bool is_repository =
            path && (git_directory_is_guarded(path) || (rule->layer != LAYER_BUILTIN && has_git(path)));
        AUTO_FREE char *real = is_repository ? realpath(path, NULL) : NULL;
        if (real && !path_within(real, policy->workspace) && !path_within(policy->home, real) &&
            !strings_have(roots, real))
            vector_push(roots, TAKE(real, NULL));
    }
}

static void surveyor_clear(struct surveyor *surveyor)
{
    strings_clear(&surveyor->folders);
    buffer_free(&surveyor->saved);
    interner_clear(&surveyor->saved_versions);
    free(surveyor->saved_listings.items);
    buffer_free(&surveyor->to_save);
}

void survey_take(struct policy *policy, struct survey *survey)
{
    char digest[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)policy->workspace, strlen(policy->workspace), digest);
    AUTO_FREE char *folder = path_from(policy->home, STATE_FOLDER "/listings");
    AUTO_FREE char *path = path_from(folder, digest);

    find_roots(policy, &survey->roots);
    CLEANUP(surveyor_clear)
    struct surveyor surveyor = {.survey = survey,
                                .folders = strings_copy(&survey->roots),
                                .deadline = boot_microseconds() + SURVEY_SECONDS * MICROSECONDS};
    load_listings(&surveyor, path);
    buffer_add_text(&surveyor.to_save, LISTINGS_START);
    size_t done = 0;
    while (done < surveyor.folders.count && boot_microseconds() < surveyor.deadline)
        visit(&surveyor, surveyor.folders.items[done++]);
    if (done < surveyor.folders.count)
        vector_push(
            &policy->notices,
            format_text("the search for repositories and links stopped after %d seconds, at %.200s; what "
                        "deeper ones lead to is not protected until a later start gets that far",
                        SURVEY_SECONDS, surveyor.folders.items[done]));
    if (surveyor.names_read >= NAMES_WORTH_SAVING)
        save_listings(&surveyor.to_save, folder, path);
}

void survey_charge(struct survey *survey, const char *source, const char *text)
{
    size_t bytes = COST_OF_ENTRY + strlen(text);
    vector_push(&survey->costs, (struct cost){copy_text(source), bytes});
    survey->total_cost += bytes;
}

bool survey_is_too_costly(const struct survey *survey)
{
    return survey->total_cost > COST_MAX;
}

static size_t cost_within(const struct survey *survey, const char *place)
{
    size_t bytes = 0;
    vector_foreach (cost, &survey->costs)
        bytes += path_within(cost->source, place) ? cost->bytes : 0;
    return bytes;
}

/* The deepest place that accounts for more than half of the cost. */
static char *costliest_place(const struct survey *survey)
{
    char *place = copy_text("");
    for (;;) {
        /* A majority vote among the names in `place`. */
        size_t length = strlen(place), lead = 0;
        AUTO_FREE char *leader = NULL;
        vector_foreach (cost, &survey->costs) {
            if (strncmp(cost->source, place, length) != 0 || cost->source[length] != '/')
                continue;
            if (leader && path_within(cost->source, leader)) {
                lead += cost->bytes;
            } else if (lead >= cost->bytes) {
                lead -= cost->bytes;
            } else {
                lead = cost->bytes - lead;
                free(leader);
                leader = format_text("%.*s", (int)(strchrnul(cost->source + length + 1, '/') - cost->source),
                                     cost->source);
            }
        }
        if (!leader || strcmp(leader, "/") == 0 || cost_within(survey, leader) <= survey->total_cost / 2)
            return place;
        free(place);
        place = TAKE(leader, NULL);
    }
}

int survey_blame(const struct survey *survey, struct error *error)
{
    if (survey->total_cost < COST_WORTH_BLAME)
        return 0;
    AUTO_FREE char *place = costliest_place(survey);
    AUTO_BUFFER struct buffer shown = {0};
    buffer_add_escaped(&shown, *place ? place : "/");
    return fail(error, E2BIG,
                "too many repositories, remotes, links or closed folders to guard, most of them in %.250s; "
                "remove some, or choose a smaller workspace",
                shown.data);
}

void survey_clear(struct survey *survey)
{
    vector_foreach (cost, &survey->costs)
        free(cost->source);
    free(survey->costs.items);
    strings_clear(&survey->roots);
    strings_clear(&survey->trees);
    strings_clear(&survey->git_directories);
    strings_clear(&survey->links);
    strings_clear(&survey->unreadable);
}
