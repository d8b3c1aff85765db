#include "lib/policy/policy.h"

#include "lib/base/scan.h"

#define PATTERNS_MAX (4 * POLICY_RULES_MAX)
#define PATTERN_BYTES_MAX (8 << 20)

const char *rule_key(enum rule_kind kind)
{
    static const char *const KEYS[RULE_KIND_COUNT] = {
        [FILES_READ] = "files.read",
        [FILES_WRITE] = "files.write",
        [FILES_PROTECT] = "files.protect",
        [FILES_REVIEW] = "files.review",
        [FILES_RESTRICTING] = "files.review_restricting",
        [FILES_REPOSITORY] = "files.repository",
        [FILES_DENY] = "files.deny",
        [FILES_EXPOSE] = "files.expose",
        [NETWORK_SOCKET] = "network.sockets",
        [EXEC_EXPECT] = "exec.expect",
        [FILES_LIST] = "files.list",
        [FILES_DEVICE] = "files.device",
        [FILES_OUTPUT] = "files.output",
        [FILES_TEMP] = "files.temp",
        [FILES_NO_TEMP] = "files.no_temp",
        [FILES_SECRET] = "files.secret",
        [FILES_VET] = "files.vet",
        [FILES_NO_LINK] = "files.no_link",
        [FILES_EXCEPT] = "files.except",
        [FILES_CHMOD] = "files.chmod",
        [ROUTINE_READ] = "routine.read",
        [ROUTINE_WRITE] = "routine.write",
        [FILES_RUNS_LATER] = "files.runs_later",
        [EXEC_SYSTEM] = "exec.system",
        [STATE_LINK] = "state.link",
        [STATE_HARD_LINK] = "state.hard_link",
        [STATE_COPY] = "state.copy",
        [AGENT_STATE_FOLDER] = "state.folder",
        [NETWORK_ALLOW] = "network.allow",
        [NETWORK_ASK] = "network.ask",
        [NETWORK_DENY] = "network.deny",
        [NETWORK_API] = "network.api",
        [EXEC_FLAG] = "exec.flag",
        [EXEC_ASK] = "exec.ask",
        [EXEC_DENY] = "exec.deny",
        [ROUTINE_PROGRAM] = "routine.programs",
        [ROUTINE_HOST] = "routine.hosts",
        [ROUTINE_ANCESTORS] = "routine.ancestors",
        [ENV_KEEP] = "env.keep",
        [ENV_SET] = "env.set",
    };
    return KEYS[kind];
}

void policy_add_rule(struct policy *policy, struct rule rule)
{
    rule.detail = rule.detail ? copy_text(rule.detail) : NULL;
    rule.origin = copy_text(rule.origin);
    vector_push(&policy->rules, rule);
}

int policy_expand_braces(struct policy *policy, struct error *error)
{
    size_t count = 0, bytes = 0;
    vector_foreach (rule, &policy->rules) {
        AUTO_FREE char *program = rule_names_command(rule->kind) ? first_word(rule->text) : NULL;
        const char *path = program ?: rule->text;
        if (path[0] != '/' || !(program || rule_names_path(rule->kind)))
            continue;
        strings_clear(&rule->patterns);
        int result = pattern_expand(path, &rule->patterns);
        if (result == -EINVAL)
            return fail(error, EINVAL, "%s: a { in %.200s is not closed", rule->origin, path);
        count += rule->patterns.count;
        if (result < 0 || count > PATTERNS_MAX)
            return fail(error, E2BIG,
                        "%s: braces may stand for at most %d patterns in one rule, and %d in all",
                        rule->origin, PATTERN_ALTERNATIVES_MAX, PATTERNS_MAX);
        vector_foreach (pattern, &rule->patterns)
            bytes += strlen(*pattern);
        if (bytes > PATTERN_BYTES_MAX)
            return fail(error, E2BIG,
                        "%s: with their braces expanded, the paths may have at most %d bytes in all",
                        rule->origin, PATTERN_BYTES_MAX);
    }
    return 0;
}

void rule_clear(struct rule *rule)
{
    free(rule->text);
    free((char *)rule->detail);
    free((char *)rule->origin);
    free(rule->program);
    strings_clear(&rule->patterns);
    strings_clear(&rule->linked);
}

static void own_files_clear(own_file_list *files)
{
    vector_foreach (file, files) {
        free(file->path);
        free(file->text);
    }
    free(files->items);
}

void policy_clear(struct policy *policy)
{
    vector_foreach (rule, &policy->rules)
        rule_clear(rule);
    free(policy->rules.items);
    vector_foreach (test, &policy->tests) {
        free(test->action);
        free(test->target);
        free(test->origin);
    }
    free(policy->tests.items);
    free(policy->workspace);
    free(policy->home);
    free(policy->cache);
    free(policy->temp);
    own_files_clear(&policy->own_files);
    own_files_clear(&policy->own_links);
    free(policy->search_path);
    buffer_free(&policy->mountinfo);
    mounts_clear(&policy->mounts);
    buffer_free(&policy->etc_hosts);
    strings_clear(&policy->files);
    strings_clear(&policy->profiles);
    strings_clear(&policy->proxies);
    strings_clear(&policy->folders);
    strings_clear(&policy->gates);
    strings_clear(&policy->notices);
    *policy = (struct policy){0};
}
