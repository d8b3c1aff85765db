/* YAML text as a tree in which every node knows its place. */
#pragma once

#include "lib/base/base.h"

#define DOCUMENT_BYTES_MAX (1 << 20)
#define DOCUMENT_DEPTH_MAX 16
#define DOCUMENT_ANCHORS_MAX 64
#define DOCUMENT_VALUE_MAX 4095

enum yaml_node_type {
    NODE_EMPTY,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP,
};

struct yaml_node {
    enum yaml_node_type type;
    unsigned line; /* from 1, as is the column */
    unsigned column;
    VECTOR(struct yaml_node *) children; /* of a map: key, value, key, value */
    char text[];                         /* as written, for the empty node too: "", "~" or "null" */
};

struct document {
    const char *name;
    VECTOR(struct yaml_node *) roots; /* one for each part between "---" lines that is not empty */
    VECTOR(struct yaml_node *) nodes; /* owns them, since an alias shares a node */
};

/* Borrows `name`. Clear the document after a failure too. */
int document_parse(const char *name, struct blob text, struct document *document, struct error *error);
void document_clear(struct document *document);

/* Fails with "name:line:column: " and the message, made safe for a terminal. Returns -EINVAL. */
__attribute__((format(printf, 4, 5))) int document_fail(const struct document *document,
                                                        const struct yaml_node *at, struct error *error,
                                                        const char *format, ...);
