/* `enable`, and `disable`, which undoes it. */
#include "client/enable/enable.h"
#include "client/commands.h"
#include "client/policy_view.h"
#include "lib/policy/agent_programs.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static int prepare(struct options *options, struct error *error)
{
    if (getenv(SANDBOX_VARIABLE))
        return fail(error, EPERM, "%s works only from outside a sandbox", options->command->name);
    for (char **agent = options->operands; *agent; agent++)
        if (!isalnum((unsigned char)**agent) || (*agent)[strspn(*agent, NAME_BYTES)])
            return fail(error, EINVAL, "%s: give a command's name, such as claude, with no folder", *agent);
    return policy_view_become_user(options, error);
}

static int check_agent(const char *agent, struct error *error)
{
    /* The launchers and the shells' functions are made of these. */
    if (words_have(WORDS("agentguard", "sh", "bash", "zsh", "fish", "test", "env"), agent))
        return fail(error, EINVAL, "%s cannot be enabled, since starting an agent takes it", agent);
    AUTO_FREE char *program = launcher_find_agent(agent);
    if (!program && !agent_of_name(agent))
        return fail(error, ENOENT, "%s is neither on the PATH nor an agent that agentguard knows", agent);
    if (!program)
        complain("%s is not on the PATH now; it will run guarded once it is", agent);
    return 0;
}

/* A mistake would otherwise show only when the agent is next started. */
static int check_options(const struct options *options, struct error *error)
{
    char workspace[] = "/tmp/agentguard-enable-XXXXXX";
    if (!mkdtemp(workspace))
        return fail_system(error, errno, "cannot make a folder in /tmp");
    struct policy_request request = options->request;
    request.workspace = request.directory = workspace;
    CLEANUP(policy_clear) struct policy policy = {0};
    int result = policy_load(&request, &policy, error);
    rmdir(workspace);
    vector_foreach (rule, &request.rules)
        if (result == 0 && rule->kind != NETWORK_ALLOW && rule->kind != ENV_KEEP &&
            !strchr("/~$@", rule->text[0]))
            complain("--%s %s will count from the folder that the agent is started in", flag_name(rule->kind),
                     rule->text);
    return result;
}

static void print_changes(const json_t *changes)
{
    size_t index;
    json_t *change;
    json_array_foreach (changes, index, change)
        printf("%s: %s\n", json_get_text(change, "path"), json_get_text(change, "change"));
    if (!index)
        puts("Nothing had to be changed.");
}

/* After a failure too, so that all that was changed is told, and can be taken back. */
static int finish(const struct options *options, struct edits *edits, int result, struct error *error)
{
    AUTO_STRINGS strings agents = launchers_list(edits->home);
    result = result ?: shells_update(edits, &agents, error);
    int closed =
        edits_close(edits, agents.count || (result < 0 && edits->made.count), result < 0 ? NO_ERROR : error);
    json_t *launchers = json_object();
    vector_foreach (agent, &agents) {
        AUTO_FREE char *path = launcher_path(edits->home, *agent);
        json_object_set_new(launchers, *agent, json_for_people(path));
    }
    json_auto_t *report = json_pack("{so so}", "changes", edits->told, "launchers", launchers);
    if (options->json)
        print_json(report);
    else if (result == 0 || json_array_size(edits->told))
        print_changes(edits->told);
    strings_clear(&edits->made);
    return result ?: closed;
}

int command_enable(struct options *options, struct error *error)
{
    TRY(prepare(options, error));
    for (char **agent = options->operands; *agent; agent++)
        TRY(check_agent(*agent, error));
    TRY(check_options(options, error));
    struct edits edits;
    edits_open(&edits, options->request.home);
    int result = 0;
    for (char **agent = options->operands; *agent && result == 0; agent++) {
        AUTO_FREE char *path = launcher_path(edits.home, *agent), *text = launcher_text(*agent, options);
        result = edits_put(&edits, path, text, 0700, "written", error);
    }
    TRY(finish(options, &edits, result, error));
    for (char **agent = options->operands; *agent && !options->json; agent++) {
        AUTO_FREE char *path = launcher_path(edits.home, *agent), *shown = escape_text(path);
        printf("%s runs guarded in new shells. In an editor, give this as its path: %s\n", *agent, shown);
    }
    return EXIT_SUCCESS;
}

int command_disable(struct options *options, struct error *error)
{
    TRY(prepare(options, error));
    struct edits edits;
    edits_open(&edits, options->request.home);
    AUTO_STRINGS strings enabled = launchers_list(edits.home);
    int result = 0;
    for (char **agent = options->operands; *agent && result == 0; agent++) {
        AUTO_FREE char *path = launcher_path(edits.home, *agent);
        if (!strings_have(&enabled, *agent))
            complain("%s was not enabled", *agent);
        result = edits_remove(&edits, path, error);
    }
    return finish(options, &edits, result, error);
}
