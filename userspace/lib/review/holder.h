/*
 * Holds back what a sandbox puts at names that need review. It runs as the user, beside undo's saver. A path
 * is *taken* before its first change, and *settled* a moment after each: known content then takes effect, and
 * anything else waits in the store. How the content is kept from outsiders meanwhile is up to one of two
 * methods, in_place.h and aside.h.
 */
#pragma once

#include "lib/review/repository.h"
#include "lib/undo/saver.h"

#define TAKEN_PATHS_MAX 10000

struct taken {
    struct held_key key;
    char *path;
    uint8_t review;
    uint64_t changed_at; /* when it was last told of a change; zero once that is settled */
    uint64_t judged;     /* a digest of the status at which it was last found unknown */
    /* Of the file at the path, when the holder last saw or put it there. */
    struct file_status outside;
    /* For the method IN_PLACE: its closed file, or else its folder, to tell where the user has moved it. */
    int anchor;
    /* The file that PART_EARLIER is a copy of, once it has lost its name. An outsider may still write to it.
     */
    int original;
    struct file_status copy; /* that copy, as it was made */
    bool changed;            /* by this run */
    bool announced;          /* as held back */
    bool removed;            /* the file at the path is gone by the sandbox's doing */
    bool by_checkout;        /* that file is known only while it is checked out, so the earlier one is kept */
    bool aside;
};

struct holder;
struct holding_method {
    uint64_t lag; /* how many microseconds after it is told of a change may come */
    /* With `last`, the sandbox has ended. False if it must be looked at again. */
    bool (*settle)(struct holder *holder, struct taken *taken, bool last);
    /* Shows the sandbox a version that waits from an earlier run. */
    int (*bring_in)(struct holder *holder, struct taken *taken);
    /* For a path that this run had taken before its holder was started again. */
    void (*resume)(struct holder *holder, struct taken *taken);
    /* No other run has it. Leaves nothing unknown at the path. */
    int (*give_back)(struct holder *holder, struct taken *taken);
    /* Whether a change to this file is held back by whichever name it comes, or an errno. NULL for never. */
    int (*watches)(struct holder *holder, const struct location *file);
};

struct holder {
    const struct holding_method *method;
    /* Gives NULL while undo is off. */
    struct saver *(*saver)(void);
    void (*report)(uint32_t rule, const char *path);
    bool (*is_written)(const char *path); /* for the method ASIDE: the sandbox has it open for that */
    const char *peers;                    /* the same for all runs that can see each other's versions */
    const char *cgroup; /* as long as it exists, the run is alive even without a holder; or NULL */

    char *folder_path, *run_id, *workspace;
    int folder; /* these two are -1 until something is stored */
    int run;
    uint64_t store_device;
    bool store_keeps_order; /* of all changes of names on its filesystem, across a power cut */
    struct interner paths;
    VECTOR(struct taken *) taken; /* by the number of the path */
    size_t reviewed;              /* how many count towards the limit */
    struct interner warned;
    /* Those that the workspace had when the run changed a file with several names. */
    VECTOR(struct reviewed_file {
        uint64_t inode;
        char *path;
    })
    reviewed_files;
    bool has_listed_files;
    struct interner ordinary_inodes; /* of the files that were seen outside its packages */
    struct repositories repositories;
    uint64_t burst_began;
    uint64_t due; /* when to settle next, or zero */
};

/* Set the first six fields before. False if this sandbox holds nothing back. The policy is borrowed. */
bool holder_configure(struct holder *holder, const struct compiled_policy *compiled);
/* Before the command starts, or when the holder is started again. */
void holder_begin(struct holder *holder);
/* Before a change at a path with REVIEW_REPOSITORY. */
int holder_hear(struct holder *holder, const char *path);
/* hard_links.c: before a change in place to a file that has another name than `path`, which may be NULL. */
int holder_break_links(struct holder *holder, const char *path, uint64_t inode);
/* A file there with several names is changed only once it has been given a copy, and moves only to such a
 * path. */
bool is_in_package(const char *path);
/* -ESTALE once the name has a copy, which has the kernel look it up again. Zero if it needs none. */
int holder_unshare_package_file(struct holder *holder, const char *path, uint64_t inode);
/* Does what is due. Gives the milliseconds until it should be called again, or -1. */
int holder_settle(struct holder *holder);
/* The sandbox has no process left. True if no run has anything taken in this workspace any more. */
bool holder_end(struct holder *holder);

/* recovery.c: ends the runs in a workspace's folder, or in a whole store, that were not seen to their end. */
bool held_recover(const char *folder);
bool held_recover_store(const char *store);

/* The rest is for the methods. */

/* The file at a path. A folder counts as none. */
struct real_file {
    struct location location;
    struct file_status status;
    bool is_folder;
};

#define AUTO_REAL CLEANUP(real_file_close)
#define NO_REAL_FILE ((struct real_file){.location = NO_LOCATION})

static inline void real_file_close(struct real_file *file)
{
    location_close(&file->location);
}

bool is_reviewed_at(struct holder *holder, const char *path, mode_t mode);
/* A missing file or folder is no failure. */
int real_file_find(const char *path, struct real_file *file);
/* Undo's `saver_keep_former` and `saver_note_placed`, unless it is off. */
int holder_keep_for_undo(const struct holder *holder, const char *path, const struct location *former);
void holder_note_placed(const struct holder *holder, const char *path);

/* The rest needs LOCK_HELD, but for the first. */

int holder_open_run(struct holder *holder);
int holder_take(struct holder *holder, const char *path, struct taken **taken);
void holder_expect_change(struct holder *holder, struct taken *taken);
#define TAKEN_PART(holder, taken, part) PART((holder)->folder, &(taken)->key, part)
/* The first version that the run found at the path, if that is no longer the earlier one. */
#define PART_FIRST "first"
/* A record that the sandboxes see PART_HELD in the place of the file. */
#define PART_ASIDE "aside"
#define ASIDE_DISPLACED "displaced" /* its text, if the file at the path is not the one to go back to */
bool taken_waits(const struct holder *holder, const struct taken *taken);
/* Has PART_HELD wait for review. */
int taken_hold(struct holder *holder, struct taken *taken);
void taken_forget(const struct holder *holder, const struct taken *taken);
/* The path has changed outside, so what waits gets a key of its own. */
void taken_start_over(struct holder *holder, struct taken *taken);
/* For an earlier version that is about to be replaced. It stays known for the rest of the run. */
void taken_keep_first(const struct holder *holder, const struct taken *taken);
/* Makes the file at the path the earlier version. A link is safe only if the file then loses that name. */
int taken_keep_earlier(struct holder *holder, struct taken *taken, const struct location *file, bool links);
/* Brings the earlier version up to date with `original`, and closes that. */
void taken_copy_original(struct holder *holder, struct taken *taken);
/* Leaves the earlier version at the path, or nothing if there was none. */
int taken_put_back(struct holder *holder, struct taken *taken);
/* Has the records on the disk before any change beside this file is. */
int taken_sync(const struct holder *holder, const struct location *file);
uint64_t status_key(const struct file_status *status);

/* For a folder's move: calls `step` for each file in it that needs review at either path. */
int holder_walk_move(struct holder *holder, const char *from, const char *to,
                     int (*step)(struct holder *holder, const char *from, const char *to, mode_t type));

/* known.c */

enum knowledge {
    UNKNOWN,
    KNOWN,
    KNOWN_WHILE_CHECKED_OUT,
};
/* `file` is what the sandbox has at the path, or NULL for nothing. `before` is what would be put back. */
enum knowledge judge_version(struct holder *holder, const struct taken *taken, const struct location *file,
                             const struct location *before, bool last);
bool is_known_to_holder(void *holder, struct repository *repository, const char *path,
                        struct tree_entry entry);

/* secrets.c */

bool is_secret_at(struct holder *holder, const char *path);
/* Whether the real file there is hidden from the sandbox. */
bool is_users_secret(struct holder *holder, const char *path);
/* The sandbox may read what is held, and the user may have typed a secret since the original was judged. */
int check_copy_of_secret(struct holder *holder, const struct location *original, const struct location *copy);

/* harmless.c: for the names that run nothing unless they have certain content. */
bool is_harmless_version(struct holder *holder, const char *path, const struct version *version);

/* runs.c: a run's folder has a record for each path that it has taken. */

int run_folder_make(struct holder *holder);
/* Gives whether another run has the path too, or -EBUSY if that is no peer. */
int run_record_add(struct holder *holder, const struct taken *taken);
/* Takes the paths that have records. */
void run_records_load(struct holder *holder);
/* Locks it, unless its run is alive. */
bool run_folder_claim(int run);
void run_folder_remove(struct holder *holder);
bool run_is_in_place(int run);

/* paths.c */

struct taken *holder_find(const struct holder *holder, const char *path);
struct taken *holder_add(struct holder *holder, const char *path, uint8_t review);
/* What lies beneath a name comes before it. */
void holder_sort(struct holder *holder);
void holder_forget_files(struct holder *holder);
void holder_clear(struct holder *holder);
