#include "lib/yaml/misnamed.h"
#include "policy_fixture.h"

TestSuite(policy_misplaced, .init = fixture_start, .fini = fixture_end);

#define DENY "files: {deny: [secrets]}\n"
#define OWN "@/home/.config/agentguard/"

Test(policy_misplaced, a_file_that_can_only_be_a_mistake_is_refused_by_name)
{
    put_variable("XDG_CONFIG_HOME=@/xdg");
    const char *paths[] = {OWN "policy.yml",
                           OWN "Policy.YAML",
                           OWN "policy",
                           OWN "policy.yaml.txt",
                           OWN "policy.yaml ",
                           OWN ".policy.yaml",
                           OWN "policy.json",
                           OWN "polciy.yaml",
                           "@/home/.config/agentguard.yaml",
                           "@/home/.agentguard.yaml",
                           "@/home/.agentguard/policy.yaml",
                           "@/xdg/agentguard/policy.yaml",
                           "@/work/.agentguard.yml",
                           "@/work/.agentguard.json",
                           "@/etc.yml"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        put_file(paths[index], DENY);
        assert_refused(load(), placed(paths[index]));
        unlink(placed(paths[index]));
    }
    assert_loads(load());
}

Test(policy_misplaced, a_second_spelling_is_refused_beside_the_right_one_unless_it_is_read)
{
    put_file(OWN "policy.yaml", "version: 1\n");
    put_file(OWN "policy.yml", DENY);
    assert_refused(load(), "merge it");
    put_file(OWN "policy.yaml", "extends: [./policy.yml]\n");
    assert_loads(load());
    unlink(placed(OWN "policy.yaml"));
    cr_assert_eq(symlink("policy.yml", placed(OWN "policy.yaml")), 0);
    assert_loads(load());
    assert_rule(FILES_DENY, "@/work/secrets");
}

Test(policy_misplaced, other_policies_and_backups_are_left_alone)
{
    const char *paths[] = {OWN "strict.yaml",      OWN "policy2.yaml",    OWN "policy-ci.yaml",
                           OWN "policy.old.yaml",  OWN "policy.yaml.bak", OWN "policy.yaml~",
                           OWN ".policy.yaml.swp", "@/work/policy.yaml"};
    for (size_t index = 0; index < COUNT_OF(paths); index++)
        put_file(paths[index], DENY);
    assert_loads(load());
    cr_assert_eq(policy.notices.count, 0);
}

Test(policy_misplaced, a_file_that_may_have_another_purpose_is_a_notice)
{
    const char *paths[] = {OWN "config.yaml", OWN "daemon.yaml", "@/work/agentguard.yaml"};
    for (size_t index = 0; index < COUNT_OF(paths); index++) {
        put_file(paths[index], DENY);
        assert_loads(load());
        cr_assert(has_notice(paths[index]));
    }
}

Test(policy_misplaced, the_daemon_s_settings_are_checked_too)
{
    put_file("@/etc/policy.yaml", DENY);
    cr_assert_eq(misnamed_check(placed("@/etc/daemon.yaml"), &load_error), 0);
    put_file("@/etc/deamon.yml", "log_size: 1M\n");
    assert_refused(misnamed_check(placed("@/etc/daemon.yaml"), &load_error), "deamon.yml");
}
