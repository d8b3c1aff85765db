/*
 * What is held back lies in undo's store, in a folder for each workspace. Each path has a key there, and a
 * few files that start with it. Records are symbolic links, which a filesystem keeps in order with its other
 * changes of names.
 */
#pragma once

#include "lib/undo/files.h"

/* The 1 is the format's version. The dot keeps it from being listed as a run. */
#define HELD_STORE "held.1"
#define HELD_KEY_LENGTH 32
/* Has a folder for each run that has taken paths, with a record under the key of each. */
#define RUNS_FOLDER "runs"

/* In a run's folder in undo's store: the waiting changes that it has changed again. */
#define SUPERSEDED_FOLDER "superseded"

#define PART_EARLIER "earlier" /* what the path held outside; missing if it held nothing */
#define PART_HELD "held"       /* the sandbox's version; missing for a removal */
#define PART_WAITS "waits"     /* a record that it waits for review: the run's id, a space and the path */
#define PART_SHOWN "shown"     /* a record of the digest of the version that `review` last showed */

struct held_key {
    char text[HELD_KEY_LENGTH + 1];
};

struct held_key held_key_of(const char *path);
/* The folder for a workspace, in the store at this path. */
char *held_folder_of(const char *store, const char *workspace);
/* Gives a descriptor. It makes the folder only if it is given the workspace. */
int held_folder_open(const char *folder, const char *workspace);
/* Gives a descriptor of the empty file beside all such folders, in which each workspace locks one byte. */
int held_locks_open(const char *folder);
/* NULL if it is no such folder. */
char *held_folder_workspace(int folder);
/* Whoever changes the folder, or a path that has a key in it, holds this until the end of the block. */
#define LOCK_HELD(folder) __attribute__((unused)) CLEANUP(held_unlock) int held_locked = held_lock(folder)
int held_lock(int folder);
void held_unlock(const int *folder);

/* The location lasts until the end of the block. */
#define PART(folder, key, part) held_part(&(struct held_part){0}, folder, key, part)
struct held_part {
    struct location location;
    char name[HELD_KEY_LENGTH + 16];
};
const struct location *held_part(struct held_part *room, int folder, const struct held_key *key,
                                 const char *part);
bool part_exists(const struct location *part);
void part_remove(const struct location *part);
/* Each replaces the part in one step. With `syncs`, a copy is on the disk first. */
int part_set_record(const struct location *part, const char *text);
int part_set_copy(const struct location *part, const struct location *from, bool syncs);
int part_set_link(const struct location *part, const struct location *from);
/* Moves all parts of a key, or with no `to` removes them. */
void held_move(int folder, const struct held_key *key, int to, const struct held_key *new_key);

/* A change that waits for review. */
struct held_change {
    struct held_key key; /* not that of its path, if a later run has changed that path too */
    char *run;
    char *path;
};
typedef VECTOR(struct held_change) held_changes;
/* In the order of their paths. */
void held_list(int folder, held_changes *changes);
void held_changes_clear(held_changes *changes);
/* Whether a running sandbox has taken the path, or one that was not seen to its end. `own` does not count. */
bool held_is_in_use(int folder, const struct held_key *key, const char *own);

/* A file, a link or nothing, as far as a tool that runs it can tell. */
struct version {
    mode_t mode; /* as git keeps it; zero for none */
    struct buffer content;
};
#define AUTO_VERSION CLEANUP(version_clear)
#define VERSION_BYTES_MAX (64 << 20)
mode_t kept_mode(mode_t mode);
/* NULL stands for none. Gives -EINVAL for a folder or a special file. */
int version_read(const struct location *location, struct version *version);
void version_clear(struct version *version);
/* Whether both are missing, or have the same type, executable bit and content. */
bool locations_agree(const struct location *one, const struct location *other);

/* From then on, this content is known at this path. */
int held_note_accepted(int folder, const char *path, const struct version *version);
bool held_was_accepted_anywhere(int folder, const struct version *version);
bool held_was_accepted(int folder, const char *path, const struct version *version);

/* No sandbox may use this name, so a file can be made under it and then take its place. */
#define DRAFT_BESIDE ".agentguard.draft"
/* Replaces what has the name in one step, by a copy or, if it `links`, by the file itself where it can. */
int place_file(const struct location *from, const struct location *to, bool links);
/* Its first half, which leaves the file at `draft`. */
int place_draft(const struct location *from, const struct location *draft, bool links);

/* Gives another key all parts of this one. It waits only once it is whole, so a kill cannot make it a
 * removal. */
int held_copy(int folder, const struct held_key *key, int to, const struct held_key *new_key);
