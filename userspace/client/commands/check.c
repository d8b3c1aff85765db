#include "client/commands.h"
#include "client/explain/risks.h"
#include "client/policy_view.h"
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/vet/git/git.h"

#define KEY_WIDTH 18
#define TEXT_WIDTH 48

static json_t *list_of(const strings *texts)
{
    json_t *list = json_array();
    vector_foreach (text, texts)
        json_array_append_new(list, json_for_people(*text));
    return list;
}

/* The defaults and an agent's own files are hundreds of rules that are the same for everybody. */
static bool is_worth_showing(const struct rule *rule)
{
    return rule->layer == LAYER_BUILTIN
               ? strcmp(rule->origin, "builtin:workspace") == 0 ||
                     strcmp(rule->origin, "builtin:worktree") == 0 || rule->kind == NETWORK_ALLOW ||
                     rule->kind == NETWORK_API || rule->kind == EXEC_ASK || rule->kind == EXEC_EXPECT ||
                     rule->kind == FILES_EXPOSE
               : strcmp(rule->origin, "builtin:agentguard") != 0;
}

static json_t *describe_rules(const struct policy *policy, bool all)
{
    json_t *rules = json_array();
    for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        vector_foreach (rule, &policy->rules) {
            if (rule->kind != kind || !(all || is_worth_showing(rule)))
                continue;
            const char *text = kind == ENV_SET ? format_text("%s=%s", rule->text, rule->detail) : rule->text;
            json_t *tool = rule_holds_back(kind) && rule->detail ? json_for_people(rule->detail) : NULL;
            json_array_append_new(rules, json_pack("{ss so so so*}", "key", rule_key(kind), "value",
                                                   json_for_people(text), "origin",
                                                   json_for_people(rule->origin), "tool", tool));
        }
    }
    return rules;
}

static json_t *describe_gates(const struct policy *policy)
{
    strings gates = strings_copy(&policy->gates);
    gates_remove(&gates, START_SECTION, NULL);
    gates_remove(&gates, UNDO_SECTION, NULL);
    gates_remove(&gates, WORKSPACE_SECTION, NULL);
    gates_remove(&gates, ASKS_SECTION, "file");
    return list_of(&gates);
}

static json_t *describe_undo(const strings *gates)
{
    AUTO_STRINGS strings skipped = gates_values(gates, UNDO_SECTION, "skip");
    if (!gates_switch(gates, UNDO_SECTION, "enabled"))
        return json_false();
    return json_pack("{ss ss so}", "keep", gates_value(gates, UNDO_SECTION, "keep"), "size",
                     gates_value(gates, UNDO_SECTION, "size"), "skip", list_of(&skipped));
}

static json_t *describe_review(const struct policy *policy)
{
    AUTO_STRINGS strings tools = {0};
    json_int_t count = 0;
    vector_foreach (rule, &policy->rules) {
        count += rule_holds_back(rule->kind);
        if (rule_holds_back(rule->kind) && rule->detail && !strings_have(&tools, rule->detail))
            vector_push(&tools, copy_text(rule->detail));
    }
    return json_pack("{sI so}", "rules", count, "tools", list_of(&tools));
}

/* NULL, which leaves it out, for a limit that is not set. */
static json_t *amount(uint64_t limit)
{
    return limit ? json_integer((json_int_t)limit) : NULL;
}

static json_t *describe_limits(const struct limits *limits)
{
    return json_pack("{so* so* so* so* so*}", "seconds", amount(limits->seconds), "memory_bytes",
                     amount(limits->memory_bytes), "processes", amount(limits->processes), "millicpus",
                     amount(limits->millicpus), "upload_bytes", amount(limits->upload_bytes));
}

static json_t *describe(const struct options *options, const struct policy_view *view)
{
    static const char *const UNEXPECTED[] = {"flag", "ask", "deny"};
    const struct policy *policy = &view->policy;
    struct risks risks;
    risks_find(&options->request, policy, &view->compiled, &risks);
    return json_pack("{so ss ss so so so so so so so so s{so so so}}", "workspace",
                     json_for_people(policy->workspace), "mode", policy->audit ? "audit" : "enforce",
                     "unexpected", UNEXPECTED[policy->unexpected], "files", list_of(&policy->files),
                     "profiles", list_of(&policy->profiles), "undo", describe_undo(&policy->gates), "review",
                     describe_review(policy), "limits", describe_limits(&policy->limits), "gates",
                     describe_gates(policy), "rules", describe_rules(policy, options->all || options->json),
                     "notices", list_of(&policy->notices), "risks", "untrusted_content",
                     list_of(&risks.untrusted_content), "private_data", list_of(&risks.private_data),
                     "ways_out", list_of(&risks.ways_out));
}

static void print_list(const char *label, const json_t *list, const char *if_empty)
{
    if (!json_array_size(list) && if_empty)
        printf("%-*s %s\n", KEY_WIDTH, label, if_empty);
    for (size_t index = 0; index < json_array_size(list); index++)
        printf("%-*s %s\n", KEY_WIDTH, index ? "" : label, json_string_value(json_array_get(list, index)));
}

static void print_review(const json_t *review)
{
    json_int_t rules = json_get_number(review, "rules");
    if (rules)
        printf("%-*s new content is held for review under %" JSON_INTEGER_FORMAT
               " rule%s (agentguard review)\n",
               KEY_WIDTH, "review", rules, rules == 1 ? "" : "s");
}

static void print_rule(const json_t *rule)
{
    const char *tool = json_get_text(rule, "tool");
    printf("%-*s %-*s %s%s%s\n", KEY_WIDTH, json_get_text(rule, "key"), TEXT_WIDTH,
           json_get_text(rule, "value"), json_get_text(rule, "origin"), *tool ? ", held for review for " : "",
           tool);
}

static void print_report(json_t *report, size_t rule_count)
{
    static const char *const SETTINGS[] = {"workspace", "mode", "unexpected"};
    for (size_t index = 0; index < COUNT_OF(SETTINGS); index++)
        printf("%-*s %s\n", KEY_WIDTH, SETTINGS[index], json_get_text(report, SETTINGS[index]));
    print_list("files", json_object_get(report, "files"), NULL);
    print_list("profiles", json_object_get(report, "profiles"), NULL);
    print_list("gates", json_object_get(report, "gates"), NULL);
    const json_t *undo = json_object_get(report, "undo");
    if (json_is_object(undo))
        printf("%-*s up to %s for each run, kept for %s\n", KEY_WIDTH, "undo", json_get_text(undo, "size"),
               json_get_text(undo, "keep"));
    else
        printf("%-*s off, so what the agent changes is for good\n", KEY_WIDTH, "undo");
    print_list("undo.skip", json_object_get(undo, "skip"), NULL);
    print_review(json_object_get(report, "review"));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(report, "limits"), name, value)
        printf("%-*s %" JSON_INTEGER_FORMAT " %s\n", KEY_WIDTH, "limit", json_integer_value(value), name);

    putchar('\n');
    size_t index;
    json_array_foreach (json_object_get(report, "rules"), index, value)
        print_rule(value);
    if (index < rule_count)
        printf("and %zu built-in rules, which --all lists\n", rule_count - index);

    const json_t *risks = json_object_get(report, "risks");
    puts("\nA hijacked agent needs all three of these to steal:");
    print_list("untrusted content", json_object_get(risks, "untrusted_content"), "none");
    print_list("private data", json_object_get(risks, "private_data"), "none");
    print_list("a way out", json_object_get(risks, "ways_out"),
               "none but its terminal and the files that it changes");
}

int command_check(struct options *options, struct error *error)
{
    struct policy_view view = {0};
    TRY(policy_view_open(options, &view, error));
    if (!options->json && !options->quiet)
        show_notices(&view.policy.notices);
    if (options->json)
        print_json(describe(options, &view));
    else
        print_report(describe(options, &view), view.policy.rules.count);
    return EXIT_SUCCESS;
}
