/*
 * Keeps what `undo` needs, for both back ends and for `undo` itself. It runs as the user. A file is saved
 * before its first change: by a link if it is only losing its name, and otherwise by a copy.
 */
#pragma once

#include "lib/undo/coverage.h"

struct changed_file {
    const char *path;
    /* What the back end knows. A change that is prepared needs only the inode, and only if it is nameless. */
    struct file_status status;
    bool has_writers;
    bool rough;    /* the size and time may be out of date */
    bool in_use;   /* some process has it open */
    bool shared;   /* at its close: somebody else has had it open for writing too */
    bool vetted;   /* so agentguard itself may have amended it */
    bool alone;    /* the caller is the only one that has it open */
    bool nameless; /* `path` is where it lay */
};

struct file_change {
    enum change_kind kind;
    struct changed_file file, to;
    uint32_t handle; /* ties a close to its open; never zero */
    int64_t time;    /* nanoseconds since the epoch; zero for now */
};

struct save_outcome {
    uint64_t inode;   /* of a file that is changed in place, or zero */
    uint32_t rule;    /* of the refusal, or of a warning; or zero */
    bool copied;      /* later changes to the file need no preparing while its status stays the same */
    bool passed_over; /* nor does any in its folder, but to a file with several names */
};

struct named_status {
    struct file_status status;
    uint32_t name;
};

/* A folder whose files are being removed one after the other. */
struct ahead {
    uint32_t folder;
    VECTOR(struct numbered) entries; /* inodes, and where their names are in `text` */
    struct buffer text;
    size_t next;
    size_t removals, right, pause;     /* in a row; guessed in a row; before the next guess */
    VECTOR(struct named_status) saved; /* by the last change that was prepared */
};

struct saver {
    bool (*is_ignored)(const char *path); /* by git; may be NULL */
    struct stored_run run;
    struct coverage coverage;
    struct buffer last_path;
    uint32_t last_folder;
    time_t room_checked;
    uint64_t allowance; /* zero for none */
    struct {
        uint64_t files, bytes;
    } spare_copies;
    uint64_t removed;    /* files that were found, outside repositories */
    uint64_t next_count; /* of the tree, when so many are removed */
    bool warned_of_history, warned_of_tree;
    bool moved_folder_out;
    bool has_substitutes; /* at names that the run has not touched, so no file may be saved ahead */
    struct ahead ahead;
    VECTOR(struct numbered) upper_copies;  /* on an overlay: lower files, and what was copied up from them */
    VECTOR(struct named_status) unsettled; /* changes whose end the back end does not see */
    bool must_write;                       /* the journal, before the change that is being prepared */
    /* These say what the back end does. */
    bool approves_ahead; /* it lets `ahead.saved` be removed untold, and concludes each */
    bool knows_users;    /* it sets `in_use` */
    bool settles_later;  /* it calls `saver_settle_later` */
};

/* Goes on with the run that the gates name, which may be on the disk already. */
int saver_open(struct saver *saver, const strings *gates, struct error *error);
/* For a new policy. */
void saver_configure(struct saver *saver, const strings *gates);
void saver_close(struct saver *saver);

/* Looks at the disk, and saves what the change would destroy. If it fails, the change must not go on. */
int saver_prepare(struct saver *saver, const struct file_change *change, struct save_outcome *outcome);
/* For a change that has happened, or that destroys nothing unsaved. It is in the journal after the next
 * flush. */
void saver_note(struct saver *saver, const struct file_change *change, struct save_outcome *outcome);
/* Returns the rule of a warning, or zero. */
uint32_t saver_conclude_ahead(struct saver *saver, uint32_t name, bool removed);
/* For a file that the sandbox has open for writing without having asked. It counts as open to the end. */
int saver_take_open_file(struct saver *saver, const char *path, struct save_outcome *outcome);
/* Says that the change to the file at this path is over, so that what follows is somebody else's. */
void saver_settle(struct saver *saver, const char *path);
/* The same for those that were only told of beforehand, once they show. Returns whether any is left. */
bool saver_settle_later(struct saver *saver);
/* It makes room if it must. The second also has the kernel start to write it out. */
int saver_write_journal(struct saver *saver);
int saver_flush(struct saver *saver);

/* For `undo`, which moves a file by way of its own store, and changes its own files in place. */
int saver_note_presence(struct saver *saver, const char *path, bool departs);
void saver_note_arrival(struct saver *saver, const char *path, const struct file_status *status);
void saver_note_status(struct saver *saver, const char *path);

/*
 * substitutes.c. The first saves the file at the path, which is about to be replaced. With `former`, it has
 * been replaced before this run came to the name, and that is what it held. The second follows a replacement.
 */
int saver_keep_former(struct saver *saver, const char *path, const struct location *former);
void saver_note_placed(struct saver *saver, const char *path);

/* False while the run has nothing to undo, so that a lock file leaves no trace in the store. */
bool saver_has_unwritten(const struct saver *saver);
/* The sandbox has no process left. */
void saver_end(struct saver *saver);
