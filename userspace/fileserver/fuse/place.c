/* Where a file lies, for the policy. What a sandbox owns in a temp folder is known by inode. */
#include "fileserver/fuse/file_verdict.h"
#include "lib/namespace/file_set.h"
#include "lib/namespace/helper.h"

static bool is_claimed(const struct identity *identity)
{
    return file_set_has(helper_claims, file_key(identity));
}

struct descent {
    uint32_t state;
    bool owned;
    bool claimable; /* it lies at the top of a temp folder */
};

/* A missing identity is that of a file that is about to be made. */
static void step(struct descent *walk, const char *name, const struct identity *identity)
{
    struct blob table = rules_table();
    walk->claimable = files_state(table, walk->state)->flags & FILE_TEMP_ROOT;
    if (walk->claimable)
        walk->owned = !identity || is_claimed(identity);
    walk->state = files_step(table, walk->state, name, strlen(name));
}

static void update_state(struct node *node)
{
    static VECTOR(struct node *) below;
    below.count = 0;
    for (; node->state_epoch != nodes_epoch && !node->volume && node->parent; node = node->parent)
        vector_push(&below, node);
    if (node->state_epoch != nodes_epoch) {
        const struct volume *volume = node->volume;
        node->state = volume ? files_locate_mount(rules_table(), &(struct mount){volume->device, volume->root,
                                                                                 .type = volume->type})
                             : STATE_UNKNOWN;
        node->state_epoch = nodes_epoch;
    }
    while (below.count) {
        struct descent walk = {.state = node->state};
        node = below.items[--below.count];
        step(&walk, node->name, NULL);
        /* In such a folder, a rule's name has other spellings. */
        node->state = node->folds_case ? STATE_UNKNOWN : walk.state;
        node->claimable = walk.claimable;
        node->state_epoch = nodes_epoch;
    }
}

/* Claims are looked up each time, since other sandboxes of the workspace change them. */
static struct descent walk_to(struct node *node)
{
    if (node->state_epoch != nodes_epoch)
        update_state(node);
    const struct node *top = node;
    while (!top->claimable && !top->volume && top->parent)
        top = top->parent;
    return (struct descent){node->state, top->claimable && is_claimed(&top->identity), node->claimable};
}

static struct place place_at(struct descent walk, enum volume_kind kind)
{
    const struct file_state *state = files_state(rules_table(), walk.state);
    return (struct place){state, kind, walk.owned && state->flags & FILE_VOLATILE};
}

struct place place_of(const struct subject *subject)
{
    struct descent walk = walk_to(subject->node);
    if (subject->name) {
        struct identity identity = identity_of(subject->status);
        step(&walk, subject->name, subject->fd < 0 ? NULL : &identity);
    }
    return place_at(walk, subject->node->kind);
}

struct place place_of_path(const char *path)
{
    const struct mount *mount = mounts_find(&rules_now()->mounts, path);
    struct descent walk = {.state = mount ? files_locate_mount(rules_table(), mount) : STATE_UNKNOWN};
    AUTO_FREE char *so_far = copy_text(path);
    for (size_t at = mount ? strlen(mount->point) : strlen(path); path[at] && path[at + 1];) {
        const char *name = &so_far[at + 1];
        at += 1 + strcspn(name, "/");
        so_far[at] = '\0';
        struct statx status = {0};
        if (files_state(rules_table(), walk.state)->flags & FILE_TEMP_ROOT)
            read_status(AT_FDCWD, so_far, &status);
        struct identity identity = identity_of(&status);
        step(&walk, name, &identity);
        so_far[at] = path[at];
    }
    return place_at(walk, VOLUME_LOCAL);
}

void subject_path(const struct subject *subject, struct buffer *path)
{
    node_path(subject->node, path);
    if (!subject->name)
        return;
    buffer_add_text(path, subject->node->parent ? "/" : "");
    buffer_add_text(path, subject->name);
}

void claim_if_temp(struct node *node)
{
    if (node && walk_to(node).claimable)
        file_set_add(helper_claims, file_key(&node->identity));
}

void unclaim_if_gone(const struct subject *subject)
{
    struct identity identity = identity_of(subject->status);
    const struct node *node = node_find(subject->node, subject->name);
    bool last_name = S_ISDIR(subject->status->stx_mode) || subject->status->stx_nlink <= 1;
    /* An open file may be opened again through /proc. */
    if (last_name && !(node && node->handles))
        file_set_remove(helper_claims, file_key(&identity));
}

bool has_secret_name(const struct node *folder, const char *name)
{
    uint32_t start = 0;
    memcpy(&start, name, strnlen(name, START_BYTES));
    const struct subject subject = {0, (struct node *)folder, name, -1, .status = &(struct statx){0}};
    return MAY_BE_SECRET(files_header(rules_table()), start) && place_of(&subject).state->flags & FILE_SECRET;
}
