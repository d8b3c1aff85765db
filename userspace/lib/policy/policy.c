#include "lib/policy/policy.h"

static const struct {
    const char *key;
    bool restricts;
} KINDS[RULE_KIND_COUNT] = {
    [FILES_READ] = {"files.read", false},
    [FILES_WRITE] = {"files.write", false},
    [FILES_PROTECT] = {"files.protect", true},
    [FILES_DENY] = {"files.deny", true},
    [FILES_EXPOSE] = {"files.expose", false},
    [NETWORK_SOCKET] = {"network.sockets", false},
    [EXEC_EXPECT] = {"exec.expect", false},
    [FILES_LIST] = {"files.list", false},
    [FILES_DEVICE] = {"files.device", false},
    [FILES_OUTPUT] = {"files.output", false},
    [FILES_TEMP] = {"files.temp", false},
    [FILES_SECRET] = {"files.secret", true},
    [FILES_VET] = {"files.vet", true},
    [FILES_NO_LINK] = {"files.no_link", true},
    [FILES_EXCEPT] = {"files.except", false},
    [FILES_CHMOD] = {"files.chmod", false},
    [ROUTINE_READ] = {"routine.read", false},
    [ROUTINE_WRITE] = {"routine.write", false},
    [ENV_SUBSTITUTE] = {"env.substitute", false},
    [FILES_RUNS_LATER] = {"files.runs_later", false},
    [EXEC_SYSTEM] = {"exec.system", false},
    [STATE_LINK] = {"state.link", false},
    [STATE_HARD_LINK] = {"state.hard_link", false},
    [STATE_COPY] = {"state.copy", false},
    [STATE_ROOT] = {"state.folder", false},
    [NETWORK_ALLOW] = {"network.allow", false},
    [NETWORK_ASK] = {"network.ask", false},
    [NETWORK_DENY] = {"network.deny", true},
    [NETWORK_API] = {"network.api", false},
    [EXEC_FLAG] = {"exec.flag", true},
    [EXEC_ASK] = {"exec.ask", true},
    [EXEC_DENY] = {"exec.deny", true},
    [ROUTINE_PROGRAM] = {"routine.programs", false},
    [ROUTINE_HOST] = {"routine.hosts", false},
    [ROUTINE_ANCESTORS] = {"routine.ancestors", false},
    [ENV_KEEP] = {"env.keep", false},
    [ENV_SET] = {"env.set", false},
};

const char *rule_key(enum rule_kind kind)
{
    return KINDS[kind].key;
}

bool rule_restricts(enum rule_kind kind)
{
    return KINDS[kind].restricts;
}

void policy_clear(struct policy *policy)
{
    vector_foreach (rule, &policy->rules) {
        free(rule->text);
        free(rule->detail);
        free(rule->origin);
    }
    free(policy->rules.items);
    vector_foreach (test, &policy->tests) {
        free(test->action);
        free(test->target);
        free(test->origin);
    }
    free(policy->tests.items);
    free(policy->workspace);
    free(policy->home);
    free(policy->search_path);
    strings_clear(&policy->files);
    strings_clear(&policy->profiles);
    strings_clear(&policy->proxies);
    strings_clear(&policy->folders);
    strings_clear(&policy->gates);
    strings_clear(&policy->notices);
    *policy = (struct policy){0};
}
