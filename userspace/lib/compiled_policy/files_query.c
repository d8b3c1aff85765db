#include "lib/compiled_policy/files_query.h"

static const void *item(struct blob table, uint32_t offset, uint32_t size)
{
    return table_item(&(struct file_table){table.data, table.size}, offset, size);
}

const struct file_header *files_header(struct blob table)
{
    static const struct file_header EMPTY;
    return item(table, 0, sizeof EMPTY) ?: &EMPTY;
}

size_t files_pages(struct blob table)
{
    size_t names = files_header(table)->names;
    return (names && names < table.size ? names : table.size) / TABLE_PAGE;
}

const struct file_state *files_state(struct blob table, uint32_t state)
{
    static const struct file_state CLOSED = {
        .read_rule = RULE_BOUND, .write_rule = RULE_BOUND, .flags = FILE_FIRM_READ | FILE_FIRM_WRITE};
    return item(table, state_offset(files_header(table), state), sizeof CLOSED) ?: &CLOSED;
}

static int edge(struct blob table, uint32_t from, uint64_t token)
{
    const struct file_header *header = files_header(table);
    struct file_table whole = {table.data, table.size};
    int found = NO_EDGE;
    uint32_t probe = 0;
    while (probe < EDGE_PROBES_MAX && edge_probe(&whole, header, from, token, probe, &found))
        probe++;
    return found;
}

uint32_t files_root(struct blob table, uint64_t device)
{
    int state = edge(table, BRANCH_ROOTS, device);
    return state == NO_EDGE ? STATE_UNKNOWN : (uint32_t)state;
}

uint32_t files_step(struct blob table, uint32_t state, const char *name, size_t length)
{
    const struct file_header *header = files_header(table);
    const uint32_t *cell = &(uint32_t){FIRST_ROW};
    for (size_t at = 0; at < length && cell; at++)
        cell = item(table, wildcard_cell(header, *cell, name[at]), sizeof *cell);
    const uint32_t *class = cell ? item(table, *cell, sizeof *class) : NULL;
    if (!class)
        return STATE_UNKNOWN;
    uint64_t hash = hash_bytes(header->key, name, length);
    return NEXT_STATE(header, files_state(table, state), hash, *class, edge, table);
}

uint32_t files_walk(struct blob table, uint32_t state, const char *path)
{
    for (size_t length; path += strspn(path, "/"), (length = strcspn(path, "/")) > 0; path += length)
        state = files_step(table, state, path, length);
    return state;
}

uint32_t files_locate_mount(struct blob table, const struct mount *mount)
{
    uint64_t device = strcmp(mount->type, "proc") == 0    ? PSEUDO_DEVICE(ROOT_PROC)
                      : strcmp(mount->type, "sysfs") == 0 ? PSEUDO_DEVICE(ROOT_SYS)
                                                          : mount->device;
    return files_walk(table, files_root(table, device), mount->root);
}

uint32_t files_locate(struct blob table, const struct mounts *mounts, const char *path)
{
    const struct mount *mount = mounts_find(mounts, path);
    return mount ? files_walk(table, files_locate_mount(table, mount), path + strlen(mount->point))
                 : STATE_UNKNOWN;
}

void files_reach(struct blob table, uint32_t state, numbers *states)
{
    size_t known = states->count;
    numbers_add(states, state);
    if (states->count == known)
        return;
    const struct file_header *header = files_header(table);
    const struct file_state *from = files_state(table, state);
    files_reach(table, from->other, states);
    for (uint64_t cell = 0; cell < (uint64_t)header->edge_cells + EDGE_PROBES_MAX; cell++) {
        const struct file_edge *way = item(table, header->edges + cell * sizeof *way, sizeof *way);
        if (way && way->from && (way->from == from->branch || way->from == from->base))
            files_reach(table, way->next, states);
    }
}

uint32_t files_locate_abstract(struct blob table, const char *name, size_t length)
{
    AUTO_FREE char *plain = allocate(length + 1, 1);
    for (size_t at = 0; at < length; at++)
        plain[at] = name[at] == '/' ? ABSTRACT_SLASH : name[at];
    return files_step(table, files_root(table, PSEUDO_DEVICE(ROOT_ABSTRACT)), plain, length);
}
