#include "lib/policy/compile/files.h"

#include <linux/fs.h>

#include "lib/compiled_policy/mounts.h"
#include "lib/compiled_policy/routine.h"
#include "lib/policy/compile/file_layout.h"
#include "lib/policy/compile/git_rules.h"
#include "lib/policy/compile/links.h"

#define PATTERNS_MAX (4 * POLICY_RULES_MAX)
#define PATTERN_BYTES_MAX (8 << 20)

struct compiler {
    struct policy *policy;
    struct groups groups;
    uint64_t other_groups; /* those that matter where nothing can be written too */
    struct survey survey;
    struct links links;
    struct trie trie;
    struct wildcards wildcards;
    struct mounts mounts;
    struct automaton_plan plan;
    struct automaton automaton;
    size_t patterns;
    size_t pattern_bytes;
};

static uint32_t root_for(const struct compiler *compiler, uint32_t index)
{
    uint32_t group = compiler->groups.of_rule[index];
    bool guards =
        rule_is_liftable(&compiler->policy->rules.items[index]) && !(compiler->other_groups & BIT(group));
    return guards ? NODE_GUARDS + group : NODE_PATHS;
}

static void attach(struct compiler *compiler, uint32_t root, const char *pattern, uint32_t index)
{
    const struct rule *rule = &compiler->policy->rules.items[index];
    const char *part = ROUTINE_PARTS[rule->kind];
    AUTO_FREE char *routine = part ? format_text("/%s/%s/%s", rule->detail, part, pattern) : NULL;
    uint32_t node = trie_add(&compiler->trie, routine ? NODE_ROUTINE : root, routine ?: pattern);
    trie_attach(&compiler->trie, node, rule, index);
}

static int add_paths(struct compiler *compiler, uint32_t index, const char *text, struct error *error)
{
    const struct rule *rule = &compiler->policy->rules.items[index];
    CLEANUP(strings_clear) strings patterns = {0};
    int result = pattern_expand(text, &patterns);
    if (result == -EINVAL)
        return fail(error, EINVAL, "%s: a { in %.200s is not closed", rule->origin, text);
    compiler->patterns += patterns.count;
    if (result < 0 || compiler->patterns > PATTERNS_MAX)
        return fail(error, E2BIG, "%s: braces may stand for at most %d patterns in one rule, and %d in all",
                    rule->origin, PATTERN_ALTERNATIVES_MAX, PATTERNS_MAX);
    vector_foreach (pattern, &patterns) {
        compiler->pattern_bytes += strlen(*pattern);
        if (compiler->pattern_bytes > PATTERN_BYTES_MAX)
            return fail(error, E2BIG,
                        "%s: with their braces expanded, the paths may have at most %d bytes in all",
                        rule->origin, PATTERN_BYTES_MAX);
        attach(compiler, root_for(compiler, index), *pattern, index);
        CLEANUP(strings_clear) strings more = {0};
        links_follow(&compiler->links, rule, *pattern, &more);
        vector_foreach (other, &more)
            attach(compiler, root_for(compiler, index), *other, index);
    }
    return 0;
}

/* A program is known by its name anywhere, and by the file that the name leads to in the caller's PATH. */
static int add_program(struct compiler *compiler, uint32_t index, struct error *error)
{
    const struct policy *policy = compiler->policy;
    const struct rule *rule = &policy->rules.items[index];
    AUTO_FREE char *program = format_text("%.*s", (int)strcspn(rule->text, " \t"), rule->text);
    if (program[0] == '/')
        return add_paths(compiler, index, program, error);
    attach(compiler, NODE_PROGRAMS, program, index);
    /* The built-in list has the real names already. */
    if (rule->layer == LAYER_BUILTIN && rule->kind == EXEC_FLAG)
        return 0;
    AUTO_FREE char *found = find_program(program, policy->search_path, policy->workspace);
    AUTO_FREE char *real = found ? realpath(found, NULL) : NULL;
    AUTO_BUFFER struct buffer pattern = {0};
    if (real) {
        pattern_add_literal(&pattern, real);
        attach(compiler, NODE_PATHS, pattern.data, index);
    }
    return 0;
}

static int add_rules(struct compiler *compiler, struct error *error)
{
    const struct rule *rules = compiler->policy->rules.items;
    uint32_t count = compiler->policy->rules.count;
    for (uint32_t index = 0; index < count; index++)
        if (rule_is_liftable(&rules[index]) &&
            (rules[index].firm || rules[index].kind == FILES_DENY || rules[index].kind == FILES_SECRET))
            compiler->other_groups |= BIT(compiler->groups.of_rule[index]);

    int result = 0;
    for (uint32_t index = 0; index < count && result == 0; index++) {
        if (rules[index].kind == NETWORK_SOCKET && rules[index].text[0] == '@') {
            /* An abstract name is one name, whatever slashes it holds. */
            AUTO_FREE char *name = copy_text(rules[index].text + 1);
            for (char *slash = name; (slash = strchr(slash, '/'));)
                *slash = ABSTRACT_SLASH;
            attach(compiler, NODE_ABSTRACT, name, index);
        } else if (rule_names_path(rules[index].kind)) {
            result = add_paths(compiler, index, rules[index].text, error);
        } else if (rule_names_command(rules[index].kind)) {
            result = add_program(compiler, index, error);
        } else if (rule_names_routine(rules[index].kind)) {
            attach(compiler, NODE_ROUTINE, rules[index].text, index);
        }
    }
    return result;
}

/* A chroot in the workspace may have the kernel's own filesystems mounted in it. That opens nothing. */
static bool is_out_of_place(const struct mount *mount)
{
    static const char *const KERNEL_TYPES[] = {"devtmpfs",   "devpts",   "mqueue",  "cgroup",
                                               "cgroup2",    "bpf",      "debugfs", "tracefs",
                                               "securityfs", "efivarfs", "configfs"};
    if (strcmp(mount->type, "proc") == 0 || strcmp(mount->type, "sysfs") == 0)
        return true;
    for (size_t type = 0; type < COUNT_OF(KERNEL_TYPES); type++)
        if (strcmp(mount->type, KERNEL_TYPES[type]) == 0)
            return !path_within(mount->point, "/dev") && !path_within(mount->point, "/sys");
    return false;
}

static void add_mounts(struct compiler *compiler)
{
    AUTO_BUFFER struct buffer place = {0};
    vector_foreach (mount, &compiler->mounts.list) {
        if (is_out_of_place(mount))
            continue;
        size_t known = compiler->trie.nodes.count;
        uint32_t root = trie_device(&compiler->trie, mount->device);
        if (root >= known)
            vector_push(&compiler->plan.roots, (struct device_root){mount->device, root});
        buffer_cut(&place, 0);
        pattern_add_literal(&place, mount->root);
        vector_push(&compiler->plan.sightings,
                    (struct sighting){trie_add(&compiler->trie, root, place.data), mount->point});
    }
}

/* There, ".ENV" would be ".env" to everything but our rules. */
static int refuse_case_folding(const struct compiler *compiler, struct error *error)
{
    static const char *const FOLDING_TYPES[] = {"vfat", "msdos",   "exfat", "cifs",
                                                "smb3", "hfsplus", "vboxsf"};
    const char *workspace = compiler->policy->workspace;
    AUTO_CLOSE int folder = open(workspace, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int flags = 0;
    bool folds = folder >= 0 && ioctl(folder, FS_IOC_GETFLAGS, &flags) == 0 && flags & FS_CASEFOLD_FL;
    const struct mount *mount = mounts_find(&compiler->mounts, workspace);
    for (size_t type = 0; mount && type < COUNT_OF(FOLDING_TYPES); type++)
        folds |= strcmp(mount->type, FOLDING_TYPES[type]) == 0;
    if (!folds)
        return 0;
    return fail(error, ENOTSUP,
                "the workspace %s ignores the case of names, so protected files could be reached by another "
                "spelling; move it to a case-sensitive folder",
                workspace);
}

static void compiler_clear(struct compiler *compiler)
{
    groups_clear(&compiler->groups);
    survey_clear(&compiler->survey);
    links_clear(&compiler->links);
    trie_clear(&compiler->trie);
    wildcards_clear(&compiler->wildcards);
    mounts_clear(&compiler->mounts);
    free(compiler->plan.roots.items);
    free(compiler->plan.sightings.items);
    automaton_clear(&compiler->automaton);
}

int files_compile(struct policy *policy, struct blob mountinfo, struct blob *table, struct error *error)
{
    CLEANUP(compiler_clear) struct compiler compiler = {.policy = policy, .links.policy = policy};
    compiler.plan = (struct automaton_plan){
        .groups = &compiler.groups, .trie = &compiler.trie, .wildcards = &compiler.wildcards};
    trie_init(&compiler.trie);
    mounts_parse(mountinfo, &compiler.mounts);
    survey_take(policy, &compiler.survey);
    compiler.links.survey = &compiler.survey;
    add_git_rules(policy, &compiler.survey);

    int result = refuse_case_folding(&compiler, error);
    if (result == 0)
        result = groups_number(policy, &compiler.groups, error);
    if (result == 0)
        result = add_rules(&compiler, error);
    if (survey_is_too_costly(&compiler.survey))
        return survey_blame(&compiler.survey, error);
    if (result < 0)
        return result;
    add_mounts(&compiler);
    trie_find_twins(&compiler.trie);
    if (wildcards_build(&compiler.trie.wildcards, &compiler.wildcards) < 0 ||
        automaton_build(&compiler.plan, &compiler.automaton) < 0)
        return survey_blame(&compiler.survey, error)
                   ?: fail(error, E2BIG,
                           "the path patterns are too complex together; use fewer with several * or ** in "
                           "them");
    lay_out_table(&compiler.plan, &compiler.automaton, table);
    return 0;
}
