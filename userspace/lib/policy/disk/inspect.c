#include <linux/fs.h>
#include <netdb.h>

#include "lib/base/scan.h"
#include "lib/compiled_policy/mounts.h"
#include "lib/policy/disk/disk.h"

/* There, ".ENV" would be ".env" to everything but our rules. */
static bool workspace_folds_case(const struct policy *policy)
{
    AUTO_CLOSE int folder = open(policy->workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int flags = 0;
    if (folder >= 0 && ioctl(folder, FS_IOC_GETFLAGS, &flags) == 0 && flags & FS_CASEFOLD_FL)
        return true;
    const struct mount *mount = mounts_find(&policy->mounts, policy->workspace);
    return mount &&
           words_have(WORDS("vfat", "msdos", "exfat", "cifs", "smb3", "hfsplus", "vboxsf"), mount->type);
}

char *real_program(const struct policy *policy, const struct rule *rule)
{
    /* The built-in list has the real names already. */
    if (rule->layer == LAYER_BUILTIN && rule->kind == EXEC_FLAG && !strpbrk(rule->text, " \t"))
        return NULL;
    AUTO_FREE char *name = first_word(rule->text);
    AUTO_FREE char *path =
        name[0] == '/' ? path_of_pattern(name) : find_program(name, policy->search_path, policy->workspace);
    return path ? realpath(path, NULL) : NULL;
}

/* A container's files cannot be reached from the store. What a rebase needs is left as it is. */
static void refuse_instead_of_holding(struct policy *policy)
{
    policy->cannot_hold = true;
    vector_foreach (rule, &policy->rules)
        if (rule->kind == FILES_REPOSITORY || strcmp(rule->origin, "builtin:git-state") == 0)
            rule->kind = FILES_EXCEPT;
        else if (rule_holds_back(rule->kind))
            rule->kind = FILES_PROTECT;
}

int inspect_disk(struct policy *policy, struct survey *survey, struct error *error)
{
    /* Read first, so that a mount made meanwhile shows as a change. */
    int result = read_host_file("/proc/self/mountinfo", COMPILED_POLICY_MAX, &policy->mountinfo);
    if (result < 0)
        return fail_system(error, result, "cannot read the mount table");
    mounts_parse((struct blob){policy->mountinfo.data, policy->mountinfo.length}, &policy->mounts);
    if (workspace_folds_case(policy))
        return fail(
            error, ENOTSUP,
            "the workspace %s ignores the case of names, so protected files could be reached by another "
            "spelling; move it to a case-sensitive folder",
            policy->workspace);
    read_regular_file(_PATH_HOSTS, COMPILED_POLICY_MAX, &policy->etc_hosts);

    survey_take(policy, survey);
    add_git_rules(policy, survey);
    if (has_host_root())
        refuse_instead_of_holding(policy);
    result = policy_expand_braces(policy, error);
    if (result == 0)
        follow_links(policy, survey);
    vector_foreach (rule, &policy->rules)
        if (rule_names_command(rule->kind))
            rule->program = real_program(policy, rule);
    return survey_is_too_costly(survey) ? survey_report_cost(survey, error) : result;
}
