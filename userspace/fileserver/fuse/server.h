/* The file server: the sandbox's whole tree, served through FUSE by a process with the user's rights alone.
 */
#pragma once

#include "fileserver/fuse/device.h"
#include "fileserver/fuse/nodes.h"

int file_server_run(void);

/* The system call server tells the server of a call by asking a file for one of these attributes. */
#define HINT_WATCHED "agentguard.watched"
#define HINT_MAPPED "agentguard.mapped"

/* The rest is for the files that hold the operations. */

/* How many threads are remembered for what they did last. */
#define RECENT_THREADS 64

/* For requests that wait for a lock. */
void server_retry_soon(void);

static inline struct handle *handle_of(uint64_t number)
{
    return (struct handle *)number;
}

struct subject;

/* serve_names.c */
int serve_lookup(const struct request *request);
int serve_mknod(const struct request *request);
int serve_mkdir(const struct request *request);
int serve_symlink(const struct request *request);
int serve_unlink(const struct request *request);
int serve_rmdir(const struct request *request);
int serve_rename(const struct request *request);
int serve_link(const struct request *request);
/* The node for `name` in the open folder, which counts as one look-up. */
struct node *entry_learn(struct node *parent, const char *name, const struct statx *status);
/* The same for a name that the sandbox has just made. */
struct node *entry_created(struct node *parent, const char *name, const struct statx *status);
/* The host applies the caller's umask, since a folder's default ACL overrides it. */
void use_umask(mode_t mask);

/* serve_attributes.c */
int serve_getattr(const struct request *request);
int serve_setattr(const struct request *request);
int serve_access(const struct request *request);
int serve_readlink(const struct request *request);
int serve_statfs(const struct request *request);
int serve_getxattr(const struct request *request);
int serve_setxattr(const struct request *request);
int serve_removexattr(const struct request *request);
int serve_ioctl(const struct request *request);

/* serve_open.c */
int serve_open(const struct request *request);
int serve_create(const struct request *request);
int serve_flush(const struct request *request);
int serve_release(const struct request *request);
/* It takes over the descriptor. */
struct handle *handle_new(struct node *node, int fd);

/* serve_content.c */
int serve_read(const struct request *request);
int serve_write(const struct request *request);
int serve_fallocate(const struct request *request);
int serve_lseek(const struct request *request);
int serve_copy(const struct request *request);
int serve_fsync(const struct request *request);
/* Sets the size of an open file. */
int content_truncate(struct handle *handle, off_t size);

/* serve_listing.c */
int serve_opendir(const struct request *request);
int serve_readdir(const struct request *request);
/* A thread that looks files up gets the attributes with each listing. */
void listing_note_lookup(pid_t thread);

/* serve_inherited.c */
/* The node of an inherited file that waits in the inbox, if the name asks for one. */
struct node *inherited_take(const struct node *parent, const char *name, struct statx *status);
int inherited_open(const struct request *request, int flags);
