#include "client/explain/advice.h"

#include "client/explain/missing_profile.h"
#include "client/explain/suggested_fix.h"
#include "client/explain/trial.h"
#include "client/explain/typed_command.h"

/* One rule can lie behind another: a grant shows a built-in guard, and a link or a script a second file. */
#define ROUNDS_MAX 3

static bool needs_trial(const struct fix *fix)
{
    return !fix->profile && fix->flags.count && fix->flags.items[0].target[0] == '/';
}

/* Whether the fix has changed, and so must be tried again. */
static bool clear_the_way(struct advice *advice, size_t index, const struct trial *trial)
{
    struct fix *fix = &advice->fix;
    const struct fix_flag flag = fix->flags.items[index];
    struct event act = *advice->event;
    bool is_sibling = !flag.wildcard && !path_within(act.target, flag.target);
    if (is_sibling && event_changes_file(&act)) {
        act.target = flag.target;
        act.op = "write";
    }
    CLEANUP(obstacle_clear) struct obstacle obstacle = trial_judge(trial, &act);
    if (!obstacle.rule)
        return false;
    char *reason = why_no_flag(obstacle.rule);
    /* The sandbox chose the name that led here, and the row does not show a credential. */
    if (!reason && obstacle.is_credential && strcmp(advice->event->rule, obstacle.rule) != 0 &&
        strcmp(obstacle.target, advice->event->target) != 0)
        reason = format_text("it leads to %s, which is a secret", obstacle.target);
    if (!reason && path_within(trial->policy.home, obstacle.target) && !flag.wildcard)
        reason = copy_text(OPENS_HOME);
    if (reason) {
        fix_give_up(fix, reason);
        return false;
    }
    enum rule_kind kind = strcmp(obstacle.rule, "default") != 0 ? FILES_EXPOSE
                          : event_changes_file(&act)            ? FILES_WRITE
                                                                : FILES_READ;
    size_t count = fix->flags.count;
    if (flag.wildcard && !strcmp(obstacle.target, act.target))
        fix_add(fix, kind, flag.target, flag.wildcard);
    else
        fix_add(fix, kind, obstacle.target, NULL);
    return fix->flags.count > count;
}

/* A refused start shows as a read, so a script that nothing was asked to read is taken to be run. */
static bool add_interpreter(struct advice *advice, const struct trial *trial, const strings *words)
{
    struct event start = *advice->event;
    AUTO_STRINGS strings arguments = typed_arguments(words, event_program(&start));
    if (strcmp(start.op, "read") != 0 || !start.exe || access(start.target, X_OK) < 0 ||
        typed_mentions(&arguments, basename(start.target)))
        return false;
    start.op = "exec";
    CLEANUP(obstacle_clear) struct obstacle obstacle = trial_judge(trial, &start);
    bool is_closed =
        obstacle.rule && !strcmp(obstacle.rule, "default") && strcmp(obstacle.target, start.target) != 0;
    /* Its first line may name anything, such as the home folder. */
    struct stat status;
    if (!is_closed || stat(obstacle.target, &status) < 0 || !S_ISREG(status.st_mode) ||
        !(status.st_mode & S_IXUSR))
        return false;
    fix_add(&advice->fix, FILES_READ, obstacle.target, NULL);
    return true;
}

/* True if it is in doubt until the next round. */
static bool amend(struct advice *advice, const struct trial *trial, const strings *words, bool is_last)
{
    bool changed = add_interpreter(advice, trial, words);
    for (size_t at = 0, count = advice->fix.flags.count; at < count && !advice->fix.reason; at++)
        changed |= clear_the_way(advice, at, trial);
    if (advice->fix.reason || (changed && !is_last))
        return !advice->fix.reason;
    CLEANUP(obstacle_clear) struct obstacle obstacle = trial_judge(trial, advice->event);
    if (obstacle.rule)
        fix_give_up(&advice->fix, format_text("no flag lifts the rule %s here", obstacle.rule));
    return false;
}

/* Compiling is slow, so all fixes are tried at once. */
static bool try_fixes(struct advice list[], size_t count, const struct policy_request *request,
                      const strings *words, bool is_last)
{
    CLEANUP(fix_clear) struct fix all = {0};
    for (size_t at = 0; at < count; at++)
        if (needs_trial(&list[at].fix))
            vector_foreach (flag, &list[at].fix.flags)
                fix_add(&all, flag->kind, flag->target, flag->wildcard);
    CLEANUP(trial_clear) struct trial trial = {0};
    if (!all.flags.count || !trial_load(&trial, request, NULL, &all) || !trial_compile(&trial))
        return false;
    bool again = false;
    for (size_t at = 0; at < count; at++)
        again |= needs_trial(&list[at].fix) && amend(&list[at], &trial, words, is_last);
    return again;
}

static void find_fixes(struct advice list[], size_t count, const struct policy_request *request,
                       const struct fix_context *context, bool with_profiles)
{
    for (size_t at = 0; at < count; at++)
        fix_suggest(list[at].event, context, &list[at].fix);
    if (!request)
        return;
    if (with_profiles)
        find_missing_profiles(list, count, request, context);
    for (int round = 1; try_fixes(list, count, request, &context->words, round == ROUNDS_MAX); round++)
        ;
}

void advise(struct advice list[], size_t count, const struct policy_request *request,
            const struct fix_context *context)
{
    find_fixes(list, count, request, context, true);
}

void advise_flags(struct advice list[], size_t count, const struct policy_request *request,
                  const struct fix_context *context)
{
    find_fixes(list, count, request, context, false);
}

struct fix_context advice_context(const struct policy_request *request, const char *workspace,
                                  char *const command[], bool namespaces)
{
    return (struct fix_context){
        .home = request ? request->home : NULL,
        .workspace = workspace,
        .start = request && request->start ? request->start : workspace,
        .directory = request ? request->directory : NULL,
        .words = typed_words(command),
        .environment = request ? &request->environment : NULL,
        .namespaces = namespaces,
    };
}
