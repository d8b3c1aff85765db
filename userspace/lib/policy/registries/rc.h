/*
 * A package manager's settings file as a tree, whatever its format. A copy is written from the tree, so it
 * holds no byte that was not understood, and no comment.
 */
#pragma once

#include "lib/base/base.h"

#define RC_BYTES_MAX (1 << 20)
#define RC_DEPTH_MAX 16
#define RC_NODES_MAX 8192

struct rc_node {
    enum rc_type {
        RC_TEXT,
        RC_BARE /* a number or a switch, written with no quotes */,
        RC_MAP,
        RC_LIST
    } type;
    char *name; /* empty in a list; that of an XML attribute starts with @ */
    char *text; /* empty in a map or a list */
    unsigned line;
    unsigned depth;
    VECTOR(struct rc_node *) children;
};

/* What a parser works on. */
struct rc_scan {
    const char *at;
    const char *counted; /* `line` is the line of this place */
    unsigned line;
    unsigned nodes;
};

struct rc_format {
    const char *name;
    /* On failure, `scan` is at the mistake. */
    bool (*read)(struct rc_scan *scan, struct rc_node *root);
    void (*write)(const struct rc_node *root, struct buffer *out);
    unsigned list_depth; /* where a map is a list whose first fitting item counts, or zero */
};

extern const struct rc_format NPMRC_FORMAT, YARNRC_FORMAT, INI_FORMAT, PROPERTIES_FORMAT, VARIABLES_FORMAT,
    TOML_FORMAT, YAML_FORMAT, XML_FORMAT;

/* NULL if it is not well formed. `line` then says where, since the text there may be a secret. */
struct rc_node *rc_parse(const struct rc_format *format, struct blob text, unsigned *line);
char *rc_to_text(const struct rc_format *format, const struct rc_node *root);

struct rc_node *rc_new(void);
#define AUTO_RC CLEANUP(rc_free)
void rc_free(struct rc_node **node);
struct rc_node *rc_find(const struct rc_node *map, const char *name);
void rc_remove(struct rc_node *parent, size_t index);
void rc_set_text(struct rc_node *node, char *text);
/* Moves the settings of `over` into `base`, where they win. */
void rc_merge(const struct rc_format *format, struct rc_node *base, struct rc_node *over);

/* For the formats. This gives NULL if the tree would be too deep or too large. */
struct rc_node *rc_add(struct rc_scan *scan, struct rc_node *parent, enum rc_type type, const char *name,
                       const char *text);
char *rc_trimmed(const char *start, size_t length);
/* In double quotes, with the escapes that JSON, TOML and YAML share. */
void rc_add_quoted(struct buffer *out, const char *text);
/* The other way round, moving `*at` past the string. NULL if it is malformed. */
char *rc_take_quoted(const char **at);
