/* What one name held before a run and holds now, and the ways to print that. */
#pragma once

#include "client/undo/judge.h"

enum side {
    OLD,
    NEW
};

struct difference {
    uint32_t names[2];            /* they differ for a rename */
    struct file_status status[2]; /* a mode of zero means that there is none */
    bool changed_since;
    bool old_is_lost;
    bool binary;
    bool same_content;
    bool has_hunks;    /* git works them out; else one side is all removed and the other all added */
    uint64_t lines[2]; /* removed and added */
};

/* difference.c. From the workspace if it lies there. It replaces what the buffer holds. */
const char *shown_path(const struct stored_run *run, uint32_t name, struct buffer *path);
/* A side's content, which for a link is its text. Gives a descriptor, or a negative errno. */
int side_open(struct stored_run *run, const struct difference *difference, enum side side);

typedef void difference_printer(void *context, struct difference *difference, FILE *hunks);
/*
 * Calls the printer for each changed name in order. `hunks` holds the lines
 * of a unified diff, up to its end, or is NULL if the content does not differ as text.
 */
int differences_print(struct stored_run *run, const name_list *names, difference_printer *print,
                      void *context, struct error *error);

/* patch.c */
struct patch_style {
    struct stored_run *run;
    bool colour;
    bool terminal; /* so content is escaped; otherwise it must stay as it is, for `git apply` */
};
difference_printer print_patch;
/* As git quotes a path, so that it is one line of plain text. */
void buffer_add_git_path(struct buffer *out, const char *prefix, const char *path);
/* A line that `git apply` passes over. */
void print_remark(const struct patch_style *style, const char *path, const char *text);
