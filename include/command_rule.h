/*
 * Rules on commands, and the matching that the kernel, the namespace back end and `why` all run.
 *
 * A rule's operands must be the command's first operands, and its options may be anywhere. Nothing says
 * which options take a value, so both readings are followed, unless the rule knows the program's syntax.
 *
 * A command may have megabytes of words, so they are never stored. Each rule reads them where they lie, one
 * at a time, until it knows its answer.
 */
#pragma once

#include "decide_exec.h"

/* More than the kernel gives to any program. */
#define COMMAND_BYTES_MAX (8 << 20)
#define COMMAND_CHUNK_BYTES 256
/* As in `ld.so /bin/busybox sh deploy`. */
#define COMMAND_NESTING_MAX 4
#define RULE_OPERANDS 6
#define RULE_OPTIONS 4
#define RULE_VALUED 8
#define PROGRAM_RULES_MAX 256
#define COMMAND_RULES_MAX 4096

enum word_form {
    WORD_OPERAND,
    WORD_OPTION,
    WORD_CLOSED_OPTION, /* it cannot take the next word: --name=value, or +toolchain */
    WORD_END_OF_OPTIONS,
    AFTER_VALUED, /* no word has it: in `after`, an option that is known to take the next word */
};

/* Hashes of parts of one word. */
struct command_word {
    __u64 whole;
    __u64 name;    /* up to any = */
    __u64 base;    /* after the last slash, or an option's value */
    __u64 letters; /* of -abc, a bit for each */
    __u64 form;
};

struct command_rule {
    __u64 program; /* the hash of a name, or one of the keys below */
    __u64 operands[RULE_OPERANDS];
    __u64 options[RULE_OPTIONS];
    __u64 letters;
    __u64 valued[RULE_VALUED]; /* if any are set, the only options before the subcommand that take a value */
    __u32 index;               /* into the policy's rules */
    __u16 number;              /* among the rules of its program, from zero */
    __u8 operand_count;
    __u8 action;
};

/* For the program that the file automaton marks with this rule. */
#define KEY_OF_MARK(rule) hash_word(1, rule)
/* For a name that counts only when it is given to an interpreter. */
#define KEY_OF_SCRIPT(name) hash_word(2, name)
/* For a name that counts only when a multi-call program acts under it. */
#define KEY_OF_APPLET(name) hash_word(3, name)

/* Between two words. */
struct command_position {
    __u32 words; /* before it */
    __u32 bytes; /* of those, each with its NUL */
};

struct command_match {
    __u32 rule;
    __u32 action;
    struct command_position arguments; /* after the word that names the program */
};

struct command_scan {
    __u64 owner;   /* tells command_rule_at whose rules to use */
    __u64 address; /* of the pointers to the words, or else of the words, one after another */
    __u32 width;   /* of a pointer; zero if there are none */
    __u32 count;   /* of words */
    __u32 renamed; /* the first word is not the name that the program was called by */

    struct command_match match;
    __u32 unreadable;
    __u32 applet; /* the number, from one, of the word that names what a multi-call program acts as */

    /* The state of the loops. In the kernel, this keeps it out of the verifier's sight. */
    __u64 key;
    __u64 letters;
    __u64 text;     /* where `word` lies */
    __u64 selector; /* a multi-call program's option */
    struct command_position arguments;
    struct command_position at;
    __u32 role;    /* COMMAND_INTERPRETER or COMMAND_MULTICALL, if the program is one */
    __u32 reached; /* bit N: some reading has matched N operands */
    __u32 options; /* a bit for each that is still missing */
    __u32 after;   /* the form of the word before */
    struct command_word word;
    struct command_rule rule;
    char chunk[COMMAND_CHUNK_BYTES + 1];
};

/* Each side says where the rules are. NULL past the program's last. */
SHARED_FUNCTION const struct command_rule *command_rule_at(__u64 owner, __u64 program, __u32 number);
/* Each side also says how memory is read. Both are false if it cannot be. Text is cut to fit its NUL. */
SHARED_FUNCTION bool command_read_pointer(__u64 *pointer, __u32 width, __u64 address);
SHARED_FUNCTION bool command_read_text(char *text, __u32 size, __u64 address);

#ifdef __bpf__
/* The kernel verifies a global function once, however often it is called. */
#define COMMAND_STEP __attribute__((noinline))
#define command_loop(times, step, command) bpf_loop(times, step, &(command), 0)
#else
#include <string.h>

#define COMMAND_STEP static inline
#define command_loop(times, step, command)                                                                   \
    for (__u32 turn = 0; turn < (times) && !step(turn, &(command)); turn++)                                  \
    continue

SHARED_FUNCTION bool command_read_pointer(__u64 *pointer, __u32 width, __u64 address)
{
    (void)width;
    *pointer = (__u64) * (char *const *)address;
    return true;
}

SHARED_FUNCTION bool command_read_text(char *text, __u32 size, __u64 address)
{
    *(char *)mempcpy(text, (const char *)address, strnlen((const char *)address, size - 1)) = '\0';
    return true;
}

/* The owner is the address of one of these. */
struct command_table {
    const struct command_rule *rules;
    __u64 count;
};

SHARED_FUNCTION const struct command_rule *command_rule_at(__u64 owner, __u64 program, __u32 number)
{
    const struct command_table *table = (const struct command_table *)owner;
    for (__u64 i = 0; i < table->count; i++)
        if (table->rules[i].program == program && table->rules[i].number == number)
            return &table->rules[i];
    return 0;
}

/* `words` ends with NULL. */
SHARED_FUNCTION struct command_scan command_of(const struct command_table *rules, char *const words[])
{
    struct command_scan command = {.owner = (__u64)rules, .address = (__u64)words, .width = sizeof *words};
    while (words[command.count])
        command.count++;
    return command;
}
#endif

#define WORD_SEED 0xcbf29ce484222325ULL

SHARED_FUNCTION __u64 word_hash_step(__u64 hash, __u8 byte)
{
    return (hash ^ byte) * 0x100000001b3ULL;
}

SHARED_FUNCTION __u64 letter_bit(__u8 byte)
{
    return (__u8)((byte | 0x20) - 'a') < 26 ? 1ULL << (byte & 63) : 0;
}

/* Among a word's letters while it is read. */
#define NOT_A_LETTER 1
#define SPACE_IN_OPERAND (1ULL << 63)

SHARED_FUNCTION enum word_form form_of(const char *text)
{
    if (text[0] == '-' && text[1])
        return text[1] == '-' && !text[2] ? WORD_END_OF_OPTIONS : WORD_OPTION;
    return text[0] == '+' ? WORD_CLOSED_OPTION : WORD_OPERAND;
}

static inline long read_word_byte(__u32 at, struct command_scan **context)
{
    struct command_scan *command = *context;
    struct command_word *word = &command->word;
    if (at % COMMAND_CHUNK_BYTES == 0 &&
        (command->at.bytes > COMMAND_BYTES_MAX ||
         !command_read_text(command->chunk, sizeof command->chunk, command->text + at))) {
        command->unreadable = 1;
        return 1;
    }
    if (!at)
        word->form = form_of(command->chunk);
    command->at.bytes++;
    __u8 byte = command->chunk[at % COMMAND_CHUNK_BYTES];
    if (!byte)
        return 1;
    bool starts_value = byte == '=' && word->form == WORD_OPTION;
    if (starts_value) {
        word->name = word->whole;
        word->form = WORD_CLOSED_OPTION;
    }
    word->whole = word_hash_step(word->whole, byte);
    word->base = byte == '/' || starts_value ? WORD_SEED : word_hash_step(word->base, byte);
    if (at && word->form)
        word->letters |= letter_bit(byte) ?: NOT_A_LETTER;
    else if (byte == ' ')
        word->letters |= SPACE_IN_OPERAND;
    return 0;
}

/* Sets `word` to the one that follows `at`, and moves that on. False if there is none. */
COMMAND_STEP int command_read_word(struct command_scan *command)
{
    if (!command || command->at.words >= command->count || command->unreadable)
        return 0;
    struct command_word *word = &command->word;
    command->text = command->width ? 0 : command->address + command->at.bytes;
    if (command->width && command->address &&
        !command_read_pointer(&command->text, command->width,
                              command->address + (__u64)command->at.words * command->width))
        command->unreadable = 1;
    /* The kernel counts an empty word for a program that is given none. */
    if (!command->text)
        return 0;
    *word = (struct command_word){.whole = WORD_SEED, .base = WORD_SEED};
    command_loop(COMMAND_BYTES_MAX, read_word_byte, command);
    /* A script that is given as a word has no base name. */
    if (word->letters & SPACE_IN_OPERAND && command->at.words)
        word->base = 0;
    if (word->letters & (NOT_A_LETTER | SPACE_IN_OPERAND) || word->form != WORD_OPTION)
        word->letters = 0;
    command->at.words++;
    return !command->unreadable;
}

SHARED_FUNCTION void match_option(struct command_scan *command, const struct command_word *word)
{
    const struct command_rule *rule = &command->rule;
    command->letters &= ~word->letters;
    for (__u32 i = 0; i < RULE_OPTIONS; i++)
        if (rule->options[i] == word->whole || rule->options[i] == word->name)
            command->options &= ~(1U << i);
    command->after = word->form;
    if (command->reached != 1 || !rule->valued[0] || word->form != WORD_OPTION)
        return;
    command->after = WORD_CLOSED_OPTION;
    for (__u32 i = 0; i < RULE_VALUED; i++)
        if (rule->valued[i] == word->whole)
            command->after = AFTER_VALUED;
}

SHARED_FUNCTION void match_operand(struct command_scan *command, const struct command_word *word)
{
    const struct command_rule *rule = &command->rule;
    __u32 reached = command->reached;
    __u32 next = command->after == WORD_OPTION ? reached : reached & 1U << rule->operand_count;
    for (__u32 i = 0; i < RULE_OPERANDS; i++)
        if (rule->operands[i] == word->whole)
            next |= (reached & 1U << i) << 1;
    command->reached = next;
    if (command->after != WORD_END_OF_OPTIONS)
        command->after = WORD_OPERAND;
}

SHARED_FUNCTION bool is_matched(const struct command_scan *command)
{
    return command->reached >> command->rule.operand_count && !command->letters && !command->options;
}

static inline long match_word(__u32 step, struct command_scan **context)
{
    (void)step;
    struct command_scan *command = *context;
    if (!command->reached || is_matched(command) || !command_read_word(command))
        return 1;
    const struct command_word *word = &command->word;
    if (command->after == AFTER_VALUED)
        command->after = WORD_OPERAND;
    else if (word->form == WORD_OPERAND || command->after == WORD_END_OF_OPTIONS)
        match_operand(command, word);
    else
        match_option(command, word);
    return 0;
}

SHARED_FUNCTION bool command_matches_rule(struct command_scan *command)
{
    const struct command_rule *rule = &command->rule;
    command->at = command->arguments;
    command->reached = 1;
    command->after = WORD_OPERAND;
    command->letters = rule->letters;
    command->options = 0;
    for (__u32 i = 0; i < RULE_OPTIONS; i++)
        command->options |= (__u32)(rule->options[i] != 0) << i;
    command_loop(COMMAND_BYTES_MAX, match_word, command);
    return is_matched(command);
}

static inline long try_rule(__u32 number, struct command_scan **context)
{
    struct command_scan *command = *context;
    const struct command_rule *rule = command_rule_at(command->owner, command->key, number);
    if (!rule)
        return 1;
    if (rule->action == COMMAND_INTERPRETER || rule->action == COMMAND_MULTICALL) {
        command->role = rule->action;
        command->selector = rule->options[0];
        return 0;
    }
    if (rule->action < COMMAND_FLAG || rule->action <= command->match.action)
        return 0;
    command->rule = *rule;
    if (command_matches_rule(command))
        command->match =
            (struct command_match){command->rule.index, command->rule.action, command->arguments};
    return 0;
}

COMMAND_STEP int command_try_program(struct command_scan *command, __u64 key)
{
    if (!command)
        return 0;
    command->key = key;
    command_loop(PROGRAM_RULES_MAX, try_rule, command);
    return 0;
}

static inline long find_program_word(__u32 step, struct command_scan **context)
{
    (void)step;
    struct command_scan *command = *context;
    const struct command_word *word = &command->word;
    /* What follows -c is code, whose own commands are judged when they run. */
    if (!command_read_word(command) || word->letters & letter_bit('c'))
        return 1;
    if (word->form != WORD_OPERAND && (!word->name || word->name != command->selector))
        return 0;
    command->arguments = command->at;
    return 1;
}

/* Goes on to the program that an interpreter or a multi-call program is to run. False if there is none. */
COMMAND_STEP int command_enter_program(struct command_scan *command)
{
    if (!command || !command->role)
        return 0;
    __u32 words = command->arguments.words;
    command->at = command->arguments;
    command_loop(COMMAND_BYTES_MAX, find_program_word, command);
    return command->arguments.words != words;
}

/* The key of the program that the file automaton marks with this rule, or zero. */
SHARED_FUNCTION __u64 command_marked_program(__u64 owner, __u32 rule)
{
    const struct command_rule *alias =
        rule == RULE_DEFAULT ? 0 : command_rule_at(owner, KEY_OF_MARK(rule), 0);
    return alias ? alias->operands[0] : 0;
}

/*
 * Sets `match`. A program is known by its file's name, by its mark, and by the name that it was called by.
 * It is inlined, because the calls beneath it take nearly all the stack that the kernel allows.
 */
SHARED_FUNCTION void command_judge(struct command_scan *command, __u64 file_name, __u64 marked)
{
    command->match = (struct command_match){0};
    command->at = (struct command_position){0};
    command->role = command->unreadable = command->applet = 0;
    __u64 called = command_read_word(command) && !command->renamed ? command->word.base : file_name;
    command->arguments = command->at;
    command_try_program(command, file_name);
    command_try_program(command, marked);
    if (called != file_name && command->role == COMMAND_MULTICALL) {
        command->role = COMMAND_NONE;
        command->applet = 1;
        command_try_program(command, KEY_OF_APPLET(called));
    }
    if (called != file_name)
        command_try_program(command, called);
    for (int depth = 0; depth < COMMAND_NESTING_MAX && command_enter_program(command); depth++) {
        __u64 name = command->word.base;
        bool is_applet = command->role == COMMAND_MULTICALL;
        command->role = COMMAND_NONE;
        command_try_program(command, name);
        command_try_program(command, KEY_OF_SCRIPT(name));
        if (!is_applet)
            break;
        command->applet = command->arguments.words;
        command_try_program(command, KEY_OF_APPLET(name));
    }
}
