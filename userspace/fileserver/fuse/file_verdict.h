/* The file server's side of include/decide_*.h: the facts that they ask for, the vetting, and the report. */
#pragma once

#include "fileserver/fuse/nodes.h"
#include "lib/namespace/live_policy.h"

/* A node, or a name in it. One that does not exist yet has no descriptor, and only a mode in its status. */
struct subject {
    pid_t thread;
    struct node *node;
    const char *name;
    int fd;
    const struct statx *status;
    const char *link_target; /* of a symbolic link that is about to be made */
    bool creates;            /* the call would make the name if it were missing */
};

/* Where a subject lies, for the policy. */
struct place {
    const struct file_state *state;
    enum volume_kind kind;
    bool owned; /* the sandbox made it, or a folder above it, in a temp folder */
};

/* It has no descriptor if git gets only a status. */
struct stand_in {
    bool is_given;
    int fd;
    struct statx status;
};

/* place.c */
struct place place_of(const struct subject *subject);
void subject_path(const struct subject *subject, struct buffer *path);
/* The same place for a real path on the host, for those who have no nodes. */
struct place place_of_path(const char *path);
bool has_secret_name(const struct node *folder, const char *name);
void claim_if_temp(struct node *node);
void unclaim_if_gone(const struct subject *subject);

/* file_verdict.c. Each gives zero, or a negative errno once it has reported the refusal. */
int judge(const struct subject *subject, enum operation operation);
int judge_opening(const struct subject *subject, bool reads, bool writes);
/* For the look-up of a name in a folder. `stand_in` may be given a file to show in its place. */
int judge_lookup(const struct subject *subject, struct stand_in *stand_in);
/* Whether a listing leaves it out. */
bool is_unlisted(struct node *folder, int fd, const char *name);
/* For a folder that looks empty, and cannot be removed. */
void report_hidden_names(const struct subject *folder);
/* `lease` may be given a descriptor that keeps writers off the file. Close it after the move. */
int judge_move(const struct subject *from, const struct subject *to, enum operation operation, bool exchange,
               int *lease);
/* For what neither a policy nor audit mode allows. */
int judge_escape(const struct subject *subject, enum operation operation);
/* Whether its place alone allows it, with nothing to report. */
bool is_plainly_allowed(struct node *file, enum operation operation);
/* Whether a link has a name that the policy closes, so that it is not to be followed. */
bool link_is_closed(const struct subject *link);
/* For such a link alone. */
int judge_following(const struct subject *link);
/* Whether a file that may be opened for writing may still not take just any content. */
bool writes_need_judging(const struct subject *subject);
/* For such a file: whether it takes this content, which may be amended. With NULL, whether it takes any. */
int judge_draft(const struct subject *subject, struct buffer *content);

/* secrets.c */
bool is_harmless_secret(const struct subject *file);
/* What git's index has for a hidden name. */
bool find_stand_in(const struct subject *file, struct stand_in *stand_in);
/* For reading, so that nothing the user types later is seen. -ENOTSUP if the file itself may be read. */
int open_copy_of_secret(const struct subject *file);

/* vetting.c. Each gives zero if the change is harmless. */
int vet_rename(const struct subject *from, const struct subject *to, uint8_t vetter, int *lease,
               struct error *error);
int vet_content(const struct subject *file, uint8_t vetter, struct buffer *content, struct error *error);

/* drafts.c. Returns the descriptor to write to. Fails if the file takes no content up to `end`. */
int draft_for_writing(pid_t thread, struct handle *handle, uint64_t end);
int draft_truncate(struct handle *handle, off_t size);
/* If it is refused, the file stays as it was. */
int draft_commit(pid_t thread, struct handle *handle);
