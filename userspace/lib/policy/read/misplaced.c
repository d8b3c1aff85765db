/* Finds a policy that was saved under a name or in a place that is not read. */
#include "lib/policy/read/loader.h"
#include "lib/yaml/misnamed.h"

static void look_for(struct misnamed_search *search, const char *folder, const char *const names[],
                     typeof(misnamed_refuse) *report)
{
    for (; *names; names++) {
        AUTO_FREE char *path = path_from(folder, *names);
        report(search, path);
    }
}

int check_misplaced_files(struct loader *loader, const char *system_policy)
{
    struct policy *policy = loader->policy;
    struct misnamed_search search = {system_policy, true, &policy->files, &policy->notices, loader->error, 0};
    misnamed_search_folder(&search);

    AUTO_FREE char *user_policy = path_from(policy->home, USER_POLICY);
    search.on_host = false;
    search.wanted = user_policy;
    misnamed_search_folder(&search);
    look_for(&search, policy->home,
             WORDS(WORKSPACE_POLICY, ".agentguard.yml", ".agentguard/policy.yaml", ".agentguard/policy.yml"),
             misnamed_refuse);
    /* A sandbox could have put a file there, if that is in its workspace. */
    const char *config = request_variable(loader->request, "XDG_CONFIG_HOME");
    if (config && config[0] == '/')
        look_for(&search, config, WORDS("agentguard/policy.yaml", "agentguard/policy.yml"),
                 path_within(config, policy->workspace) ? misnamed_mention : misnamed_refuse);
    AUTO_FREE char *settings = path_from(policy->home, CONFIG_FOLDER "/daemon.yaml");
    if (misnamed_is_unread(&search, settings))
        policy_add_notice(policy, "%s is not read; the daemon's settings belong in /etc/agentguard",
                          settings);

    AUTO_STRINGS strings folders = policy_folders(loader, policy->workspace);
    vector_foreach (folder, &folders) {
        AUTO_FREE char *wanted = path_from(*folder, WORKSPACE_POLICY);
        search.wanted = wanted;
        look_for(&search, *folder, MISNAMED_WORKSPACE_POLICIES, misnamed_refuse);
        look_for(&search, *folder,
                 WORDS(".agentguard", "agentguard.yaml", "agentguard.yml", ".agentguard/policy.yaml"),
                 misnamed_mention);
    }
    return search.result;
}
