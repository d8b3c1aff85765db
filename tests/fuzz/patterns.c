/* Each line is a path to deny, and the last is a path to look up. The automaton must agree with the patterns.
 */
#include <assert.h>

#include "lib/compiled_policy/files_query.h"
#include "lib/policy/compile/tables.h"
#include "lib/policy/read/loader.h"

#define TOP "/nonexistent"
#define INPUT_MAX 64

static char MOUNTS[] = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool any_covers(const struct policy *policy, const char *path)
{
    bool covered = false;
    vector_foreach (rule, &policy->rules)
        covered |= rule->kind == FILES_DENY && patterns_cover(&rule->patterns, path);
    return covered;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct places places = {
        .request = &(struct policy_request){0}, .workspace = TOP, .base = TOP, .home = TOP};
    CLEANUP(policy_clear) struct policy policy = {.workspace = copy_text(TOP), .home = copy_text(TOP)};
    vector_push(&policy.rules,
                (struct rule){FILES_READ, LAYER_FILE, copy_text(TOP), .origin = copy_text("fuzz")});
    AUTO_FREE char *text =
        format_text("%.*s", size < INPUT_MAX ? (int)size : INPUT_MAX, size ? (const char *)data : "");
    char *rest = text;
    while (strchr(rest, '\n')) {
        AUTO_FREE char *line = format_text("./%s", strsep(&rest, "\n"));
        char *pattern;
        /* Anything above is not granted. */
        if (!strstr(line, "..") && expand_pattern(&places, line, &pattern, &error) == 0)
            vector_push(&policy.rules,
                        (struct rule){FILES_DENY, LAYER_FILE, pattern, .origin = copy_text("fuzz")});
    }
    struct blob table;
    mounts_parse((struct blob){MOUNTS, strlen(MOUNTS)}, &policy.mounts);
    if (policy_expand_braces(&policy, &error) < 0 || files_compile(&policy, &table, &error) < 0)
        return 0;
    AUTO_FREE char *path = format_text(TOP "/%s", rest);
    bool readable = files_state(table, files_locate(table, &policy.mounts, path))->rights & RIGHT_READ;
    /* The kernel never sees a name of dots, and only the automaton takes `?` for a whole character. */
    bool plain = !strchr(path, '.');
    for (const char *at = path; *at; at++)
        plain = plain && !(*at & 0x80);
    assert(!plain || readable != any_covers(&policy, path));
    free(table.data);
    return 0;
}
