/* Tries each back end with `verify`, since nothing that the kernel says of itself proves that a wall holds.
 */
#include <sys/utsname.h>

#include "client/commands.h"
#include "client/daemon_request.h"
#include "client/policy_view.h"
#include "lib/base/cgroup.h"
#include "lib/base/json_bytes.h"
#include "lib/base/lsm_list.h"
#include "lib/namespace/requirements.h"
#include "lib/daemon_settings/settings.h"

#define OUTPUT_MAX (1 << 20)
#define COMPLAINT_PREFIX "agentguard: "

static void read_back(int fd, struct buffer *text)
{
    read_regular_file(DESCRIPTOR_PATH(fd), OUTPUT_MAX, text);
    buffer_add(text, "", 0);
}

static void run_verify(enum backend backend, const char *workspace, struct buffer *output,
                       struct buffer *said)
{
    AUTO_CLOSE int out = memfd_create("output", MFD_CLOEXEC), err = memfd_create("errors", MFD_CLOEXEC);
    pid_t child = fork();
    if (child == 0) {
        if (dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0 && chdir(workspace) == 0)
            execl("/proc/self/exe", "agentguard", "verify", "--json", "--quiet", "--backend",
                  backend_name(backend), NULL);
        _exit(EXIT_FAILURE);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    read_back(out, output);
    read_back(err, said);
}

static char *describe_trials(const json_t *trials)
{
    AUTO_BUFFER struct buffer failures = {0};
    size_t index;
    json_t *trial;
    json_array_foreach (trials, index, trial)
        if (!json_is_true(json_object_get(trial, "passed")))
            buffer_format(&failures, "%s%s: %s", failures.length ? "; " : "",
                          json_string_value(json_object_get(trial, "test")),
                          json_string_value(json_object_get(trial, "detail")));
    return failures.length ? copy_text(failures.data) : format_text("%zu trials passed", index);
}

static json_t *try_backend(enum backend backend, const char *workspace)
{
    AUTO_BUFFER struct buffer output = {0}, said = {0};
    run_verify(backend, workspace, &output, &said);
    json_auto_t *outcome = json_loads(output.data, 0, NULL);
    const json_t *trials = json_object_get(outcome, "tests");
    const char *reason = strstr(said.data, COMPLAINT_PREFIX);
    reason = reason ? reason + strlen(COMPLAINT_PREFIX) : "the trials did not run";
    AUTO_FREE char *detail =
        trials ? describe_trials(trials) : format_text("%.*s", (int)strcspn(reason, "\n"), reason);
    bool works = json_array_size(trials) && json_integer_value(json_object_get(outcome, "failed")) == 0;
    return json_pack("{ss sb sb so}", "name", backend_name(backend), "starts", trials != NULL, "works", works,
                     "detail", json_for_people(detail));
}

static const char *describe_cgroups(void)
{
    if (!cgroup_mount())
        return "none";
    return strcmp(cgroup_mount(), "/sys/fs/cgroup") == 0 ? "unified" : "hybrid";
}

/* Root's own trials pass where those of every other user would not. */
static const char *describe_user_namespaces(void)
{
    const struct user user = {.uid = geteuid() ?: NOBODY, .gid = geteuid() ? getegid() : NOBODY};
    int result = namespaces_check_user(&user, &(struct error){0});
    if (result == -EPERM)
        return settings_grant_user_namespaces() ? "granted" : "withheld";
    return result == 0 ? "allowed" : "unavailable";
}

static json_t *examine(const char *workspace)
{
    struct utsname system;
    uname(&system);
    json_t *backends =
        json_pack("[oo]", try_backend(BACKEND_BPF_LSM, workspace), try_backend(BACKEND_NAMESPACE, workspace));
    /* `run` takes the first that starts. */
    json_t *chosen = json_array_get(
        backends, json_is_true(json_object_get(json_array_get(backends, 0), "starts")) ? 0 : 1);
    bool in_force;
    AUTO_FREE char *setting = lsm_boot_setting(&in_force);
    return json_pack("{so ss ss so sO? ss? sb}", "kernel", json_for_people(system.release), "cgroups",
                     describe_cgroups(), "user_namespaces", describe_user_namespaces(), "backends", backends,
                     "backend",
                     json_is_true(json_object_get(chosen, "works")) ? json_object_get(chosen, "name") : NULL,
                     "boot_setting", setting, "boot_setting_in_force", in_force);
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_boot_setting(const json_t *findings)
{
    const char *setting = text_of(findings, "boot_setting");
    if (!setting)
        puts("The kernel does not say which security modules are active; ask again with sudo.");
    else if (json_is_true(json_object_get(findings, "boot_setting_in_force")))
        printf("The kernel already runs with what BPF-LSM needs at boot (%s).\n", setting);
    else
        printf("\nTo turn on BPF-LSM, add this to the kernel's command line (with GRUB, to "
               "GRUB_CMDLINE_LINUX in\n"
               "/etc/default/grub, then run update-grub), and reboot:\n\n    %s\n",
               setting);
}

static void print_findings(const json_t *findings)
{
    printf("Linux %s, cgroup v2: %s\n\n", text_of(findings, "kernel"), text_of(findings, "cgroups"));
    size_t index;
    json_t *backend;
    json_array_foreach (json_object_get(findings, "backends"), index, backend) {
        const char *failure = json_is_true(json_object_get(backend, "starts")) ? "FAILS" : "no";
        printf("%-10s %-6s %s\n", text_of(backend, "name"),
               json_is_true(json_object_get(backend, "works")) ? "works" : failure,
               text_of(backend, "detail"));
    }
    if (text_of(findings, "backend"))
        printf("\nagentguard run uses the %s back end here.\n", text_of(findings, "backend"));
    else
        puts("\nNothing shows that agentguard run would protect you here.");
    if (strcmp(text_of(findings, "user_namespaces"), "withheld") == 0)
        puts("This machine withholds user namespaces from ordinary users, so they cannot use the namespace "
             "back\n"
             "end, unless root puts 'grant_user_namespaces: true' in " SETTINGS_FILE ".");
    print_boot_setting(findings);
}

int command_doctor(int argc, char **argv)
{
    bool as_json = argc == 2 && strcmp(argv[1], "--json") == 0;
    if (argc > 1 && !as_json) {
        complain("doctor takes only --json");
        return EXIT_USAGE;
    }
    struct error error;
    CLEANUP(options_clear) struct options options = {0};
    char workspace[] = "/tmp/agentguard-doctor-XXXXXX";
    int result = options_parse(1, argv, OPERANDS_MIXED, NULL, &options, &error);
    if (result == 0 && (!mkdtemp(workspace) || lchown(workspace, options.request.uid, -1) < 0))
        result = fail_system(&error, errno, "cannot make a workspace for the trials in /tmp");
    if (result < 0) {
        complain_of(&error);
        return EXIT_FAILURE;
    }
    json_auto_t *findings = examine(workspace);
    rmdir(workspace);
    if (as_json)
        print_json(json_incref(findings));
    else
        print_findings(findings);
    return text_of(findings, "backend") ? EXIT_SUCCESS : EXIT_FAILURE;
}
