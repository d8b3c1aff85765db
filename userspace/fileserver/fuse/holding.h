/* The file server's side of holding changes back (lib/review/aside.h). */
#pragma once

#include "fileserver/fuse/file_verdict.h"
#include "lib/review/aside.h"

/* Where the file lies that the sandbox sees at a name. */
struct view {
    int folder;
    const char *name;
    bool aside; /* in the store */
    struct held_part part;
};

/* views.c */

extern struct holder holder;

/* For each new policy. */
void holding_configure(void);
/* `folder` is the parent's descriptor. */
void view_find(struct view *view, const struct node *parent, int folder, const char *name);
void view_held(struct view *view, const struct taken *taken);
bool is_aside(const struct node *parent, const char *name);
/* Whether its listing differs from the real one. */
bool has_aside_names(const struct node *folder);
/* Adds all that the sandbox sees in it, as getdents64 would. Each position is one in `entries`. */
int list_with_aside_names(const struct node *folder, int fd, struct buffer *entries);

/* holding.c. Each of the rest gives zero or more, or a negative errno once it has reported the refusal. */

int report_holding(const struct subject *subject, enum operation operation, int result);
/* Whether a file of this type at the subject's name is held back. It also tells of a change to git's refs. */
int is_held_back(const struct subject *subject, enum operation operation, mode_t type);
/* For a name that is about to change. With `copies`, its content is still needed. */
int view_set_aside(struct view *view, const struct subject *subject, enum operation operation, bool copies);
/* For a name that is about to be made, with the type in the subject's status. */
int view_for_making(struct view *view, const struct subject *subject, int folder, enum operation operation);
/* For a node that is about to change in place. Gives the descriptor to change it through. */
int reach_own_version(const struct subject *subject, enum operation operation);
/* For a rename or a link. It reports nothing, as the caller copies instead. */
int keep_in_packages(const struct subject *from, const struct subject *to);
/* Makes it stand for what the sandbox sees at its name. One that is open loses the name instead. */
void node_follow_view(struct node *node);

/* name_lock.c: F_RDLCK to make a name, F_WRLCK to move one, and F_UNLCK. */
void lock_names(short type);

/* holding_moves.c */

/* For a folder that is about to be removed or replaced. */
int clear_hidden_files(const struct subject *folder, enum operation operation);
/* Each does the call, if it concerns what is held back, and then gives HANDLED. `fds` are of the two folders.
 */
#define HANDLED 1
int rename_held(const struct subject *from, const struct subject *to, const int fds[2], unsigned flags);
int link_held(const struct subject *from, const struct subject *to, int folder);
