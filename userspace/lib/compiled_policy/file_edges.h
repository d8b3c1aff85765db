/* Writes the part of a file table that depends on its secret key: the hash table of edges. */
#pragma once

#include "file_table.h"
#include "lib/base/intern.h"

struct automaton_edge {
    uint32_t from;
    uint32_t next;
    uint64_t label;
    enum {
        EDGE_NAME,
        EDGE_CLASS,
        EDGE_ROOT,
    } kind;
};

typedef VECTOR(struct automaton_edge) automaton_edges;

/* `front` has all that comes before the edges. */
void files_add_edges(struct blob front, const automaton_edges *edges, const struct interner *names,
                     struct blob *table);
/*
 * A table that gives the same answers under another key, for a reader who must not learn the key. With it, a
 * sandbox could make a name that hashes like a rule's. -EBADMSG if the table does not list its names.
 */
int files_rekey(struct blob table, struct blob *copy);
