#include "fileserver/fuse/nodes.h"

#include <sys/random.h>

#include "fileserver/fuse/caching.h"
#include "fileserver/fuse/node_files.h"
#include "fileserver/fuse/volumes.h"
#include "fileserver/fuse/watcher.h"
#include "hash.h"

#define FIRST_BUCKETS 1024

static struct {
    struct node root;
    struct node **buckets;
    size_t bucket_count;
    size_t count; /* of those with a name */
    size_t allocated;
    uint64_t key;
} table;

uint64_t nodes_epoch = 1;

size_t nodes_count(void)
{
    return table.allocated;
}

struct node *node_of(uint64_t id)
{
    return id == FUSE_ROOT_ID ? &table.root : (struct node *)id;
}

uint64_t node_id(const struct node *node)
{
    return node == &table.root ? FUSE_ROOT_ID : (uint64_t)node;
}

bool node_is(const struct node *node, const struct statx *status)
{
    struct identity now = identity_of(status);
    if (node->kind == VOLUME_LAYERED)
        now.birth = node->identity.birth;
    return (status->stx_mode & S_IFMT) == node->type && memcmp(&now, &node->identity, sizeof now) == 0;
}

static struct node **bucket_of(const struct node *parent, const char *name)
{
    uint64_t hash = hash_bytes(hash_word(table.key, (uint64_t)parent), name, strlen(name));
    return &table.buckets[hash & (table.bucket_count - 1)];
}

static void insert(struct node *node)
{
    struct node **bucket = bucket_of(node->parent, node->name);
    node->next_named = *bucket;
    *bucket = node;
}

static void grow(void)
{
    AUTO_FREE struct node **old = table.buckets;
    size_t old_count = table.bucket_count;
    table.bucket_count = old_count ? 2 * old_count : FIRST_BUCKETS;
    table.buckets = allocate(table.bucket_count, sizeof(struct node *));
    for (size_t i = 0; i < old_count; i++)
        for (struct node *node = old[i], *next; node; node = next) {
            next = node->next_named;
            insert(node);
        }
}

struct node *node_find(const struct node *parent, const char *name)
{
    struct node *node = *bucket_of(parent, name);
    while (node && (node->parent != parent || strcmp(node->name, name) != 0))
        node = node->next_named;
    return node;
}

void nodes_visit(void (*visit)(struct node *node, void *context), void *context)
{
    visit(&table.root, context);
    for (size_t i = 0; i < table.bucket_count; i++)
        for (struct node *node = table.buckets[i], *next; node; node = next) {
            next = node->next_named;
            visit(node, context);
        }
}

void node_unname(struct node *node)
{
    if (!node || !node->named)
        return;
    struct node **link = bucket_of(node->parent, node->name);
    while (*link != node)
        link = &(*link)->next_named;
    *link = node->next_named;
    node->named = false;
    table.count--;
}

void node_displace(struct node *node)
{
    if (!node || !node->named)
        return;
    cache_drop_name(node);
    node_unname(node);
    node_drop_backing(node);
}

void node_note_chdir(struct node *folder)
{
    for (; folder && !folder->may_hold_cwd; folder = folder->parent)
        folder->may_hold_cwd = true;
}

void node_move(struct node *node, struct node *parent, const char *name)
{
    struct node *old_parent = node->parent;
    node_unname(node);
    free(node->name);
    node->name = copy_text(name);
    node->parent = parent;
    parent->references++;
    if (node->may_hold_cwd)
        node_note_chdir(parent);
    node->state_epoch = 0;
    nodes_epoch += old_parent && node->type == S_IFDIR;
    node->followed = node->followed && parent->watch >= 0;
    node->named = !node_find(parent, name);
    if (node->named && ++table.count > table.bucket_count)
        grow();
    if (node->named)
        insert(node);
    node_release(old_parent, 1);
}

void node_release(struct node *node, uint64_t count)
{
    while (node && node != &table.root && (node->references -= count) == 0) {
        struct node *parent = node->parent;
        node_unname(node);
        watcher_remove(node);
        node_close(node);
        volume_free(node->volume);
        free(node->name);
        free(node);
        table.allocated--;
        node = parent;
        count = 1;
    }
}

void node_describe(struct node *node, const struct statx *status)
{
    node->identity = identity_of(status);
    node->type = status->stx_mode & S_IFMT;
    node->kind = node->parent ? node->parent->kind : VOLUME_REMOTE;
    volume_free(TAKE(node->volume, NULL));
    if (node->parent && !(status->stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return;
    AUTO_BUFFER struct buffer path = {0};
    node_path(node, &path);
    node->volume = volume_at(path.data, &node->kind);
}

static struct node *node_new(void)
{
    struct node *node = allocate(1, sizeof *node);
    *node = (struct node){.fd = -1, .watch = -1};
    table.allocated++;
    return node;
}

struct node *node_learn(struct node *parent, const char *name, const struct statx *status)
{
    struct node *node = node_find(parent, name);
    if (node && node->pinned && !node_is(node, status)) {
        node_rebind(node, status);
    } else if (!node || !node_is(node, status)) {
        node_displace(node);
        node = node_new();
        node_move(node, parent, name);
        node_describe(node, status);
    }
    node->followed = parent->watch >= 0;
    node->references++;
    return node;
}

struct node *node_adopt(int fd, const struct statx *status)
{
    struct node *node = node_new();
    node->fd = fd;
    node->inherited = true;
    node->identity = identity_of(status);
    node->type = S_IFREG;
    node->kind = VOLUME_REMOTE;
    node->references = 1;
    return node;
}

int nodes_open(void)
{
    struct statx status;
    TRY(read_status(AT_FDCWD, "/", &status));
    if (getrandom(&table.key, sizeof table.key, 0) < 0)
        return -errno;
    grow();
    table.root = (struct node){.fd = -1, .watch = -1, .pinned = true};
    node_describe(&table.root, &status);
    return 0;
}

void node_path(const struct node *node, struct buffer *path)
{
    size_t length = 0;
    for (const struct node *step = node; step->parent; step = step->parent)
        length += 1 + strlen(step->name);
    char *start = buffer_room(path, length + 1);
    char *end = start + length;
    for (const struct node *step = node; step->parent; step = step->parent) {
        size_t name_length = strlen(step->name);
        end -= name_length;
        memcpy(end, step->name, name_length);
        *--end = '/';
    }
    *start = '/';
    buffer_cut(path, path->length + (length ? length : 1));
}
