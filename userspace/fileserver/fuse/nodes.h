/*
 * The names that the sandbox's kernel caches know. A node is a name in a folder, not an inode, so each file
 * is judged by the very name that leads to it.
 */
#pragma once

#include "fileserver/system.h"

enum __attribute__((packed)) volume_kind {
    VOLUME_LOCAL,   /* inotify tells of every change */
    VOLUME_LAYERED, /* local, but a file is born again when it is first changed */
    VOLUME_REMOTE,
    VOLUME_KERNEL,    /* never changed from inside, whatever the policy says */
    VOLUME_PROCESSES, /* never entered: it would show the server's own memory */
};

/* The mount that a node is the top of. */
struct volume {
    uint32_t device;
    char *root;
    char *type;
};

/* An open file or folder. */
struct handle {
    struct handle *next;
    struct node *node;
    off_t position; /* in a folder */
    int fd;
    int draft; /* where writes wait to be vetted, or -1 */
    bool writes;
    bool vetted;     /* no write reaches the disk unjudged */
    bool drafted;    /* the draft has changed since it was last vetted */
    bool stream;     /* at the descriptor's own position */
    bool uses_pages; /* of the kernel's cache for the served file, which is a second copy */
};

struct node {
    struct node *parent; /* kept when the name is gone, so that an open file still has a place */
    char *name;
    struct node *next_named;
    struct node *next_watched;
    struct volume *volume;
    struct handle *handles;
    struct locks *locks;
    struct identity identity;
    uint64_t references; /* the kernel's look-ups, the handles, and the nodes below */
    uint64_t content;    /* the digest of the status at which the kernel cached the content, or zero */
    uint64_t misnamed;   /* when it lost a name that the kernel had cached, in `nodes_epoch`; or zero */
    uint64_t size;       /* as the kernel was last told */
    uint64_t state_epoch;
    uint32_t state;           /* in the file automaton */
    uint32_t contended_until; /* an outsider has just changed a name in this folder */
    uint32_t attributes;      /* the digest of those that the kernel has cached, or zero */
    mode_t type;
    int fd;      /* or -1; see node_files.h */
    int watch;   /* or -1 */
    int backing; /* the kernel's number for the real file, or zero */
    enum volume_kind kind;
    bool named : 1;
    bool followed : 1;  /* its folder was watched when the name was last seen, so any change of it is told */
    bool inherited : 1; /* `fd` is one that the command was started with */
    bool lasting : 1;   /* `fd` stays open as long as the node */
    bool resting : 1;   /* `fd` stays open as long as `backing` */
    bool entered : 1;
    bool unwatchable : 1;
    bool folds_case : 1;
    bool claimable : 1; /* it lies at the top of a temp folder */
    bool pinned : 1;    /* a mount hangs on it, and would fall off if the kernel forgot the name */
    bool observed : 1;  /* a program inside watches it, and so may look before the kernel has been told */
    bool name_cached : 1;
    bool may_hold_cwd : 1; /* a process may have it, or a folder beneath it, as its current directory */
    bool awaits_visit : 1; /* the notifier is to show the kernel its new place */
    bool fully_watched : 1;
    bool listed_bare : 1;  /* with no attributes */
    bool was_read : 1;     /* since the kernel got its attributes, which it then asks for again */
    bool briefly_open : 1; /* its handles have no descriptors yet */
};

/* It goes up whenever a node's place, or the rules for it, may have changed. */
extern uint64_t nodes_epoch;

int nodes_open(void);
size_t nodes_count(void);

struct node *node_of(uint64_t id);
uint64_t node_id(const struct node *node);
struct node *node_find(const struct node *parent, const char *name);
/* The node for what has this name now, with one more reference. */
struct node *node_learn(struct node *parent, const char *name, const struct statx *status);
/* A node with no place, for a descriptor that it takes over. */
struct node *node_adopt(int fd, const struct statx *status);
/* Makes it stand for another file. */
void node_describe(struct node *node, const struct statx *status);
void node_release(struct node *node, uint64_t count);

/* Gives it a place, and the name there unless another node has that. */
void node_move(struct node *node, struct node *parent, const char *name);
void node_note_chdir(struct node *folder);
/* For a name that the sandbox took away, which the kernel knows. */
void node_unname(struct node *node);
/* For a name that was taken away behind the kernel's back. */
void node_displace(struct node *node);

/* `visit` must neither make nor move a node. */
void nodes_visit(void (*visit)(struct node *node, void *context), void *context);

/* Appends the absolute path. */
void node_path(const struct node *node, struct buffer *path);
bool node_is(const struct node *node, const struct statx *status);
