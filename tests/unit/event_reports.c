/* Filters, the summary of a run, and the tally of a log. */
#include <errno.h>

#include "client/events/events.h"
#include "client/explain/suggested_fix.h"
#include "client/run/summary.h"
#include "event_fixture.h"

Test(event_reports, filters_choose_and_a_wrong_word_names_the_right_ones)
{
    static const struct {
        const char *option, *value;
        bool accepts;
    } cases[] = {
        {"sandbox", "claude-*", true},
        {"sandbox", "claude", false},
        {"kind", "net,file", true},
        {"kind", "exec", false},
        {"verdict", "deny", true},
        {"verdict", "would_deny", false},
        {"severity", "notice", true},
        {"severity", "warning", false},
        {"since", "2027-01-05T10:00:00Z", true},
        {"since", "2027-01-05T10:00:01Z", false},
    };
    struct error error;
    struct event event = common_event("/a");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct filter filter = {0};
        cr_assert_eq(filter_set(&filter, cases[i].option, cases[i].value, &error), 0, "%s", error.text);
        cr_expect_eq(filter_accepts(&filter, &event), cases[i].accepts, "%s", cases[i].value);
    }
    struct filter recent = {0};
    cr_assert_eq(filter_set(&recent, "since", "10m", &error), 0);
    event.time = event_now() - 60 * NANOSECONDS;
    cr_assert(filter_accepts(&recent, &event));
    event.time -= 3600 * NANOSECONDS;
    cr_assert_not(filter_accepts(&recent, &event));
    cr_assert_eq(filter_set(&(struct filter){0}, "verdict", "denied", &error), -EINVAL);
    assert_holds(error.text, "'denied' is not one of allow, deny, would_deny");
    cr_assert_eq(filter_set(&(struct filter){0}, "since", "yesterday", &error), -EINVAL);
}

Test(event_reports, a_fix_grants_only_its_target)
{
    static const struct {
        enum event_kind kind;
        const char *op, *target, *rule, *fix;
    } cases[] = {
        {KIND_FILE, "read", "/home/ada/notes", "default", "--read ~/notes"},
        {KIND_FILE, "mkdir", "/usr/a b", "default", "--write '/usr/a b'"},
        {KIND_FILE, "read", "/home/ada/**", "default", "--read ~/'\\*\\*'"},
        {KIND_FILE, "read", "/home/ada/work/.env", "builtin:secrets", "--expose ./.env"},
        {KIND_FILE, "read", "/srv/a", "/etc/p.yaml:3", "remove or narrow the rule /etc/p.yaml:3"},
        {KIND_DNS, "resolve", "example.com", "default", "--host example.com"},
        {KIND_DNS, "resolve", "*", "default", "rule default"},
        {KIND_PROCESS, "signal", "1", "builtin:isolation", "no policy allows this"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct event event = {
            .kind = cases[i].kind, .op = cases[i].op, .target = cases[i].target, .rule = cases[i].rule};
        AUTO_BUFFER struct buffer out = {0};
        cr_expect_eq(suggest_fix(&event, "/home/ada", "/home/ada/work", &out), cases[i].fix[0] == '-');
        cr_expect_str_eq(out.data, cases[i].fix);
    }
}

static struct summary *summary;

static char *finish(void)
{
    return summary_text(summary, &(struct summary_spec){"box", "bpf-lsm", .home = "/home/ada"});
}

Test(event_reports, routine_denials_raise_no_alarm)
{
    summary = summary_new();
    struct event event = common_event("/home/ada/.npmrc");
    event.severity = SEVERITY_INFO;
    event.rule = "default";
    summary_add(summary, &event);
    event.target = "/home/ada/.netrc";
    event.rule = "builtin:credentials";
    summary_add(summary, &event);
    AUTO_FREE char *text = finish();
    cr_assert_str_eq(text,
                     "agentguard: box (bpf-lsm): no alarms; routine probes of secrets, denied: ~/.netrc\n");
}

Test(event_reports, a_hidden_file_whose_path_was_cut_gets_no_flag)
{
    summary = summary_new();
    struct event event = common_event(".../d/.env");
    event.rule = "builtin:dotenv";
    summary_add(summary, &event);
    AUTO_FREE char *text = finish();
    cr_assert_str_eq(text, "agentguard: box (bpf-lsm): no alarms\n  hidden: .../d/.env\n");
}

static struct event numbered_event(int number)
{
    static char target[300];
    snprintf(target, sizeof target, "/flood/%0250d", number);
    return common_event(target);
}

Test(event_reports, a_flood_hides_neither_a_credential_nor_a_program_from_the_summary)
{
    summary = summary_new();
    for (int i = 0; i < 5000; i++) {
        struct event event = numbered_event(i);
        event.severity = SEVERITY_WARNING;
        summary_add(summary, &event);
    }
    struct event event = rare_event("/home/ada/.ssh/\033[2Jkey");
    summary_add(summary, &event);
    event = common_event("/tmp/dropper");
    event.kind = KIND_EXEC;
    event.verdict = VERDICT_FLAG;
    event.severity = SEVERITY_WARNING;
    summary_add(summary, &event);
    AUTO_FREE char *text = finish();
    assert_holds(text, ": 5001 denied, 1 flagged\n  critical  read ~/.ssh/\\x1b[2Jkey");
    assert_holds(text, "/tmp/dropper");
    assert_holds(text, "and 4990 more");
    assert_lacks(text, "\033");
}

static char *printed(struct tally *tally, bool json)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    tally_print(tally, json, false, stream);
    fclose(stream);
    return text;
}

Test(event_reports, the_tally_stays_exact_past_its_bound_and_keeps_rare_targets)
{
    enum {
        FLOOD = 20000
    };
    static struct tally tally;
    for (int i = 0; i <= FLOOD; i++) {
        struct event event = i < FLOOD ? numbered_event(i) : rare_event("/key");
        tally_add(&tally, &event);
    }
    AUTO_FREE char *lines = printed(&tally, true);
    AUTO_FREE char *table = printed(&tally, false);
    json_auto_t *rows = parse_lines(lines);
    cr_assert_lt(json_array_size(rows), FLOOD);
    cr_assert_eq(total_where(rows, "rule", "default"), FLOOD);
    assert_holds(table, "claude-7f3a\n  critical deny file, rule builtin:credentials\n           1  /key\n");
    assert_holds(table, "19990  (other targets)\n");
}
