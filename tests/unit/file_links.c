/* What symbolic links and git's configuration add to the rules. */
#include "lib/compiled_policy/compiled_policy.h"
#include "lib/compiled_policy/files_query.h"
#include "policy_fixture.h"

#define NONE 0
#define READ RIGHT_READ
#define BOTH (RIGHT_READ | RIGHT_WRITE)

static struct compiled_policy compiled;

static void end(void)
{
    compiled_policy_clear(&compiled);
    fixture_end();
}

TestSuite(file_links, .init = fixture_start, .fini = end);

static void put_link(const char *target, const char *path)
{
    put_file(path, "");
    AUTO_FREE char *real = copy_text(placed(path));
    cr_assert(unlink(real) == 0 && symlink(placed(target), real) == 0);
    /* A link that root made is trusted. */
    cr_assert(geteuid() != 0 || lchown(real, 1000, 1000) == 0);
}

static void compile(void)
{
    assert_loads(load());
    assert_loads(policy_compile(&policy, &compiled, &load_error));
}

static const struct file_state *state_of(const char *path)
{
    CLEANUP(mounts_clear) struct mounts mounts;
    mounts_parse(compiled.mounts, &mounts);
    return files_state(compiled.files, files_locate(compiled.files, &mounts, placed(path)));
}

static unsigned rights(const char *path)
{
    const struct file_state *state = state_of(path);
    return state->flags & FILE_SECRET ? NONE : state->rights & BOTH;
}

Test(file_links, a_grant_follows_the_users_own_links)
{
    put_link("dotfiles/git/config", "@/home/.gitconfig");
    put_link("../elsewhere", "@/home/notes");
    put_flag("write", "~/notes/today");
    compile();
    cr_assert_eq(rights("@/home/dotfiles/git/config"), READ);
    cr_assert_eq(rights("@/elsewhere/today/file"), BOTH);
    cr_assert_eq(rights("@/elsewhere/yesterday"), NONE);
}

Test(file_links, a_grant_follows_no_link_that_a_sandbox_could_have_made)
{
    put_link("@/home/private", "@/work/docs");
    put_file("@/home/other/.git/HEAD", "");
    put_link("@/home/diary", "@/home/other/lib");
    put_flag("read", "docs");
    put_flag("read", "~/other/lib");
    compile();
    cr_assert_eq(rights("@/home/private"), NONE);
    cr_assert_eq(rights("@/home/diary"), NONE);
    cr_assert(has_notice("@/work/docs is a link"));
}

Test(file_links, a_restriction_covers_the_target)
{
    put_link("@/work/ssh/key", "@/home/.ssh/id_ed25519");
    put_link("../work/aws", "@/home/.aws");
    put_link("../../scripts/check", "@/work/.git/hooks/pre-commit");
    put_link("settings/real", "@/work/.env");
    put_link("second", "@/work/first");
    put_link("third", "@/work/second");
    put_flag("deny", "first");
    compile();
    const char *closed[] = {"@/work/ssh/key", "@/work/aws/config", "@/work/settings/real",
                            "@/work/third/file"};
    for (size_t index = 0; index < COUNT_OF(closed); index++)
        cr_assert_eq(rights(closed[index]), NONE, "%s", closed[index]);
    cr_assert_eq(rights("@/work/scripts/check"), READ);
    cr_assert_eq(rights("@/work/scripts/other"), BOTH);
}

Test(file_links, no_link_closes_a_device_or_the_workspace)
{
    put_link("/dev/null", "@/home/.bash_history");
    put_link("@", "@/home/.aws");
    put_link("loop", "@/home/.kube/loop");
    compile();
    cr_assert_eq(rights("/dev/null"), BOTH);
    cr_assert_eq(rights("@/work/file"), BOTH);
}

Test(file_links, a_repository_above_the_workspace_is_pointed_out)
{
    put_file("@/.git/HEAD", "");
    compile();
    cr_assert(has_notice("git will not work here"));
}

Test(file_links, what_git_is_told_to_run_is_protected_and_reported)
{
    put_file("@/home/.gitconfig", "[include]\npath = ~/git/work\n");
    put_file("@/home/git/work", "[core]\nexcludesFile = ~/git/ignore\n");
    put_file("@/work/.git/config", "[core]\nhooksPath = tools/hooks\nfsmonitor = false\n"
                                   "[include]\npath = ../shared.cfg\npath = ~/private\n");
    put_file("@/work/shared.cfg", "[alias]\nup = !make\n");
    compile();
    cr_assert_eq(rights("@/home/git/work"), READ);
    cr_assert_eq(rights("@/home/git/ignore"), READ);
    cr_assert_eq(state_of("@/work/tools/hooks/pre-commit")->review & REVIEW_CONTENT, REVIEW_CONTENT);
    cr_assert_eq(rights("@/work/shared.cfg"), READ);
    cr_assert_eq(rights("@/home/private"), NONE);
    cr_assert(!has_notice("core.hookspath") && has_notice("alias.up") && !has_notice("fsmonitor"));
}
