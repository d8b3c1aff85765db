#include "client/child.h"
#include "client/commands.h"
#include "lib/base/cgroup.h"
#include "lib/base/process.h"

/* NULL after a failure. */
static char *cgroup_of_unit(const char *given, struct error *error)
{
    const char *dot = strrchr(given, '.') ?: "";
    bool typed = strcmp(dot, ".service") == 0 || strcmp(dot, ".scope") == 0 || strcmp(dot, ".slice") == 0;
    const char *unit = format_text("%s%s", given, typed ? "" : ".service");
    const char *argv[] = {"systemctl", "show", "--property=ControlGroup", "--value", "--", unit, NULL};
    /* Not the caller's PATH, which may lead into a workspace. */
    const char *program =
        find_program(argv[0], "/usr/bin:/bin:/run/current-system/sw/bin", "/") ?: "/usr/bin/systemctl";
    struct buffer cgroup = {0}, said = {0};
    /* No unit has such a name, and systemctl would take it for a pattern. */
    if (!strpbrk(unit, "*?[") && child_capture(program, argv, &cgroup, &said) != 0)
        fail(error, EIO, "cannot ask systemd about %s: %s", unit, strsep(&said.data, "\n"));
    else if (!cgroup.length || cgroup.data[0] != '/')
        fail(error, ENOENT, "the unit %s is not running", unit);
    else
        return strsep(&cgroup.data, "\n");
    return NULL;
}

/* Takes a path in the cgroup tree, or the path of its folder. */
static const char *cgroup_of_path(const char *given)
{
    const char *mount = cgroup_mount() ?: "/sys/fs/cgroup";
    char *real = realpath(path_within(given, mount) ? given : format_text("%s/%s", mount, given), NULL);
    return real && path_within(real, mount) ? real + strlen(mount) : given;
}

int command_attach(struct options *options, struct error *error)
{
    if (!options->cgroup == !options->unit) {
        complain("give one of --cgroup PATH and --unit NAME");
        return EXIT_USAGE;
    }
    const char *cgroup =
        options->unit ? cgroup_of_unit(options->unit, error) : cgroup_of_path(options->cgroup);
    if (!cgroup)
        return -ENOENT;
    struct user user = {0};
    pid_t oldest = oldest_process(cgroup);
    if (options->user || !process_user(oldest, &user))
        user_look_up(options->request.uid, &user);
    request_use_account(&options->request, user.uid);
    json_t *request = client_request_with("attach", options->name, "{so so so si}", "command",
                                          json_from_bytes(basename(cgroup)), "user", user_to_json(&user),
                                          "cgroup", json_from_bytes(cgroup), "viewer", oldest ?: getpid());
    struct reply reply = NO_REPLY;
    TRY(client_ask_for_sandbox(DAEMON_SOCKET, request, options, &reply, error));
    if (!options->quiet)
        show_answer_notices(reply.json);
    puts(json_get_text(reply.json, "name"));
    return EXIT_SUCCESS;
}
