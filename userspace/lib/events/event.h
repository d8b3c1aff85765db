/* One event, as every sink and reader sees it. It owns none of its text, which may hold any bytes. */
#pragma once

#include "lib/base/base.h"
#include "record.h"

#define NANOSECONDS 1000000000ULL

struct event {
    uint64_t time; /* nanoseconds since the epoch */
    uint64_t seq;  /* given by the supervisor */
    uint64_t count;
    const char *sandbox;
    enum event_kind kind;
    const char *op;
    enum verdict verdict;
    enum severity severity;
    const char *target;
    const char *rule;
    uint32_t pid;
    uint32_t ppid;
    uint32_t uid;
    const char *exe;

    /* NULL where they do not apply. */
    const char *address;     /* "192.0.2.1:443", when the target is a host's name */
    const char *interpreter; /* of a script */
    const char *detail;      /* a sentence, such as which git key was refused */
    const char *argv;        /* each argument ends with a NUL */
    uint32_t argv_length;
    const char *cwd;   /* of a held command */
    uint64_t request;  /* the number of a held call, in its question and in its answer */
    bool names_applet; /* until it is redacted: a multi-call target is to become what it acts as */
};

/* The present, as an event's time. */
uint64_t event_now(void);
/* Says that `count` events are missing at this point, for any number of sandboxes. `op` says where. */
struct event event_lost(const char *op, uint64_t count, const char *detail);
/* Whether it is of the kind that a flood of others must not displace. */
bool event_is_rare(const struct event *event);

extern const char *const kind_names[KIND_COUNT];
extern const char *const operation_names[OP_COUNT];
extern const char *const verdict_names[VERDICT_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];
/* The index of `word`, or -1. */
int name_index(const char *const names[], size_t count, const char *word);

#define EVENT_FORMAT_VERSION 1
/* Text past these bounds is cut, so no line is longer than the last. */
#define EVENT_FIELD_MAX 5120
#define EVENT_COMMAND_MAX (32 << 10)
#define EVENT_LINE_MAX (512 << 10)

/* Appends the line, with its newline. It is valid JSON, and safe on a terminal, whatever the text holds. */
void event_to_line(const struct event *event, struct buffer *line);

/*
 * Reads a line, with or without its newline, in place: the event points into it, and the line is overwritten.
 * Returns -EBADMSG if it is not an event, or -EPROTONOSUPPORT if it is of a later format.
 */
int event_from_line(char *line, size_t length, struct event *event);

/* The count of a line that `event_to_line` wrote, without reading the rest. */
uint64_t line_count(const char *line, size_t length);
/* Likewise, what `event_is_rare` would say. */
bool line_is_rare(const char *line, size_t length);

/* Appends any bytes as a JSON string that every parser accepts and a terminal only prints. */
void json_text_write(struct buffer *json, const char *text, size_t length);
/* Appends `template`, with the next of the texts as such a string in the place of each $. */
#define json_fill(json, template, ...) json_fill_texts(json, template, (const char *const[]){__VA_ARGS__})
void json_fill_texts(struct buffer *json, const char *template, const char *const texts[]);
/* "2027-01-05T10:00:00.123456789Z" */
void json_time_write(struct buffer *json, uint64_t time);
/* A date, then perhaps a time, then perhaps Z or an offset. With neither of those it is local time. */
bool timestamp_read(const char *text, uint64_t *time);

/* The rest is for people to read, and is safe on a terminal. */

/* Whether to colour what is written to `fd`. */
bool display_wants_colour(int fd);

#define STYLE_DIM "2"
#define STYLE_BOLD "1"
const char *severity_style(enum severity severity);
/* Escapes `text` and pads it to `width`. A NULL `style` leaves it uncoloured. */
void display_cell(struct buffer *out, const char *style, const char *text, size_t width);

/* A line in columns, with its newline. */
void display_row(const struct event *event, bool with_date, bool colour, struct buffer *out);
/* A sentence, with no time and no newline. */
void display_sentence(const struct event *event, struct buffer *out);
/* The two halves of a row or a sentence: what was acted on, and then the process and the rule. */
void display_subject(const struct event *event, struct buffer *out);
void display_origin(const struct event *event, struct buffer *out);
/* What a held call wants, such as "run git push (/usr/bin/git) in /home/ada/project". */
void display_act(const struct event *event, struct buffer *out);
