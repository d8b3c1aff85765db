#include <systemd/sd-bus.h>

#include "client/commands.h"
#include "client/daemon_request.h"
#include "lib/base/cgroup.h"
#include "lib/base/json_bytes.h"
#include "lib/protocol/oldest_process.h"

#define SYSTEMD "org.freedesktop.systemd1"

/* NULL after a failure. */
static char *cgroup_of_unit(const char *given, struct error *error)
{
    const char *dot = strrchr(given, '.');
    bool typed =
        dot && (strcmp(dot, ".service") == 0 || strcmp(dot, ".scope") == 0 || strcmp(dot, ".slice") == 0);
    AUTO_FREE char *unit = format_text("%s%s", given, typed ? "" : ".service");
    const char *type = strrchr(unit, '.') + 1;
    AUTO_FREE char *interface = format_text(SYSTEMD ".%c%s", toupper(type[0]), type + 1);
    AUTO_FREE char *object = NULL;
    AUTO_FREE char *cgroup = NULL;
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    int result = sd_bus_open_system(&bus);
    if (result >= 0)
        result = sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &object);
    if (result >= 0)
        result = sd_bus_get_property_string(bus, SYSTEMD, object, interface, "ControlGroup", NULL, &cgroup);
    if (result < 0)
        fail_system(error, result, "cannot ask systemd about %s", unit);
    else if (!cgroup || !*cgroup)
        fail(error, ENOENT, "the unit %s is not running", unit);
    else
        return TAKE(cgroup, NULL);
    return NULL;
}

/* Takes a path in the cgroup tree, or the path of its folder. */
static char *cgroup_of_path(const char *given)
{
    const char *mount = cgroup_mount() ?: "/sys/fs/cgroup";
    AUTO_FREE char *folder =
        path_within(given, mount) ? copy_text(given) : format_text("%s/%s", mount, given);
    AUTO_FREE char *real = realpath(folder, NULL);
    return copy_text(real && path_within(real, mount) ? real + strlen(mount) : given);
}

static int attach(struct options *options, const char *cgroup, struct error *error)
{
    struct policy_request *request = &options->request;
    CLEANUP(oldest_process_clear) struct oldest_process oldest;
    oldest_process_find(cgroup, &oldest);
    if (options->user || !oldest.pid) {
        user_clear(&oldest.user);
        user_look_up(request->uid, &oldest.user);
    }
    oldest_process_describe(&oldest, request);
    AUTO_FREE char *attachment = request_attachment(options);
    json_t *asked = request_new_sandbox("attach", options, basename(cgroup), &oldest.user);
    json_object_set_new(asked, "user", user_to_json(&oldest.user));
    json_object_set_new(asked, "cgroup", json_from_bytes(cgroup));
    json_object_set_new(asked, "viewer", json_integer(oldest.pid ?: getpid()));
    AUTO_REPLY struct reply reply = NO_REPLY;
    TRY(client_ask(DAEMON_SOCKET, asked, attachment, &reply, error));
    if (!options->quiet)
        show_answer_notices(reply.json);
    puts(json_string_value(json_object_get(reply.json, "name")) ?: "");
    return 0;
}

int command_attach(int argc, char **argv)
{
    const char *path = NULL;
    const char *unit = NULL;
    const struct usage usage = {
        .options = "cgroup unit workspace policy profile read write deny expose host socket audit timeout "
                   "name user backend quiet",
        .own = (const struct own_option[]){{"cgroup", &path, NULL}, {"unit", &unit, NULL}, {0}},
        .example = "attach [OPTIONS] --cgroup PATH | --unit NAME"};
    CLEANUP(options_clear) struct options options = {0};
    if (!usage_parse(argc, argv, &usage, &options))
        return EXIT_USAGE;
    if (!path == !unit) {
        complain("give one of --cgroup PATH and --unit NAME");
        return EXIT_USAGE;
    }
    struct error error;
    AUTO_FREE char *cgroup = path ? cgroup_of_path(path) : cgroup_of_unit(unit, &error);
    return cgroup && attach(&options, cgroup, &error) == 0 ? EXIT_SUCCESS : complain_of(&error);
}
