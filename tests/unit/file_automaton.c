/* The automaton against a matcher that tries every rule on every path. */
#include <criterion/criterion.h>
#include <fnmatch.h>

#include "lib/compiled_policy/file_edges.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/policy/compile/tables.h"

#define RULE_SETS 400
#define PATHS_PER_SET 150
#define DEPTH_MAX 5

static const char *const NAMES[] = {"a",   "b",   "ab", "ba",       "abc",
                                    "a.c", "b.c", ".a", "\xc3\xa9", "a-name-longer-than-a-word"};
static const char *const WILDCARDS[] = {"*", "**", "a*", "*a", "*.c", "?", "a?", "*b*", "?*"};
static const char MOUNTS[] = "1 1 8:1 / / rw - ext4 disk rw\n"
                             "2 1 8:2 /inner /none/b rw - ext4 disk rw\n"
                             "3 1 8:3 / /none/a/ab rw - xfs disk rw\n";

struct drawn {
    const char *names[DEPTH_MAX + 1];
    const char *choice; /* the last name may also be this */
    struct rule rule;
};

static unsigned seed;

static unsigned draw(size_t bound)
{
    return rand_r(&seed) % bound;
}

static bool name_matches(const char *pattern, const char *name)
{
    /* In the C locale fnmatch counts bytes, and we count characters. */
    const char *plain_pattern = strcmp(pattern, "\xc3\xa9") == 0 ? "E" : pattern;
    return fnmatch(plain_pattern, strcmp(name, "\xc3\xa9") == 0 ? "E" : name, 0) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): the plainest way to say it is the point.
static bool ends_at(const struct drawn *drawn, const char *const *pattern, const char *const *path,
                    size_t length)
{
    if (!*pattern)
        return length == 0;
    if (strcmp(*pattern, "**") == 0)
        return ends_at(drawn, pattern + 1, path, length) ||
               (length > 0 && ends_at(drawn, pattern, path + 1, length - 1));
    return length > 0 &&
           (name_matches(*pattern, *path) ||
            (!pattern[1] && drawn->choice && name_matches(drawn->choice, *path))) &&
           ends_at(drawn, pattern + 1, path + 1, length - 1);
}

static unsigned naive_rights(const struct drawn *rules, size_t count, const char *const *path, size_t length)
{
    enum {
        DENYING = 1,
        PROTECTING = 2
    };
    unsigned user = 0;
    unsigned builtin = 0;
    unsigned rights = 0;
    for (size_t depth = 0; depth <= length; depth++) {
        unsigned added = 0;
        unsigned excepted = 0;
        bool exposed = false;
        for (const struct drawn *drawn = rules; drawn < rules + count; drawn++) {
            if (!ends_at(drawn, drawn->names, path, depth))
                continue;
            enum rule_kind kind = drawn->rule.kind;
            unsigned restriction = kind == FILES_DENY ? DENYING : kind == FILES_PROTECT ? PROTECTING : 0;
            *(drawn->rule.layer == LAYER_BUILTIN ? &added : &user) |= restriction;
            excepted |= kind == FILES_EXCEPT ? DENYING : 0;
            exposed |= kind == FILES_EXPOSE;
            rights |= kind == FILES_READ || kind == FILES_EXPOSE ? RIGHT_READ
                      : kind == FILES_WRITE                      ? RIGHT_READ | RIGHT_WRITE
                                                                 : 0;
        }
        builtin = exposed ? 0 : builtin | (added & ~excepted);
    }
    return (user | builtin) & DENYING ? 0 : (user | builtin) ? rights & RIGHT_READ : rights;
}

static void draw_rule(struct drawn *drawn)
{
    static const struct rule KINDS[] = {
        {FILES_READ, LAYER_FILE, .origin = "user"},
        {FILES_WRITE, LAYER_FILE, .origin = "user"},
        {FILES_WRITE, LAYER_FILE, .origin = "user"},
        {FILES_EXPOSE, LAYER_FILE, .origin = "user"},
        {FILES_DENY, LAYER_FILE, .origin = "user"},
        {FILES_PROTECT, LAYER_FILE, .origin = "user"},
        {FILES_DENY, LAYER_BUILTIN, .origin = "builtin:denying"},
        {FILES_EXCEPT, LAYER_BUILTIN, .origin = "builtin:denying"},
        {FILES_PROTECT, LAYER_BUILTIN, .origin = "builtin:protecting"},
    };
    *drawn = (struct drawn){.rule = KINDS[draw(COUNT_OF(KINDS))]};
    bool grants = drawn->rule.kind == FILES_READ || drawn->rule.kind == FILES_WRITE;
    size_t length = 1 + draw(grants ? 2 : 3);
    struct buffer text = {0};
    buffer_add_text(&text, "/none");
    for (size_t at = 0; at < length; at++) {
        const char *name = drawn->names[at] = draw(2)   ? NAMES[draw(4)]
                                              : draw(4) ? WILDCARDS[draw(COUNT_OF(WILDCARDS))]
                                                        : NAMES[draw(COUNT_OF(NAMES))];
        if (at == length - 1 && strcmp(name, "**") != 0 && draw(4) == 0) {
            drawn->choice = NAMES[draw(COUNT_OF(NAMES))];
            buffer_format(&text, "/{%s,%s}", name, drawn->choice);
        } else {
            buffer_format(&text, "/%s", name);
        }
    }
    drawn->rule.text = text.data;
}

static void compare_paths(const struct drawn *rules, size_t count, struct blob table, unsigned seen[])
{
    CLEANUP(mounts_clear) struct mounts mounts;
    mounts_parse((struct blob){(void *)MOUNTS, sizeof MOUNTS - 1}, &mounts);
    for (int round = 0; round < PATHS_PER_SET; round++) {
        const char *names[DEPTH_MAX];
        size_t length = draw(DEPTH_MAX + 1);
        AUTO_BUFFER struct buffer path = {0};
        buffer_add_text(&path, "/none");
        for (size_t at = 0; at < length; at++)
            buffer_format(&path, "/%s", names[at] = NAMES[draw(draw(2) ? 4 : COUNT_OF(NAMES))]);
        unsigned expected = naive_rights(rules, count, names, length);
        unsigned found =
            files_state(table, files_locate(table, &mounts, path.data))->rights & (RIGHT_READ | RIGHT_WRITE);
        seen[expected]++;
        if (found == expected)
            continue;
        for (size_t index = 0; index < count; index++)
            buffer_format(&path, "\n%s %s (%s)", rule_key(rules[index].rule.kind), rules[index].rule.text,
                          rules[index].rule.origin);
        cr_assert_fail("rights %u, not %u, for %s", found, expected, path.data);
    }
}

static struct policy empty_policy(void)
{
    return (struct policy){
        .workspace = copy_text("/none"), .home = copy_text("/none"), .search_path = copy_text("")};
}

static struct blob compile(struct policy *policy)
{
    struct blob table;
    struct error error;
    mounts_parse((struct blob){(void *)MOUNTS, sizeof MOUNTS - 1}, &policy->mounts);
    cr_assert_eq(policy_expand_braces(policy, &error), 0, "%s", error.text);
    cr_assert_eq(files_compile(policy, &table, &error), 0, "%s", error.text);
    return table;
}

Test(file_automaton, agrees_with_a_naive_matcher)
{
    unsigned seen[(RIGHT_READ | RIGHT_WRITE) + 1] = {0};
    for (unsigned set = 1; set <= RULE_SETS; set++) {
        seed = set;
        struct drawn rules[10];
        size_t count = 1 + draw(COUNT_OF(rules));
        CLEANUP(policy_clear) struct policy policy = empty_policy();
        for (size_t index = 0; index < count; index++) {
            draw_rule(&rules[index]);
            vector_push(&policy.rules, rules[index].rule);
            policy.rules.items[index].origin = copy_text(rules[index].rule.origin);
        }
        struct blob table = compile(&policy);
        compare_paths(rules, count, table, seen);
        free(table.data);
    }
    cr_assert(seen[0] > 5000 && seen[RIGHT_READ] > 5000 && seen[RIGHT_READ | RIGHT_WRITE] > 5000, "%u %u %u",
              seen[0], seen[RIGHT_READ], seen[RIGHT_READ | RIGHT_WRITE]);
}

Test(file_automaton, the_size_of_a_table_does_not_depend_on_its_key)
{
    CLEANUP(policy_clear) struct policy policy = empty_policy();
    for (int number = 0; number < 4000; number++)
        vector_push(&policy.rules, (struct rule){FILES_READ, LAYER_FILE, format_text("/none/%d/a/b", number),
                                                 .origin = copy_text("user")});
    struct blob table = compile(&policy);
    for (int round = 0; round < 40; round++) {
        struct blob copy;
        cr_assert_eq(files_rekey(table, &copy), 0);
        cr_assert_eq(copy.size, table.size);
        free(copy.data);
    }
    free(table.data);
}

Test(file_automaton, a_table_that_is_cut_short_denies)
{
    char zeroes[TABLE_PAGE] = {0};
    for (size_t size = 0; size <= sizeof zeroes; size += 128) {
        struct blob table = {zeroes, size};
        cr_assert_eq(files_state(table, files_walk(table, files_root(table, 1), "/a/b"))->rights, 0);
    }
}
