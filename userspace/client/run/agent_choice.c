#include "client/run/agent_choice.h"

#include "lib/compiled_policy/undo_settings.h"
#include "lib/policy/agent_programs.h"
#include "lib/policy/read/load.h"
#include "lib/review/store.h"

/* What a launcher is asked to run. */
struct order {
    const char *agent;
    char *package;       /* without its version */
    char **first_option; /* after the launcher's own name and subcommand */
    char **operand;      /* the package, or the command if an option named the package */
    bool names_command;
};

static void order_clear(struct order *order)
{
    free(order->package);
}

static const char *current_folder(const struct policy_request *request)
{
    return request->directory ?: request->workspace;
}

static struct trail trail_of_command(const struct policy_request *request, const char *command)
{
    const char *search_path = request_variable(request, "PATH") ?: DEFAULT_PATH;
    AUTO_FREE char *found = find_program(command, search_path, current_folder(request));
    return found ? trail_follow(found) : (struct trail){0};
}

/* NULL unless it names a release in the registry. An alias, a URL or a file may hold anything. */
static char *package_of(const char *wanted)
{
    const char *version = strchrnul(wanted + (wanted[0] == '@'), '@');
    bool is_release = !strpbrk(version, ":/\\#") && !text_after(version, "@.") &&
                      fnmatch("*.@(tgz|tar|gz)", version, FNM_EXTMATCH | FNM_CASEFOLD) != 0;
    return is_release ? copy_start(wanted, version - wanted) : NULL;
}

static bool takes_value(const char *option)
{
    return words_have(WORDS("--registry", "--cache", "--userconfig", "--loglevel", "--before", "--reporter",
                            "--allow-build", "--allow-scripts"),
                      option);
}

/* False unless it runs one agent's package, and that package's own command. */
static bool read_order(const struct launcher *launcher, char **argv, struct order *order)
{
    const char *wanted = NULL;
    bool has_subcommand = !launcher->subcommands;
    char **word = order->first_option = argv + 1;
    for (; *word && (**word == '-' || !has_subcommand); word++) {
        const char *package = text_after(*word, "--package=") ?: text_after(*word, "-p=");
        if (words_have(WORDS("-p", "--package"), *word) && word[1])
            package = *++word;
        if (package) {
            if (wanted)
                return false;
            wanted = package;
        } else if (**word != '-') {
            if (!words_have(launcher->subcommands, *word))
                return false;
            has_subcommand = true;
            order->first_option = word + 1;
        } else if (fnmatch("@(-c|--call|--shell-mode)?(=*)", *word, FNM_EXTMATCH) == 0) {
            return false;
        } else if (takes_value(*word) && word[1]) {
            word++;
        }
    }
    order->operand = word;
    order->names_command = wanted;
    order->package = *word ? package_of(wanted ?: *word) : NULL;
    order->agent = order->package ? agent_of_package(order->package) : NULL;
    return order->agent && (!wanted || strcmp(*word, order->agent) == 0);
}

/* A sandbox's version of a file that is held back is what the next sandbox reads. */
static bool is_held(const struct policy_request *request, const char *path)
{
    AUTO_FREE char *workspace = resolve_path(request->workspace);
    AUTO_FREE char *usual = path_from(request->home, UNDO_STORE);
    AUTO_FREE char *spare = format_text(UNDO_SPARE_STORE "%u", request->uid);
    struct held_key key = held_key_of(path);
    for (const char *const *store = WORDS(usual, spare); *store; store++) {
        AUTO_FREE char *name = held_folder_of(*store, workspace);
        AUTO_CLOSE int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder >= 0 &&
            (part_exists(PART(folder, &key, PART_WAITS)) || held_is_in_use(folder, &key, NULL)))
            return true;
    }
    return false;
}

/* A launcher prefers what the project has installed, and puts the project's commands first on the PATH. */
static char *steering_file_in(const struct policy_request *request, const struct order *order,
                              const char *folder)
{
    AUTO_FREE char *command = format_text(".bin/%s", order->agent);
    for (const char *const *name = WORDS(order->package, command, ".bin/node", ".bin/sh"); *name; name++) {
        AUTO_FREE char *path = format_text("%s/node_modules/%s", folder, *name);
        struct stat status;
        AUTO_FREE char *place = lstat(path, &status) == 0 ? writable_place_of(request, path) : NULL;
        if (place)
            return TAKE(path, NULL);
    }
    const char *const *name =
        WORDS(".npmrc", "bunfig.toml", "pnpm-workspace.yaml", ".pnpmfile.cjs", ".pnpmfile.mjs");
    for (; *name; name++) {
        AUTO_FREE char *path = format_text("%s/%s", folder, *name);
        if (is_held(request, path))
            return TAKE(path, NULL);
    }
    return NULL;
}

static char *steering_file(const struct policy_request *request, const struct order *order, bool *in_project)
{
    AUTO_FREE char *folder = resolve_path(current_folder(request));
    for (char *last; (last = strrchr(folder, '/')); *last = '\0') {
        char *found = steering_file_in(request, order, folder);
        if (found)
            return found;
        AUTO_FREE char *manifest = path_from(folder, "package.json"),
                       *installed = path_from(folder, "node_modules");
        *in_project |= access(manifest, F_OK) == 0 || access(installed, F_OK) == 0;
    }
    return NULL;
}

/* Any folder of a project can claim to be the package, and npm would then ask it which command to run. */
static char **with_command_named(char **argv, const struct order *order)
{
    strings words = {0};
    for (char **word = argv; *word; word++) {
        if (word == order->first_option)
            vector_push(&words, format_text("--package=%s", *order->operand));
        vector_push(&words, word == order->operand ? copy_text(order->agent) : *word);
    }
    vector_push(&words, NULL);
    return words.items;
}

static void add_profile(struct policy_request *request, const char *name)
{
    if (!strings_have(&request->profiles, name))
        vector_push(&request->profiles, copy_text(name));
}

/* True if the agent has its profile now. */
static bool choose_unless_planted(struct policy_request *request, const char *agent, const char *planted,
                                  strings *notices)
{
    if (!planted)
        add_profile(request, agent);
    else if (!strings_have(&request->profiles, agent))
        vector_push(notices,
                    format_text("a sandbox could have written %s, which decides what this command runs, "
                                "so it gets neither the profile nor the login of %s; if you trust "
                                "that file, add --profile %s",
                                planted, agent, agent));
    return strings_have(&request->profiles, agent);
}

static char **choose_for_launcher(struct policy_request *request, const struct launcher *launcher,
                                  char **argv, strings *notices)
{
    CLEANUP(order_clear) struct order order = {0};
    if (!read_order(launcher, argv, &order))
        return argv;
    bool in_project = false;
    AUTO_TRAIL struct trail trail = trail_of_command(request, argv[0]);
    AUTO_FREE char *steering = steering_file(request, &order, &in_project);
    /* For the registry. */
    add_profile(request, "node");
    bool chosen = choose_unless_planted(request, order.agent,
                                        trail_first_planted(request, &trail) ?: steering, notices);
    bool may_be_steered = in_project && launcher->family == RUN_BY_NPM && !order.names_command;
    return chosen && may_be_steered ? with_command_named(argv, &order) : argv;
}

/* The script that an interpreter is to run, or NULL. */
static char *script_of(char **argv)
{
    if (!words_have(WORDS("node", "nodejs", "bun"), basename(argv[0])))
        return NULL;
    char **word = argv + 1;
    for (; *word && **word == '-'; word++)
        if (fnmatch("@(-[epr]|--eval|--print|--require|--import|--preload)?(=*)", *word, FNM_EXTMATCH) == 0)
            return NULL;
    return *word && strpbrk(*word, "./") ? *word : NULL;
}

static void choose_for_program(struct policy_request *request, char **argv, strings *notices)
{
    char *script = script_of(argv);
    AUTO_FREE char *path = script ? path_from(current_folder(request), script) : NULL;
    AUTO_TRAIL struct trail trail = trail_of_command(request, path ?: argv[0]);
    const char *agent = agent_of_trail(&trail);
    if (!agent)
        return;
    AUTO_TRAIL struct trail interpreter = script ? trail_of_command(request, argv[0]) : (struct trail){0};
    const char *planted = trail_first_planted(request, &trail) ?: trail_first_planted(request, &interpreter);
    if (choose_unless_planted(request, agent, planted, notices) && script)
        request->command = TAKE(path, NULL);
}

char **agent_choose(struct policy_request *request, char **argv, strings *notices)
{
    request->command = argv[0];
    const struct launcher *launcher = launcher_of(argv[0]);
    if (launcher && !script_of(argv))
        return choose_for_launcher(request, launcher, argv, notices);
    if (!agent_of_name(argv[0]))
        choose_for_program(request, argv, notices);
    return argv;
}
