#include <sys/stat.h>

#include "lib/compiled_policy/gates.h"
#include "lib/policy/read/load.h"
#include "lib/policy/read/loader.h"
#include "policy_fixture.h"

TestSuite(policy_reader, .init = fixture_start, .fini = fixture_end);

Test(policy_reader, reads_every_key)
{
    put_variable("AGENT_SOCK=/run/agent.sock");
    assert_loads(load_text("version: 1\n"
                           "mode: audit\n"
                           "files:\n"
                           "  read: [~/notes]\n"
                           "  write: [../shared-lib]\n"
                           "  protect: [infra/prod.tf]\n"
                           "  deny: [\"**/*.sqlite\", secrets/]\n"
                           "  expose: [~/.npmrc]\n"
                           "network:\n"
                           "  allow: [\"*.npmjs.org\", github.com:22]\n"
                           "  ask: [api.github.com]\n"
                           "  deny: [gist.github.com]\n"
                           "  sockets: [$AGENT_SOCK]\n"
                           "exec:\n"
                           "  expect: [~/bin]\n"
                           "  unexpected: deny\n"
                           "  flag: [nc]\n"
                           "  ask: [git push]\n"
                           "  deny: [npm publish, ./deploy.sh prod]\n"
                           "env:\n"
                           "  keep: [DATABASE_URL]\n"
                           "limits: {time: 1h30m, memory: 8G, processes: 4096, cpus: 0.5, upload: 50M}\n"
                           "tests: {allow: [read ~/notes], deny: [connect gist.github.com]}\n"));
    assert_rule(FILES_READ, "@/home/notes");
    assert_rule(FILES_WRITE, "@/shared-lib");
    assert_rule(FILES_PROTECT, "@/work/infra/prod.tf");
    assert_rule(FILES_DENY, "@/work/**/*.sqlite");
    assert_rule(FILES_EXPOSE, "@/home/.npmrc");
    assert_rule(NETWORK_ALLOW, "github.com:22");
    assert_rule(NETWORK_ASK, "api.github.com");
    assert_rule(NETWORK_DENY, "gist.github.com");
    assert_rule(NETWORK_SOCKET, "/run/agent.sock");
    assert_rule(EXEC_EXPECT, "@/home/bin");
    assert_rule(EXEC_FLAG, "nc");
    assert_rule(EXEC_ASK, "git push");
    assert_rule(EXEC_DENY, "@/work/deploy.sh prod");
    assert_rule(ENV_KEEP, "DATABASE_URL");
    cr_assert_str_eq(find_rule(FILES_DENY, "@/work/secrets")->origin, placed("@/p.yaml:7"));
    cr_assert(policy.audit);
    cr_assert_eq(policy.unexpected, UNEXPECTED_DENY);
    struct limits limits = {5400, 8ULL << 30, 4096, 500, 50 << 20};
    cr_assert_arr_eq(&policy.limits, &limits, sizeof limits);
    cr_assert_eq(policy.tests.count, 2);
    cr_assert_str_eq(policy.tests.items[1].target, "gist.github.com");
    cr_assert_not(policy.tests.items[1].allowed);
}

Test(policy_reader, reads_files_as_people_save_them)
{
    static const char *const FORMS[] = {
        "\357\273\277files:\r\n  deny:\r\n    - a b\r\n",
        "---\nfiles:\n    deny:\n    - 'a b'   # why\n    read:\n...\n",
        "{\"files\": {\n\t\"deny\": [\"a b\"]}}",
        "files: {deny: [./a b/,],}\n---\n",
        "files:\r  deny: [a b]\r",
        "files:\n  protect: &both [a b]\n  deny: *both\nnetwork:\n",
    };
    for (size_t index = 0; index < COUNT_OF(FORMS); index++) {
        assert_loads(load_text(FORMS[index]));
        assert_rule(FILES_DENY, "@/work/a b");
    }
}

Test(policy_reader, a_switch_may_have_any_spelling_that_yaml_gives_it)
{
    assert_loads(load_text("asks: {refuse: True}\nsecrets:\n"
                           "  a: {variable: A, fetch: [a], commands: [a], ask: TRUE}\n"
                           "  b: {variable: B, fetch: [b], commands: [b], ask: False}\n"));
    cr_assert(gates_switch(&policy.gates, ASKS_SECTION, "refuse"));
    cr_assert(gates_switch(&policy.gates, "secrets.a", "ask"));
    cr_assert_not(gates_switch(&policy.gates, "secrets.b", "ask"));
}

Test(policy_reader, names_the_place_and_the_fix)
{
    static const char *const CASES[][3] = {
        {"", "1:1", "empty"},
        {"# nothing\n", "1:1", "empty"},
        {"version: 2\n", "1:10", "version: 1"},
        {"netwrok: {}\n", "1:1", "did you mean \"network\""},
        {"files:\n  raed: [a]\n", "2:3", "did you mean \"read\""},
        {"files:\n  temp: [a]\n", "2:3", "unknown key"},
        {"files:\nread: [a]\n", "2:1", "under files"},
        {"files:\n  network: {}\n", "2:3", "start of its line"},
        {"files:\n  deny: [a]\n  deny: [b]\n", "3:3", "line 2"},
        {"files:\n\tdeny: [a]\n", "2:1", "tab"},
        {"files:\n  deny: a\n", "2:9", "deny: [a]"},
        {"files: [a]\n", "1:8", "read, write"},
        {"files:\n  deny:\n    - a\n      b\n", "3:7", "next line"},
        {"files:\n  deny:\n    -\n", "3:6", "empty item"},
        {"files:\n  deny: [\"a]\n", "2:10", "never closed"},
        {"files:\n  deny: [\u201ca\u201d]\n", "2:10", "curly quote"},
        {"files:\n  deny: [\"a{b\"]\n", "2:10", "braces"},
        {"files:\n  deny: [\"*/../b\"]\n", "2:10", "wildcard"},
        {"files:\n  deny: [\"!a\"]\n", "2:10", "negated"},
        {"files:\n  deny:\n    - !a\n", "3:7", "negated"},
        {"files:\n  deny: [~ada/x]\n", "2:10", "only ~/"},
        {"files:\n  deny: [\"a\\0b\"]\n", "2:10", "NUL"},
        {"files:\n  deny: [caf\xe9]\n", "2:", "UTF-8"},
        {"files:\n  deny:\n    - **/*.db\n", "3:7", "needs quotes"},
        {"network:\n  allow: [*.example.com]\n", "2:11", "needs quotes"},
        {"network:\n  allow:\n    - https://example.com/x\n", "3:7", "URL"},
        {"network:\n  allow:\n    - localhost: 80\n", "3:7", "space after a colon"},
        {"```yaml\nversion: 1\n```\n", "1:1", "Markdown"},
        {"version:\u00a01\nmode: audit\n", "1:1", "no-break space"},
        {"mode: strict\n", "1:7", "enforce or audit"},
        {"limits: {time: soon}\n", "1:16", "2h"},
        {"limits: {memory: 0}\n", "1:18", "above zero"},
        {"env: {keep: [A=b]}\n", "1:14", "no value"},
        {"extends: [cluade]\n", "1:11", "did you mean \"claude\""},
        {"extends: [./gone.yaml]\n", "1:11", "No such file"},
        {"extends: [./p.yaml]\n", "1:11", "extends itself"},
        {"tests: {allow: [open a]}\n", "1:17", "read, write, connect or exec"},
        {"version: 1\n---\nversion: 1\n", "3:1", "one document"},
        {"files: &a {read: *a}\n", "1:18", "needs quotes"},
        {"\"\\e[2J\": 1\n", "1:1", "\\x1b[2J"},
        {"[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]", "1:17", "deep"},
    };
    for (size_t index = 0; index < COUNT_OF(CASES); index++) {
        AUTO_FREE char *place = format_text("@/p.yaml:%s", CASES[index][1]);
        assert_refused(load_text(CASES[index][0]), place);
        assert_refused(-1, CASES[index][2]);
    }
}

Test(policy_reader, refuses_what_is_too_large_or_no_file)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "files:\n deny:\n");
    for (int index = 0; index < POLICY_RULES_MAX; index++)
        buffer_add_text(&text, " - a\n");
    assert_refused(load_text(text.data), "at most 16384 rules");
    cr_assert_eq(truncate(placed("@/p.yaml"), DOCUMENT_BYTES_MAX + 1), 0);
    assert_refused(load(), "at most 1048576 bytes");
    cr_assert_eq(unlink(placed("@/p.yaml")), 0);
    assert_refused(load(), "@/p.yaml: No such file");
    cr_assert_eq(mkfifo(placed("@/p.yaml"), 0600), 0);
    assert_refused(load(), "regular file");
}

Test(policy_reader, substitutes_values_as_plain_names)
{
    put_variable("ODD=/a*b/{c,d}");
    put_variable("WORKSPACE=/elsewhere");
    assert_loads(load_text("files:\n"
                           "  read:\n"
                           "    - $ODD/*.txt\n"
                           "    - ${UNSET:-~/fallback}/x\n"
                           "    - $WORKSPACE/own\n"
                           "    - cost\\$ODD\n"
                           "    - $UNSET/x\n"
                           "    - ~\n"
                           "  deny: [routes/$id.tsx]\n"));
    assert_rule(FILES_READ, "/a\\*b/\\{c\\,d\\}/*.txt");
    assert_rule(FILES_READ, "@/home/fallback/x");
    assert_rule(FILES_READ, "@/work/own");
    assert_rule(FILES_READ, "@/work/cost$ODD");
    assert_rule(FILES_READ, "@/home");
    assert_no_rule(FILES_READ, "/x");
    cr_assert(has_notice("@/p.yaml:7: $UNSET is not set"));
    assert_rule(FILES_DENY, "@/work/routes/$id.tsx");
}

Test(policy_reader, loads_each_profile)
{
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++) {
        if (builtin->class == BUILTIN_DEFAULTS)
            continue;
        strings_clear(&request.profiles);
        vector_push(&request.profiles, copy_text(builtin->name));
        assert_loads(load());
        cr_assert(strings_have(&policy.profiles, builtin->name));
        cr_assert_eq(policy.notices.count, 0);
    }
}
