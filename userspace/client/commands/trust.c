#include <termios.h>

#include "client/commands.h"
#include "client/policy_view.h"
#include "client/workspace.h"
#include "lib/policy/read/load.h"
#include "lib/policy/workspace.h"
#include "lib/yaml/document.h"

/* Every other key is shown, so that a new one cannot be forgotten here. */
#define HARMLESS_KEYS "@(version|name|firm|backend|tests.*|asks.refuse)"
#define COMMAND_KEYS "@(secrets.*.fetch|asks.notify)"

/* All that a user accepts by trusting a policy. An item is [KEY, VALUE], then any profile that it is from. */
struct acceptance {
    json_t *commands; /* which are run outside the sandbox */
    json_t *grants;
    json_t *unreviewed;  /* the grants that let a file change with no review, each with its tool as the key */
    json_t *reviewed;    /* which needs no trust */
    strings profiles;    /* those that are named, each once */
    const char *profile; /* that is being read */
};

static bool key_is(const char *key, const char *pattern)
{
    return fnmatch(pattern, key, FNM_EXTMATCH) == 0;
}

static void add_item(struct acceptance *list, const char *key, const char *value)
{
    json_array_append_new(key_is(key, COMMAND_KEYS) ? list->commands : list->grants,
                          json_pack("[oos*]", json_for_people(key), json_for_people(value), list->profile));
}

static void add_value(struct acceptance *list, const char *key, const struct yaml_node *node)
{
    bool runs = key_is(key, COMMAND_KEYS);
    struct buffer text = {0};
    buffer_add_text(&text, node->type == NODE_TEXT ? node->text : "");
    vector_foreach (item, &node->children) {
        const char *word = (*item)->text;
        buffer_add_text(&text, !text.length ? "" : runs ? " " : ", ");
        (runs ? buffer_add_quoted : buffer_add_text)(&text, word);
        if (strcmp(key, "extends") == 0 && builtin_find(word) && !strings_have(&list->profiles, word))
            vector_push(&list->profiles, copy_text(word));
    }
    if (text.length)
        add_item(list, key, text.data);
}

static void add_node(struct acceptance *list, const char *key, const struct yaml_node *node)
{
    enum rule_kind kind = 0;
    while (kind < RULE_KIND_COUNT && strcmp(rule_key(kind), key) != 0)
        kind++;
    /* The workspace's own rules are taken from the policy, where their paths are written out. */
    if (key_is(key, HARMLESS_KEYS) || (kind != RULE_KIND_COUNT && (rule_restricts(kind) || !list->profile)))
        return;
    if (node->type != NODE_MAP)
        add_value(list, key, node);
    for (size_t pair = 0; node->type == NODE_MAP && pair < node->children.count; pair += 2)
        add_node(list, format_text("%s%s%s", key, *key ? "." : "", node->children.items[pair]->text),
                 node->children.items[pair + 1]);
}

/* The loader has parsed the same text already. */
static void add_document(struct acceptance *list, struct blob text)
{
    struct document document;
    document_parse("", text, &document, &(struct error){0});
    vector_foreach (root, &document.roots)
        add_node(list, "", *root);
}

static void add_reviews(struct acceptance *list, const struct policy *policy)
{
    vector_foreach (rule, &policy->rules) {
        if (rule->layer != LAYER_WORKSPACE)
            continue;
        const struct rule *lifted = rule->kind == FILES_EXPOSE ? rule_that_holds(policy, rule->text) : NULL;
        if (lifted && lifted->layer == LAYER_BUILTIN)
            json_array_append_new(list->unreviewed,
                                  json_pack("[oo]", json_for_people(lifted->detail ?: lifted->origin),
                                            json_for_people(rule->text)));
        if (rule_holds_back(rule->kind))
            json_array_append_new(list->reviewed,
                                  json_pack("[so]", rule_key(rule->kind), json_for_people(rule->text)));
    }
}

static struct acceptance list_acceptance(const struct policy *policy, const struct buffer *snapshot)
{
    struct acceptance list = {.commands = json_array(),
                              .grants = json_array(),
                              .unreviewed = json_array(),
                              .reviewed = json_array()};
    struct policy_file file;
    for (size_t position = 0; snapshot_next(snapshot, &position, &file);)
        if (file.layer == LAYER_WORKSPACE)
            add_document(&list, file.content);
    vector_foreach (rule, &policy->rules)
        if (rule->layer == LAYER_WORKSPACE && !rule_restricts(rule->kind))
            add_item(&list, rule_key(rule->kind), rule->text);
    add_reviews(&list, policy);
    /* A profile may name more. */
    for (size_t index = 0; index < list.profiles.count; index++) {
        const struct builtin *profile = builtin_find(list.profiles.items[index]);
        list.profile = profile->name;
        add_document(&list, (struct blob){(void *)profile->text, profile->size});
    }
    return list;
}

static void show_items(FILE *stream, const char *heading, json_t *items)
{
    size_t index;
    json_t *item;
    json_array_foreach (items, index, item) {
        const char *profile = json_string_value(json_array_get(item, 2));
        fprintf(stream, "%s  %-24s %s%s\n", index ? "" : heading, json_string_value(json_array_get(item, 0)),
                json_string_value(json_array_get(item, 1)),
                profile ? format_text("  (profile %s)", profile) : "");
    }
}

static void show(FILE *stream, const char *path, const struct acceptance *list)
{
    bool any = json_array_size(list->commands) || json_array_size(list->grants);
    fprintf(stream, "%s%s\n", escape_text(path), any ? "" : " grants nothing.");
    show_items(stream, "runs these commands as you, outside the sandbox:\n", list->commands);
    show_items(stream, "grants:\n", list->grants);
    show_items(stream, "so these are no longer held for review:\n", list->unreviewed);
    show_items(stream, "holds these for review, trusted or not:\n", list->reviewed);
    fflush(stream);
}

/* The question counts the commands, since a long list may have pushed them off the screen. */
static bool confirm(size_t commands)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
    if (commands)
        fprintf(stderr, "Commands that it runs outside the sandbox: %zu. ", commands);
    fputs("Trust it? [y/N] ", stderr);
    char answer[8];
    return fgets(answer, sizeof answer, stdin) &&
           (!strcasecmp(answer, "y\n") || !strcasecmp(answer, "yes\n"));
}

/* What is recorded is the content that was shown, whatever the files hold by then. */
static int show_and_accept(const struct options *options, const char *path, struct error *error)
{
    struct policy policy = {0};
    struct buffer snapshot = {0};
    TRY(policy_load_with(&options->request, &(struct load_spec){SYSTEM_POLICY, true, &snapshot}, &policy,
                         error));
    struct acceptance list = list_acceptance(&policy, &snapshot);
    bool asks = !options->yes && isatty(STDIN_FILENO);
    if (asks || !options->json)
        show(asks ? stderr : stdout, path, &list);
    /* These name the rules that wait for a variable to be set. */
    show_notices(&policy.notices);
    if (asks && !confirm(json_array_size(list.commands)))
        return fail(error, ECANCELED, "nothing was accepted");
    TRY(trust_accept(&policy, &snapshot, error));
    if (options->json)
        print_json(json_pack("{so so so so so}", "file", json_for_people(path), "commands", list.commands,
                             "grants", list.grants, "unreviewed", list.unreviewed, "reviewed",
                             list.reviewed));
    else
        puts("It is trusted, until it changes. `agentguard check` shows the whole policy that results.");
    return EXIT_SUCCESS;
}

static int accept_repository(const struct options *options, struct error *error)
{
    if (options->forget)
        return fail_with_usage(options->command, error);
    const char *folder = resolve_path(options->request.workspace),
               *home = resolve_path(options->request.home);
    const char *top = repository_around_folder(folder, home);
    if (!top)
        return fail(error, ENOENT, "%s is in no repository that could be a workspace", folder);
    TRY(workspace_accept(folder, top, home, error));
    if (options->json)
        print_json(json_pack("{so}", "repository", json_for_people(top)));
    else
        printf("%s is the workspace of runs that start in its folders.\n", escape_text(top));
    return EXIT_SUCCESS;
}

/* Of the policy files whose grants a run from here would take, the nearest. With none, the current folder. */
static int choose_folder(struct policy_request *request, struct error *error)
{
    struct policy_request run = {.workspace = request->workspace,
                                 .directory = request->directory,
                                 .home = request->home,
                                 .uid = request->uid};
    TRY(workspace_choose(&run, error));
    for (char *folder = run.start; folder && path_within(folder, run.workspace); folder = path_folder(folder))
        if (faccessat(AT_FDCWD, path_from(folder, WORKSPACE_POLICY), F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
            request->workspace = folder;
            break;
        }
    return 0;
}

int command_trust(struct options *options, struct error *error)
{
    if (getenv(SANDBOX_VARIABLE))
        return fail(error, EPERM, "only you can trust a policy, from outside the sandbox");
    TRY(policy_view_become_user(options, error));
    if (options->repository)
        return accept_repository(options, error);
    TRY(options->workspace ? 0 : choose_folder(&options->request, error));
    char *workspace = resolve_path(options->request.workspace);
    char *path = path_from(workspace, WORKSPACE_POLICY);
    if (options->forget) {
        int result = trust_forget(options->request.home, workspace, path);
        return result == -ENOENT ? fail(error, ENOENT, "%s was not trusted", path)
               : result < 0      ? fail_system(error, result, "cannot forget %s", path)
                                 : EXIT_SUCCESS;
    }
    if (access(path, F_OK) == 0)
        return show_and_accept(options, path, error);
    /* Loading says so if the file is there under another name. */
    int absence = errno;
    return policy_load(&options->request, &(struct policy){0}, error)
               ?: fail_system(error, absence, "there is nothing to trust at %s", path);
}
