/* Host rules, from their text to a verdict. The kernel runs the same matching step. */
#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/policy/compile/tables.h"

static struct policy policy;
static const char *hosts_file = "";

static void end(void)
{
    policy_clear(&policy);
}

TestSuite(net_rules, .fini = end);

static void add(enum rule_kind kind, const char *text)
{
    vector_push(&policy.rules,
                (struct rule){.kind = kind, .text = copy_text(text), .origin = copy_text("p:1")});
}

static int compile(struct blob *table, struct error *error)
{
    return hosts_compile(&policy, hosts_file, table, error);
}

/* The targets are separated by spaces. */
static void expect(enum verdict verdict, const char *targets)
{
    struct blob table;
    struct error error;
    cr_assert_eq(compile(&table, &error), 0, "%s", error.text);
    CLEANUP(strings_clear) strings words = split_words(targets);
    vector_foreach (target, &words) {
        struct host_verdict found;
        cr_assert_eq(hosts_explain(table, false, *target, &found, &error), 0, "%s", error.text);
        cr_assert_eq(found.decision.verdict, verdict, "%s", *target);
    }
    free(table.data);
}

Test(net_rules, names_and_ports)
{
    add(NETWORK_ALLOW, "Example.COM.");
    add(NETWORK_ALLOW, "*.npmjs.org");
    add(NETWORK_ALLOW, "git.test:22");
    add(NETWORK_ALLOW, "media.test:5000-5010/udp");
    add(NETWORK_ALLOW, "localhost:5432");
    expect(VERDICT_ALLOW, "example.com EXAMPLE.com.:80 https://u@example.com/x a.npmjs.org a.b.npmjs.org "
                          "ssh://git.test media.test:5010/udp localhost:5432 127.0.0.1:5432 [::1]:5432");
    expect(VERDICT_DENY,
           "example.com:81 example.com:443/udp a.example.com xexample.com example.com.x npmjs.org "
           "xnpmjs.org git.test media.test:5000 media.test:5011/udp localhost:5433 127.0.0.2:5432");
}

Test(net_rules, blocks)
{
    add(NETWORK_ALLOW, "10.1.0.0/17:443");
    add(NETWORK_ALLOW, "[2001:db8::/32]:*");
    add(NETWORK_ALLOW, "[::/0]:7");
    add(NETWORK_ALLOW, "192.0.2.0/24:3000/in");
    expect(VERDICT_ALLOW,
           "10.1.127.255 [::ffff:10.1.0.1]:443 [2001:db8:1::1]:9 [fd00::1]:7 192.0.2.1:3000/in");
    expect(VERDICT_DENY, "10.1.128.0 10.1.0.1:80 [2001:db9::1]:9 192.0.2.1:7 192.0.2.1:3000");
}

Test(net_rules, deny_beats_ask_and_ask_beats_allow)
{
    add(NETWORK_ALLOW, "*:*");
    add(NETWORK_ALLOW, "gist.github.com:22/udp");
    add(NETWORK_ASK, "*.github.com");
    add(NETWORK_DENY, "gist.github.com");
    add(NETWORK_DENY, "mail.test:25");
    expect(VERDICT_ALLOW, "github.com mail.test:26");
    expect(VERDICT_ASK, "api.github.com api.github.com:22");
    expect(VERDICT_DENY, "gist.github.com gist.github.com:22/udp mail.test:25 192.0.2.1 localhost:80");
}

Test(net_rules, the_hosts_file_opens_the_addresses_of_listed_names)
{
    hosts_file = "192.0.2.1 other.test DB.test # comment\r\n192.0.2.2 denied.test\n127.0.0.1 mine.test\n";
    add(NETWORK_ALLOW, "db.test:5432");
    add(NETWORK_ALLOW, "*:81");
    add(NETWORK_DENY, "denied.test");
    expect(VERDICT_ALLOW, "192.0.2.1:5432 192.0.2.1:81");
    expect(VERDICT_DENY, "192.0.2.1:443 192.0.2.2:81 127.0.0.1:81");
}

Test(net_rules, a_rule_that_asks_refuses_what_needs_no_look_up)
{
    hosts_file = "192.0.2.1 db.test\n";
    add(NETWORK_ASK, "*.test");
    add(NETWORK_ASK, "192.0.2.7");
    add(NETWORK_ASK, "localhost:5432");
    expect(VERDICT_ASK, "web.test");
    expect(VERDICT_DENY, "db.test 192.0.2.7 localhost:5432");
}

Test(net_rules, a_mistake_is_refused_with_its_fix)
{
    static const char *const cases[][2] = {
        {"https://example.com/path", "write \"example.com\""},
        {"ssh://git@example.com", "write \"example.com:22\""},
        {"example.com/path", "has no path"},
        {".example.com", "write \"*.example.com\""},
        {"a.*.com", "first label"},
        {"a.com,b.com", "a rule of its own"},
        {"b\xc3\xbc"
         "cher.example",
         "xn--"},
        {"5432", "localhost:PORT"},
        {"example.com:0", "from 1 to 65535"},
        {"example.com:90-80", "from 1 to 65535"},
        {"10.0.0.0/33", "from 0 to 32"},
        {"example.com:80/in", "peers' addresses"},
        {"[", "neither"},
        {"", "neither"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        cr_assert_eq(host_rule_parse(cases[i][0], NULL, &error), -EINVAL, "%s", cases[i][0]);
        cr_assert(strstr(error.text, cases[i][1]), "%s: %s", cases[i][0], error.text);
    }
}

Test(net_rules, too_many_rules_are_refused)
{
    for (int i = 0; i <= HOST_RULES_MAX; i++)
        add(NETWORK_ALLOW, "example.com");
    cr_assert_eq(compile(&(struct blob){0}, &(struct error){0}), -E2BIG);
}
