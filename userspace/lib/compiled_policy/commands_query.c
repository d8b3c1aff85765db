#include "lib/compiled_policy/commands_query.h"

#include "decide_exec.h"

uint64_t command_key(const char *word)
{
    uint64_t hash = WORD_SEED;
    for (; *word; word++)
        hash = word_hash_step(hash, (__u8)*word);
    return hash;
}

struct command_rule multicall_rule(size_t which)
{
    /* A dynamic loader is one too. */
    static const char *const NAMES[MULTICALL_PROGRAMS] = {"busybox",
                                                          "busybox.static",
                                                          "toybox",
                                                          "coreutils",
                                                          "ld.so",
                                                          "ld-linux-x86-64.so.2",
                                                          "ld-linux-aarch64.so.1"};
    return (struct command_rule){.program = command_key(NAMES[which]),
                                 .options = {command_key("--coreutils-prog")},
                                 .action = COMMAND_MULTICALL};
}

struct decision commands_decide(struct blob table, bool audit, const char *program, uint32_t mark,
                                char *const argv[])
{
    const struct command_table rules = {table.data, table.size / sizeof(struct command_rule)};
    struct command command = command_of(&rules, argv);
    command_judge(&command, command_key(basename(program)), command_marked_program(command.owner, mark));
    return command_decide(&command, audit);
}

const char *commands_applet(const char *program, struct blob arguments)
{
    const char *text = arguments.data;
    if (!arguments.size || text[arguments.size - 1])
        return NULL;
    struct command_rule rules[MULTICALL_PROGRAMS];
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i] = multicall_rule(i);
    const struct command_table table = {rules, COUNT_OF(rules)};
    struct command command = {.owner = (uintptr_t)&table, .address = (uintptr_t)text};
    uint64_t key = command_key(basename(program));
    if (!command_rule_at(command.owner, key, 0))
        return NULL;
    for (size_t at = 0; at < arguments.size; at++)
        command.count += !text[at];
    command_judge(&command, key, 0);
    for (uint32_t word = 1; word < command.applet; word++)
        text += strlen(text) + 1;
    const char *value = *text == '-' ? strchr(text, '=') : NULL;
    return command.applet ? basename(value ? value + 1 : text) : NULL;
}
