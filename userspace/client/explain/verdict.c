#include "client/explain/verdict.h"

#include "client/explain/suggested_fix.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/policy/policy.h"
#include "lib/review/secrets.h"

struct query {
    const struct policy_context *context;
    struct mounts mounts;
    struct explanation *explanation;
};

static const struct file_state *state_of(const struct query *query, const char *path)
{
    struct blob table = query->context->compiled->files;
    return files_state(table, files_locate(table, &query->mounts, path));
}

static void conclude(struct query *query, struct decision decision)
{
    const struct compiled_policy *compiled = query->context->compiled;
    struct explanation *explanation = query->explanation;
    explanation->decision = decision;
    explanation->verdict = decision.verdict;
    if (decision.verdict == VERDICT_ASK && gates_switch(&compiled->gates, ASKS_SECTION, "refuse")) {
        explanation->note = "The rule asks a person, and asks.refuse answers no.";
        explanation->verdict = VERDICT_DENY;
    }
    explanation->rule = is_event(decision) ? compiled_rule_name(compiled, decision.rule) : NULL;
}

static bool rule_covers(const struct rule *rule, const char *path)
{
    AUTO_STRINGS strings patterns = {0};
    pattern_expand(rule->text, &patterns);
    return patterns_cover(&patterns, path);
}

const struct rule *rule_that_holds(const struct policy *policy, const char *path)
{
    const struct rule *last = NULL;
    vector_foreach (rule, &policy->rules)
        if ((rule_holds_back(rule->kind) || (rule->kind == FILES_SECRET && !last)) &&
            (rule_covers(rule, path) || patterns_cover(&rule->linked, path)))
            last = rule;
    return last;
}

/* The table keeps no rule for what it allows. Of several grants, the last is from the nearest layer. */
static void conclude_on_path(struct query *query, struct decision decision, uint64_t granting_kinds)
{
    conclude(query, decision);
    if (decision.verdict != VERDICT_ALLOW)
        return;
    const struct policy *policy = query->context->policy;
    query->explanation->rule = query->explanation->note = NULL;
    for (uint32_t index = 0; policy && index < policy->rules.count; index++) {
        const struct rule *rule = &policy->rules.items[index];
        if (granting_kinds >> rule->kind & 1 && rule_covers(rule, query->explanation->target))
            query->explanation->rule = query->context->compiled->origins.items[index];
    }
}

#define KIND(name) (1ULL << (name))
#define WRITE_GRANTS (KIND(FILES_WRITE) | KIND(FILES_TEMP) | KIND(FILES_DEVICE) | KIND(FILES_OUTPUT))
#define READ_GRANTS (WRITE_GRANTS | KIND(FILES_READ) | KIND(FILES_EXPOSE))

static int open_to_look(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
}

/* Only the kernel knows who made a name that exists in a temp folder, and only an insider can ask it. */
static bool is_own_temp_file(struct query *query, const char *path)
{
    AUTO_FREE char *top = copy_text(path);
    for (char *slash; (slash = strrchr(top, '/')) && slash > top;) {
        *slash = '\0';
        if (!(state_of(query, top)->flags & FILE_TEMP_ROOT))
            continue;
        *slash = '/';
        if (access(top, F_OK) < 0)
            return true;
        AUTO_CLOSE int fd = query->context->inside ? open_to_look(top) : -1;
        if (fd < 0)
            query->explanation->note =
                "In a temp folder, a sandbox has only what this workspace's sandboxes made.";
        return fd >= 0;
    }
    return false;
}

/* Inside, the walls have judged it already. */
static bool is_harmless(const struct query *query, const char *path)
{
    AUTO_FREE char *above = format_text("%.*s/", (int)(strrchr(path, '/') - path), path);
    AUTO_CLOSE int folder = open_to_look(above);
    AUTO_CLOSE int file = open_to_look(path);
    return folder >= 0 && file >= 0 &&
           (query->context->inside || secret_is_harmless(query->context->compiled, path, folder, file));
}

static const char *note_on_file(const struct file_state *state, const struct file_facts *facts)
{
    bool writing = facts->operation != OP_READ;
    if (is_secret(state, facts->owned) && file_rights(state, facts->owned) & right_needed(facts))
        return "The user's own file of this name holds secrets, so it looks absent and cannot be replaced.";
    if (writing && state->flags & FILE_VETTED)
        return "The tool that owns this file may still save harmless settings in it.";
    if (state->read_severity == SEVERITY_CRITICAL)
        return "This is a credential. `agentguard with` lets one command use it unseen.";
    return writing && state->write_severity == SEVERITY_CRITICAL
               ? "This is protected: what is put here may run later, outside the sandbox."
               : NULL;
}

static void explain_holding(struct query *query, const struct file_state *state, const char *path)
{
    struct explanation *explanation = query->explanation;
    const struct rule *rule = query->context->policy ? rule_that_holds(query->context->policy, path) : NULL;
    explanation->held = true;
    explanation->tool = rule ? rule->detail : NULL;
    if (explanation->verdict == VERDICT_ALLOW)
        explanation->rule = rule ? rule->origin : NULL;
    explanation->note =
        state->flags & FILE_SECRET
            ? "The sandbox may have its own. Outside, new content waits for `agentguard review`."
        : state->review & REVIEW_RESTRICTING
            ? "The sandbox sees its change at once. Outside, new content or a removal waits for `agentguard "
              "review`."
            : "The sandbox sees its change at once. Outside, new content waits for `agentguard review`.";
}

/* Gives whether the file is the sandbox's own in a temp folder. */
static bool explain_file(struct query *query, bool writing)
{
    struct explanation *explanation = query->explanation;
    struct stat status = {.st_mode = S_IFREG};
    bool exists = stat(explanation->target, &status) == 0;
    /* From inside, a hidden file has no status. */
    exists |= query->context->inside && state_of(query, explanation->target)->flags & FILE_SECRET &&
              (access(explanation->target, F_OK) == 0 || errno == EACCES);
    /* To write to a folder is to make something in it. */
    bool within = writing && S_ISDIR(status.st_mode);
    AUTO_FREE char *path =
        within ? path_from(explanation->target, "new-file") : copy_text(explanation->target);
    const struct file_state *state = state_of(query, path);
    struct file_facts facts = {
        .operation = !writing            ? OP_READ
                     : exists && !within ? OP_WRITE
                                         : OP_CREATE,
        .type = within ? TYPE_REGULAR : FILE_TYPE(status.st_mode),
        .audit = query->context->compiled->audit,
        .missing = !exists || within,
        .creates = writing,
        .empty = status.st_size == 0,
        .by_writer = is_writer_of(state, 0),
        .owned = state->owned_rights != state->rights && is_own_temp_file(query, path),
    };
    facts.harmless = file_answer(state, &facts) == ANSWER_IF_IN_HISTORY && is_harmless(query, path);
    struct decision decision = S_ISBLK(status.st_mode) ? ESCAPE_DENIED : file_decide(state, &facts);
    bool vetted = decision.question == QUESTION_WRITTEN;
    explanation->note = note_on_file(state, &facts) ?: explanation->note;
    conclude_on_path(query, vetted ? ALLOWED : decision, writing ? WRITE_GRANTS : READ_GRANTS);
    explanation->vetted = vetted;
    if (vetted)
        explanation->note = "What is written here is vetted, and may still be refused.";
    if (writing && !facts.owned && explanation_permits(explanation) && is_reviewed(state->review, facts.type))
        explain_holding(query, state, path);
    return facts.owned;
}

static void explain_socket(struct query *query)
{
    const char *target = query->explanation->target;
    const struct compiled_policy *compiled = query->context->compiled;
    const struct file_state *state =
        target[0] == '@' ? files_state(compiled->files,
                                       files_locate_abstract(compiled->files, target + 1, strlen(target + 1)))
                         : state_of(query, target);
    const struct file_facts facts = {OP_CONNECT, TYPE_SPECIAL, .audit = compiled->audit};
    query->explanation->note = "A socket that is served from inside the sandbox needs no rule.";
    conclude_on_path(query, file_decide(state, &facts), KIND(NETWORK_SOCKET));
}

static int explain_host(struct query *query, const char *target, struct error *error)
{
    const struct compiled_policy *compiled = query->context->compiled;
    struct host_verdict found;
    TRY(hosts_explain(compiled->hosts, compiled->audit, target, &found, error));
    query->explanation->target = copy_text(found.target);
    conclude(query, found.decision);
    if (found.cannot_ask)
        query->explanation->note =
            "The rule asks a person, but only a look-up can be held, and this needs none.";
    else if (found.decision.verdict != VERDICT_ALLOW &&
             strncmp(found.target, "localhost:", strlen("localhost:")) == 0)
        query->explanation->note = "A port that is served from inside the sandbox needs no rule.";
    return 0;
}

static char *resolve_target(const struct policy_context *context, const char *text)
{
    bool from_home = text[0] == '~' && (!text[1] || text[1] == '/');
    AUTO_FREE char *path =
        from_home ? format_text("%s%s", context->home, text + 1) : path_from(context->directory, text);
    return resolve_path(path);
}

/* A program must be readable, and a script's interpreter is judged as well. The gravest answer holds. */
static void explain_program(struct query *query, char *const argv[], int depth)
{
    struct explanation *explanation = query->explanation;
    const char *path = explanation->target;
    bool owned = explain_file(query, false);
    explanation->kind = KIND_FILE;
    if (explanation->decision.error)
        return;
    struct decision decision =
        program_decide(query->context->compiled, state_of(query, path), owned, path, argv);
    if (gravity(decision) >= gravity(explanation->decision)) {
        explanation->kind = KIND_EXEC;
        conclude_on_path(query, decision, KIND(EXEC_EXPECT) | KIND(EXEC_SYSTEM));
    }
    struct stat status;
    bool goes_on = depth < EXEC_CHAIN_MAX && explanation->verdict != VERDICT_DENY;
    AUTO_FREE char *shebang =
        goes_on && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? read_shebang(path) : NULL;
    AUTO_FREE char *interpreter = interpreter_of(shebang);
    if (!interpreter)
        return;
    CLEANUP(explanation_clear)
    struct explanation next = {.action = explanation->action,
                               .target = resolve_target(query->context, interpreter)};
    explain_program(&(struct query){query->context, query->mounts, &next}, NULL, depth + 1);
    if (next.verdict == VERDICT_DENY || gravity(next.decision) > gravity(explanation->decision))
        next = TAKE(*explanation, next);
}

static int explain(struct query *query, char *const words[], struct error *error)
{
    const struct policy_context *context = query->context;
    struct explanation *explanation = query->explanation;
    const char *target = words[0];
    if (strcmp(explanation->action, "read") == 0 || strcmp(explanation->action, "write") == 0) {
        explanation->target = resolve_target(context, target);
        explain_file(query, explanation->action[0] == 'w');
    } else if (strcmp(explanation->action, "connect") == 0 && strchr("/~.@", target[0])) {
        explanation->kind = KIND_SOCKET;
        explanation->target = target[0] == '@' ? copy_text(target) : resolve_target(context, target);
        explain_socket(query);
    } else if (strcmp(explanation->action, "connect") == 0) {
        explanation->kind = KIND_NET;
        return explain_host(query, target, error);
    } else if (strcmp(explanation->action, "exec") == 0) {
        AUTO_FREE char *found = strchr(target, '/')
                                    ? copy_text(target)
                                    : find_program(target, context->search_path, context->directory);
        if (!found)
            return fail(error, ENOENT, "there is no program %.200s in PATH; give its path", target);
        explanation->target = resolve_target(context, found);
        explain_program(query, words, 1);
    } else {
        return fail(error, EINVAL, "\"%.80s\" is not read, write, connect or exec", explanation->action);
    }
    return 0;
}

int explanation_make(const struct policy_context *context, const char *action, char *const words[],
                     struct explanation *explanation, struct error *error)
{
    *explanation = (struct explanation){.kind = KIND_FILE, .action = action};
    if (!words[0] || !words[0][0])
        return fail(error, EINVAL, "the target is empty");
    struct query query = {.context = context, .explanation = explanation};
    mounts_parse(context->compiled->mounts, &query.mounts);
    int result = explain(&query, words, error);
    mounts_clear(&query.mounts);
    if (result < 0 || (explanation->verdict != VERDICT_DENY && explanation->verdict != VERDICT_WOULD_DENY))
        return result;

    const struct event event = {
        .kind = explanation->kind, .op = action, .target = explanation->target, .rule = explanation->rule};
    AUTO_BUFFER struct buffer flags = {0};
    const char *start = gates_value(&context->compiled->gates, WORKSPACE_SECTION, "start");
    if (suggest_fix(&event, context->home, start ?: context->compiled->workspace, &flags))
        explanation->flags = TAKE(flags.data, NULL);
    return 0;
}

void explanation_clear(struct explanation *explanation)
{
    free(explanation->target);
    free(explanation->flags);
    *explanation = (struct explanation){0};
}

bool explanation_permits(const struct explanation *explanation)
{
    return explanation->verdict != VERDICT_DENY && explanation->verdict != VERDICT_ASK;
}
