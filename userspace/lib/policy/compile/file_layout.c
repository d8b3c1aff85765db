#include "lib/policy/compile/file_layout.h"

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static uint64_t token_of(const struct automaton_edge *edge, const uint64_t *name_hashes)
{
    return edge->kind == EDGE_NAME ? name_hashes[edge->label] : edge->label;
}

/* Robin Hood hashing keeps the longest search far below the bound, so that the size does not vary by key. */
static bool place_edges(const struct automaton *automaton, const uint64_t *name_hashes,
                        const struct file_header *header, struct file_edge *cells)
{
    vector_foreach (edge, &automaton->edges) {
        struct file_edge made = {token_of(edge, name_hashes), edge->from, edge->next};
        for (uint32_t cell = edge_cell(header, made.from, made.token); made.from; cell++) {
            uint32_t first = edge_cell(header, made.from, made.token);
            if (cell - first == EDGE_PROBES_MAX)
                return false;
            if (!cells[cell].from || edge_cell(header, cells[cell].from, cells[cell].token) > first)
                made = TAKE(cells[cell], made);
        }
    }
    return true;
}

static void write_wildcards(const struct wildcards *wildcards, struct file_header *header, uint32_t *cells)
{
    memcpy(header->columns, wildcards->columns, sizeof header->columns);
    for (size_t row = 0; row < wildcards->cells.count; row += wildcards->width) {
        cells[row] = wildcards->cells.items[row];
        for (size_t cell = row + 1; cell < row + wildcards->width; cell++)
            cells[cell] = sizeof *header + wildcards->cells.items[cell] * sizeof *cells;
    }
}

/* The key is secret, so that no name can be made to hash like another. */
static uint64_t *hash_names(const struct interner *names, struct file_header *header)
{
    arc4random_buf(&header->key, sizeof header->key);
    memset(header->named, 0, sizeof header->named);
    uint64_t *hashes = allocate(names->entries.count, sizeof *hashes);
    for (uint32_t name = 0; name < names->entries.count; name++) {
        size_t length;
        const char *text = intern_key(names, name, &length);
        hashes[name] = hash_bytes(header->key, text, length);
        header->named[NAMED_BYTE(hashes[name])] |= NAMED_BIT(hashes[name]);
    }
    return hashes;
}

/* `front` has all that comes before the edges, and depends on no key. */
static void add_edges(struct blob front, const struct automaton *automaton, const struct interner *names,
                      struct blob *table)
{
    AUTO_BUFFER struct buffer texts = {0};
    for (uint32_t name = 0; name < names->entries.count; name++) {
        size_t length;
        const char *text = intern_key(names, name, &length);
        buffer_add(&texts, text, length + 1);
    }
    for (size_t cell_count = automaton->edges.count * 2;; cell_count += cell_count / 4 + 1) {
        size_t size =
            round_up(front.size + (cell_count + EDGE_PROBES_MAX) * sizeof(struct file_edge), TABLE_PAGE);
        AUTO_FREE char *bytes = allocate(size + texts.length, 1);
        struct file_header *header = memcpy(bytes, front.data, front.size);
        header->edge_cells = cell_count;
        header->names = size;
        AUTO_FREE uint64_t *name_hashes = hash_names(names, header);
        if (!place_edges(automaton, name_hashes, header, (struct file_edge *)(bytes + front.size)))
            continue;
        if (texts.length)
            memcpy(bytes + size, texts.data, texts.length);
        *table = (struct blob){TAKE(bytes, NULL), size + texts.length};
        return;
    }
}

void lay_out_table(const struct automaton_plan *plan, const struct automaton *automaton, struct blob *table)
{
    const struct policy *policy = plan->groups->policy;
    size_t states_size = automaton->states.count * sizeof(struct file_state);
    size_t states = round_up(sizeof(struct file_header) + plan->wildcards->cells.count * sizeof(uint32_t),
                             sizeof(struct file_state));
    AUTO_FREE struct file_header *front = allocate(states + states_size, 1);
    *front = (struct file_header){
        .states = states,
        .edges = states + states_size,
        .audit = policy->audit,
        .unexpected = policy->unexpected,
        .unexpected_firm = policy->unexpected_firm,
    };
    write_wildcards(plan->wildcards, front, (uint32_t *)(front + 1));
    memcpy((char *)front + states, automaton->states.items, states_size);
    add_edges((struct blob){front, front->edges}, automaton, &plan->trie->names, table);
}

int lay_out_with_new_key(struct blob table, struct blob *copy)
{
    struct file_header header = {0};
    if (table.size >= sizeof header)
        memcpy(&header, table.data, sizeof header);
    if (header.edges < sizeof header || header.names < header.edges || header.names > table.size)
        return -EBADMSG;
    const char *bytes = table.data;
    CLEANUP(interner_clear) struct interner names = {0};
    CLEANUP(interner_clear) struct interner hashes = {0}; /* by the same numbers */
    for (size_t at = header.names, length; at < table.size; at += length + 1) {
        length = strnlen(bytes + at, table.size - at);
        intern(&names, bytes + at, length);
        intern(&hashes, &(uint64_t){hash_bytes(header.key, bytes + at, length)}, sizeof(uint64_t));
    }
    CLEANUP(automaton_clear) struct automaton automaton = {0};
    struct file_edge cell;
    for (size_t at = header.edges; at + sizeof cell <= header.names; at += sizeof cell) {
        memcpy(&cell, bytes + at, sizeof cell);
        uint32_t name = intern_find(&hashes, &cell.token, sizeof cell.token);
        if (cell.from && name == NOT_INTERNED)
            vector_push(&automaton.edges,
                        (struct automaton_edge){cell.from, cell.next, cell.token, EDGE_CLASS});
        else if (cell.from)
            vector_push(&automaton.edges, (struct automaton_edge){cell.from, cell.next, name, EDGE_NAME});
    }
    add_edges((struct blob){table.data, header.edges}, &automaton, &names, copy);
    return 0;
}
