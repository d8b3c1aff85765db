#include "client/daemon_request.h"

#include "client/commands.h"
#include "lib/base/escape.h"
#include "lib/base/json_bytes.h"

static const char *find_stray_option(char **argv, const char *names)
{
    AUTO_FREE char *padded = format_text(" %s ", names);
    for (char **word = argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        if (strncmp(*word, "--", 2) != 0)
            continue;
        AUTO_FREE char *name = format_text(" %.*s ", (int)strcspn(*word + 2, "="), *word + 2);
        if (!strstr(padded, name))
            return *word;
    }
    return NULL;
}

bool usage_parse(int argc, char **argv, const struct usage *usage, struct options *options)
{
    struct error error;
    const char *stray = find_stray_option(argv, usage->options);
    if (options_parse(argc, argv, OPERANDS_MIXED, usage->own, options, &error) < 0)
        complain("%s", error.text);
    else if (stray)
        complain("%s takes no %s; use: agentguard %s", argv[0], stray, usage->example);
    else if (options->operand_count < usage->least || options->operand_count > usage->most)
        complain("use: agentguard %s", usage->example);
    else
        return true;
    return false;
}

static void set_variable(strings *environment, const char *name, const char *value)
{
    char *entry = format_text("%s=%s", name, value);
    vector_foreach (old, environment) {
        if (strncmp(*old, entry, strlen(name) + 1) == 0) {
            free(*old);
            *old = entry;
            return;
        }
    }
    vector_push(environment, entry);
}

int options_choose_user(struct options *options, struct user *user, struct error *error)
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

json_t *request_new_sandbox(const char *verb, const struct options *options, const char *command,
                            const struct user *user)
{
    json_t *request = json_pack("{ss so so si}", "do", verb, "name", json_from_bytes(options->name),
                                "command", json_from_bytes(command), "backend", options->backend);
    if (user->uid != getuid())
        json_object_set_new(request, "user", user_to_json(user));
    return request;
}

char *request_attachment(const struct options *options)
{
    json_auto_t *json = request_to_json(&options->request);
    return json_dumps(json, JSON_COMPACT);
}

void show_answer_notices(const json_t *answer)
{
    CLEANUP(strings_clear) strings notices = {0};
    json_to_strings(json_object_get(answer, "notices"), POLICY_RULES_MAX, &notices);
    vector_foreach (notice, &notices) {
        AUTO_FREE char *text = escape_text(*notice);
        complain("%s", text);
    }
}

int complain_of(const struct error *error)
{
    AUTO_FREE char *text = escape_text(error->text);
    complain("%s", text);
    return EXIT_FAILURE;
}
