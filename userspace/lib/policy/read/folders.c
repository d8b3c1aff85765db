/* The policy files of the folder that a run starts in, and of those above it. */
#include "lib/policy/disk/disk.h"
#include "lib/policy/read/loader.h"
#include "lib/policy/workspace.h"

/* The next beneath `folder`, on the way to `start`. */
static char *next_folder(const char *folder, const char *start)
{
    const char *rest = start + strlen(folder);
    return *rest ? copy_start(start, strchrnul(rest + 1, '/') - start) : NULL;
}

strings policy_folders(const struct loader *loader, const char *highest)
{
    strings folders = {0};
    for (char *folder = copy_text(highest); folder; folder = next_folder(folder, loader->start))
        vector_push(&folders, folder);
    return folders;
}

/*
 * A repository in a folder that the outer policy closes, such as vendor, was put there by the user, who now
 * means to work in it.
 */
static void drop_rules_on_workspace(struct policy *policy, size_t kept)
{
    for (size_t index = kept; index < policy->rules.count; index++) {
        struct rule *rule = &policy->rules.items[index];
        AUTO_STRINGS strings patterns = {0};
        if ((rule->kind == FILES_PROTECT || rule->kind == FILES_DENY) &&
            pattern_expand(rule->text, &patterns) == 0 && patterns_cover(&patterns, policy->workspace))
            rule_clear(rule);
        else
            policy->rules.items[kept++] = *rule;
    }
    policy->rules.count = kept;
}

/* Else a sandbox could shake off a policy for later runs, with a `.git` or a line in .gitignore. */
static int load_restrictions(struct loader *loader, const char *folder, const char *path)
{
    struct policy *policy = loader->policy;
    size_t rules = policy->rules.count, tests = policy->tests.count;
    if (!loader->replaying && !is_private_folder(folder))
        return 0;
    TRY(load_file(loader, LAYER_WORKSPACE, folder, path));
    /* They may rest on its grants. */
    while (policy->tests.count > tests) {
        struct expectation *test = &policy->tests.items[--policy->tests.count];
        free(test->action);
        free(test->target);
        free(test->origin);
    }
    if (has_git(policy->workspace))
        drop_rules_on_workspace(policy, rules);
    return 0;
}

int load_folders(struct loader *loader)
{
    const char *workspace = loader->policy->workspace, *outermost = loader->request->outermost;
    AUTO_STRINGS strings folders =
        policy_folders(loader, outermost && path_within(workspace, outermost) ? outermost : workspace);
    vector_foreach (folder, &folders) {
        AUTO_FREE char *path = path_from(*folder, WORKSPACE_POLICY);
        TRY(path_within(*folder, workspace) ? load_file(loader, LAYER_WORKSPACE, *folder, path)
                                            : load_restrictions(loader, *folder, path));
        if (!path_within(*folder, workspace) || strcmp(*folder, workspace) == 0)
            continue;
        /* As is done for the workspace itself, among the final rules. */
        add_own_rule(loader, FILES_PROTECT, path);
        for (const char *const *name = MISNAMED_WORKSPACE_POLICIES; *name; name++) {
            AUTO_FREE char *misnamed = path_from(*folder, *name);
            add_own_rule(loader, FILES_PROTECT, misnamed);
        }
    }
    return 0;
}
