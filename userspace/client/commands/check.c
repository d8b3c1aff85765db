
#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/explain/risks.h"
#include "client/policy_view.h"
#include "lib/compiled_policy/gates.h"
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
            AUTO_FREE char *text =
                kind == ENV_SET ? format_text("%s=%s", rule->text, rule->detail) : copy_text(rule->text);
            json_array_append_new(rules,
                                  json_pack("{ss so so}", "key", rule_key(kind), "value",
                                            json_for_people(text), "origin", json_for_people(rule->origin)));
        }
    }
    return rules;
}

static json_t *describe_gates(const struct policy *policy)
{
    CLEANUP(strings_clear) strings gates = strings_copy(&policy->gates);
    gates_remove(&gates, START_SECTION, NULL);
    gates_remove(&gates, ASKS_SECTION, "folder");
    return list_of(&gates);
}

static json_t *describe_limits(const struct limits *limits)
{
    const struct {
        const char *name;
        uint64_t amount;
    } amounts[] = {{"seconds", limits->seconds},
                   {"memory_bytes", limits->memory_bytes},
                   {"processes", limits->processes},
                   {"millicpus", limits->millicpus},
                   {"upload_bytes", limits->upload_bytes}};
    json_t *json = json_object();
    for (size_t index = 0; index < COUNT_OF(amounts); index++) {
        if (amounts[index].amount)
            json_object_set_new(json, amounts[index].name, json_integer((json_int_t)amounts[index].amount));
    }
    return json;
}

static json_t *describe(const struct options *options, const struct policy_view *view, bool all)
{
    static const char *const UNEXPECTED[] = {"flag", "ask", "deny"};
    const struct policy *policy = &view->policy;
    CLEANUP(risks_clear) struct risks risks;
    risks_find(&options->request, policy, &view->compiled, &risks);
    return json_pack("{so ss ss so so so so so so s{so so so}}", "workspace",
                     json_for_people(policy->workspace), "mode", policy->audit ? "audit" : "enforce",
                     "unexpected", UNEXPECTED[policy->unexpected], "files", list_of(&policy->files),
                     "profiles", list_of(&policy->profiles), "limits", describe_limits(&policy->limits),
                     "gates", describe_gates(policy), "rules", describe_rules(policy, all), "notices",
                     list_of(&policy->notices), "risks", "untrusted_content",
                     list_of(&risks.untrusted_content), "private_data", list_of(&risks.private_data),
                     "ways_out", list_of(&risks.ways_out));
}

static const char *field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_list(const char *label, const json_t *list, const char *if_empty)
{
    if (!json_array_size(list) && if_empty)
        printf("%-*s %s\n", KEY_WIDTH, label, if_empty);
    for (size_t index = 0; index < json_array_size(list); index++)
        printf("%-*s %s\n", KEY_WIDTH, index ? "" : label, json_string_value(json_array_get(list, index)));
}

static void print_report(json_t *report, size_t rule_count)
{
    static const char *const SETTINGS[] = {"workspace", "mode", "unexpected"};
    for (size_t index = 0; index < COUNT_OF(SETTINGS); index++)
        printf("%-*s %s\n", KEY_WIDTH, SETTINGS[index], field(report, SETTINGS[index]));
    print_list("files", json_object_get(report, "files"), NULL);
    print_list("profiles", json_object_get(report, "profiles"), NULL);
    print_list("gates", json_object_get(report, "gates"), NULL);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(report, "limits"), name, value)
        printf("%-*s %" JSON_INTEGER_FORMAT " %s\n", KEY_WIDTH, "limit", json_integer_value(value), name);

    putchar('\n');
    size_t index;
    json_array_foreach (json_object_get(report, "rules"), index, value)
        printf("%-*s %-*s %s\n", KEY_WIDTH, field(value, "key"), TEXT_WIDTH, field(value, "value"),
               field(value, "origin"));
    if (index < rule_count)
        printf("and %zu built-in rules, which --all lists\n", rule_count - index);

    const json_t *risks = json_object_get(report, "risks");
    puts("\nA hijacked agent needs all three of these to steal:");
    print_list("untrusted content", json_object_get(risks, "untrusted_content"), "none");
    print_list("private data", json_object_get(risks, "private_data"), "none");
    print_list("a way out", json_object_get(risks, "ways_out"),
               "none but its terminal and the files that it changes");
}

int command_check(int argc, char **argv)
{
    struct error error;
    bool all = false;
    const struct own_option own[] = {{"all", NULL, &all}, {0}};
    CLEANUP(options_clear) struct options options = {0};
    int result = options_parse(argc, argv, OPERANDS_MIXED, own, &options, &error);
    if (result == 0 && options.operand_count)
        result = fail(&error, EINVAL,
                      "check takes only options; name a file with --policy, or an agent with --profile");
    if (result < 0) {
        complain_of(&error);
        return EXIT_USAGE;
    }
    CLEANUP(policy_view_clear) struct policy_view view = {0};
    if (policy_view_open(&options, &view, &error) < 0)
        return complain_of(&error);
    json_auto_t *report = describe(&options, &view, all || options.json);
    if (options.json) {
        print_json(json_incref(report));
    } else {
        policy_view_show_notices(&options, &view.policy.notices);
        print_report(report, view.policy.rules.count);
    }
    return EXIT_SUCCESS;
}
