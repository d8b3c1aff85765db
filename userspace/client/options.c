#include "client/options.h"

#include <getopt.h>

#include "client/enable/enable.h"
#include "client/workspace.h"
#include "lib/base/quantity.h"
#include "lib/base/suggest.h"

/* getopt returns this for an operand, and FIRST_OPTION plus its place in the table for an option. */
#define OPERAND 1
#define FIRST_OPTION 256

/* The supervisor has another current directory. */
static char *absolute(const struct policy_request *request, const char *path)
{
    return path_from(request->directory ?: "/proc/self/cwd", path);
}

static int take_policy(struct options *options, const char *name, const char *value, struct error *)
{
    struct policy_request *request = &options->request;
    if (strcmp(name, "policy") == 0)
        vector_push(&request->files, absolute(request, value));
    else if (strcmp(name, "profile") == 0)
        vector_push(&request->profiles, copy_text(value));
    else
        vector_push(&request->rules, (struct flag_rule){flag_kind(name), copy_text(value)});
    return 0;
}

static int take_time(struct options *options, const char *name, const char *value, struct error *error)
{
    bool grant = strcmp(name, "for") == 0;
    if (parse_seconds(value, grant ? &options->grant_seconds : &options->request.seconds) < 0 ||
        options->grant_seconds > UINT32_MAX)
        return fail(error, EINVAL, "--%s %s: give a time such as 90s, 10m or 2h", name, value);
    return 0;
}

static int take_backend(struct options *options, const char *, const char *value, struct error *error)
{
    options->backend = strcmp(value, "namespace") == 0 ? BACKEND_NAMESPACE : BACKEND_BPF_LSM;
    if (strcmp(value, backend_name(options->backend)) != 0)
        return fail(error, EINVAL, "--backend %s: give bpf-lsm or namespace", value);
    return 0;
}

static int take_filter(struct options *options, const char *name, const char *value, struct error *error)
{
    return filter_set(&options->filter, name, value, error);
}

/* For --json too, which has no value. */
static int take_format(struct options *options, const char *name, const char *value, struct error *error)
{
    static const char *const names[] = {
        [FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_OCSF] = "ocsf"};
    int format = name_index(names, COUNT_OF(names), value ?: name);
    if (format < 0)
        return fail(error, EINVAL, "--format: '%s' is not one of text, json, ocsf", value);
    options->format = format;
    options->json = format == FORMAT_JSON;
    return 0;
}

#define FIELD(name) .field = offsetof(struct options, name)

/* Every option. Each command names those that it takes, in command_table.h. */
static const struct option_row OPTIONS[] = {
    {"workspace", "DIR", "the folder that the command may change (default: this repository)",
     FIELD(workspace)},
    {"policy", "FILE", "add a policy file", .take = take_policy},
    {"profile", "NAME", "add a built-in profile, such as node, python or reader", .take = take_policy},
    {"read", "PATH", "allow reading it", .take = take_policy},
    {"write", "PATH", "allow reading and changing it", .take = take_policy},
    {"deny", "PATH", "refuse it, whatever allows it", .take = take_policy},
    {"expose", "PATH", "lift a built-in deny or protect for exactly this", .take = take_policy},
    {"host", "HOST", "allow NAME[:PORT], *.NAME[:PORT] or ADDRESS[/BITS][:PORT]", .take = take_policy},
    {"socket", "PATH", "allow a unix socket that is served outside", .take = take_policy},
    {"env", "NAME", "keep an environment variable", .take = take_policy},
    {"audit", NULL, "report instead of refusing; credentials stay denied", FIELD(request.audit)},
    {"timeout", "TIME", "end the sandbox after, say, 90s, 10m or 2h", .take = take_time},
    {"name", "NAME", "the sandbox's name", FIELD(name)},
    {"user", "USER", "act as this user (root only)", FIELD(user)},
    {"events", "FILE", "append the events to it, as JSON Lines", FIELD(events)},
    {"backend", "NAME", "bpf-lsm or namespace", .take = take_backend, .choices = "bpf-lsm namespace"},
    {"quiet", NULL, "print no notices and no summary", FIELD(quiet)},
    {"json", NULL, "report as JSON", .take = take_format},
    {"sandbox", "NAME", "a name, or a pattern such as 'claude-*'", .take = take_filter, .choices = SANDBOXES},
    {"kind", "K,...", "file, net, dns, socket, exec, process, sandbox, policy, lost", .take = take_filter,
     .choices = "file net dns socket exec process sandbox policy lost"},
    {"verdict", "V,...", "deny, would_deny, flag, ask, allow", .take = take_filter,
     .choices = "deny would_deny flag ask allow"},
    {"severity", "S", "at least info, notice, warning or critical", .take = take_filter,
     .choices = "info notice warning critical"},
    {"since", "WHEN", "an age such as 10m, or a time such as '2027-01-05 10:00'", .take = take_filter},
    {"format", "F", "text, json or ocsf", .take = take_format, .choices = "text json ocsf"},
    {"interactive", NULL, "answer held calls with one key", FIELD(interactive)},
    {"summary", NULL, "counts by sandbox, rule and target", FIELD(summary)},
    {"cgroup", "PATH", "the cgroup to confine", FIELD(cgroup)},
    {"unit", "NAME", "the systemd unit to confine", FIELD(unit)},
    {"for", "TIME", "take the rules back after, say, 90s, 10m or 2h", .take = take_time},
    {"once", NULL, "this call alone (the default)", FIELD(once)},
    {"run", NULL, "and the same call for the rest of the run", FIELD(run)},
    {"always", NULL, "and the same call in this workspace from now on", FIELD(always)},
    {"hook", NULL, "answer a Claude Code hook, whose input is on standard input", FIELD(hook)},
    {"all", NULL, "check: list the built-in rules too; cache: every workspace", FIELD(all)},
    {"yes", NULL, "accept without asking", FIELD(yes)},
    {"forget", NULL, "withdraw the trust", FIELD(forget)},
    {"repository", NULL, "accept the repository around this folder as its workspace", FIELD(repository)},
    {"stat", NULL, "a line for each file, with how much it changed", FIELD(stat)},
    {"dry-run", NULL, "say what would be put back, and change nothing", FIELD(dry_run)},
    {"force", NULL, "also what somebody else has changed since", FIELD(force)},
    {"original", NULL, "go back to before the run, past what others wrote during it", FIELD(original)},
    {"list", NULL, "list the runs that can be undone", FIELD(list)},
    {"redo", NULL, "take the last undo back", FIELD(redo)},
    {"accept", NULL, "put the held versions in place", FIELD(accept)},
    {"discard", NULL, "throw the held versions away", FIELD(discard)},
    {"clear", NULL, "remove the caches and temp files", FIELD(clear)},
    {"enabled", FIELD(enabled)},
    {"inside", FIELD(inside)},
    {"help", FIELD(help)},
};

static const struct option_row *find_option(const char *name, size_t length)
{
    for (const struct option_row *row = OPTIONS; row < OPTIONS + COUNT_OF(OPTIONS); row++)
        if (strncmp(row->name, name, length) == 0 && !row->name[length])
            return row;
    return NULL;
}

const struct option_row *option_next(const char **names)
{
    const char *name = *names + strspn(*names, " ");
    *names = strchrnul(name, ' ');
    return find_option(name, *names - name);
}

int fail_with_usage(const struct command *command, struct error *error)
{
    return fail(error, EINVAL, "use: agentguard %s %s", command->name, command->arguments);
}

static int refuse_option(const struct command *command, const char *word, const char *typed,
                         struct error *error)
{
    struct suggestion suggestion = {.typed = typed};
    AUTO_BUFFER struct buffer longer = {0};
    const char *names = command->options;
    for (const struct option_row *row; (row = option_next(&names));) {
        suggestion_offer(&suggestion, row->name);
        if (*typed && strncmp(row->name, typed, strlen(typed)) == 0)
            buffer_format(&longer, "%s%s", longer.length ? " or --" : "", row->name);
    }
    if (find_option(typed, strlen(typed)))
        return fail(error, EINVAL, "%s takes no %s; use: agentguard %s %s", command->name, word,
                    command->name, command->arguments);
    if (longer.data || suggestion.best)
        return fail(error, EINVAL, "unknown option %s; did you mean --%s?", word,
                    longer.data ?: suggestion.best);
    return fail(error, EINVAL, "unknown option %s; --help lists them", word);
}

/* `code` is what getopt made of `word`. */
static int take_option(struct options *options, int code, const char *word, struct error *error)
{
    AUTO_FREE char *typed = copy_text(word + (word[1] == '-' ? 2 : 1));
    *strchrnul(typed, '=') = '\0';
    int found = code >= FIRST_OPTION ? code : optopt;
    const struct option_row *row = found >= FIRST_OPTION ? &OPTIONS[found - FIRST_OPTION] : NULL;
    /* getopt takes any abbreviation, which the next new option could give another meaning. */
    if (!row || (strcmp(typed, row->name) != 0 && !(options->command->abbreviations && word[1] == '-')))
        return refuse_option(options->command, word, typed, error);
    if (!row->value && code != found)
        return fail(error, EINVAL, "--%s takes no value", row->name);
    if (row->value && (code != found || !*optarg || (!strchr(word, '=') && strncmp(optarg, "--", 2) == 0)))
        return fail(error, EINVAL, "--%s needs a value", row->name);

    void *field = (char *)options + row->field;
    if (row->take)
        return row->take(options, row->name, optarg, error);
    if (row->value)
        *(const char **)field = optarg;
    else
        *(bool *)field = true;
    return 0;
}

static int take_words(struct options *options, int argc, char **argv, struct error *error)
{
    const struct command *command = options->command;
    AUTO_FREE char *list = format_text("%s %s help", command->options, command->unlisted ?: "");
    struct option taken[COUNT_OF(OPTIONS) + 1] = {0}, *next = taken;
    const char *names = list;
    for (const struct option_row *row; (row = option_next(&names));)
        *next++ = (struct option){row->name, row->value ? required_argument : no_argument, NULL,
                                  FIRST_OPTION + (int)(row - OPTIONS)};
    for (optind = 0; !options->help;) {
        int at = MAX(optind, 1);
        /* The two short options. They stand alone, so that one dash still serves for a long one. */
        if (at < argc && (strcmp(argv[at], "-h") == 0 || strcmp(argv[at], "-q") == 0))
            argv[at] = argv[at][1] == 'h' ? "--help" : "--quiet";
        int code = getopt_long_only(argc, argv, command->runs_command ? "+:" : "-:", taken, NULL);
        if (code == -1)
            break;
        if (code == OPERAND)
            options->operands[options->operand_count++] = optarg;
        else
            TRY(take_option(options, code, argv[at], error));
    }
    while (optind < argc)
        options->operands[options->operand_count++] = argv[optind++];
    options->operands[options->operand_count] = NULL;
    return 0;
}

static bool parse_uid(const char *text, uid_t *uid)
{
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || value >= (uid_t)-1)
        return false;
    *uid = value;
    return true;
}

int options_find_user(struct options *options, struct error *error)
{
    struct policy_request *request = &options->request;
    const char *sudo_uid = getenv("SUDO_UID");
    request->uid = getuid();
    if (options->user && !parse_uid(options->user, &request->uid)) {
        const struct passwd *named = getpwnam(options->user);
        if (!named)
            return fail(error, ENOENT, "--user %s: there is no such user", options->user);
        request->uid = named->pw_uid;
    } else if (!options->user && request->uid == 0 && sudo_uid && !parse_uid(sudo_uid, &request->uid)) {
        return fail(error, EINVAL, "SUDO_UID is not a user's number; give --user");
    }

    const char *home = request->uid == getuid() ? getenv("HOME") : NULL;
    if (!home || home[0] != '/') {
        const struct passwd *account = getpwuid(request->uid);
        home = account && account->pw_dir[0] == '/' ? account->pw_dir : "/nonexistent";
    }
    request->home = copy_text(home);
    return 0;
}

/*
 * An attached cgroup was not started in the current folder. The commands on past runs find the workspace that
 * those had, trust takes one folder's policy at a time, and a sandbox has its workspace already.
 */
static bool may_widen(const struct options *options)
{
    return strstr(options->command->options, "workspace") && !options->workspace &&
           !getenv(SANDBOX_VARIABLE) &&
           !words_have(WORDS("attach", "diff", "undo", "review", "trust"), options->command->name);
}

static int complete_request(struct options *options, struct error *error)
{
    struct policy_request *request = &options->request;
    if (!options->workspace && !request->directory)
        return fail(error, ENOENT, "the current directory is gone; change to another, or give --workspace");
    request->workspace = absolute(request, options->workspace ?: request->directory);
    request->events = options->events ? absolute(request, options->events) : NULL;
    launchers_leave_path();
    for (char **entry = environ; *entry; entry++)
        vector_push(&request->environment, copy_text(*entry));
    TRY(options_find_user(options, error));
    return may_widen(options) ? workspace_choose(request, error) : 0;
}

int options_parse(const struct command *command, int argc, char **argv, struct options *options,
                  struct error *error)
{
    *options = (struct options){
        .command = command, .operands = argv, .backend = BACKEND_ANY, .request.directory = getcwd(NULL, 0)};
    TRY(take_words(options, argc, argv, error));
    if (options->help)
        return 0;
    if (options->operand_count < command->least || options->operand_count > command->most)
        return command->advice ? fail(error, EINVAL, "%s", command->advice) : fail_with_usage(command, error);
    return strstr(command->options, "user") ? complete_request(options, error) : 0;
}

static void set_variable(strings *environment, const char *name, const char *value)
{
    char *entry = format_text("%s=%s", name, value);
    vector_foreach (old, environment) {
        if (strncmp(*old, entry, strlen(name) + 1) == 0) {
            free(TAKE(*old, entry));
            return;
        }
    }
    vector_push(environment, entry);
}

int options_take_user(struct options *options, struct user *user, struct error *error)
{
    struct policy_request *request = &options->request;
    if (request->uid == getuid()) {
        *user = (struct user){.uid = getuid(), .gid = getgid()};
        int count = getgroups(0, NULL);
        user->groups.items = allocate(count + 1, sizeof(gid_t));
        user->groups.count = user->groups.capacity = getgroups(count, user->groups.items);
        return 0;
    }
    if (geteuid() != 0)
        return fail(error, EPERM, "only root may run a command as another user");
    user_look_up(request->uid, user);
    const struct passwd *account = getpwuid(request->uid);
    AUTO_FREE char *name = account ? copy_text(account->pw_name) : format_text("%u", request->uid);
    set_variable(&request->environment, "HOME", request->home);
    set_variable(&request->environment, "USER", name);
    set_variable(&request->environment, "LOGNAME", name);
    return 0;
}
