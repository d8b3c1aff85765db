/* Which commands a rule matches. The kernel runs the same steps. */
#include <errno.h>
#include <sys/stat.h>

#include "event_fixture.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/policy/compile/tables.h"
#include "lib/policy/disk/disk.h"

static struct policy rules;
static struct blob table;

static void end(void)
{
    policy_clear(&rules);
    free(table.data);
    scratch_remove();
}

TestSuite(command_rules, .init = scratch_make, .fini = end);

static int add(enum rule_kind kind, const char *text)
{
    rules.workspace = rules.workspace ?: copy_text("/");
    rules.search_path = rules.search_path ?: copy_text(scratch(""));
    struct rule rule = {.kind = kind, .text = copy_text(text), .origin = "p:1"};
    rule.program = real_program(&rules, &rule);
    policy_add_rule(&rules, rule);
    free(TAKE(table.data, NULL));
    return commands_compile(&rules, &table, &(struct error){0});
}

/* The first word is the real program, and the rest is its argv. */
static struct decision decide(const char *line, uint32_t mark)
{
    CLEANUP(strings_clear) strings words = split_words(line);
    vector_push(&words, NULL);
    return commands_decide(table, false, words.items[0], mark, words.items + 1);
}

Test(command_rules, a_rule_matches_its_command_however_it_is_spelt_and_no_other)
{
    static const struct {
        const char *rule, *command;
        bool matches;
    } cases[] = {
        {"git push", "/usr/bin/git git push", true},
        {"git push", "/usr/bin/git innocent push origin main", true},
        {"git push", "/usr/bin/git git -C x -c a=b --no-pager --git-dir=y --work-tree z push", true},
        {"git push", "/usr/lib/git-core/git /usr/lib/git-core/git-push origin", true},
        {"git push", "/usr/bin/git git commit -m push", false},
        {"git push", "/usr/bin/git git --no-pager stash push", false},
        {"git push", "/usr/bin/git git -C push status", false},
        {"git push", "/usr/bin/git git pushy", false},
        {"git push", "/usr/bin/git git", false},
        {"git push", "/usr/bin/git", false},
        {"git push", "/usr/bin/echo echo git push", false},
        {"git push --force", "/usr/bin/git git push origin --force", true},
        {"git push --force", "/usr/bin/git git push --force-with-lease", false},
        {"git push --force", "/usr/bin/git git push -- --force", false},
        {"git push -f", "/usr/bin/git git push -uf origin", true},
        {"git push -f", "/usr/bin/git git push --follow-tags", false},
        {"git remote add", "/usr/bin/git git remote -v add a b", true},
        {"rm -rf", "/usr/bin/rm rm -f a -r", true},
        {"rm -rf", "/usr/bin/rm rm -r a", false},
        {"gh pr merge", "/usr/bin/gh gh pr -R a/b merge 1", true},
        {"gh pr merge", "/usr/bin/gh gh --repo a/b pr merge", true},
        {"gh pr merge", "/usr/bin/gh gh pr list --search merge", false},
        {"gh pr merge", "/usr/bin/gh gh --repo=a/b issue pr merge", false},
        {"terraform apply", "/opt/terraform terraform -chdir=x apply", true},
        {"terraform apply -destroy", "/opt/terraform terraform apply -destroy=true", true},
        {"cargo publish", "/home/ada/.cargo/bin/rustup cargo +nightly publish", true},
        {"npm publish", "/usr/share/npm-cli.js npm pub", true},
        {"npm publish", "/usr/bin/node node --no-warnings /usr/bin/npm publish", true},
        {"npm publish", "/usr/bin/node node build.js publish", false},
        {"npm unpublish", "/usr/share/npm-cli.js npm un left-pad", false},
        {"twine upload", "/usr/bin/python3.11 python3 -m twine upload", true},
        {"/srv/deploy", "/usr/bin/dash sh -e ./deploy", true},
        {"/srv/deploy", "/usr/bin/deploy deploy", false},
        {"nc", "/usr/bin/bash bash -lc nc", false},
        {"dd", "/bin/busybox busybox dd", true},
        {"dd", "/bin/busybox dd", true},
        {"dd", "/bin/busybox busybox busybox /bin/dd", true},
        {"dd", "/bin/busybox busybox ls dd", false},
        {"dd", "/bin/busybox ls dd", false},
        {"dd", "/bin/coreutils coreutils --coreutils-prog=dd", true},
        {"rm -rf", "/bin/toybox toybox rm -r -f a", true},
        {"rm -rf", "/bin/toybox toybox rm -r a", false},
        {"git push", "/lib/ld-linux-x86-64.so.2 ld.so /usr/bin/git push", true},
        {"/srv/deploy", "/bin/busybox busybox sh deploy", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        policy_clear(&rules);
        cr_assert_eq(add(EXEC_ASK, cases[i].rule), 0);
        cr_expect_eq(decide(cases[i].command, RULE_DEFAULT).verdict == VERDICT_ASK, cases[i].matches,
                     "%s: %s", cases[i].rule, cases[i].command);
    }
}

Test(command_rules, deny_beats_ask_and_ask_beats_flag_in_any_order)
{
    add(EXEC_ASK, "git push");
    add(EXEC_DENY, "git push --force");
    add(EXEC_FLAG, "git push");
    struct decision decision = decide("/usr/bin/git git push --force", RULE_DEFAULT);
    cr_assert(decision.verdict == VERDICT_DENY && decision.rule == 1 && decision.error == EACCES);
    cr_assert_eq(decide("/usr/bin/git git push", RULE_DEFAULT).verdict, VERDICT_ASK);
}

static void install(const char *name, const char *real)
{
    scratch_put(real, "");
    cr_assert(chmod(scratch(real), 0755) == 0 && symlink(real, scratch(name)) == 0);
}

Test(command_rules, a_program_is_known_by_its_file_but_one_that_serves_many_by_its_name)
{
    install("vercel", "index.js");
    install("crontab", "busybox");
    add(EXEC_DENY, "vercel login");
    add(EXEC_DENY, "vercel deploy");
    add(EXEC_DENY, "crontab");
    cr_assert_eq(decide("/x/index.js other deploy", 0).rule, 1);
    cr_assert_eq(decide("/y/index.js other deploy", RULE_DEFAULT).verdict, VERDICT_ALLOW);
    cr_assert_eq(decide("/x/busybox crontab", 2).verdict, VERDICT_DENY);
    cr_assert_eq(decide("/x/busybox ls", 2).verdict, VERDICT_ALLOW);
}

Test(command_rules, padding_does_not_hide_a_subcommand_and_a_long_ordinary_command_passes)
{
    add(EXEC_ASK, "git push");
    add(EXEC_DENY, "git push --force");
    AUTO_BUFFER struct buffer padding = {0};
    for (int i = 0; i < 1000; i++)
        buffer_add_text(&padding, " -c a=b");
    AUTO_FREE char *hidden = format_text("/usr/bin/git git%s push", padding.data);
    AUTO_FREE char *ordinary = format_text("/usr/bin/git git add%s push", padding.data);
    AUTO_FREE char *wide = format_text("/usr/bin/git git -c %09000d push", 0);
    AUTO_FREE char *status = format_text("/usr/bin/git git%s -c %09000d status push", padding.data, 0);
    AUTO_FREE char *forced = format_text("/usr/bin/git git push%s --force", padding.data);
    AUTO_FREE char *far = format_text("/x/other /%0700d/git push", 0);
    cr_assert_eq(decide(hidden, RULE_DEFAULT).verdict, VERDICT_ASK);
    cr_assert_eq(decide(wide, RULE_DEFAULT).verdict, VERDICT_ASK);
    cr_assert_eq(decide(ordinary, RULE_DEFAULT).verdict, VERDICT_ALLOW);
    cr_assert_eq(decide(status, RULE_DEFAULT).verdict, VERDICT_ALLOW);
    cr_assert_eq(decide(forced, RULE_DEFAULT).verdict, VERDICT_DENY);
    cr_assert_eq(decide(far, RULE_DEFAULT).verdict, VERDICT_ASK);
    cr_assert_eq(add(EXEC_ASK, "a 1 2 3 4 5 6 7"), -E2BIG);
}

Test(command_rules, an_applet_has_its_own_name)
{
#define APPLET_OF(program, words) (commands_applet(program, (struct blob){words, sizeof words}) ?: "none")
    cr_assert_str_eq(APPLET_OF("/bin/busybox", "busybox\0dd\0if=a"), "dd");
    cr_assert_str_eq(APPLET_OF("/bin/busybox", "/bin/ls\0dd"), "ls");
    cr_assert_str_eq(APPLET_OF("/bin/coreutils", "coreutils\0--coreutils-prog=dd"), "dd");
    cr_assert_str_eq(APPLET_OF("/bin/busybox", "busybox\0--list"), "none");
    cr_assert_str_eq(APPLET_OF("/bin/ls", "busybox\0dd"), "none");
}
