#include "client/saved_policy.h"
#include "lib/compiled_policy/gates.h"
#include "policy_fixture.h"

TestSuite(saved_policy, .init = fixture_start, .fini = fixture_end);

/* NULL for no file. Gives the text afterwards. */
static char *after_adding(const char *before, const char *key, const char *value, int expected)
{
    AUTO_FREE char *path = saved_policy_path(request.home, request.workspace);
    if (before)
        put_file(path, before);
    cr_assert_eq(saved_policy_add(path, request.workspace, key, value, &load_error), expected, "%s\n%s",
                 before, load_error.text);
    struct buffer text = {0};
    read_regular_file(path, 1 << 20, &text);
    return text.data;
}

Test(saved_policy, an_item_is_added_however_the_user_left_the_file)
{
    static const char *const CASES[][2] = {
        {"# Nothing", "# Nothing\nversion: 1\nnetwork:\n  allow:\n    - \"new.test\"\n"},
        {"version: 1\nnetwork:\n", "version: 1\nnetwork:\n  allow:\n    - \"new.test\"\n"},
        {"version: 1\nnetwork:\n  allow: # gone\nmode: enforce",
         "version: 1\nnetwork:\n  allow: # gone\n    - \"new.test\"\nmode: enforce"},
        {"version: 1\nnetwork:\n    deny: [a.test]\n",
         "version: 1\nnetwork:\n    allow:\n      - \"new.test\"\n    deny: [a.test]\n"},
        {"\ufeffversion: 1\r\nnetwork:\r\n  allow:\r\n  - a.test # mine\r\n",
         "\ufeffversion: 1\r\nnetwork:\r\n  allow:\r\n  - \"new.test\"\n  - a.test # mine\r\n"},
        {"version: 1\nnetwork: {allow: []}\n", "version: 1\nnetwork: {allow: [\"new.test\"]}\n"},
        {"\ufeff{files: {read: [/é]}, version: 1, network: {deny: [a.test]}}",
         "\ufeff{files: {read: [/é]}, version: 1, network: {allow: [\"new.test\"], deny: [a.test]}}"},
        {"{version: 1}", "{network: {allow: [\"new.test\"]}, version: 1}"},
        {"version: 1\nnetwork: {allow: [new.test]}\n", "version: 1\nnetwork: {allow: [new.test]}\n"},
    };
    for (size_t at = 0; at < COUNT_OF(CASES); at++) {
        AUTO_FREE char *text = after_adding(CASES[at][0], "network.allow", "new.test", 0);
        cr_assert_str_eq(text, CASES[at][1]);
        assert_loads(load());
        assert_rule(NETWORK_ALLOW, "new.test");
    }
}

Test(saved_policy, a_file_that_has_no_place_for_it_is_left_alone)
{
    for (const char *const *before =
             WORDS("version: 1\nnetwork: [", "version: 1\nnetwork: {allow: a.test}", "text",
                   "version: 1\nnetwork:\n  allow: a.test\n", "version: 1\n...\n");
         *before; before++) {
        AUTO_FREE char *text = after_adding(*before, "network.allow", "new.test", -EINVAL);
        cr_assert_str_eq(text, *before);
        cr_assert_not_null(strstr(load_error.text, "for this run alone"));
    }
    for (const char *const *value = WORDS("/a\nb", "/\xff", "/\u202e"); *value; value++) {
        AUTO_FREE char *text = after_adding("version: 1\n", "files.read", *value, -EINVAL);
        cr_assert_str_eq(text, "version: 1\n");
    }
}

Test(saved_policy, approvals_add_up_and_an_untrusted_file_gives_none)
{
    const char *act = "run sh -c '$HOME \"x\" \\' (/usr/bin/dash) in /é";
    free(after_adding(NULL, APPROVED_KEY, act, 0));
    put_file("@/work/.agentguard.yaml", "version: 1\nasks: {approved: [reach evil.test]}\n");
    assert_loads(load_text("version: 1\nasks: {approved: [reach a.test]}\n"));
    AUTO_STRINGS strings approved = gates_values(&policy.gates, ASKS_SECTION, "approved");
    cr_assert(approved.count == 2 && strings_have(&approved, act) && strings_have(&approved, "reach a.test"));
}
