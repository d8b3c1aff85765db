#include <criterion/criterion.h>
#include <errno.h>
#include <fnmatch.h>

#include "lib/base/clock.h"
#include "lib/daemon_settings/settings.h"
#include "lib/protocol/saved_state.h"

static int parse_settings(const char *text, struct settings *settings, struct error *error)
{
    return settings_parse("daemon.yaml", (struct blob){(void *)text, strlen(text)}, settings, error);
}

Test(daemon, settings_are_read)
{
    struct error error;
    CLEANUP(settings_clear) struct settings settings = {0};
    cr_assert_eq(parse_settings("\xef\xbb\xbfversion: 1\r\nlog_size: 2M\r\nsupervise:\r\n"
                                "- {cgroup: /a/*, policy: /p.yaml, profile: [node, claude]}\r\n",
                                &settings, &error),
                 0, "%s", error.text);
    cr_assert_eq(settings.log_bytes, 2 << 20);
    cr_assert_eq(settings.supervised.count, 1);
    cr_assert_str_eq(settings.supervised.items[0].policies.items[0], "/p.yaml");
    cr_assert_str_eq(settings.supervised.items[0].profiles.items[1], "claude");
}

Test(daemon, bad_settings_name_their_place)
{
    static const char *const cases[][2] = {
        {"supervize: []", "1:1: unknown key \"supervize\"; did you mean \"supervise\"?"},
        {"metrics: /a\nmetrics: /b", "2:1: "},
        {"metrics: relative", "1:10: expected an absolute path"},
        {"version: 2", "only version 1"},
        {"log_size: much", "expected a size"},
        {"grant_user_namespaces: yes", "1:24: expected true or false"},
        {"supervise: /a", "expected a list"},
        {"supervise: [{workspace: /w}]", "needs a \"cgroup:\""},
        {"supervise: [{cgroup: /a/**}]", "one *"},
        {"supervise: [{cgroup: /a/}]", "cannot be empty"},
        {"supervise: [{cgroup: /sys/fs/cgroup/a}]", "as /proc/PID/cgroup shows it"},
        {"supervise: [{cgroup: /1/2/3/4/5/6/7/8/9}]", "at most 8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        CLEANUP(settings_clear) struct settings settings = {0};
        cr_expect_lt(parse_settings(cases[i][0], &settings, &error), 0, "%s", cases[i][0]);
        cr_expect(strstr(error.text, cases[i][1]), "%s gave: %s", cases[i][0], error.text);
    }
}

static void random_path(unsigned *seed, bool with_stars, struct buffer *path)
{
    for (int names = 1 + rand_r(seed) % 3; names; names--) {
        int length = 1 + rand_r(seed) % 3;
        int star = with_stars ? rand_r(seed) % 4 : -1;
        buffer_add_text(path, "/");
        for (int i = 0; i < length; i++)
            buffer_add_text(path, i == star ? "*" : rand_r(seed) % 2 ? "a" : "b");
    }
}

Test(daemon, cgroup_patterns_agree_with_fnmatch)
{
    unsigned seed = 1;
    int matches = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer path = {0};
        random_path(&seed, true, &text);
        random_path(&seed, false, &path);
        struct error error;
        struct cgroup_pattern pattern;
        cr_assert_eq(cgroup_pattern_parse(text.data, &pattern, &error), 0);
        size_t length = cgroup_pattern_match(&pattern, path.data);
        cr_assert_eq(length > 0, !fnmatch(text.data, path.data, FNM_PATHNAME | FNM_LEADING_DIR), "%s %s",
                     text.data, path.data);
        buffer_cut(&path, length);
        cr_assert(!length || !fnmatch(text.data, path.data, FNM_PATHNAME));
        matches += length > 0;
    }
    cr_assert_gt(matches, 1000);
}

Test(daemon, a_saved_state_outlasts_its_daemon_and_its_compiled_policy_format)
{
    char path[] = "/tmp/state-XXXXXX";
    close(mkstemp(path));
    struct grant grant = {{FILES_READ, "/odd \xff\n"}, 90 * MICROSECONDS};
    struct saved_state saved = {
        .id = "1",
        .name = "job",
        .command = "\xfe",
        .owner = 7,
        .user = {.uid = 7, .gid = 8},
        .placement = {.cgroup = "/a/b", .holder = "/a"},
        .cgroup_id = 1ULL << 40,
        .confined = true,
        .grants = {&grant, 1, 1},
        .request = {.data = "{\n}", .length = 3},
        .compiled = {.files = {copy_text("table"), 5}, .workspace = "/w", .limits.seconds = 5}};
    struct error error;
    cr_assert_eq(saved_state_save(&saved, path, &error), 0, "%s", error.text);
    CLEANUP(saved_state_clear) struct saved_state loaded = {0};
    cr_assert_eq(saved_state_load(path, &loaded, &error), 0, "%s", error.text);
    cr_assert(loaded.confined && loaded.owner == 7 && loaded.user.gid == 8 &&
              loaded.cgroup_id == saved.cgroup_id);
    cr_assert(grants_have(&loaded.grants, &grant.rule));
    cr_assert_eq(grants_next_expiry(&loaded.grants), grant.expires);
    cr_assert_eq(loaded.compiled.limits.seconds, 5);
    cr_assert_arr_eq(loaded.compiled.files.data, "table", 5);
    cr_assert_arr_eq(saved.compiled.files.data, "table", 5, "what it saved, it now reads from the file");

    AUTO_FCLOSE FILE *file = fopen(path, "ae");
    fputs("a part that a later version added", file);
    fflush(file);
    saved_state_clear(&loaded);
    cr_assert_eq(saved_state_load(path, &loaded, &error), 0);
    cr_assert_null(loaded.compiled.workspace);
    cr_assert_str_eq(loaded.request.data, "{\n}");

    cr_assert_eq(truncate(path, 20), 0);
    saved_state_clear(&loaded);
    cr_assert_eq(saved_state_load(path, &loaded, &error), -EBADMSG);
    unlink(path);
}
