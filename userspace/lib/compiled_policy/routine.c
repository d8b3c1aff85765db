#include "lib/compiled_policy/routine.h"

#include "lib/compiled_policy/files_query.h"

const char *const ROUTINE_PARTS[RULE_KIND_COUNT] = {
    [ROUTINE_PROGRAM] = "program", [ROUTINE_READ] = "read",           [ROUTINE_WRITE] = "write",
    [ROUTINE_HOST] = "host",       [ROUTINE_ANCESTORS] = "ancestors",
};

static bool entry_has(struct blob table, uint32_t entry, enum rule_kind kind, const char *text)
{
    uint32_t state = files_walk(table, files_walk(table, entry, ROUTINE_PARTS[kind]), text);
    return files_state(table, state)->rights & RIGHT_READ;
}

bool routine_covers(struct blob table, const char *program, enum rule_kind kind, const char *target)
{
    uint32_t root = files_root(table, PSEUDO_DEVICE(ROOT_ROUTINE));
    uint32_t missing = files_walk(table, root, "none");
    for (unsigned number = 0;; number++) {
        char name[sizeof "4294967295"];
        snprintf(name, sizeof name, "%u", number);
        uint32_t entry = files_walk(table, root, name);
        if (entry == missing || number == POLICY_RULES_MAX)
            return false;
        if (entry_has(table, entry, ROUTINE_PROGRAM, program) && entry_has(table, entry, kind, target))
            return true;
    }
}
