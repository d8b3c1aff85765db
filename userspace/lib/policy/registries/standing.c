/* What the rules say of a settings file. Nothing is compiled yet, and the answers give rise to more rules. */
#include "lib/policy/disk/disk.h"
#include "lib/policy/own_folders.h"
#include "lib/policy/registries/registries.h"
#include "lib/policy/trail.h"

/* Most patterns differ before their first wildcard, and expanding their braces would cost much. */
static bool may_cover(const char *pattern, const char *path)
{
    size_t plain = strcspn(pattern, "*?{\\");
    if (strncmp(pattern, path, plain) != 0)
        return false;
    for (const char *mark = pattern + plain; pattern[plain] == '{' && mark; mark = strchr(mark + 1, ','))
        if (strncmp(mark + 1, path + plain, strcspn(mark + 1, "*?{},\\")) == 0)
            return true;
    return pattern[plain] != '{';
}

static bool rule_covers(const struct rule *rule, const char *path)
{
    if (!may_cover(rule->text, path))
        return false;
    AUTO_STRINGS strings patterns = {0};
    return pattern_expand(rule->text, &patterns) == 0 && patterns_cover(&patterns, path);
}

bool rules_cover(const struct policy *policy, enum rule_kind kind, enum layer lowest, const char *path)
{
    vector_foreach (rule, &policy->rules)
        if (rule->kind == kind && rule->layer >= lowest && rule_covers(rule, path))
            return true;
    return false;
}

bool rules_reach(const struct policy *policy, enum rule_kind kind, enum layer lowest, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return rules_cover(policy, kind, lowest, path) ||
           (real && strcmp(real, path) != 0 && rules_cover(policy, kind, lowest, real));
}

static bool is_writable(const struct policy *policy, const char *path)
{
    AUTO_FREE char *caches = path_from(policy->home, CACHES_FOLDER);
    if (path_within(path, policy->workspace) || path_within(path, caches))
        return true;
    vector_foreach (rule, &policy->rules) {
        if (rule->kind != FILES_WRITE && rule->kind != FILES_TEMP)
            continue;
        /* A home that lies in a temp folder is not one that a sandbox made. */
        if (rule->kind == FILES_TEMP &&
            (path_within(path, policy->home) || path_within(policy->home, path)) &&
            rule_covers(rule, policy->home))
            continue;
        AUTO_FREE char *named = path_of_pattern(rule->text), *real = named ? realpath(named, NULL) : NULL;
        if (rule_covers(rule, path) || (real && rule->kind == FILES_WRITE && path_within(path, real)))
            return true;
    }
    return false;
}

static bool lies_in_former_workspace(const struct policy *policy, const char *real)
{
    const struct policy_request request = {
        .home = policy->home, .workspace = policy->workspace, .uid = policy->uid};
    AUTO_FREE char *place = writable_place_of(&request, real);
    /* The rules have judged the shared folders already. */
    return place && strcmp(place, real) != 0;
}

/* Any other rule may have been missing from an earlier run. */
static bool is_always_guarded(const struct policy *policy, const char *path)
{
    vector_foreach (rule, &policy->rules)
        if ((rule->kind == FILES_PROTECT || rule->kind == FILES_DENY) && rule->layer <= LAYER_USER &&
            rule_covers(rule, path))
            return true;
    return false;
}

/* Each link on the way counts, since it could be made to lead elsewhere. */
static bool way_is_writable(const struct policy *policy, const char *path, int links)
{
    AUTO_FREE char *way = copy_text(path);
    for (char *end = way; end;) {
        end = strchr(end + 1, '/');
        AUTO_FREE char *part = copy_start(way, end ? (size_t)(end - way) : strlen(way));
        AUTO_FREE char *target = read_link(AT_FDCWD, part), *above = path_folder(part);
        if (!target && end)
            continue;
        AUTO_FREE char *folder = resolve_path(*above ? above : "/"),
                       *place = path_from(folder, basename(part));
        if (is_writable(policy, place))
            return true;
        AUTO_FREE char *head = target ? path_from(folder, target) : NULL;
        AUTO_FREE char *next = head ? format_text("%s%s", head, end ?: "") : NULL;
        return next && (links == MAXSYMLINKS || way_is_writable(policy, next, links + 1));
    }
    return false;
}

bool may_be_written_inside(const struct policy *policy, const char *path)
{
    if (way_is_writable(policy, path, 0))
        return true;
    /* A rule on a dotfile follows its link into a repository, so it holds when that is the workspace too. */
    AUTO_FREE char *real = resolve_path(path);
    return lies_in_former_workspace(policy, real) && !is_always_guarded(policy, path);
}

void add_registry_rule(struct policy *policy, enum rule_kind kind, const char *text, const char *detail,
                       const char *origin)
{
    policy_add_rule(policy,
                    (struct rule){kind, .text = (rule_names_path(kind) ? pattern_of_path : copy_text)(text),
                                  .detail = detail, .origin = origin, .firm = kind == FILES_SECRET});
}
