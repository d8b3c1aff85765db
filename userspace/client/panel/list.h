/* What the panel shows. It is made when the panel opens, and stays as it is while somebody reads it. */
#pragma once

#include "client/explain/fix.h"
#include "client/run/run.h"

#define DENIALS_MAX 32
#define CONFIRMING_WORD "expose"

/* The latest last. Each owns what `event_keep` copies. */
struct denials {
    struct event events[DENIALS_MAX];
    size_t count;
};

/* Its texts are safe on a terminal. */
struct row {
    char *who, *what, *why;
    char *remedy; /* what `a` does, or else why it does nothing */
    bool can_allow;
    bool needs_word;     /* it hands over a credential, or unprotects a file */
    json_int_t request;  /* of a held call, or zero */
    struct event denial; /* otherwise */
    struct fix fix;
};

struct list {
    VECTOR(struct row) rows;
    char *changes;
    char *trouble; /* why held calls may be missing, or NULL */
};

/* list.c */
bool denials_add(struct denials *denials, const struct event *event);
void denials_remove(struct denials *denials, const struct event *event);
void list_make(const struct run *run, const struct denials *denials, struct list *list);
void list_clear(struct list *list);

/* decide.c. APPROVAL_NO leaves a denial as it is. */
int row_decide(const struct run *run, const struct row *row, enum approval answer, struct error *error);

#define NO_ROW SIZE_MAX

struct view {
    const char *sandbox;
    const struct list *list;
    size_t selected;
    const char *message; /* safe on a terminal; may be NULL */
    const char *word;    /* as far as it is typed, or NULL if none is asked for */
    struct winsize size;
    bool plain;
    bool colour;
};

/* draw.c. False if the window is too small for all that the selected row would allow. */
bool view_draw(const struct view *view, struct buffer *out);
/* For a plain terminal, on which the rest is still to be seen. */
void view_draw_word(const struct view *view, struct buffer *out);
