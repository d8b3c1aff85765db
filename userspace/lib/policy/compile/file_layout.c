#include "lib/policy/compile/file_layout.h"

static void write_wildcards(const struct wildcards *wildcards, struct file_header *header, uint32_t *cells)
{
    memcpy(header->columns, wildcards->columns, sizeof header->columns);
    for (size_t row = 0; row < wildcards->cells.count; row += wildcards->width) {
        cells[row] = wildcards->cells.items[row];
        for (size_t cell = row + 1; cell < row + wildcards->width; cell++)
            cells[cell] = sizeof *header + wildcards->cells.items[cell] * sizeof *cells;
    }
}

void lay_out_table(const struct automaton_plan *plan, const struct automaton *automaton, struct blob *table)
{
    const struct policy *policy = plan->groups->policy;
    size_t states_size = automaton->states.count * sizeof(struct file_state);
    size_t states = roundup(sizeof(struct file_header) + plan->wildcards->cells.count * sizeof(uint32_t),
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
    files_add_edges((struct blob){front, front->edges}, &automaton->edges, &plan->trie->names, table);
}
