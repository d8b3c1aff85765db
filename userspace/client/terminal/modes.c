#include "client/terminal/modes.h"

#define INSERT_MODE 4
#define OTHER_KEYS_RESOURCE 4
#define CLEAR_SCREEN CSI "H" CSI "2J"
#define LAST_LINE CSI "999H"
#define USUAL_PALETTE OSC "104\a" OSC "105\a" OSC "110\a" OSC "111\a"
#define PLAIN_TEXT CSI "m" ESC "(B\017"

static const struct private_mode {
    unsigned number;
    bool usual;
    enum {
        KEPT,
        OFF,
        ON
    } in_panel;
    bool mouse; /* these replace each other */
} PRIVATE_MODES[] = {
    {1, false, KEPT, false}, /* application cursor keys */
    {5, false, KEPT, false}, /* reverse video */
    {6, false, OFF, false},  /* origin */
    {7, true, OFF, false},   /* wrapping */
    {25, true, OFF, false},  /* the cursor */
    {69, false, OFF, false}, /* left and right margins */
    {9, false, OFF, true},      {1000, false, OFF, true},   {1002, false, OFF, true},
    {1003, false, OFF, true},   {1004, false, KEPT, false}, /* reports of focus */
    {1005, false, KEPT, false},                             /* four spellings of the mouse's reports */
    {1006, false, KEPT, false}, {1015, false, KEPT, false}, {1016, false, KEPT, false},
    {2004, false, ON, false},   /* bracketed paste */
    {2026, false, OFF, false},  /* synchronised output */
    {2031, false, KEPT, false}, /* reports of the colour scheme */
    {2048, false, KEPT, false}, /* reports of the size */
};

static void follow_private_mode(struct modes *modes, unsigned number, bool on)
{
    if (number == 47 || number == 1047 || number == 1049)
        modes->alternate_screen = on ? number : 0;
    for (size_t row = 0; row < COUNT_OF(PRIVATE_MODES); row++) {
        if (PRIVATE_MODES[row].number != number)
            continue;
        for (size_t other = 0; other < COUNT_OF(PRIVATE_MODES); other++)
            if (other == row || (PRIVATE_MODES[row].mouse && PRIVATE_MODES[other].mouse))
                modes->changed &= ~(1U << other);
        modes->changed |= (uint32_t)(on != PRIVATE_MODES[row].usual) << row;
    }
}

static void follow_keyboard(struct modes *modes, char prefix, unsigned value)
{
    unsigned *depth = &modes->key_stacks[modes->alternate_screen != 0];
    if (prefix == '>')
        ++*depth;
    else if (prefix == '<')
        *depth -= MIN(*depth, MAX(value, 1));
    else if (prefix == '=' && !*depth)
        modes->key_flags[modes->alternate_screen != 0] = value;
}

static void follow_control(struct modes *modes, const struct control *control)
{
    unsigned first = control->parameters[0][0], second = control->parameters[1][0];
    if (control->intermediate) {
        if (control->intermediate == ' ' && control->final == 'q')
            modes->cursor_shape = first;
    } else if (control->final == 'h' || control->final == 'l') {
        for (size_t at = 0; at < control->count; at++)
            if (control->prefix == '?')
                follow_private_mode(modes, control->parameters[at][0], control->final == 'h');
            else if (!control->prefix && control->parameters[at][0] == INSERT_MODE)
                modes->insert = control->final == 'h';
    } else if (control->final == 'u') {
        follow_keyboard(modes, control->prefix, first);
    } else if (control->final == 'm' && control->prefix == '>' && first == OTHER_KEYS_RESOURCE) {
        modes->other_keys = second;
    } else if (control->final == 'r' && !control->prefix) {
        modes->top = first;
        modes->bottom = second;
    }
}

/* Rather than asking what it is. */
static bool sets_colour(const char *command)
{
    char *rest;
    long number = strtol(command, &rest, 10);
    return (number == 4 || number == 5 || number == 10 || number == 11) &&
           rest[strspn(rest, "0123456789;?\a" STRING_END)];
}

/* Colours, erasing and the cursor's moves are most of all sequences, so they are read where they lie.
 * Returns the last byte of such a one. */
static const char *follow_drawing(struct modes *modes, const char *escape, const char *end)
{
    if (end - escape < 3 || escape[1] != '[')
        return NULL;
    bool styled = false;
    const char *at = escape + 2;
    for (; at < end && *at >= '0' && *at <= ';'; at++)
        styled |= *at != '0';
    if (at < end && *at == 'm')
        modes->styled = styled;
    return at < end && (*at == 'm' || (*at >= 'A' && *at <= 'Z')) ? at : NULL;
}

static void follow_sequence(struct modes *modes, struct output_reader *reader)
{
    const struct sequence *sequence = &reader->sequence;
    const char *body = sequence->bytes + 1;
    struct control control;
    if (follow_drawing(modes, sequence->bytes, sequence->bytes + sequence->length))
        return;
    if (sequence_is_control(sequence, &control))
        follow_control(modes, &control);
    else if (*body == '=' || *body == '>')
        modes->keypad = *body == '=';
    else if (*body == 'c')
        *modes = (struct modes){0};
    else if ((text_after(body, "]0;") || text_after(body, "]2;")) && sequence->length < SEQUENCE_BYTES_MAX)
        reader->title = *sequence;
    else if (*body == ']' && sets_colour(body + 1))
        modes->palette = true;
}

static bool splits_character(const char *bytes, size_t length)
{
    size_t back = 1;
    while (back < MIN(length, 3) && (bytes[length - back] & 0xc0) == 0x80)
        back++;
    unsigned char lead = bytes[length - back];
    return back < (lead >= 0xf0 ? 4U : lead >= 0xe0 ? 3U : lead >= 0xc0 ? 2U : 0U);
}

void modes_follow(struct modes *modes, struct output_reader *reader, const char *bytes, size_t length)
{
    for (const char *at = bytes, *end = bytes + length; at < end; at++) {
        bool is_text = reader->sequence.state == SEQUENCE_NONE;
        if (is_text && *at != *ESC && !(at = memchr(at, *ESC, end - at)))
            break;
        const char *last = is_text ? follow_drawing(modes, at, end) : NULL;
        reader->has_sequences = true;
        if (last)
            at = last;
        else if (sequence_add(&reader->sequence, *at))
            follow_sequence(modes, reader);
    }
    reader->splits_character = length && splits_character(bytes, length);
}

bool output_is_whole(const struct output_reader *reader)
{
    return reader->sequence.state == SEQUENCE_NONE && !reader->splits_character;
}

static bool is_on(const struct modes *modes, size_t row)
{
    return PRIVATE_MODES[row].usual != (modes->changed >> row & 1);
}

static void add_private_mode(struct buffer *out, unsigned number, bool on)
{
    buffer_format(out, CSI "?%u%c", number, on ? 'h' : 'l');
}

/* The alternate screen keeps the main one, with its cursor and colours. Nothing keeps the alternate one. */
void modes_enter_panel(const struct modes *modes, bool clear, struct buffer *out)
{
    /* This leaves the VT52's mode, and the printer's. */
    buffer_add_text(out, ESC "<" CSI "4i");
    buffer_add_text(out, modes->palette ? USUAL_PALETTE : "");
    if (clear && !modes->alternate_screen)
        add_private_mode(out, 1049, true);
    /* Even what seems to be so already, since a hostile program knows other ways to change it. */
    for (size_t row = 0; row < COUNT_OF(PRIVATE_MODES); row++)
        if (PRIVATE_MODES[row].in_panel != KEPT)
            add_private_mode(out, PRIVATE_MODES[row].number, PRIVATE_MODES[row].in_panel == ON);
    buffer_add_text(out, PLAIN_TEXT CSI "4l" CSI "r");
    buffer_add_text(out, clear ? CLEAR_SCREEN : LAST_LINE);
}

void modes_leave_panel(const struct modes *modes, bool clear, struct buffer *out)
{
    buffer_add_text(out, clear ? CLEAR_SCREEN : "\r\n");
    for (size_t row = 0; row < COUNT_OF(PRIVATE_MODES); row++)
        if (PRIVATE_MODES[row].in_panel == (is_on(modes, row) ? OFF : ON))
            add_private_mode(out, PRIVATE_MODES[row].number, is_on(modes, row));
    buffer_add_text(out, modes->insert ? CSI "4h" : "");
    if (modes->top || modes->bottom)
        buffer_format(out, CSI "%u;%.0ur", MAX(modes->top, 1), modes->bottom);
    buffer_add_text(out, clear ? "" : LAST_LINE);
    if (clear && !modes->alternate_screen)
        add_private_mode(out, 1049, false);
}

static void reset_keyboard(const struct modes *modes, bool alternate, struct buffer *out)
{
    if (modes->key_stacks[alternate])
        buffer_format(out, CSI "<%uu", modes->key_stacks[alternate]);
    buffer_add_text(out, modes->key_flags[alternate] ? CSI "=0u" : "");
}

void modes_reset(const struct modes *modes, struct buffer *out)
{
    if (modes->alternate_screen) {
        reset_keyboard(modes, true, out);
        add_private_mode(out, modes->alternate_screen, false);
    }
    reset_keyboard(modes, false, out);
    for (size_t row = 0; row < COUNT_OF(PRIVATE_MODES); row++)
        if (modes->changed >> row & 1)
            add_private_mode(out, PRIVATE_MODES[row].number, PRIVATE_MODES[row].usual);
    /* A new region moves the cursor. */
    buffer_add_text(out, modes->top || modes->bottom ? ESC "7" CSI "r" ESC "8" : "");
    buffer_add_text(out, modes->other_keys ? CSI ">4m" : "");
    buffer_add_text(out, modes->keypad ? ESC ">" : "");
    buffer_add_text(out, modes->insert ? CSI "4l" : "");
    buffer_add_text(out, modes->cursor_shape ? CSI "0 q" : "");
    buffer_add_text(out, modes->styled ? CSI "m" : "");
}
