#include "client/terminal/sequence.h"

#define CANCEL 0x18
#define SUBSTITUTE 0x1a

static void restart(struct sequence *sequence)
{
    sequence->bytes[0] = *ESC;
    sequence->length = 1;
    sequence->state = SEQUENCE_ESCAPE;
}

static int next_state(const struct sequence *sequence, char byte)
{
    if (byte == CANCEL || byte == SUBSTITUTE)
        return SEQUENCE_NONE;
    if (sequence->state == SEQUENCE_CONTROL)
        return byte >= '@' && byte <= '~' ? SEQUENCE_NONE : SEQUENCE_CONTROL;
    if (sequence->state == SEQUENCE_ESCAPE) {
        if (sequence->length == 1 && byte && strchr("[]PX^_", byte))
            return byte == '[' ? SEQUENCE_CONTROL : SEQUENCE_STRING;
        return byte >= ' ' && byte <= '/' ? SEQUENCE_ESCAPE : SEQUENCE_NONE;
    }
    if (sequence->state == SEQUENCE_STRING_ESCAPE)
        return byte == '\\' ? SEQUENCE_NONE : SEQUENCE_STRING;
    if (byte == '\a' && sequence->bytes[1] == ']')
        return SEQUENCE_NONE;
    return byte == *ESC ? SEQUENCE_STRING_ESCAPE : SEQUENCE_STRING;
}

bool sequence_add(struct sequence *sequence, char byte)
{
    /* Any escape ends a string, but for those that tmux passes on, in which it is doubled. */
    if (sequence->state == SEQUENCE_STRING_ESCAPE && byte != '\\' && byte != *ESC)
        restart(sequence);
    if (byte == *ESC && sequence->state < SEQUENCE_STRING) {
        restart(sequence);
        return false;
    }
    sequence->state = next_state(sequence, byte);
    sequence->length -= sequence->length == SEQUENCE_BYTES_MAX;
    sequence->bytes[sequence->length++] = byte;
    sequence->bytes[sequence->length] = '\0';
    return sequence->state == SEQUENCE_NONE;
}

bool sequence_is_control(const struct sequence *sequence, struct control *control)
{
    if (sequence->bytes[1] != '[')
        return false;
    *control = (struct control){.final = sequence->bytes[sequence->length - 1], .count = 1};
    size_t part = 0;
    for (const char *at = sequence->bytes + 2; at < sequence->bytes + sequence->length - 1; at++) {
        unsigned *parts = control->parameters[control->count - 1];
        if (isdigit((unsigned char)*at)) {
            if (part < COUNT_OF(control->parameters[0]))
                parts[part] = MIN(parts[part], UINT32_MAX / 16) * 10 + (*at - '0');
        } else if (*at == ':') {
            part++;
        } else if (*at == ';') {
            if (control->count == PARAMETERS_MAX)
                break;
            control->count++;
            part = 0;
        } else if (*at >= ' ') {
            *(*at >= '<' ? &control->prefix : &control->intermediate) = *at;
        }
    }
    return true;
}
