#include "lib/compiled_policy/commands_query.h"

#include "lib/compiled_policy/files_query.h"

#define SHEBANG_BYTES 256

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
    struct command_scan command = command_of(&rules, argv);
    command_judge(&command, command_key(basename(program)), command_marked_program(command.owner, mark));
    return command.unreadable ? UNCHECKED_EXEC_DENIED
                              : command_decide(command.match.action, command.match.rule, audit);
}

struct program_facts program_facts_of(struct blob files, const struct file_state *state, bool owned,
                                      const char *path)
{
    const struct file_header *header = files_header(files);
    uint32_t by_name = files_walk(files, files_root(files, PSEUDO_DEVICE(ROOT_PROGRAMS)), basename(path));
    return (struct program_facts){tool_rule_of(state, files_state(files, by_name)),
                                  state->flags,
                                  file_rights(state, owned),
                                  header->audit,
                                  header->unexpected,
                                  header->unexpected_firm};
}

struct decision program_decide(const struct compiled_policy *compiled, const struct file_state *state,
                               bool owned, const char *path, char *const argv[])
{
    struct program_facts facts = program_facts_of(compiled->files, state, owned, path);
    return exec_decide(&facts, commands_decide(compiled->commands, compiled->audit, path,
                                               command_mark_of(state), argv ?: (char *[]){NULL}));
}

char *read_shebang(const char *path)
{
    char start[SHEBANG_BYTES + 1] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read(fd, start, SHEBANG_BYTES) < 2 || strncmp(start, "#!", 2) != 0)
        return NULL;
    const char *line = start + 2 + strspn(start + 2, " \t");
    return format_text("%.*s", (int)strcspn(line, "\n"), line);
}

char *interpreter_of(const char *shebang)
{
    return shebang && *shebang ? format_text("%.*s", (int)strcspn(shebang, " \t"), shebang) : NULL;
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
    struct command_scan command = {.owner = (uintptr_t)&table, .address = (uintptr_t)text};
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
