#include <criterion/criterion.h>

#include "client/options.h"

static const struct command COMMANDS[] = {
#define COMMAND(word, usage, summary, ...) {.name = #word, NULL, usage, summary, __VA_ARGS__},
#include "client/command_table.h"
};

static struct options options;
static struct error error;

static int parse(const char *line)
{
    static strings words;
    static char *argv[16];
    request_clear(&options.request);
    strings_clear(&words);
    words = split_words(line);
    memcpy(argv, words.items, words.count * sizeof *argv);
    const struct command *command = COMMANDS;
    while (strcmp(command->name, argv[0]) != 0)
        command++;
    return options_parse(command, (int)words.count, argv, &options, &error);
}

Test(options, a_command_keeps_its_own_options)
{
    cr_assert_eq(parse("run --read=a --host b.test --timeout 10m ls --json -q"), 0);
    cr_assert_eq(options.request.rules.count, 2);
    cr_assert_eq(options.request.rules.items[1].kind, NETWORK_ALLOW);
    cr_assert_eq(options.request.seconds, 600);
    cr_assert_eq(options.operand_count, 3);
    cr_assert_str_eq(options.operands[2], "-q");
    cr_assert_null(options.operands[3]);
    cr_assert_not(options.json || options.quiet);
}

Test(options, follow_operands_until_two_dashes)
{
    cr_assert_eq(parse("why exec -q git --json --name -h - -- --audit -- -h"), 0);
    cr_assert(options.json && options.quiet && !options.request.audit && !options.help);
    cr_assert_str_eq(options.name, "-h");
    const char *operands[] = {"exec", "git", "-", "--audit", "--", "-h"};
    cr_assert_eq(options.operand_count, COUNT_OF(operands));
    for (size_t index = 0; index < COUNT_OF(operands); index++)
        cr_assert_str_eq(options.operands[index], operands[index]);
}

Test(options, older_spellings_still_work)
{
    cr_assert_eq(parse("run -host a.test -audit --read=--odd ls"), 0);
    cr_assert(options.request.rules.count == 2 && options.request.audit && !options.help);
    cr_assert_eq(parse("log --sum --sand x --json --form ocsf"), 0);
    cr_assert(options.summary && options.format == FORMAT_OCSF && !options.json);
    cr_assert_str_eq(options.filter.sandbox, "x");
}

Test(options, a_mistake_is_named)
{
    static const char *const cases[][2] = {
        {"run --hots x ls", "unknown option --hots; did you mean --host?"},
        {"run --w x ls", "did you mean --workspace or --write?"},
        {"run --e x ls", "did you mean --expose or --env or --events?"},
        {"run --works=x ls", "did you mean --workspace?"},
        {"run --au ls", "did you mean --audit?"},
        {"run --time", "did you mean --timeout?"},
        {"run -a ls", "did you mean --audit?"},
        {"run --zebra ls", "--help lists them"},
        {"run -: ls", "unknown option -:"},
        {"log -j", "did you mean --json?"},
        {"log --s x", "did you mean --sandbox or --severity or --since or --summary?"},
        {"run --read -- ls", "--read needs a value"},
        {"run --read= ls", "--read needs a value"},
        {"run --read", "--read needs a value"},
        {"run --audit=no ls", "--audit takes no value"},
        {"run --timeout 0 ls", "--timeout 0: give a time such as 90s"},
        {"allow a --for 99999d", "--for 99999d: give a time"},
        {"run --backend x ls", "bpf-lsm or namespace"},
        {"run --backend any ls", "bpf-lsm or namespace"},
        {"run --user no-such-one ls", "no such user"},
        {"log --format xml", "not one of text, json, ocsf"},
        {"run --audit", "give a command"},
        {"stop a --read x", "stop takes no --read; use: agentguard stop NAME"},
        {"stop a b", "use: agentguard stop NAME"},
        {"check claude", "an agent with --profile"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        cr_assert_lt(parse(cases[index][0]), 0, "%s", cases[index][0]);
        cr_assert_not_null(strstr(error.text, cases[index][1]), "%s: %s", cases[index][0], error.text);
    }
}

Test(options, every_command_names_only_options_that_exist)
{
    for (size_t index = 0; index < COUNT_OF(COMMANDS); index++) {
        const char *lists[] = {COMMANDS[index].options, COMMANDS[index].unlisted ?: ""};
        for (size_t list = 0; list < COUNT_OF(lists); list++)
            for (const char *names = lists[list]; *names;)
                cr_assert_not_null(option_next(&names), "%s", COMMANDS[index].name);
    }
}
