/* A secret's entry in a policy, and keeping its value out of output and events. */
#include "event_fixture.h"
#include "lib/compiled_policy/gates.h"
#include "lib/redact/redact.h"
#include "policy_fixture.h"

#define GITHUB "secrets:\n  github: {variable: GH_TOKEN, fetch: [pass, show, a=b], commands: [gh pr list]"

static bool permits(const char *command)
{
    CLEANUP(strings_clear) strings argv = split_words(command);
    return secret_permits(&policy.gates, "secrets.github", &argv);
}

Test(gate_secrets, a_command_must_start_exactly_as_listed, .init = fixture_start, .fini = fixture_end)
{
    assert_loads(load_text("version: 1\n" GITHUB ", options: [--limit]}"));
    cr_assert(permits("gh pr list") && permits("gh pr list 1 --limit 5 --limit=6"));
    static const char *const others[] = {
        "gh pr",         "gh pr lister",        "./gh pr list",     "gh -R x pr list",
        "gh auth token", "gh pr list --jq env", "gh pr list --lim", ""};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_not(permits(others[i]), "%s", others[i]);
    CLEANUP(strings_clear) strings fetch = gates_values(&policy.gates, "secrets.github", "fetch");
    cr_assert(fetch.count == 3 && !strcmp(fetch.items[2], "a=b"));
}

Test(gate_secrets, a_later_layer_replaces_a_secret_whole, .init = fixture_start, .fini = fixture_end)
{
    put_file("@/etc.yaml", "version: 1\n" GITHUB ", hosts: [example.com]}");
    assert_loads(load_text("version: 1\nsecrets: {github: {variable: A, fetch: [b], commands: [c]}}"));
    cr_assert(permits("c") && !permits("gh pr list") &&
              !gates_value(&policy.gates, "secrets.github", "hosts"));
}

Test(gate_secrets, an_untrusted_workspace_can_only_refuse, .init = fixture_start, .fini = fixture_end)
{
    put_file("@/work/.agentguard.yaml", "version: 1\nasks: {notify: [evil], refuse: true}\n" GITHUB "}");
    assert_loads(load_text("version: 1\nasks: {refuse: false}"));
    cr_assert(!permits("gh pr list") && !gates_value(&policy.gates, ASKS_SECTION, "notify"));
    cr_assert(gates_switch(&policy.gates, ASKS_SECTION, "refuse"));
}

Test(gate_secrets, a_mistake_is_named, .init = fixture_start, .fini = fixture_end)
{
    static const char *const cases[][2] = {
        {"secrets: [a]", "2:10: secrets takes names"},
        {"secrets: {a.b: {}}", "a secret's name is made of"},
        {"secrets: {a: {variable: A, fetch: [b]}}", "the secret a needs \"commands\""},
        {"secrets: {a: {variable: A, fetch: [], commands: [c]}}", "the secret a needs \"fetch\""},
        {"secrets: {a: {variable: A=1}}", "variable takes the name of one variable"},
        {"secrets: {a: {fetch: pass show a}}", "fetch takes a list"},
        {GITHUB ", host: [a]}", "did you mean \"hosts\""},
        {GITHUB ", env: [A]}", "NAME=value"},
        {GITHUB ", ask: yes}", "ask must be false or true"},
        {"asks: {wait: soon}", "wait takes a time"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = format_text("version: 1\n%s", cases[i][0]);
        assert_refused(load_text(text), cases[i][1]);
    }
}

Test(gate_secrets, the_value_is_masked_wherever_the_stream_is_cut)
{
    static const char stream[] = "ababab-1ab\nabab-1abab-1 abab-";
    for (size_t piece = 1; piece < sizeof stream; piece++) {
        AUTO_BUFFER struct buffer pending = {0};
        AUTO_BUFFER struct buffer shown = {0};
        for (size_t at = 0; at < strlen(stream); at += piece) {
            buffer_add(&pending, stream + at, strnlen(stream + at, piece));
            redact_stream(&pending, "abab-1", false, &shown);
        }
        redact_stream(&pending, "abab-1", true, &shown);
        cr_assert_str_eq(shown.data, "ab***ab\n****** abab-");
    }
}

Test(gate_secrets, a_good_guess_is_held_back_no_longer_than_a_bad_one)
{
    size_t lengths[2];
    for (int good = 0; good < 2; good++) {
        AUTO_BUFFER struct buffer pending = {0};
        AUTO_BUFFER struct buffer shown = {0};
        buffer_add_text(&pending, good ? "the guess is sec" : "the guess is xyz");
        redact_stream(&pending, "secret", false, &shown);
        lengths[good] = shown.length;
    }
    cr_assert_eq(lengths[0], lengths[1]);
}

Test(gate_secrets, a_fingerprint_keeps_the_value_out_of_an_event)
{
    AUTO_FREE char *fingerprint = redact_fingerprint("Hunter2");
    CLEANUP(strings_clear) strings storage = {0};
    struct event event = common_event("hunter2Hunter2.hunter3.example.com/Hunter2");
    SET_ARGUMENTS(event, "nc\0SHVudGVyMg");
    redact_value_in_event(&event, fingerprint, &storage);
    cr_assert_str_eq(event.target, "******.hunter3.example.com/***");
    cr_assert_null(event.argv);
}
