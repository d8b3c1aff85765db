/* The variables that a sandboxed command starts with. */
#include "client/run/run.h"

static bool is_among(const strings *variables, const char *variable)
{
    size_t length = strcspn(variable, "=");
    vector_foreach (other, variables)
        if (strncmp(*other, variable, length) == 0 && (*other)[length] == '=')
            return true;
    return false;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

void environment_filter(const strings *variables, const struct compiled_policy *compiled, const char *sandbox,
                        struct environment *environment)
{
    strings *kept = &environment->kept;
    strings *dropped = &environment->dropped;
    if (!is_among(kept, SANDBOX_VARIABLE))
        vector_push(kept, format_text(SANDBOX_VARIABLE "=%s", sandbox));
    for (size_t i = compiled->env_set.count; i-- > 0;)
        if (!is_among(kept, compiled->env_set.items[i]))
            vector_push(kept, copy_text(compiled->env_set.items[i]));

    vector_foreach (variable, variables) {
        const char *equals = strchr(*variable, '=');
        /* Without the sign there is no telling a name from a value. */
        if (!equals || is_among(kept, *variable))
            continue;
        if (policy_keeps_variable(compiled, *variable))
            vector_push(kept, copy_text(*variable));
        else
            vector_push(dropped, format_text("%.*s", (int)(equals - *variable), *variable));
    }
    vector_push(kept, NULL);
    if (dropped->count)
        qsort(dropped->items, dropped->count, sizeof *dropped->items, compare_names);
}
