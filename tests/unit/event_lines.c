/* Events as lines, rows and words for a shell: any bytes stay text. */
#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>

#include "event_fixture.h"
#include "lib/base/escape.h"
#include "lib/base/path.h"
#include "lib/events/event.h"

Test(event_lines, the_line_is_the_documented_one)
{
    struct event event = rare_event("/home/ada/.ssh/id_ed25519");
    AUTO_BUFFER struct buffer line = {0};
    event_to_line(&event, &line);
    cr_assert_str_eq(line.data,
                     "{\"v\":1,\"time\":\"2027-01-05T10:00:00.123456789Z\",\"seq\":42,"
                     "\"sandbox\":\"claude-7f3a\",\"kind\":\"file\",\"op\":\"read\",\"verdict\":\"deny\","
                     "\"severity\":\"critical\",\"target\":\"/home/ada/.ssh/id_ed25519\","
                     "\"rule\":\"builtin:credentials\",\"pid\":4121,\"ppid\":4100,\"uid\":1000,"
                     "\"exe\":\"/usr/bin/cat\",\"count\":1}\n");
}

static struct event event_full_of(const char *text)
{
    struct event event = common_event(text);
    event.exe = event.rule = event.detail = event.cwd = event.interpreter = event.address = event.argv = text;
    event.argv_length = (uint32_t)strlen(text) + 1;
    event.count = 7;
    return event;
}

Test(event_lines, any_bytes_make_valid_json_and_come_back_exactly)
{
    char text[80];
    for (unsigned seed = 1, round = 0; round < 3000; round++) {
        hostile_text(&seed, text, sizeof text);
        struct event event = event_full_of(text);
        AUTO_BUFFER struct buffer line = {0};
        event_to_line(&event, &line);
        assert_safe_on_terminal(line.data);
        json_auto_t *parsed = parse_lines(line.data);
        bool unforged = total_where(parsed, "kind", "file") == 7 && line_count(line.data, line.length) == 7 &&
                        !line_is_rare(line.data, line.length);
        struct event back;
        cr_assert(unforged && event_from_line(line.data, line.length, &back) == 0 &&
                      !strcmp(back.target, text) && !strcmp(back.detail, text) && !strcmp(back.argv, text) &&
                      back.argv_length == event.argv_length && back.time == event.time,
                  "round %u", round);
    }
}

Test(event_lines, any_bytes_make_one_harmless_row)
{
    char text[80];
    for (unsigned seed = 2, round = 0; round < 3000; round++) {
        hostile_text(&seed, text, sizeof text);
        struct event event = event_full_of(text);
        event.sandbox = event.op = text;
        AUTO_BUFFER struct buffer out = {0};
        display_sentence(&event, &out);
        display_row(&event, true, false, &out);
        assert_safe_on_terminal(out.data);
    }
}

Test(event_lines, bash_reads_a_quoted_word_back_as_it_was, .init = scratch_make, .fini = scratch_remove)
{
    char text[40];
    AUTO_BUFFER struct buffer words = {0};
    for (unsigned seed = 3, round = 0; round < 1000; round++) {
        hostile_text(&seed, text, sizeof text);
        buffer_add(&words, text, strlen(text) + 1);
    }
    AUTO_BUFFER struct buffer script = {0};
    buffer_format(&script, "printf '%%s\\0' >%s ", scratch("words"));
    buffer_add_command(&script, words.data, words.length);
    assert_safe_on_terminal(script.data);
    pid_t child;
    cr_assert_eq(posix_spawnp(&child, "bash", NULL, NULL, (char *[]){"bash", "-c", script.data, NULL}, NULL),
                 0);
    waitpid(child, NULL, 0);
    AUTO_BUFFER struct buffer printed = {0};
    cr_assert_eq(read_regular_file(scratch("words"), 1 << 20, &printed), 0);
    cr_assert(printed.length == words.length && !memcmp(printed.data, words.data, words.length));
}

Test(event_lines, the_longest_event_is_cut_and_still_read)
{
    AUTO_FREE char *text = memset(allocate(1 << 20, 1), 1, (1 << 20) - 1);
    struct event event = event_full_of(text);
    event.sandbox = event.op = text;
    AUTO_BUFFER struct buffer line = {0};
    event_to_line(&event, &line);
    cr_assert_eq(event_from_line(line.data, line.length, &event), 0);
    cr_assert_eq(strlen(event.target), EVENT_FIELD_MAX);
}

Test(event_lines, a_line_is_rare_exactly_when_its_event_is)
{
    struct event event = common_event("/a,b");
    for (event.kind = 0; event.kind < KIND_COUNT; event.kind++)
        for (event.verdict = 0; event.verdict < VERDICT_COUNT; event.verdict++)
            for (event.severity = 0; event.severity < SEVERITY_COUNT; event.severity++) {
                AUTO_BUFFER struct buffer line = {0};
                event_to_line(&event, &line);
                cr_assert_eq(line_is_rare(line.data, line.length), event_is_rare(&event), "%s", line.data);
            }
}

#define LEAST "\"time\":\"2027-01-05T10:00:00Z\",\"kind\":\"file\",\"verdict\":\"deny\",\"severity\":\"info\""

Test(event_lines, reading_takes_what_other_tools_write_and_refuses_the_rest)
{
    static const struct {
        const char *line;
        int result;
    } cases[] = {
        {"{\"v\":1," LEAST "}", 0},
        {" { " LEAST " , \"v\" : 1 }\r\n", 0},
        {"{\"v\":1,\"later\":{\"a\":[1,\"}\",null]}," LEAST "}", 0},
        {"{\"v\":1,\"target\":\"\\ud83d\\uDE00\\/\"," LEAST "}", 0},
        {"{\"v\":2,\"anything\":true}", -EPROTONOSUPPORT},
        {"{" LEAST "}", -EBADMSG},
        {"{\"v\":1," LEAST, -EBADMSG},
        {"{\"v\":1," LEAST "}{", -EBADMSG},
        {"{\"v\":1," LEAST ",\"kind\":\"fil\"}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"severity\":7}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"pid\":4294967296}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"count\":18446744073709551616}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"count\":-1}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"target\":\"\\ud83d\"}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"target\":\"a\\u0000b\"}", -EBADMSG},
        {"{\"v\":1," LEAST ",\"x\":[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]}", -EBADMSG},
        {"", -EBADMSG},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct event event;
        AUTO_FREE char *line = copy_text(cases[i].line);
        cr_expect_eq(event_from_line(line, strlen(line), &event), cases[i].result, "%s", cases[i].line);
    }
}

Test(event_lines, times_are_read_in_any_zone)
{
    setenv("TZ", "EST5", 1);
    uint64_t time;
    static const char *const same[] = {"2027-01-05T10:00:00Z", "2027-01-05 05:00", "2027-01-05T11:30+01:30",
                                       "2027-01-05T02:00:00.0-0800"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        cr_expect(timestamp_read(same[i], &time) && time == SOME_TIME / NANOSECONDS * NANOSECONDS, "%s",
                  same[i]);
    static const char *const wrong[] = {"2027-02-30", "2027-02-30",       "2027-00-01",         "2027-01-00",
                                        "2027-1-5",   "2027-01-05T24:00", "2027-01-05T10:00Zx", "9999-01-01"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_expect_not(timestamp_read(wrong[i], &time), "%s", wrong[i]);
}

Test(event_lines, rows_line_up_with_and_without_colour)
{
    setenv("TZ", "UTC", 1);
    struct event event = rare_event("/home/ada/.ssh/id_ed25519");
    event.count = 3;
    AUTO_BUFFER struct buffer out = {0};
    display_row(&event, false, false, &out);
    event = event_lost("report", 12, NULL);
    event.time = SOME_TIME;
    display_row(&event, false, false, &out);
    cr_assert_str_eq(out.data,
                     "10:00:00 claude-7f3a   critical deny       file    read     "
                     "/home/ada/.ssh/id_ed25519  x3  cat[4121]  builtin:credentials\n"
                     "10:00:00 -             warning  flag       lost    report   12 events lost\n");
    display_row(&event, false, true, &out);
    assert_holds(out.data, "\033[33mwarning\033[0m  \033[33mflag\033[0m       lost ");
}
