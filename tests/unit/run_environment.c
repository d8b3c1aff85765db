#include <criterion/criterion.h>

#include "client/run/run.h"

Test(environment, variables_pass_by_list_and_once)
{
    char *variables[] = {"LC_ALL=C", "TOKEN=x",      "CACHE=theirs",
                         "no sign",  "LC_ALL=again", "AGENTGUARD_SANDBOX=fake"};
    char *keep[] = {"LC_*", "CACHE"};
    char *set[] = {"CACHE=first", "CACHE=ours"};
    const struct compiled_policy compiled = {.env_keep = {keep, 2, 2}, .env_set = {set, 2, 2}};
    static struct environment environment;
    environment_filter(&(strings){variables, COUNT_OF(variables), 0}, &compiled, "job", &environment);
    cr_assert_eq(environment.kept.count, 4);
    cr_assert_str_eq(environment.kept.items[0], SANDBOX_VARIABLE "=job");
    cr_assert_str_eq(environment.kept.items[1], "CACHE=ours");
    cr_assert_str_eq(environment.kept.items[2], "LC_ALL=C");
    cr_assert_eq(environment.dropped.count, 1);
    cr_assert_str_eq(environment.dropped.items[0], "TOKEN");
}

Test(environment, what_is_kept_at_the_start_wins)
{
    char *variables[] = {"TOKEN=callers"}, *keep[] = {"TOKEN"}, *set[] = {"TOKEN=policys"};
    const struct compiled_policy compiled = {.env_keep = {keep, 1, 1}, .env_set = {set, 1, 1}};
    static struct environment environment;
    vector_push(&environment.kept, "TOKEN=secret");
    environment_filter(&(strings){variables, 1, 0}, &compiled, "job", &environment);
    cr_assert_eq(environment.kept.count, 3);
    cr_assert_str_eq(environment.kept.items[0], "TOKEN=secret");
    cr_assert_str_eq(environment.kept.items[1], SANDBOX_VARIABLE "=job");
}
