/* Compiles a policy's paths and programs to the table that include/file_table.h describes. */
#include "lib/base/scan.h"
#include "lib/compiled_policy/routine.h"
#include "lib/policy/compile/automaton.h"

static void attach(struct automaton *automaton, uint32_t root, const char *pattern, uint32_t index)
{
    const struct rule *rule = &automaton->groups.policy->rules.items[index];
    const char *part = ROUTINE_PARTS[rule->kind];
    AUTO_FREE char *routine = part ? format_text("/%s/%s/%s", rule->detail, part, pattern) : NULL;
    uint32_t node = trie_add(&automaton->trie, routine ? NODE_ROUTINE : root, routine ?: pattern);
    trie_attach(&automaton->trie, node, rule, index);
}

/* A program is known by its name anywhere, and by the file that the name leads to in the caller's PATH. */
static void add_program(struct automaton *automaton, const struct rule *rule, uint32_t index)
{
    AUTO_FREE char *name = first_word(rule->text);
    attach(automaton, NODE_PROGRAMS, name, index);
    AUTO_FREE char *pattern = rule->program ? pattern_of_path(rule->program) : NULL;
    if (pattern && (rule->layer != LAYER_BUILTIN || rule->kind != EXEC_FLAG))
        attach(automaton, NODE_PATHS, pattern, index);
}

/* An abstract name is one name, whatever slashes it holds. */
static void add_abstract_socket(struct automaton *automaton, const struct rule *rule, uint32_t index)
{
    AUTO_FREE char *name = copy_text(rule->text + 1);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = ABSTRACT_SLASH;
    attach(automaton, NODE_ABSTRACT, name, index);
}

static void add_rules(struct automaton *automaton, const struct policy *policy)
{
    const uint8_t *group_of = automaton->groups.of_rule;
    uint64_t always_matter = 0; /* the groups that matter where nothing can be written too */
    vector_foreach (rule, &policy->rules)
        if (rule_is_liftable(rule) && (rule->firm || rule->kind == FILES_DENY || rule->kind == FILES_SECRET))
            always_matter |= BIT(group_of[rule - policy->rules.items]);

    vector_foreach (rule, &policy->rules) {
        uint32_t index = rule - policy->rules.items;
        bool guards = rule_is_liftable(rule) && !(always_matter & BIT(group_of[index]));
        guards |= rule_holds_back(rule->kind);
        uint32_t root = guards ? NODE_GUARDS + group_of[index] : NODE_PATHS;
        vector_foreach (pattern, &rule->patterns)
            attach(automaton, root, *pattern, index);
        vector_foreach (pattern, &rule->linked)
            attach(automaton, root, *pattern, index);
        if (is_abstract_socket(rule->kind, rule->text))
            add_abstract_socket(automaton, rule, index);
        else if (rule_names_command(rule->kind) && rule->text[0] != '/')
            add_program(automaton, rule, index);
        else if (ROUTINE_PARTS[rule->kind] && !rule_names_path(rule->kind))
            attach(automaton, NODE_ROUTINE, rule->text, index);
    }
}

/* A chroot in the workspace may have the kernel's own filesystems mounted in it. That opens nothing. */
static bool is_out_of_place(const struct mount *mount)
{
    const char *const *kernel_types = WORDS("devtmpfs", "devpts", "mqueue", "cgroup", "cgroup2", "bpf",
                                            "debugfs", "tracefs", "securityfs", "efivarfs", "configfs");
    return words_have(WORDS("proc", "sysfs"), mount->type) ||
           (words_have(kernel_types, mount->type) && !path_within(mount->point, "/dev") &&
            !path_within(mount->point, "/sys"));
}

static void add_mounts(struct automaton *automaton, const struct mounts *mounts)
{
    vector_foreach (mount, &mounts->list) {
        if (is_out_of_place(mount))
            continue;
        AUTO_FREE char *place = pattern_of_path(mount->root);
        uint32_t node = trie_add(&automaton->trie, trie_device(&automaton->trie, mount->device), place);
        vector_push(&automaton->mounted, (struct mounted_node){node, mount->point});
    }
}

/* So that a stat of most names needs no step of the automaton. */
static void note_secret_starts(const strings *patterns, struct file_header *header)
{
    vector_foreach (pattern, patterns) {
        const char *name = basename(*pattern);
        uint32_t start = 0;
        memcpy(&start, name, strnlen(name, START_BYTES));
        if (strcspn(name, "*?\\") < strnlen(name, START_BYTES))
            memset(header->secret_starts, UINT8_MAX, sizeof header->secret_starts);
        header->secret_starts[START_NUMBER(start) / 8] |= 1 << START_NUMBER(start) % 8;
    }
}

static void lay_out(const struct automaton *automaton, const struct policy *policy, struct blob *table)
{
    const struct wildcards *wildcards = &automaton->wildcards;
    size_t states_size = automaton->states.count * sizeof(struct file_state);
    size_t states = roundup(sizeof(struct file_header) + wildcards->cells.count * sizeof(uint32_t),
                            sizeof(struct file_state));
    AUTO_FREE struct file_header *front = allocate(states + states_size, 1);
    *front = (struct file_header){
        .states = states,
        .edges = states + states_size,
        .audit = policy->audit,
        .unexpected = policy->unexpected,
        .unexpected_firm = policy->unexpected_firm,
    };
    vector_foreach (rule, &policy->rules)
        if (rule->kind == FILES_SECRET) {
            note_secret_starts(&rule->patterns, front);
            note_secret_starts(&rule->linked, front);
        }
    memcpy(front->columns, wildcards->columns, sizeof front->columns);
    uint32_t *cells = (uint32_t *)(front + 1);
    for (size_t row = 0; row < wildcards->cells.count; row += wildcards->width) {
        cells[row] = wildcards->cells.items[row];
        for (size_t cell = row + 1; cell < row + wildcards->width; cell++)
            cells[cell] = sizeof *front + wildcards->cells.items[cell] * sizeof *cells;
    }
    memcpy((char *)front + states, automaton->states.items, states_size);
    files_add_edges((struct blob){front, front->edges}, &automaton->edges, &automaton->trie.names, table);
}

static void automaton_clear(struct automaton *automaton)
{
    free(automaton->groups.of_rule);
    trie_clear(&automaton->trie);
    interner_clear(&automaton->wildcards.classes);
    free(automaton->wildcards.cells.items);
    free(automaton->mounted.items);
    free(automaton->class_of_name.items);
    free(automaton->aliases.items);
    free(automaton->class_aliases.items);
    free(automaton->is_common);
    free(automaton->states.items);
    free(automaton->edges.items);
}

int files_compile(const struct policy *policy, struct blob *table, struct error *error)
{
    CLEANUP(automaton_clear) struct automaton automaton = {0};
    TRY(groups_number(policy, &automaton.groups, error));
    trie_init(&automaton.trie);
    add_rules(&automaton, policy);
    add_mounts(&automaton, &policy->mounts);
    trie_find_canonical(&automaton.trie, &automaton.groups);
    if (wildcards_build(&automaton.trie.wildcards, &automaton.wildcards) < 0 ||
        automaton_build(&automaton) < 0)
        return fail(error, EOVERFLOW,
                    "the path patterns are too complex together; use fewer with several * or ** in them");
    lay_out(&automaton, policy, table);
    return 0;
}
