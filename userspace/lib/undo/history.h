/*
 * What one run changed: each name that it touched, with the file that was there before and the one that it
 * left. It changes only by records, so reading the journal builds it again. A million changes must fit in
 * memory, so it holds only digests, and the rest is read from the journal when it is wanted.
 */
#pragma once

#include "lib/undo/files.h"
#include "lib/undo/journal.h"

/* These numbers are stored. Each comment gives the fields that the record uses, and then its payload. A
 * handle is in `number`, and like a name may be zero for none. */
enum record_kind {
    RECORD_HEADER = 1, /* JSON; see store.h */
    RECORD_NAME,       /* `name` is the folder; the text */
    RECORD_FILE,       /* flags, name, handle; a status, and perhaps extended attributes */
    RECORD_BEFORE,     /* name, file */
    RECORD_NOW,        /* name, file, flags */
    RECORD_REMOVE,     /* name: its file is about to be removed or replaced */
    RECORD_FORGET,     /* name: there is nothing to undo there */
    RECORD_STATUS,     /* file, flags, a handle that is closed; a status */
    RECORD_OPEN,       /* file, handle */
    RECORD_SAVED,      /* file, name, flags */
    RECORD_UNSAVED,    /* file */
    RECORD_INDEX,      /* name; the digest of git's index there */
    RECORD_SKIPPED,    /* name: something changed in this folder, which is not covered */
    RECORD_END,        /* `number` is the time in seconds */
    RECORD_SEALED,
};

enum name_flag {
    NAME_TOUCHED = 1 << 0,
    NAME_UNCONFIRMED = 1 << 1, /* the last call on it may have failed */
    NAME_UNCOVERED = 1 << 2,   /* so it may have changed unseen */
    NAME_SKIPPED = 1 << 3,
};

/* Name zero is the root. */
struct name {
    uint32_t folder;
    uint32_t text;
    uint32_t before; /* a file, or zero for none, as is the next */
    uint32_t now;
    uint8_t flags;
    uint8_t scratch; /* not stored: the saver has a folder's coverage here, and `undo` its verdict */
    uint16_t device; /* not stored either */
};

enum saved_file_flag {
    FILE_FOUND = 1 << 0,      /* the sandbox did not make it */
    FILE_WRITTEN = 1 << 1,    /* its content may differ from what was found */
    FILE_ALTERED = 1 << 2,    /* its mode, time or attributes may */
    FILE_LOOSE_MODE = 1 << 3, /* the sandbox was about to change it, so any will do */
    FILE_LOOSE_TIME = 1 << 4, /* likewise for its size and time, but only up to the second in `time` */
    FILE_LINKED = 1 << 5,     /* the store has the file itself */
    FILE_COPIED = 1 << 6,
    FILE_HAS_ATTRIBUTES = 1 << 7, /* its record has them */
    FILE_MARKED = 1 << 8,         /* a new folder, with a marker that the sandbox had the right to make */
    FILE_MANY_NAMES = 1 << 9,

    /* Not stored. */
    FILE_OPEN = 1 << 12,
    FILE_SYNCED = 1 << 13,
    FILE_REMOVED = 1 << 14,
};

#define FILE_SAVED (FILE_LINKED | FILE_COPIED)
#define FILE_LOOSE (FILE_LOOSE_MODE | FILE_LOOSE_TIME)
/* Those that a RECORD_STATUS sets. */
#define FILE_CONDITION (FILE_WRITTEN | FILE_ALTERED | FILE_LOOSE | FILE_MARKED)

/* The size, time and mode are as the sandbox left them. If they differ now, somebody else has changed it. */
struct file {
    uint64_t identity; /* zero if it is not known */
    uint32_t record;   /* where it begins, in units of the journal's alignment */
    uint32_t name;     /* where it was seen last */
    uint32_t saved_as; /* the name that it had when it was saved */
    uint32_t size;
    uint32_t time;
    uint16_t mode;
    uint16_t flags;
};

struct number_table {
    uint32_t *cells;
    uint32_t size;
    uint32_t used;
};

struct numbered {
    uint64_t value;
    uint32_t number;
};

struct history {
    struct journal journal;
    VECTOR(struct name) names;
    VECTOR(struct file) files;
    struct buffer text;
    struct number_table by_name, by_identity;
    VECTOR(struct numbered) open;    /* handles and their files */
    VECTOR(struct numbered) indexes; /* digests and their names */
    uint64_t saved_bytes;
    uint32_t ended; /* in seconds since the epoch, or zero */
    bool sealed;
    bool touched; /* it has more than names */
    bool unloaded;
    bool keeps_first; /* set before loading: what others wrote in between does not replace `before` */
};

void history_init(struct history *history);
/* Takes over the descriptor, and reads all that is whole. */
void history_load(struct history *history, int journal);
/* How far a history had grown. */
struct history_mark {
    size_t names, files, text;
};
struct history_mark history_mark(const struct history *history);
/*
 * Gives back the memory of what was added after the mark, for a process that only writes. Those entries keep
 * their numbers, but are blank and cannot be found.
 */
void history_unload(struct history *history, struct history_mark mark);
/* For a process that looks no more names up. */
void history_unload_name_table(struct history *history);
void history_clear(struct history *history);

/* Adds a record to the journal, and applies it. */
void history_add(struct history *history, struct journal_record record, const void *payload);
#define RECORD(history, what, ...)                                                                           \
    history_add(history, (struct journal_record){.kind = (what), __VA_ARGS__}, NULL)
/* It is at the record's name now, and if it was found, before too. */
uint32_t history_add_file(struct history *history, struct journal_record record,
                          const struct file_status *status, struct blob attributes);
#define ADD_FILE(history, status, ...)                                                                       \
    history_add_file(history, (struct journal_record){.kind = RECORD_FILE, __VA_ARGS__}, status,             \
                     (struct blob){0})
/* `flags` replaces those of FILE_CONDITION. With FILE_LOOSE_TIME, `changed` is when the sandbox acted. */
void history_set_status(struct history *history, uint32_t file, const struct file_status *status,
                        unsigned flags);
void history_close_file(struct history *history, uint32_t handle, const struct file_status *status,
                        unsigned flags);

#define FOREACH_NAME(name, history) for (uint32_t name = 1; name < (history)->names.count; name++)

/* Each lasts until the next name or file is added. */
static inline struct name *name_at(const struct history *history, uint32_t number)
{
    return &history->names.items[number];
}

static inline struct file *file_at(const struct history *history, uint32_t number)
{
    return &history->files.items[number];
}

/* Zero if it is not there, unless it `adds`. */
uint32_t history_name(struct history *history, uint32_t folder, const char *text, size_t length, bool adds);
uint32_t history_find_path(struct history *history, const char *path, bool adds);
const char *history_text(const struct history *history, uint32_t name);
/* Replaces what the buffer holds, and returns that. */
const char *history_path(const struct history *history, uint32_t name, struct buffer *path);
bool history_is_changed(const struct history *history, uint32_t name);

/* The file as it was found or made. The attributes last until the next call. */
struct file_status history_first_status(struct history *history, uint32_t file, struct blob *attributes);
/* The latest with this inode, or zero. */
uint32_t history_find_file(const struct history *history, const struct file_status *status);
bool history_matches(const struct history *history, uint32_t file, const struct file_status *status);
/* The file that has this status because the sandbox left it so, or zero. `afterwards`, a copy at its name
 * counts too. */
uint32_t history_recognise(const struct history *history, uint32_t number, const struct file_status *status,
                           bool afterwards);
/* The file that is open under a handle, and the digest of an index. Each is zero if there is none. */
uint32_t history_open_file(const struct history *history, uint32_t handle);
uint64_t history_index_digest(const struct history *history, uint32_t name);
