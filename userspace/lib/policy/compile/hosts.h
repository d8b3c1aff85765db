/* Compiles a policy's host rules to the table that the kernel scans, and answers questions from it. */
#pragma once

#include "lib/compiled_policy/host_text.h"
#include "lib/policy/policy.h"
#include "record.h"

/*
 * Reads "HOST[:PORTS][/udp|/in]". HOST is a name, "*.name", "*", an address or a block, with an IPv6 one in
 * brackets if ports follow. PORTS is a number, "first-last" or "*". `rule` may be NULL, to validate alone.
 * The error gives the likely fix, and no file or line.
 */
int host_rule_parse(const char *text, struct host_rule *rule, struct error *error);

/* Reads one host with at most one port, or a URL. With neither port nor scheme, the port is `usual_port`. */
int host_target_parse(const char *text, uint16_t usual_port, struct host_rule *target, struct error *error);

/*
 * The table is an array of `struct host_rule`. Reads /etc/hosts, so call it in the mount namespace that the
 * sandbox will have. The caller frees `table->data`.
 */
int hosts_compile(const struct policy *policy, struct blob *table, struct error *error);

/* The same, with another file in the place of /etc/hosts. */
int hosts_compile_with(const struct policy *policy, const char *hosts_file, struct blob *table,
                       struct error *error);

/* The rule that decides, or NULL. */
const struct host_rule *hosts_match(struct blob table, const struct host_query *query,
                                    const struct host_name *name);

struct host_decision {
    enum verdict verdict; /* allow, ask or deny; audit mode is the caller's to apply */
    uint32_t rule;        /* an index into the policy's rules, or RULE_DEFAULT */
    bool firm;
    char target[HOST_TEXT_MAX]; /* "host:port", which as a rule would allow exactly this */
};

/* `target` is as for host_target_parse, on port 443 unless it says otherwise. */
int hosts_decide(struct blob table, const char *target, struct host_decision *decision, struct error *error);
