#include <criterion/criterion.h>

#include "client/terminal/keys.h"
#include "client/terminal/modes.h"

#define PAUSE 2000000
#define PANEL_KEY CONTROL_KEY(']')

/* Each text is one read. Gives the keys as bytes, with ^ for up, v for down and ! for a reply. */
static const char *keys_of(const char *const reads[], uint64_t pause)
{
    static char found[64];
    static struct key_reader reader;
    reader = (struct key_reader){0};
    size_t count = 0;
    for (uint64_t now = PAUSE; *reads; reads++, now += pause) {
        key_reader_begin(&reader, now);
        for (const char *at = *reads; *at;) {
            int key;
            at += key_reader_next(&reader, at, strlen(at), &key);
            if (key)
                found[count++] = (char)(key < KEY_UP ? key : "^v!"[key - KEY_UP]);
        }
    }
    found[count] = '\0';
    return found;
}

Test(terminal, a_key_is_the_same_in_every_protocol)
{
    cr_assert_str_eq(
        keys_of(WORDS("\x1d", CSI "93;5u", CSI "93;133:1u", CSI "27;5;93~", CSI "1098::93;5u"), 0),
        "\x1d\x1d\x1d\x1d\x1d");
    cr_assert_str_eq(keys_of(WORDS("a", CSI "97u", CSI "97:65;2u", CSI "97;65u", CSI "27;2;65~"), 0),
                     "aaAAA");
    cr_assert_str_eq(keys_of(WORDS(CSI "A" ESC "OB" CSI "1;1:1B", CSI "27u", CSI "13u", ESC), 0),
                     "^vv\033\r\033");
}

Test(terminal, what_only_holds_a_key_is_none)
{
    cr_assert_str_eq(keys_of(WORDS(CSI "93;5:3u", CSI "93;7u", CSI "97;3u", ESC "\x1d", ESC "a",
                                   CSI "Ma\x1d"
                                       "a",
                                   CSI "200~a\x1d" CSI "93;5u" CSI "201~", CSI "<0;97;97M", "\xc3\xa1"),
                             0),
                     "");
    cr_assert_str_eq(keys_of(WORDS(OSC "la\x1d\a", ESC "Pa\aa" STRING_END, CSI "?93;5u", CSI "93;5R"), 0),
                     "!!!!");
}

Test(terminal, a_read_may_end_anywhere)
{
    const char *whole = OSC "52;c;aAa\x1d" STRING_END CSI "200~a\x1d" CSI "201~" CSI "Maaa";
    for (size_t cut = 1; whole[cut]; cut++) {
        AUTO_FREE char *start = copy_start(whole, cut);
        const char *found = keys_of(WORDS(start, whole + cut, "n"), 1000);
        /* An escape at the end of a read cannot be told from that key, which decides nothing. */
        cr_assert(words_have(WORDS("!n", "\033!n", "!\033n"), found), "cut at %zu", cut);
    }
}

Test(terminal, what_never_ends_is_over_after_a_pause)
{
    cr_assert_str_eq(keys_of(WORDS(ESC "]", "\x1d", CSI "200~", "a"), PAUSE), "\x1d"
                                                                              "a");
    cr_assert_str_eq(keys_of(WORDS(ESC "_", "a"), PAUSE / 10), "a");
    cr_assert_str_eq(keys_of(WORDS(ESC, "\x1d"), 1), "\033\x1d");
}

static char *reset_after(const char *output, size_t step)
{
    static struct output_reader reader;
    reader = (struct output_reader){0};
    struct modes modes = {0};
    for (size_t at = 0, length = strlen(output); at < length; at += step)
        modes_follow(&modes, &reader, output + at, MIN(step, length - at));
    struct buffer out = {0};
    modes_reset(&modes, &out);
    return out.data;
}

Test(terminal, only_what_was_left_changed_is_reset)
{
    static const char *const CASES[][2] = {
        {"plain \xc3\xa9" CSI "1;31mred" CSI "0m" CSI "?25l" CSI "?25h", ""},
        {CSI "?1000h" CSI "?1003h", CSI "?1003l"},
        {CSI "?1000;1002h" CSI "?1000l" CSI "?7l", CSI "?7h"},
        {CSI ">1u" CSI "?47h" CSI ">1u" CSI ">3u" CSI "<u" CSI ">5u", CSI "<2u" CSI "?47l" CSI "<1u"},
        {CSI "=1;1u" CSI ">4;2m" ESC "=" CSI "5 q", CSI "=0u" CSI ">4m" ESC ">" CSI "0 q"},
        {CSI "2;9r" CSI "4h" CSI "8m", ESC "7" CSI "r" ESC "8" CSI "4l" CSI "m"},
        {CSI "?1049h" CSI "?25l" ESC "c", ""},
        {ESC "Ptmux;" ESC CSI "?1000h" STRING_END CSI "?1000$p" CSI "?25\030l", ""},
        {OSC "0;never ended" CSI "?25l", CSI "?25h"},
    };
    for (size_t at = 0; at < COUNT_OF(CASES); at++)
        for (size_t step = 1; step <= strlen(CASES[at][0]); step++) {
            AUTO_FREE char *reset = reset_after(CASES[at][0], step);
            cr_assert_str_eq(reset, CASES[at][1], "case %zu in steps of %zu", at, step);
        }
}

Test(terminal, after_any_output_its_reset_leaves_nothing_to_reset)
{
    const char *const *pieces =
        WORDS((CSI), (CSI "?"), ESC, (OSC), "1049", "1000", "25", "4", "99999999999", ";", ":", ">", "<", "=",
              "h", "l", "u", "m", "r", " q", "\a", "\\", "\xe2", "\x82", "P", "0");
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer output = {0};
        for (int count = 0; count < 40; count++)
            buffer_add_text(&output, pieces[rand_r(&seed) % 26]);
        buffer_add_text(&output, "\030" STRING_END);
        AUTO_FREE char *reset = reset_after(output.data, output.length);
        buffer_add_text(&output, reset);
        AUTO_FREE char *left = reset_after(output.data, 1 + rand_r(&seed) % 7);
        cr_assert_str_empty(left, "round %d", round);
    }
}
