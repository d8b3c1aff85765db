/*
 * What a large workspace's folders held is kept from one start to the next, under each folder's inode and
 * time of change, which no sandbox can set. A start then costs one `stat` for each folder, and nothing for a
 * file.
 */
#include <linux/magic.h>

#include "lib/base/clock.h"
#include "lib/policy/disk/disk.h"
#include "lib/vet/git/git.h"

#define SURVEY_SECONDS 5
#define LISTINGS_START "listings 1\n"
#define LISTINGS_BYTES_MAX (256 << 20)
/* Fewer are read again sooner than the listings are saved. */
#define NAMES_WORTH_SAVING 2000
/* A change within one tick of a filesystem's clock leaves the time as it was. */
#define SETTLED_SECONDS 2

/* A listing is the names that matter, each after one of these and before a NUL. */
enum {
    IS_FOLDER = 'd',
    IS_LINK = 'l',
    IS_FILE = 'f'
};

/* As it is saved. The listing follows. */
struct listing_heading {
    uint64_t version[4]; /* the folder's device, inode and time of change */
    uint64_t size;
};

struct folder_search {
    struct survey *survey;
    strings folders; /* nearest first, so that time runs out on the deepest */
    struct buffer saved;
    struct interner saved_versions;
    VECTOR(struct blob) saved_listings;
    struct buffer to_save;
    size_t names_read;
};

static void load_listings(struct folder_search *search, const char *path)
{
    struct buffer *saved = &search->saved;
    size_t at = strlen(LISTINGS_START);
    if (read_regular_file(path, LISTINGS_BYTES_MAX, saved) < 0 ||
        strncmp(saved->data, LISTINGS_START, at) != 0)
        return;
    for (struct listing_heading heading; saved->length - at >= sizeof heading; at += heading.size) {
        memcpy(&heading, saved->data + at, sizeof heading);
        at += sizeof heading;
        if (heading.size > saved->length - at || (heading.size && saved->data[at + heading.size - 1]))
            return;
        if (intern(&search->saved_versions, heading.version, sizeof heading.version) ==
            search->saved_listings.count)
            vector_push(&search->saved_listings, (struct blob){saved->data + at, heading.size});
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
        return words_have(WORDS(".", ".."), entry->d_name) ? 0 : IS_FOLDER;
    if (type == DT_LNK)
        return IS_LINK;
    return strcmp(entry->d_name, ".git") == 0 || strcmp(entry->d_name, "config") == 0 ? IS_FILE : 0;
}

static bool read_listing(struct folder_search *search, const char *path, struct buffer *listing)
{
    /* Only a folder's owner may leave its time of access alone. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_NOATIME | O_CLOEXEC);
    AUTO_CLOSEDIR DIR *folder = fd >= 0 ? fdopendir(TAKE(fd, -1)) : opendir(path);
    if (!folder)
        return false;
    /* A chroot may have these mounted in it. */
    struct statfs volume;
    bool is_kernels = fstatfs(dirfd(folder), &volume) == 0 &&
                      (volume.f_type == PROC_SUPER_MAGIC || volume.f_type == SYSFS_MAGIC);
    for (const struct dirent *entry; !is_kernels && (entry = readdir(folder)); search->names_read++) {
        char kind = kind_of(folder, entry);
        if (kind) {
            buffer_add(listing, &kind, 1);
            buffer_add(listing, entry->d_name, strlen(entry->d_name) + 1);
        }
    }
    return true;
}

static void get_listing(struct folder_search *search, const char *path, struct buffer *listing)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    if (status.st_uid == geteuid() && status.st_uid != 0 && ~status.st_mode & (S_IRUSR | S_IXUSR))
        vector_push(&search->survey->unreadable, copy_text(path));
    struct listing_heading heading = {
        .version = {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec}};
    bool settled = status.st_ctim.tv_sec + SETTLED_SECONDS < time(NULL);
    uint32_t number = intern_find(&search->saved_versions, heading.version, sizeof heading.version);
    const struct blob *saved =
        number < search->saved_listings.count ? &search->saved_listings.items[number] : NULL;
    if (saved)
        buffer_add(listing, saved->data, saved->size);
    else if (!read_listing(search, path, listing) || !settled)
        return;
    heading.size = listing->length;
    buffer_add(&search->to_save, &heading, sizeof heading);
    buffer_add(&search->to_save, listing->data, listing->length);
}

/* Installed packages are outside the rules on names, and git's own data holds no repository. */
static bool is_left_out(const char *name, bool in_git_directory)
{
    return words_have(WORDS("node_modules", "site-packages"), name) ||
           (in_git_directory && words_have(WORDS("objects", "refs", "logs", "lfs"), name));
}

static void search_folder(struct folder_search *search, const char *path)
{
    struct survey *survey = search->survey;
    AUTO_BUFFER struct buffer listing = {0};
    buffer_cut(&listing, 0);
    get_listing(search, path, &listing);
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
            vector_push(&search->folders, path_from(path, entry + 1));
    }
}

/* The workspace, and the other repositories that may be written. */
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

static void search_clear(struct folder_search *search)
{
    strings_clear(&search->folders);
    buffer_free(&search->saved);
    interner_clear(&search->saved_versions);
    free(search->saved_listings.items);
    buffer_free(&search->to_save);
}

void survey_take(struct policy *policy, struct survey *survey)
{
    AUTO_FREE char *folder = path_from(policy->home, OWN_STATE_FOLDER "/listings");
    AUTO_FREE char *path = path_from(folder, policy->workspace_digest);

    CLEANUP(search_clear) struct folder_search search = {.survey = survey};
    uint64_t deadline = boot_microseconds() + SURVEY_SECONDS * MICROSECONDS;
    find_roots(policy, &search.folders);
    load_listings(&search, path);
    buffer_add_text(&search.to_save, LISTINGS_START);
    size_t done = 0;
    while (done < search.folders.count && boot_microseconds() < deadline)
        search_folder(&search, search.folders.items[done++]);
    if (done < search.folders.count)
        policy_add_notice(policy,
                          "the search for repositories and links stopped after %d seconds, at %.200s; what "
                          "deeper ones lead to is not protected until a later start gets that far",
                          SURVEY_SECONDS, search.folders.items[done]);
    if (search.names_read >= NAMES_WORTH_SAVING)
        save_listings(&search.to_save, folder, path);
}

void survey_clear(struct survey *survey)
{
    vector_foreach (cost, &survey->costs)
        free(cost->source);
    free(survey->costs.items);
    strings_clear(&survey->trees);
    strings_clear(&survey->git_directories);
    strings_clear(&survey->links);
    strings_clear(&survey->unreadable);
}
