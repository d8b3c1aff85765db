#include "client/explain/missing_profile.h"

#include "client/explain/risks.h"
#include "client/explain/trial.h"
#include "client/explain/typed_command.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/policy/read/load.h"
#include "lib/vet/reach.h"

static bool may_have_profile(const struct advice *advice)
{
    const struct event *event = advice->event;
    return !advice->fix.profile && (advice->fix.flags.count ||
                                    (!strcmp(event->rule, "builtin:unexpected") && event->target[0] == '/'));
}

static bool covers(const struct rule *rule, const char *path)
{
    AUTO_STRINGS strings patterns = {0};
    pattern_expand(rule->text, &patterns);
    return patterns_cover(&patterns, path);
}

/* A quick look, which leaves ports and precedence to the compiled policy. */
static bool may_allow(const struct rule *rule, const struct event *event)
{
    if (event->kind == KIND_DNS || event->kind == KIND_NET) {
        if (rule->kind != NETWORK_ALLOW && rule->kind != NETWORK_API)
            return false;
        AUTO_FREE char *pattern = copy_start(rule->text, strcspn(rule->text, ":/"));
        AUTO_FREE char *name = copy_start(event->target, strcspn(event->target, ":/"));
        return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
    }
    uint64_t kinds =
        event->kind == KIND_SOCKET                   ? BIT(NETWORK_SOCKET)
        : !strcmp(event->rule, "builtin:unexpected") ? BIT(EXEC_EXPECT) | BIT(EXEC_SYSTEM)
        : strcmp(event->rule, "default") != 0
            ? BIT(FILES_EXPOSE) | BIT(FILES_EXCEPT)
            : BIT(FILES_READ) | BIT(FILES_WRITE) | BIT(FILES_LIST) | BIT(FILES_DEVICE) | BIT(FILES_EXPOSE);
    if (!(BIT(rule->kind) & kinds) || (rule->kind == FILES_EXCEPT && strcmp(rule->origin, event->rule) != 0))
        return false;
    if (rule->kind != FILES_LIST)
        return covers(rule, event->target);
    AUTO_FREE char *folder = path_folder(event->target);
    return covers(rule, event->target) && !covers(rule, folder);
}

static bool hands_over_secret(const struct rule *rule, const struct event *)
{
    return rule->kind == FILES_EXPOSE || (rule->kind == NETWORK_SOCKET && socket_hazard(rule->text)) ||
           (rule->kind == FILES_EXCEPT && !strcmp(rule->origin, "builtin:credentials"));
}

static bool names_program(const struct rule *rule, const struct event *event)
{
    return rule->kind == ROUTINE_PROGRAM && !strcmp(rule->text, event_program(event));
}

typedef bool rule_test(const struct rule *rule, const struct event *event);

static size_t count_rules(const struct trial *trial, rule_test *test, const struct event *event)
{
    size_t count = 0;
    vector_foreach (rule, &trial->policy.rules)
        count += test(rule, event);
    return count;
}

struct search {
    const struct fix_context *context;
    struct trial without;
    struct trial with;
    const struct builtin *profile;
};

static bool profile_adds(const struct search *search, rule_test *test, const struct event *event)
{
    return count_rules(&search->with, test, event) > count_rules(&search->without, test, event);
}

/* Whether the event is of the installed agent's start, or of its own process. */
static bool is_from_agent(const struct search *search, const struct event *event)
{
    const char *name = search->profile->name, *exe = event->exe ?: "";
    AUTO_FREE char *found = find_program(name, search->with.policy.search_path, "/");
    AUTO_FREE char *program = found ? realpath(found, NULL) : NULL;
    if (!program || sandbox_can_change(&search->with.compiled, program))
        return false;
    if (!strcmp(program, exe) || !strcmp(program, event->target))
        return true;
    /* Any script can speak for an interpreter, so the user must have named this one. */
    AUTO_FREE char *shebang = read_shebang(program);
    AUTO_FREE char *interpreter = copy_start(basename(exe), strcspn(basename(exe), "0123456789"));
    return shebang && *interpreter && strstr(shebang, interpreter) &&
           typed_starts(&search->context->words, name);
}

/* Any program can ask for a login or its host. Only the profile's own shows that the user wants the profile.
 */
static bool is_safe_to_advise(const struct search *search, const struct event *event)
{
    bool is_agent = search->profile->class == BUILTIN_AGENTS;
    if (is_agent ? is_from_agent(search, event) : !profile_adds(search, hands_over_secret, event))
        return true;
    bool is_named = is_agent ? !strcmp(event_program(event), search->profile->name)
                             : profile_adds(search, names_program, event);
    return is_named && event->exe[0] == '/' && !sandbox_can_change(&search->with.compiled, event->exe);
}

/* The connection that a look-up was for. If nothing gave its port, a rule for the name may know it. */
static char *connection_after(const struct search *search, const struct advice *advice)
{
    const char *guess = advice->fix.flags.items[0].target, *port = "";
    vector_foreach (rule, &search->with.policy.rules)
        if (!strchr(guess, ':') && rule->layer == LAYER_BUILTIN && may_allow(rule, advice->event))
            port = strchrnul(rule->text, ':');
    return format_text("%s%s", guess, port);
}

static bool profile_helps(struct search *search, const struct advice *advice)
{
    struct event act = *advice->event;
    AUTO_FREE char *connection = act.kind == KIND_DNS ? connection_after(search, advice) : NULL;
    act.target = connection ?: act.target;
    if (!profile_adds(search, may_allow, &act) || !trial_compile(&search->with))
        return false;
    CLEANUP(obstacle_clear) struct obstacle obstacle = trial_judge(&search->with, &act);
    return !obstacle.rule && is_safe_to_advise(search, advice->event);
}

/* A tier that drops other profiles' hosts would hide them from a look at all profiles at once. */
static bool is_candidate(const struct builtin *builtin)
{
    return builtin->class != BUILTIN_DEFAULTS &&
           !memmem(builtin->text, builtin->size, "only_api", strlen("only_api"));
}

/* Most refusals have nothing to do with any profile, and one load shows that. */
static bool any_may_help(const struct advice list[], size_t count, const struct policy_request *request,
                         struct search *search)
{
    AUTO_VECTOR VECTOR(const char *) names = {0};
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        if (is_candidate(builtin))
            vector_push(&names, builtin->name);
    vector_push(&names, NULL);
    bool may_help = !trial_load(&search->with, request, names.items, NULL);
    for (size_t at = 0; at < count; at++)
        may_help |= may_have_profile(&list[at]) && profile_adds(search, may_allow, list[at].event);
    trial_clear(&search->with);
    return may_help;
}

void find_missing_profiles(struct advice list[], size_t count, const struct policy_request *request,
                           const struct fix_context *context)
{
    bool wanted = false;
    for (size_t at = 0; at < count; at++)
        wanted |= may_have_profile(&list[at]);
    struct search search = {.context = context};
    if (!wanted || !trial_load(&search.without, request, NULL, NULL))
        return;
    wanted = any_may_help(list, count, request, &search);
    /* Of several that would do, the one with the fewest rules is taken. */
    AUTO_FREE size_t *fewest = allocate(count, sizeof *fewest);
    AUTO_FREE const char **names = allocate(count, sizeof *names);
    for (search.profile = BUILTINS; wanted && search.profile->name; search.profile++) {
        if (!is_candidate(search.profile) ||
            !trial_load(&search.with, request, WORDS(search.profile->name), NULL))
            continue;
        size_t rules = search.with.policy.rules.count;
        for (size_t at = 0; at < count; at++) {
            if (!may_have_profile(&list[at]) || (names[at] && fewest[at] <= rules) ||
                !profile_helps(&search, &list[at]))
                continue;
            names[at] = search.profile->name;
            fewest[at] = rules;
        }
        trial_clear(&search.with);
    }
    for (size_t at = 0; at < count; at++)
        list[at].fix.profile = names[at];
    trial_clear(&search.without);
}
