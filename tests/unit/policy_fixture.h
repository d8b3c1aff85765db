/* A home and a workspace of their own for each test of the policy loader. */
#pragma once

#include <criterion/criterion.h>

#include "lib/policy/read/load.h"

extern struct policy_request request;
extern struct policy policy;
extern struct error load_error;

void fixture_start(void);
void fixture_end(void);

/* In all of these, each @ in a text stands for the test's folder, which holds home/, work/ and etc.yaml. */
const char *placed(const char *text);
void put_file(const char *path, const char *content);
void put_flag(const char *flag, const char *text);
void put_variable(const char *assignment);

int load(void);
int load_trusting(void);
/* Loads the text as a file named with --policy, @/p.yaml. */
int load_text(const char *text);
const struct rule *find_rule(enum rule_kind kind, const char *text);
bool has_notice(const char *part);

#define assert_loads(result) cr_assert_eq(result, 0, "%s", load_error.text)
#define assert_rule(kind, text) cr_assert_not_null(find_rule(kind, text), "no rule %s", placed(text))
#define assert_no_rule(kind, text) cr_assert_null(find_rule(kind, text), "a rule %s", placed(text))
#define assert_refused(result, part)                                                                         \
    do {                                                                                                     \
        cr_assert_lt(result, 0, "no error with: %s", part);                                                  \
        cr_assert_not_null(strstr(load_error.text, placed(part)), "%s\nlacks: %s", load_error.text, part);   \
    } while (0)
