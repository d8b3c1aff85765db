/* Compiles a policy's rules on commands to the table that the kernel uses. */
#include "lib/compiled_policy/commands_query.h"
#include "lib/policy/compile/tables.h"

/* A longer word after one dash is a name, as in -auto-approve. */
#define LETTERS_MAX 3

static const char *const INTERPRETERS[] = {"sh",     "bash",   "dash",    "zsh",  "node",
                                           "nodejs", "python", "python3", "ruby", "perl"};
/* Many commands are links to one of these, which then goes by the name that it was called by. */
#define DISPATCHERS WORDS("busybox", "toybox", "coreutils", "snap", "rustup", "mise", "volta-shim")
static const char *const GIT_VALUED[] = {"-C",          "-c",           "--git-dir",      "--work-tree",
                                         "--namespace", "--config-env", "--super-prefix", "--attr-source"};
_Static_assert(COUNT_OF(GIT_VALUED) <= RULE_VALUED, "");

typedef VECTOR(struct command_rule) command_rules;

static void add_entry(command_rules *table, __u64 program, struct command_rule rule)
{
    rule.program = program;
    rule.number = 0;
    vector_foreach (other, table)
        rule.number += other->program == program;
    vector_push(table, rule);
}

/* Reads the words after the program's. */
static bool read_words(char *const words[], struct command_rule *rule)
{
    struct command_scan command = command_of(NULL, words + 1);
    size_t options = 0;
    for (size_t i = 1; command_read_word(&command); i++) {
        const struct command_word *word = &command.word;
        if (word->letters && strlen(words[i]) <= 1 + LETTERS_MAX)
            rule->letters |= word->letters;
        else if (word->form != WORD_OPERAND && options < RULE_OPTIONS)
            rule->options[options++] = word->whole;
        else if (word->form == WORD_OPERAND && rule->operand_count < RULE_OPERANDS)
            rule->operands[rule->operand_count++] = word->whole;
        else
            return false;
    }
    return !command.unreadable;
}

static void add_other_spellings(command_rules *table, char *const words[], __u64 real,
                                struct command_rule rule)
{
    if (!rule.operand_count || command_key(words[1]) != rule.operands[0])
        return;
    const char *name = basename(words[0]);
    const char *subcommand = words[1];
    /* npm takes any abbreviation, but `un` is its own short name for uninstall. */
    for (size_t length = 2; !strcmp(name, "npm") && length < strlen(subcommand); length++) {
        struct command_rule shorter = rule;
        AUTO_FREE char *abbreviation = format_text("%.*s", (int)length, subcommand);
        shorter.operands[0] = command_key(abbreviation);
        if (shorter.operands[0] != command_key("un"))
            add_entry(table, name == words[0] ? command_key(name) : real, shorter);
    }
    /* git-push is git push. */
    AUTO_FREE char *dashed = format_text("%s-%s", name, subcommand);
    memmove(rule.operands, rule.operands + 1, sizeof rule.operands - sizeof *rule.operands);
    rule.operands[--rule.operand_count] = 0;
    rule.valued[0] = 0;
    if (name == words[0])
        add_entry(table, command_key(dashed), rule);
}

static void add_entries(command_rules *table, const char *real, char *const words[], struct command_rule rule)
{
    const char *name = basename(words[0]);
    bool is_path = name != words[0];
    for (size_t i = 0; !strcmp(name, "git") && i < COUNT_OF(GIT_VALUED); i++)
        rule.valued[i] = command_key(GIT_VALUED[i]);

    __u64 real_key = command_key(real ?: words[0]);
    bool is_link = real && strcmp(basename(real), name) != 0;
    if (is_link && words_have(DISPATCHERS, basename(real))) {
        add_entry(table, command_key(name), rule);
    } else {
        add_entry(table, is_path ? KEY_OF_SCRIPT(command_key(name)) : command_key(name), rule);
        if (is_path || is_link)
            add_entry(table, real_key, rule);
    }
    if (is_path || real)
        add_entry(table, KEY_OF_MARK(rule.index),
                  (struct command_rule){.action = COMMAND_ALIAS, .operands = {real_key}});
    add_other_spellings(table, words, real_key, rule);
}

static int add_rule(command_rules *table, const struct policy *policy, uint32_t index, bool *reads_words,
                    struct error *error)
{
    const struct rule *source = &policy->rules.items[index];
    AUTO_STRINGS strings words = split_words(source->text);
    bool flags_program = source->kind == EXEC_FLAG && words.count == 1;
    vector_push(&words, NULL);
    struct command_rule rule = {.index = index,
                                .action = source->kind == EXEC_ASK ? COMMAND_ASK : COMMAND_FLAG};
    if (source->kind == EXEC_DENY)
        rule.action = source->firm ? COMMAND_FIRM_DENY : COMMAND_DENY;
    if (!read_words(words.items, &rule))
        return fail(error, E2BIG, "%s: a rule on a command may have at most %d operands and %d long options",
                    source->origin, RULE_OPERANDS, RULE_OPTIONS);
    /* The file automaton flags whole programs, but sees only the file of a multi-call one. */
    if (!flags_program)
        add_entries(table, source->program, words.items, rule);
    else if (!strchr(words.items[0], '/'))
        add_entry(table, KEY_OF_APPLET(command_key(words.items[0])), rule);
    *reads_words |= !flags_program;
    if (table->count > COMMAND_RULES_MAX - COUNT_OF(INTERPRETERS) - MULTICALL_PROGRAMS)
        return fail(error, E2BIG, "%s: too many rules on commands; about %d fit", source->origin,
                    COMMAND_RULES_MAX / 4);
    return 0;
}

static int add_rules(command_rules *rules, const struct policy *policy, struct error *error)
{
    bool reads_words = false;
    for (uint32_t index = 0; index < policy->rules.count; index++)
        if (rule_names_command(policy->rules.items[index].kind))
            TRY(add_rule(rules, policy, index, &reads_words, error));
    for (size_t i = 0; rules->count && i < MULTICALL_PROGRAMS; i++)
        add_entry(rules, multicall_rule(i).program, multicall_rule(i));
    for (size_t i = 0; reads_words && i < COUNT_OF(INTERPRETERS); i++)
        add_entry(rules, command_key(INTERPRETERS[i]), (struct command_rule){.action = COMMAND_INTERPRETER});
    vector_foreach (rule, rules)
        if (rule->number >= PROGRAM_RULES_MAX)
            return fail(error, E2BIG, "%s: one program may have at most %d rules",
                        policy->rules.items[rule->index].origin, PROGRAM_RULES_MAX);
    return 0;
}

int commands_compile(const struct policy *policy, struct blob *table, struct error *error)
{
    command_rules rules = {0};
    int result = add_rules(&rules, policy, error);
    if (result < 0)
        free(rules.items);
    else
        *table = (struct blob){rules.items, rules.count * sizeof *rules.items};
    return result;
}
