#include "client/explain/trial.h"

#include "client/explain/verdict.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/policy/read/load.h"

bool trial_load(struct trial *trial, const struct policy_request *request, const char *const profiles[],
                const struct fix *more)
{
    /* It borrows all but these two lists. */
    struct policy_request wider = *request;
    wider.audit = false;
    wider.profiles = strings_copy(&request->profiles);
    wider.rules = (typeof(wider.rules)){0};
    for (; profiles && *profiles; profiles++)
        vector_push(&wider.profiles, copy_text(*profiles));
    vector_foreach (rule, &request->rules)
        vector_push(&wider.rules, (struct flag_rule){rule->kind, copy_text(rule->text)});
    if (more)
        vector_foreach (flag, &more->flags)
            vector_push(&wider.rules, (struct flag_rule){flag->kind, fix_flag_value(flag)});

    *trial = (struct trial){0};
    bool loaded = policy_load(&wider, &trial->policy, &(struct error){0}) == 0;
    trial->policy.audit = false;
    strings_clear(&wider.profiles);
    vector_foreach (rule, &wider.rules)
        free(rule->text);
    free(wider.rules.items);
    return loaded;
}

bool trial_compile(struct trial *trial)
{
    if (!trial->is_compiled)
        trial->is_compiled = policy_compile(&trial->policy, &trial->compiled, &(struct error){0}) == 0;
    return trial->is_compiled;
}

void trial_clear(struct trial *trial)
{
    policy_clear(&trial->policy);
    compiled_policy_clear(&trial->compiled);
}

void obstacle_clear(struct obstacle *obstacle)
{
    free(obstacle->target);
}

static struct obstacle judge_file(const struct trial *trial, const struct event *act, const char *path)
{
    struct stat status = {.st_mode = S_IFREG};
    int operation = name_index(operation_names, OP_COUNT, act->op);
    struct file_facts facts = {.operation = operation, .missing = lstat(path, &status) < 0, .replaces = true};
    facts.type = operation == OP_SYMLINK ? TYPE_LINK
                 : operation == OP_MKDIR ? TYPE_FOLDER
                                         : FILE_TYPE(status.st_mode);
    if (!event_changes_file(act))
        facts.operation = OP_READ;
    struct blob table = trial->compiled.files;
    const struct file_state *state = files_state(table, files_locate(table, &trial->policy.mounts, path));
    struct decision decision = S_ISBLK(status.st_mode) ? ESCAPE_DENIED : file_decide(state, &facts);
    if (decision.verdict != VERDICT_DENY)
        return (struct obstacle){0};
    return (struct obstacle){compiled_rule_name(&trial->compiled, decision.rule), copy_text(path),
                             !(state->rights & RIGHT_READ) && state->read_rule != RULE_DEFAULT};
}

static struct obstacle judge_as_why(const struct trial *trial, const char *action, const char *target)
{
    const struct policy *policy = &trial->policy;
    const struct policy_context context = {.compiled = &trial->compiled,
                                           .home = policy->home,
                                           .directory = policy->workspace,
                                           .search_path = policy->search_path};
    CLEANUP(explanation_clear) struct explanation explanation;
    if (explanation_make(&context, action, (char *[]){(char *)target, NULL}, &explanation,
                         &(struct error){0}) < 0)
        return (struct obstacle){"default", copy_text(target), false};
    if (explanation.verdict != VERDICT_DENY)
        return (struct obstacle){0};
    return (struct obstacle){explanation.rule, TAKE(explanation.target, NULL), false};
}

struct obstacle trial_judge(const struct trial *trial, const struct event *act)
{
    if (act->kind == KIND_EXEC || !strcmp(act->op, "exec"))
        return judge_as_why(trial, "exec", act->target);
    if (act->kind != KIND_FILE)
        return judge_as_why(trial, "connect", act->target);
    struct obstacle obstacle = judge_file(trial, act, act->target);
    AUTO_FREE char *real = resolve_path(act->target);
    bool follows = words_have(WORDS("read", "write"), act->op) && strcmp(real, act->target) != 0;
    return obstacle.rule || !follows || text_after(act->target, "/proc/") ? obstacle
                                                                          : judge_file(trial, act, real);
}
