#include <termios.h>

#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/explain/acceptance.h"
#include "client/policy_view.h"
#include "client/run/environment.h"
#include "lib/base/escape.h"
#include "lib/policy/read/load.h"

struct trust_options {
    bool forget;
    bool yes;
};

static void show_text(FILE *stream, const char *path, const acceptance *list)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_escaped(&text, path);
    buffer_add_text(&text, list->count ? "" : " grants nothing.");
    vector_foreach (item, list) {
        if (item == list->items || item[-1].runs != item->runs)
            buffer_add_text(&text,
                            item->runs ? "\nruns these commands as you, outside the sandbox:" : "\ngrants:");
        buffer_format(&text, "\n  %-24s ", item->key);
        buffer_add_escaped(&text, item->value);
        if (item->profile)
            buffer_format(&text, "  (profile %s)", item->profile);
    }
    fprintf(stream, "%s\n", text.data);
}

static void show_json(const char *path, const acceptance *list)
{
    json_t *grants = json_array(), *commands = json_array();
    vector_foreach (item, list)
        json_array_append_new(item->runs ? commands : grants,
                              json_pack("[sos*]", item->key, json_for_people(item->value), item->profile));
    print_json(
        json_pack("{so so so}", "file", json_for_people(path), "commands", commands, "grants", grants));
}

/* The question counts the commands, since a long list may have pushed them off the screen. */
static bool confirm(const acceptance *list)
{
    size_t commands = 0;
    vector_foreach (item, list)
        commands += item->runs;
    tcflush(STDIN_FILENO, TCIFLUSH);
    if (commands)
        fprintf(stderr, "Commands that it runs outside the sandbox: %zu. ", commands);
    fputs("Trust it? [y/N] ", stderr);
    char answer[8];
    return fgets(answer, sizeof answer, stdin) &&
           (!strcasecmp(answer, "y\n") || !strcasecmp(answer, "yes\n"));
}

/* What is recorded is the content that was shown, whatever the files hold by then. */
static int show_and_accept(const struct options *options, const char *path, bool asks, struct error *error)
{
    CLEANUP(policy_clear) struct policy policy = {0};
    AUTO_BUFFER struct buffer snapshot = {0};
    TRY(policy_load_with(&options->request, &(struct load_spec){SYSTEM_POLICY, true, &snapshot}, &policy,
                         error));
    CLEANUP(acceptance_clear) acceptance list = {0};
    acceptance_list(&policy, &snapshot, &list);
    if (asks || !options->json)
        show_text(asks ? stderr : stdout, path, &list);
    fflush(stdout);
    /* These name the rules that wait for a variable to be set. */
    policy_view_show_notices(options, &policy.notices);
    if (asks && !confirm(&list))
        return fail(error, ECANCELED, "nothing was accepted");
    int result = trust_accept(&policy, &snapshot, error);
    if (result == 0 && options->json)
        show_json(path, &list);
    else if (result == 0)
        puts("It is trusted, until it changes. `agentguard check` shows the whole policy that results.");
    return result;
}

static int trust(struct options *options, const struct trust_options *own, struct error *error)
{
    if (getenv(SANDBOX_VARIABLE))
        return fail(error, EPERM, "only you can trust a policy, from outside the sandbox");
    int result = policy_view_become_user(options, error);
    if (result < 0)
        return result;
    AUTO_FREE char *workspace = resolve_path(options->request.workspace);
    AUTO_FREE char *path = path_from(workspace, WORKSPACE_POLICY);
    if (own->forget) {
        result = trust_forget(options->request.home, workspace, path);
        return result == -ENOENT ? fail(error, ENOENT, "%s was not trusted", path)
               : result < 0      ? fail_system(error, result, "cannot forget %s", path)
                                 : 0;
    }
    if (access(path, F_OK) == 0)
        return show_and_accept(options, path, !own->yes && isatty(STDIN_FILENO), error);
    /* Loading says so if the file is there under another name. */
    int absence = errno;
    CLEANUP(policy_clear) struct policy policy = {0};
    return policy_load(&options->request, &policy, error)
               ?: fail_system(error, absence, "there is nothing to trust at %s", path);
}

int command_trust(int argc, char **argv)
{
    struct trust_options own = {0};
    const struct usage usage = {
        .options = "workspace user json forget yes",
        .own = (const struct own_option[]){{"forget", NULL, &own.forget}, {"yes", NULL, &own.yes}, {0}},
        .example = "trust [--workspace DIR] [--yes | --forget]"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    struct error error;
    return trust(&options, &own, &error) < 0 ? complain_of(&error) : EXIT_SUCCESS;
}
