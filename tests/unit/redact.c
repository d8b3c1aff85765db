/* A token in a command line or a URL does not reach the log, and what is no secret stays readable. */
#include "lib/redact/redact.h"
#include "event_fixture.h"
#include "lib/events/token_prefixes.h"

/* In a case, | parts arguments, and what lies between « and » must be hidden. */
static void check(const char *pattern)
{
    AUTO_BUFFER struct buffer argv = {0};
    AUTO_BUFFER struct buffer expected = {0};
    bool hidden = false;
    for (const char *at = pattern; *at; at++) {
        if (*at == "«"[0]) {
            hidden = *++at == "«"[1];
            buffer_add_text(&expected, hidden ? REDACTED : "");
            continue;
        }
        buffer_add(&argv, *at == '|' ? "" : at, 1);
        buffer_add(&expected, at, !hidden);
    }
    AUTO_BUFFER struct buffer redacted = {0};
    redact_arguments(argv.data, argv.length + 1, &redacted);
    for (size_t i = 0; i + 1 < redacted.length; i++)
        redacted.data[i] = redacted.data[i] ?: '|';
    cr_expect_str_eq(redacted.data, expected.data, "got %s, not %s", redacted.data, expected.data);
}

Test(redact, secrets_are_hidden)
{
    static const char *const cases[] = {
        "git|clone|https://«ada:hunter2»@example.com/a.git",
        "git|clone|https://«sometoken»@example.com/a.git",
        "psql|postgres://«ada:a/b@c»@db.example.com:5432/app",
        "curl|https://example.com/a?page=2&access_token=«abc»&x=1",
        "curl|https://example.com/a?X-Amz-Signature=«0123abcd»",
        "curl|https://example.com/cb?code=«abc»#top",
        "curl|-H|Authorization: «Bearer abc»|https://example.com",
        "curl|-Hx-api-key:«abc»",
        "curl|--header=Cookie: «a=b; c=d»",
        "curl|-u|ada:«hunter2»|https://example.com",
        "curl|-uada:«hunter2»",
        "curl|-d|{\"user\":\"ada\",\"password\": \"«a b»\"}",
        "tool|--token|«abc def»|--verbose",
        "tool|--api-key=«abc def»|file",
        "tool|--clientSecret|«abc»",
        "env|AWS_SECRET_ACCESS_KEY=«abc/def»|PGPASSWORD=«x»|MYSQL_PWD=«y»|aws",
        "bash|-c|export GITHUB_TOKEN=«abc» && make",
        "bash|-c|TOKEN='«a b»' make; curl -H \"Authorization: «token abc»\" x",
        "mysql|-uroot|-p«hunter2»|app",
        "docker|login|-p|«hunter2»",
        "sshpass|-p|«hunter2»|ssh|-p|22|host",
        "npm|config|set|//registry.example.com/:_authToken|«abc»",
        "echo|ghp_«dummydummydummy»|sk-ant-«api03-dummy»|AKIA«DUMMYDUMMYDUMMY1»",
        "echo|eyJ«hbGciOiJub25lIn0.eyJhIjoxfQ.x»",
        "tool|«q7Lm2Xv9Rt4Kp8Wz3Nc6Yb1H»",
        "echo|-----BEGIN OPENSSH PRIVATE KEY-----«\nabc\n-----END OPENSSH PRIVATE KEY-----»",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i]);
}

Test(redact, ordinary_commands_are_left_alone)
{
    static const char *const cases[] = {
        "git|checkout|3f786850e387550fdab836ed7e6dc881de23001b",
        "git|push|-u|origin|main",
        "git|clone|ssh://git@example.com/a.git|git@example.com:a/b.git",
        "git|commit|--author=Ada <ada@example.com>|-m|Fix the tokenizer",
        "curl|https://example.com:8443/@scope/a?page=2|http://[::1]:80/a@b",
        "docker|run|-u|1000:1000|-p|80:80|image",
        "docker|login|--password-stdin|registry",
        "tool|--token-file|/run/token|--keyboard|us|--no-auth|x",
        "env|npm_config_registry=x|PWD=/home/ada|SSH_AUTH_SOCK=/tmp/a|make",
        "java|AbstractSingletonProxyFactoryBean2Test",
        "mkdir|-p|src/tokens",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check(cases[i]);
}

Test(redact, every_text_of_an_event_is_redacted_but_a_path_stays_a_path)
{
    struct event event = common_event("/tmp/token=1/ghp_dummydummydummy");
    event.detail = "remote.a.url is https://ada:hunter2@example.com";
    event.exe = event.cwd = event.interpreter = "/tmp/ghp_dummydummydummy/x";
    AUTO_BUFFER struct buffer storage = {0};
    redact_event(&event, &storage);
    cr_assert_str_eq(event.target, "/tmp/token=1/ghp_***");
    cr_assert_str_eq(event.detail, "remote.a.url is https://***@example.com");
    cr_assert_str_eq(event.exe, "/tmp/ghp_***/x");
    cr_assert_str_eq(event.cwd, event.exe);
    cr_assert_str_eq(event.interpreter, event.exe);
    cr_assert_null(event.argv);
}

Test(redact, redaction_keeps_the_number_of_arguments)
{
    char text[24];
    for (unsigned seed = 4, round = 0; round < 3000; round++) {
        AUTO_BUFFER struct buffer argv = {0};
        for (int word = 0; word < 5; word++) {
            hostile_text(&seed, text, sizeof text);
            buffer_add(&argv, text, strlen(text) + 1);
        }
        AUTO_FREE char *exact = memcpy(allocate(argv.length, 1), argv.data, argv.length);
        AUTO_BUFFER struct buffer redacted = {0};
        redact_arguments(exact, argv.length, &redacted);
        size_t words = 0;
        for (size_t i = 0; i < redacted.length; i++)
            words += !redacted.data[i];
        cr_assert_eq(words, 5, "round %u", round);
    }
}

Test(redact, an_event_that_is_spared_the_worker_would_not_have_changed)
{
    static const char *const parts[] = {"/",
                                        "ghp_",
                                        "sk-",
                                        "AKIA",
                                        "://",
                                        ":",
                                        "@",
                                        "=",
                                        " ",
                                        "token",
                                        "-p",
                                        "main",
                                        "Bearer",
                                        "?",
                                        "mysql ",
                                        ".",
                                        "aB3xK9mQ2zR7wT5y"};
    unsigned seed = 1;
    int spared = 0, changed = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0}, storage = {0};
        for (int count = 1 + rand_r(&seed) % 6; count; count--)
            buffer_add_text(&text, parts[rand_r(&seed) % COUNT_OF(parts)]);
        struct event event = {.kind = rand_r(&seed) % KIND_COUNT, .target = "/a", .exe = "/b"};
        const char **fields[] = {&event.target, &event.exe, &event.detail, &event.interpreter, &event.cwd};
        const char **field = fields[rand_r(&seed) % COUNT_OF(fields)];
        *field = text.data;
        bool may = event_may_hold_secret(&event);
        redact_event(&event, &storage);
        cr_assert(may || strcmp(*field, text.data) == 0, "%s", text.data);
        spared += !may;
        changed += strcmp(*field, text.data) != 0;
    }
    cr_assert(spared > 1000 && changed > 100, "%d, %d", spared, changed);
}
