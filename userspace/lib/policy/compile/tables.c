#include "lib/policy/compile/tables.h"

#include "lib/base/scan.h"

static void copy_lists(const struct policy *policy, struct compiled_policy *compiled)
{
    vector_foreach (rule, &policy->rules) {
        vector_push(&compiled->origins, copy_text(rule->origin));
        char *temp_root = rule->kind == FILES_TEMP ? path_of_pattern(rule->text) : NULL;
        if (temp_root)
            vector_push(&compiled->temp_roots, temp_root);
        else if (rule->kind == ENV_KEEP)
            vector_push(&compiled->env_keep, copy_text(rule->text));
        else if (rule->kind == ENV_SET)
            vector_push(&compiled->env_set, format_text("%s=%s", rule->text, rule->detail));
    }
    compiled->folders = strings_copy(&policy->folders);
    compiled->notices = strings_copy(&policy->notices);
    compiled->gates = strings_copy(&policy->gates);
    compiled->profiles = strings_copy(&policy->profiles);
}

int compile_tables(const struct policy *policy, struct compiled_policy *compiled, struct error *error)
{
    CLEANUP(compiled_policy_clear)
    struct compiled_policy made = {
        .audit = policy->audit, .demands_lsm = policy->demands_lsm, .limits = policy->limits};
    TRY(files_compile(policy, &made.files, error));
    TRY(hosts_compile(policy, policy->etc_hosts.data ?: "", &made.hosts, error));
    TRY(commands_compile(policy, &made.commands, error));
    struct blob mountinfo = {policy->mountinfo.data, policy->mountinfo.length};
    made.mounts = (struct blob){blob_to_text(mountinfo), mountinfo.size};
    made.workspace = copy_text(policy->workspace);
    copy_lists(policy, &made);
    *compiled = TAKE(made, (struct compiled_policy){0});
    return 0;
}
