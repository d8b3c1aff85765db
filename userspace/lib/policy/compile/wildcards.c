/* The subset construction, over positions in the patterns. */
#include "lib/policy/compile/automaton.h"

#define POSITIONS_MAX (32 << 20)

/* Bytes that no pattern names share two columns, because `?` takes one whole UTF-8 character. */
enum {
    COLUMN_LEADING,
    COLUMN_CONTINUING,
    COLUMN_FIRST_NAMED,
};

struct atom {
    enum {
        ATOM_BYTE,
        ATOM_STAR,
        ATOM_LEADING,    /* one byte that starts a character */
        ATOM_CONTINUING, /* any number of bytes that continue it */
        ATOM_END,
    } kind;
    uint32_t value; /* the byte, or the pattern's number */
};

struct wildcard_builder {
    VECTOR(struct atom) atoms;
    struct interner sets;
    numbers current;
    numbers next;
    struct wildcards *out;
};

static bool continues(uint32_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static void add_position(struct wildcard_builder *builder, uint32_t position)
{
    for (;; position++) {
        numbers_add(&builder->next, position);
        if (builder->atoms.items[position].kind != ATOM_STAR &&
            builder->atoms.items[position].kind != ATOM_CONTINUING)
            return;
    }
}

static void add_pattern(struct wildcard_builder *builder, const char *text, uint32_t number)
{
    uint32_t start = builder->atoms.count;
    for (; *text; text++) {
        if (*text == '*') {
            vector_push(&builder->atoms, (struct atom){ATOM_STAR, 0});
        } else if (*text == '?') {
            vector_push(&builder->atoms, (struct atom){ATOM_LEADING, 0});
            vector_push(&builder->atoms, (struct atom){ATOM_CONTINUING, 0});
        } else {
            text += *text == '\\' && text[1];
            uint8_t byte = *text;
            /* No name holds a NUL or a slash, so the columns fit in a byte. */
            if (builder->out->columns[byte] < COLUMN_FIRST_NAMED)
                builder->out->columns[byte] = builder->out->width++ - 1;
            vector_push(&builder->atoms, (struct atom){ATOM_BYTE, byte});
        }
    }
    vector_push(&builder->atoms, (struct atom){ATOM_END, number});
    add_position(builder, start);
}

static uint32_t row_of_next(struct wildcard_builder *builder)
{
    size_t size = builder->next.count * sizeof(uint32_t);
    return intern(&builder->sets, builder->next.items, size) * builder->out->width;
}

/* With `named` false, the byte stands for those of its sort that no current position names. */
static uint32_t row_after(struct wildcard_builder *builder, uint32_t byte, bool named)
{
    builder->next.count = 0;
    vector_foreach (position, &builder->current) {
        const struct atom *atom = &builder->atoms.items[*position];
        if (atom->kind == ATOM_STAR || (atom->kind == ATOM_CONTINUING && continues(byte)))
            add_position(builder, *position);
        else if (atom->kind == ATOM_LEADING ? !continues(byte)
                                            : atom->kind == ATOM_BYTE && named && atom->value == byte)
            add_position(builder, *position + 1);
    }
    return row_of_next(builder);
}

static uint32_t class_of_current(struct wildcard_builder *builder)
{
    builder->next.count = 0;
    vector_foreach (position, &builder->current)
        if (builder->atoms.items[*position].kind == ATOM_END)
            vector_push(&builder->next, builder->atoms.items[*position].value);
    return intern(&builder->out->classes, builder->next.items, builder->next.count * sizeof(uint32_t));
}

static void add_row(struct wildcard_builder *builder, uint32_t set, const bool continuing_columns[])
{
    struct wildcards *out = builder->out;
    size_t size;
    const uint32_t *positions = intern_key(&builder->sets, set, &size);
    builder->current.count = 0;
    for (size_t at = 0; at < size / sizeof *positions; at++)
        vector_push(&builder->current, positions[at]);

    vector_push(&out->cells, class_of_current(builder));
    size_t first = out->cells.count;
    uint32_t after_leading = row_after(builder, 0, false);
    uint32_t after_continuing = row_after(builder, 0x80, false);
    for (uint32_t column = 0; column < out->width - 1; column++)
        vector_push(&out->cells, continuing_columns[column] ? after_continuing : after_leading);

    bool done[256] = {0};
    vector_foreach (position, &builder->current) {
        struct atom atom = builder->atoms.items[*position];
        if (atom.kind == ATOM_BYTE && !done[atom.value]) {
            done[atom.value] = true;
            out->cells.items[first + out->columns[atom.value]] = row_after(builder, atom.value, true);
        }
    }
}

int wildcards_build(const struct interner *patterns, struct wildcards *wildcards)
{
    *wildcards = (struct wildcards){.width = 1 + COLUMN_FIRST_NAMED};
    struct wildcard_builder builder = {.out = wildcards};
    for (uint32_t byte = 0; byte < 256; byte++)
        wildcards->columns[byte] = continues(byte) ? COLUMN_CONTINUING : COLUMN_LEADING;
    for (uint32_t number = 0; number < patterns->entries.count; number++)
        add_pattern(&builder, intern_key(patterns, number, NULL), number);
    bool continuing_columns[256] = {0};
    for (uint32_t byte = 0; byte < 256; byte++)
        continuing_columns[wildcards->columns[byte]] = continues(byte);

    int result = 0;
    row_of_next(&builder);
    for (uint32_t set = 0; set < builder.sets.entries.count && result == 0; set++) {
        add_row(&builder, set, continuing_columns);
        if (builder.sets.entries.count * wildcards->width > WILDCARD_CELLS_MAX ||
            builder.sets.bytes.length > POSITIONS_MAX)
            result = -E2BIG;
    }
    free(builder.atoms.items);
    free(builder.current.items);
    free(builder.next.items);
    interner_clear(&builder.sets);
    return result;
}

uint32_t wildcards_classify(const struct wildcards *wildcards, const char *name, size_t length)
{
    uint32_t row = 0;
    for (size_t at = 0; at < length; at++)
        row = wildcards->cells.items[row + 1 + wildcards->columns[(uint8_t)name[at]]];
    return wildcards->cells.items[row];
}
