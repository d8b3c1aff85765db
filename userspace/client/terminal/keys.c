#include "client/terminal/keys.h"

#define ESCAPE_MICROSECONDS 100000
#define SEQUENCE_MICROSECONDS 1000000

/* Of kitty's keyboard protocol and xterm's modifyOtherKeys. */
enum {
    SHIFT = 1,
    CONTROL = 4,
    CAPS_LOCK = 64,
    NUM_LOCK = 128,
    PRESS = 1,
    OTHER_KEY = 27,
    PASTE_START = 200,
    PASTE_END = 201,
};

void key_reader_begin(struct key_reader *reader, uint64_t microseconds)
{
    uint64_t pause = microseconds - TAKE(reader->last_input, microseconds);
    if (pause > SEQUENCE_MICROSECONDS)
        *reader = (struct key_reader){.last_input = microseconds};
    else if (pause > ESCAPE_MICROSECONDS && reader->sequence.length <= strlen(OSC) && !reader->pasting)
        reader->sequence.state = SEQUENCE_NONE;
}

static int modified_key(unsigned code, unsigned parameter)
{
    unsigned modifiers = (MAX(parameter, 1) - 1) & ~NUM_LOCK;
    if (code > KEY_BACKSPACE)
        return KEY_NONE;
    if ((modifiers & ~CAPS_LOCK) == CONTROL)
        return code >= 'A' ? CONTROL_KEY((int)code) : KEY_NONE;
    if (modifiers & ~(SHIFT | CAPS_LOCK))
        return KEY_NONE;
    return modifiers ? toupper((int)code) : (int)code;
}

static int arrow_key(char final)
{
    return final == 'A' ? KEY_UP : final == 'B' ? KEY_DOWN : KEY_NONE;
}

static int control_key(struct key_reader *reader, const struct control *control)
{
    const unsigned *first = control->parameters[0], *second = control->parameters[1];
    if (control->final == '~' && (*first == PASTE_START || *first == PASTE_END))
        reader->pasting = *first == PASTE_START;
    /* The oldest report of the mouse gives its place as any three bytes. */
    if (!strcmp(reader->sequence.bytes, CSI "M"))
        reader->raw_bytes = 3;
    if (control->prefix == '?' || strchr("cnRtyIO", control->final))
        return KEY_REPLY;
    if (control->prefix || control->intermediate || second[1] > PRESS)
        return KEY_NONE;
    /* On a layout that is not Latin, the third number says which key it would be on one. */
    if (control->final == 'u')
        return modified_key(*first > KEY_BACKSPACE ? first[2] : *first, *second);
    if (control->final == '~' && *first == OTHER_KEY)
        return modified_key(control->parameters[2][0], *second);
    return arrow_key(control->final);
}

static int finished_key(struct key_reader *reader)
{
    struct control control;
    if (sequence_is_control(&reader->sequence, &control))
        return control_key(reader, &control);
    reader->raw_bytes = reader->sequence.bytes[1] == 'O';
    return reader->sequence.length > 2 ? KEY_REPLY : KEY_NONE;
}

static size_t next_key(struct key_reader *reader, const char *bytes, size_t length, int *key)
{
    struct sequence *sequence = &reader->sequence;
    *key = KEY_NONE;
    if (reader->raw_bytes) {
        reader->raw_bytes--;
        *key = sequence->bytes[1] == 'O' ? arrow_key(*bytes) : KEY_NONE;
        return 1;
    }
    /* The escape came by itself, so it was that key. */
    if (sequence->state == SEQUENCE_ESCAPE && iscntrl((unsigned char)*bytes))
        sequence->state = SEQUENCE_NONE;
    bool is_new = sequence->state == SEQUENCE_NONE;
    if (is_new && *bytes != *ESC) {
        *key = *bytes & 0x80 ? KEY_NONE : *bytes;
        return 1;
    }
    for (size_t used = 0; used < length;) {
        if (!sequence_add(sequence, bytes[used++]))
            continue;
        int found = finished_key(reader);
        *key = is_new || found == KEY_REPLY ? found : KEY_NONE;
        return used;
    }
    *key = is_new && length == 1 ? KEY_ESCAPE : KEY_NONE;
    return length;
}

size_t key_reader_next(struct key_reader *reader, const char *bytes, size_t length, int *key)
{
    size_t used = next_key(reader, bytes, length, key);
    if (reader->pasting)
        *key = KEY_NONE;
    return used;
}
