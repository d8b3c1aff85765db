#include "client/explain/verdict.h"

#include "client/explain/suggested_fix.h"
#include "lib/base/escape.h"
#include "lib/compiled_policy/commands_query.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/compiled_policy/gates.h"
#include "lib/compiled_policy/hosts.h"
#include "lib/policy/policy.h"
#include "lib/vet/git/git.h"

struct hearing {
    const struct court *court;
    struct mounts mounts;
    struct ruling *ruling;
};

static const struct file_state *state_of(const struct hearing *hearing, const char *path)
{
    struct blob table = hearing->court->compiled->files;
    return files_state(table, files_locate(table, &hearing->mounts, path));
}

static void conclude(struct hearing *hearing, enum verdict verdict, uint32_t rule, bool firm)
{
    const struct compiled_policy *compiled = hearing->court->compiled;
    bool lifted = compiled->audit && !firm && (verdict == VERDICT_DENY || verdict == VERDICT_ASK);
    if (verdict == VERDICT_ASK && !lifted && gates_switch(&compiled->gates, ASKS_SECTION, "refuse")) {
        hearing->ruling->note = "The rule asks a person, and asks.refuse answers no.";
        verdict = VERDICT_DENY;
    }
    hearing->ruling->verdict = lifted ? VERDICT_WOULD_DENY : verdict;
    hearing->ruling->rule = rule < compiled->origins.count ? compiled->origins.items[rule]
                            : rule == RULE_UNEXPECTED      ? "builtin:unexpected"
                            : rule == RULE_BOUND           ? "builtin:bound"
                            : verdict == VERDICT_ALLOW     ? NULL
                                                           : "default";
}

/* The table keeps no rule for what it allows. Of several, the last is from the user's nearest layer. */
static void conclude_granted(struct hearing *hearing, uint64_t kinds)
{
    const struct policy *policy = hearing->court->policy;
    uint32_t granting = RULE_DEFAULT;
    for (uint32_t index = 0; policy && index < policy->rules.count; index++) {
        CLEANUP(strings_clear) strings patterns = {0};
        if (kinds >> policy->rules.items[index].kind & 1)
            pattern_expand(policy->rules.items[index].text, &patterns);
        vector_foreach (pattern, &patterns)
            granting = pattern_covers(*pattern, hearing->ruling->target) ? index : granting;
    }
    conclude(hearing, VERDICT_ALLOW, granting, false);
}

#define KIND(name) (1ULL << (name))
#define WRITE_GRANTS (KIND(FILES_WRITE) | KIND(FILES_TEMP) | KIND(FILES_DEVICE) | KIND(FILES_OUTPUT))
#define READ_GRANTS (WRITE_GRANTS | KIND(FILES_READ) | KIND(FILES_EXPOSE))

static int open_to_look(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
}

/* Only the kernel knows who made a name that exists in a temp folder, and only an insider can ask it. */
static bool is_own_temp_file(struct hearing *hearing, const char *path)
{
    AUTO_FREE char *top = copy_text(path);
    for (char *slash; (slash = strrchr(top, '/')) && slash > top;) {
        *slash = '\0';
        if (!(state_of(hearing, top)->flags & FILE_TEMP_ROOT))
            continue;
        *slash = '/';
        if (access(top, F_OK) < 0)
            return true;
        AUTO_CLOSE int fd = hearing->court->inside ? open_to_look(top) : -1;
        if (fd < 0)
            hearing->ruling->note =
                "In a temp folder, a sandbox has only what this workspace's sandboxes made.";
        return fd >= 0;
    }
    return false;
}

static bool is_in_history(const char *path)
{
    AUTO_FREE char *above = format_text("%.*s/", (int)(strrchr(path, '/') - path), path);
    AUTO_CLOSE int folder = open_to_look(above);
    AUTO_CLOSE int file = open_to_look(path);
    return folder >= 0 && file >= 0 && git_history_holds(folder, file);
}

static void rule_on_file(struct hearing *hearing, bool writing)
{
    struct ruling *ruling = hearing->ruling;
    struct stat status = {.st_mode = S_IFREG};
    bool exists = stat(ruling->target, &status) == 0;
    bool folder = S_ISDIR(status.st_mode);
    /* To write to a folder is to make something in it. */
    AUTO_FREE char *path =
        folder && writing ? path_from(ruling->target, "new-file") : copy_text(ruling->target);
    enum operation operation = !writing ? OP_READ : exists && !folder ? OP_WRITE : OP_CREATE;
    const struct file_state *state = state_of(hearing, path);
    struct file_facts facts = {
        .type = folder && !writing                  ? TYPE_FOLDER
                : folder || S_ISREG(status.st_mode) ? TYPE_REGULAR
                                                    : TYPE_SPECIAL,
        .owned = state->owned_rights != state->rights && is_own_temp_file(hearing, path),
    };
    enum file_answer answer = file_decide(state, operation, &facts);
    if (answer == ANSWER_ALLOW || (answer == ANSWER_IF_HISTORY && is_in_history(path))) {
        ruling->note = NULL;
        conclude_granted(hearing, writing ? WRITE_GRANTS : READ_GRANTS);
        return;
    }
    struct refusal refusal = file_refusal(state, operation);
    conclude(hearing, VERDICT_DENY, refusal.rule, refusal.firm);
    if (answer == ANSWER_IF_HISTORY)
        ruling->note = "Such a file holds secrets, unless git's history has the same content.";
    else if (writing && state->flags & FILE_VETTED)
        ruling->note = "The tool that owns this file may still save harmless settings in it.";
    else if (state->read_severity == SEVERITY_CRITICAL)
        ruling->note = "This is a credential. `agentguard with` lets one command use it unseen.";
    else if (writing && state->write_severity == SEVERITY_CRITICAL)
        ruling->note = "This is protected: what is put here may run later, outside the sandbox.";
}

static void rule_on_socket(struct hearing *hearing)
{
    const char *target = hearing->ruling->target;
    struct blob table = hearing->court->compiled->files;
    const struct file_state *state =
        target[0] == '@' ? files_state(table, files_locate_abstract(table, target + 1, strlen(target + 1)))
                         : state_of(hearing, target);
    struct file_facts facts = {.type = TYPE_SPECIAL};
    if (file_decide(state, OP_CONNECT, &facts) == ANSWER_ALLOW) {
        conclude_granted(hearing, KIND(NETWORK_SOCKET));
        return;
    }
    struct refusal refusal = file_refusal(state, OP_CONNECT);
    conclude(hearing, VERDICT_DENY, refusal.rule, refusal.firm);
    hearing->ruling->note = "A socket that is served from inside the sandbox needs no rule.";
}

static int rule_on_host(struct hearing *hearing, const char *target, struct error *error)
{
    const struct compiled_policy *compiled = hearing->court->compiled;
    struct host_verdict found;
    TRY(hosts_explain(compiled->hosts, compiled->audit, target, &found, error));
    hearing->ruling->target = copy_text(found.target);
    conclude(hearing, found.decision.verdict, found.decision.rule, true);
    if (found.cannot_ask)
        hearing->ruling->note =
            "The rule asks a person, but only a look-up can be held, and this needs none.";
    else if (found.decision.error && strncmp(found.target, "localhost:", strlen("localhost:")) == 0)
        hearing->ruling->note = "A port that is served from inside the sandbox needs no rule.";
    return 0;
}

static void rule_on_program(struct hearing *hearing, char *const argv[])
{
    const struct compiled_policy *compiled = hearing->court->compiled;
    const char *program = hearing->ruling->target;
    rule_on_file(hearing, false);
    if (!ruling_permits(hearing->ruling)) {
        hearing->ruling->kind = KIND_FILE;
        return;
    }
    const struct file_state *state = state_of(hearing, program);
    const struct file_header *header = files_header(compiled->files);
    struct decision command =
        commands_decide(compiled->commands, compiled->audit, program,
                        state->flags & FILE_GATED ? state->note_rule : RULE_DEFAULT, argv);
    const struct file_state *tool =
        state->flags & FILE_FLAGGED
            ? state
            : files_state(compiled->files,
                          files_walk(compiled->files,
                                     files_root(compiled->files, PSEUDO_DEVICE(ROOT_PROGRAMS)),
                                     basename(program)));
    bool expected = state->rights & RIGHT_EXPECTED;
    static const enum verdict UNEXPECTED[] = {
        [UNEXPECTED_FLAG] = VERDICT_FLAG, [UNEXPECTED_ASK] = VERDICT_ASK, [UNEXPECTED_DENY] = VERDICT_DENY};
    bool may_start = expected || header->unexpected == UNEXPECTED_FLAG;
    if (command.verdict == VERDICT_DENY || command.verdict == VERDICT_WOULD_DENY ||
        (command.verdict != VERDICT_ALLOW && may_start))
        conclude(hearing, command.verdict, command.rule, true);
    else if (tool->flags & FILE_FLAGGED && may_start)
        conclude(hearing, VERDICT_FLAG, tool->note_rule, false);
    else if (!expected)
        conclude(hearing, UNEXPECTED[header->unexpected % COUNT_OF(UNEXPECTED)], RULE_UNEXPECTED,
                 header->unexpected_firm);
    else
        conclude_granted(hearing, KIND(EXEC_EXPECT) | KIND(EXEC_SYSTEM));
}

static char *place_of(const struct court *court, const char *text)
{
    bool from_home = text[0] == '~' && (!text[1] || text[1] == '/');
    AUTO_FREE char *path =
        from_home ? format_text("%s%s", court->home, text + 1) : path_from(court->directory, text);
    return resolve_path(path);
}

static int hear(struct hearing *hearing, char *const words[], struct error *error)
{
    const struct court *court = hearing->court;
    struct ruling *ruling = hearing->ruling;
    const char *target = words[0];
    if (strcmp(ruling->action, "read") == 0 || strcmp(ruling->action, "write") == 0) {
        ruling->target = place_of(court, target);
        rule_on_file(hearing, ruling->action[0] == 'w');
    } else if (strcmp(ruling->action, "connect") == 0 && strchr("/~.@", target[0])) {
        ruling->kind = KIND_SOCKET;
        ruling->target = target[0] == '@' ? copy_text(target) : place_of(court, target);
        rule_on_socket(hearing);
    } else if (strcmp(ruling->action, "connect") == 0) {
        ruling->kind = KIND_NET;
        return rule_on_host(hearing, target, error);
    } else if (strcmp(ruling->action, "exec") == 0) {
        AUTO_FREE char *found = strchr(target, '/')
                                    ? copy_text(target)
                                    : find_program(target, court->search_path, court->directory);
        if (!found)
            return fail(error, ENOENT, "there is no program %.200s in PATH; give its path", target);
        ruling->kind = KIND_EXEC;
        ruling->target = place_of(court, found);
        rule_on_program(hearing, words);
    } else {
        return fail(error, EINVAL, "\"%.80s\" is not read, write, connect or exec", ruling->action);
    }
    return 0;
}

int ruling_make(const struct court *court, const char *action, char *const words[], struct ruling *ruling,
                struct error *error)
{
    *ruling = (struct ruling){.kind = KIND_FILE, .action = action};
    if (!words[0] || !words[0][0])
        return fail(error, EINVAL, "the target is empty");
    struct hearing hearing = {.court = court, .ruling = ruling};
    mounts_parse(court->compiled->mounts, &hearing.mounts);
    int result = hear(&hearing, words, error);
    mounts_clear(&hearing.mounts);
    if (result < 0 || (ruling->verdict != VERDICT_DENY && ruling->verdict != VERDICT_WOULD_DENY))
        return result;

    const struct event event = {
        .kind = ruling->kind, .op = action, .target = ruling->target, .rule = ruling->rule};
    AUTO_BUFFER struct buffer flags = {0};
    if (suggest_fix(&event, court->home, court->compiled->workspace, &flags))
        ruling->flags = TAKE(flags.data, NULL);
    return 0;
}

void ruling_clear(struct ruling *ruling)
{
    free(ruling->target);
    free(ruling->flags);
    *ruling = (struct ruling){0};
}

bool ruling_permits(const struct ruling *ruling)
{
    return ruling->verdict != VERDICT_DENY && ruling->verdict != VERDICT_ASK;
}
