/* Path patterns as one tree of names: the automaton before it is made deterministic. */
#pragma once

#include "lib/base/intern.h"
#include "lib/policy/compile/file_tags.h"
#include "lib/policy/pattern.h"

/* The first nodes. Each filesystem's own root follows. */
enum {
    NODE_NONE,
    NODE_PATHS,
    NODE_ABSTRACT,
    NODE_PROGRAMS,
    NODE_ROUTINE,
    /* One for each group that guards against changes alone. Its nodes are dropped where they cannot matter.
     */
    NODE_GUARDS,
    NODE_FIRST_FREE = NODE_GUARDS + GROUPS_MAX,
};

struct trie_node {
    uint32_t parent;
    uint32_t label; /* the number of a name or of a wildcard */
    uint32_t kind;  /* of the segment that leads here */
    uint32_t first_child;
    uint32_t next_sibling;
    uint32_t any_depth;       /* its `**` child */
    uint32_t first_link;      /* in the list of rules that end here, plus one */
    uint32_t guard_rule;      /* a rule that protects something beneath, plus one */
    uint32_t twin;            /* the one node that stands for all with the same rules beneath */
    uint64_t guards;          /* its group's bit, if it lies under one of NODE_GUARDS */
    uint64_t child_labels[2]; /* a bit for the remainder of each, for names and for wildcards */
    bool grant_beneath;
    bool write_beneath;
    bool lift_beneath;
    bool excepts;
};

struct rule_link {
    uint32_t rule;
    uint32_t next;
};

struct trie {
    VECTOR(struct trie_node) nodes;
    VECTOR(struct rule_link) links;
    struct interner children; /* parent, label and kind; the number is the node's */
    struct interner names;
    struct interner wildcards;
    struct buffer name;
};

void trie_init(struct trie *trie);
void trie_clear(struct trie *trie);
/* The root of a filesystem, made if it is new. */
uint32_t trie_device(struct trie *trie, uint64_t device);
/* Returns the node at which the pattern, which has no braces, ends. */
uint32_t trie_add(struct trie *trie, uint32_t root, const char *pattern);
void trie_attach(struct trie *trie, uint32_t node, const struct rule *rule, uint32_t index);
/* Call it after the last rule, so that braces before a `**` make one set of states and not three. */
void trie_find_twins(struct trie *trie);
/* NODE_NONE if there is no such child. */
uint32_t trie_child(const struct trie *trie, uint32_t parent, uint32_t kind, uint32_t label);
