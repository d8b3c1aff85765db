/* Each line is a path to deny, and the last is a path to look up. The automaton must agree with the patterns.
 */
#include <assert.h>

#include "lib/compiled_policy/files_query.h"
#include "lib/policy/compile/files.h"
#include "lib/policy/pattern.h"
#include "lib/policy/read/expand.h"

#define TOP "/nonexistent"
#define INPUT_MAX 64

static char MOUNTS[] = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool any_covers(const struct policy *policy, const char *path)
{
    bool covered = false;
    vector_foreach (rule, &policy->rules) {
        CLEANUP(strings_clear) strings patterns = {0};
        if (rule->kind == FILES_DENY)
            pattern_expand(rule->text, &patterns);
        vector_foreach (pattern, &patterns)
            covered |= pattern_covers(*pattern, path);
    }
    return covered;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct places places = {.request = &(struct policy_request){0}, .workspace = TOP, .home = TOP};
    CLEANUP(policy_clear) struct policy policy = {.workspace = copy_text(TOP), .home = copy_text(TOP)};
    vector_push(&policy.rules,
                (struct rule){FILES_READ, LAYER_FILE, copy_text(TOP), NULL, copy_text("fuzz"), false});
    AUTO_FREE char *text =
        format_text("%.*s", size < INPUT_MAX ? (int)size : INPUT_MAX, size ? (const char *)data : "");
    char *rest = text;
    while (strchr(rest, '\n')) {
        AUTO_FREE char *line = format_text("./%s", strsep(&rest, "\n"));
        char *pattern;
        /* Anything above would lead to this machine's files. */
        if (!strstr(line, "..") && expand_pattern(&places, line, &pattern, &error) == 0)
            vector_push(&policy.rules,
                        (struct rule){FILES_DENY, LAYER_FILE, pattern, NULL, copy_text("fuzz"), false});
    }
    struct blob table, mountinfo = {MOUNTS, strlen(MOUNTS)};
    if (files_compile(&policy, mountinfo, &table, &error) < 0)
        return 0;
    AUTO_FREE char *path = format_text(TOP "/%s", rest);
    CLEANUP(mounts_clear) struct mounts mounts = {0};
    mounts_parse(mountinfo, &mounts);
    bool readable = files_state(table, files_locate(table, &mounts, path))->rights & RIGHT_READ;
    /* The kernel never sees a name of dots, and only the automaton takes `?` for a whole character. */
    bool plain = !strchr(path, '.');
    for (const char *at = path; *at; at++)
        plain = plain && !(*at & 0x80);
    assert(!plain || readable != any_covers(&policy, path));
    free(table.data);
    return 0;
}
