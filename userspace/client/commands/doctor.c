/* Tries each back end with `verify`, since what the kernel says of itself proves no wall. */
#include <sys/utsname.h>

#include "client/child.h"
#include "client/commands.h"
#include "client/enable/enable.h"
#include "client/policy_view.h"
#include "lib/base/cgroup.h"
#include "lib/base/lsm_list.h"
#include "lib/daemon_settings/settings.h"
#include "lib/namespace/requirements.h"

#define COMPLAINT_PREFIX "agentguard: "

static char *describe_trials(const json_t *trials)
{
    struct buffer failures = {0};
    size_t index;
    json_t *trial;
    json_array_foreach (trials, index, trial)
        if (!json_get_flag(trial, "passed"))
            buffer_format(&failures, "%s%s: %s", failures.length ? "; " : "", json_get_text(trial, "test"),
                          json_get_text(trial, "detail"));
    return failures.length ? failures.data : format_text("%zu trials passed", index);
}

static json_t *try_backend(enum backend backend)
{
    struct buffer output = {0}, said = {0};
    child_capture("/proc/self/exe",
                  WORDS("agentguard", "verify", "--json", "--quiet", "--backend", backend_name(backend)),
                  &output, &said);
    json_t *outcome = json_loads(output.data, 0, NULL);
    const json_t *trials = json_object_get(outcome, "tests");
    const char *reason = strstr(said.data, COMPLAINT_PREFIX);
    reason = reason ? reason + strlen(COMPLAINT_PREFIX) : "the trials did not run";
    char *detail = trials ? describe_trials(trials) : format_text("%.*s", (int)strcspn(reason, "\n"), reason);
    bool works = json_array_size(trials) && json_get_number(outcome, "failed") == 0;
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

static json_t *examine(void)
{
    struct utsname system;
    uname(&system);
    json_t *backends = json_pack("[oo]", try_backend(BACKEND_BPF_LSM), try_backend(BACKEND_NAMESPACE));
    /* `run` takes the first that starts. */
    json_t *chosen = json_array_get(backends, json_get_flag(json_array_get(backends, 0), "starts") ? 0 : 1);
    bool in_force;
    char *setting = lsm_boot_setting(&in_force);
    return json_pack("{so ss ss so sO? ss? sb}", "kernel", json_for_people(system.release), "cgroups",
                     describe_cgroups(), "user_namespaces", describe_user_namespaces(), "backends", backends,
                     "backend", json_get_flag(chosen, "works") ? json_object_get(chosen, "name") : NULL,
                     "boot_setting", setting, "boot_setting_in_force", in_force);
}

static void print_boot_setting(const json_t *findings)
{
    const char *setting = json_get_text(findings, "boot_setting");
    if (!*setting)
        puts("The kernel does not say which security modules are active; ask again with sudo.");
    else if (json_get_flag(findings, "boot_setting_in_force"))
        printf("The kernel already runs with what BPF-LSM needs at boot (%s).\n", setting);
    else
        printf(
            "\nTo turn on BPF-LSM, add this to the kernel's command line (with GRUB, to GRUB_CMDLINE_LINUX "
            "in\n/etc/default/grub, then run update-grub), and reboot:\n\n    %s\n",
            setting);
}

static void print_agent(const json_t *agent)
{
    const char *name = json_get_text(agent, "name"), *separator = "NOT guarded in ";
    printf("%-10s ", name);
    size_t index;
    json_t *shell;
    json_array_foreach (json_object_get(agent, "unguarded_in"), index, shell)
        printf("%s%s", TAKE(separator, ", "), json_string_value(shell));
    if (!json_get_flag(agent, "enabled"))
        printf("not guarded, unless you type agentguard run (agentguard enable %s)\n", name);
    else if (index)
        printf(" (enable it again, or look for an alias or a function named %s)\n", name);
    else
        puts(*json_get_text(agent, "program") ? "guarded" : "guarded, but not on the PATH");
}

static void print_findings(const json_t *findings)
{
    printf("Linux %s, cgroup v2: %s\n\n", json_get_text(findings, "kernel"),
           json_get_text(findings, "cgroups"));
    size_t index;
    json_t *backend;
    json_array_foreach (json_object_get(findings, "backends"), index, backend) {
        const char *failure = json_get_flag(backend, "starts") ? "FAILS" : "no";
        printf("%-10s %-6s %s\n", json_get_text(backend, "name"),
               json_get_flag(backend, "works") ? "works" : failure, json_get_text(backend, "detail"));
    }
    if (*json_get_text(findings, "backend"))
        printf("\nagentguard run uses the %s back end here.\n", json_get_text(findings, "backend"));
    else
        puts("\nNothing shows that agentguard run would protect you here.");
    if (strcmp(json_get_text(findings, "user_namespaces"), "withheld") == 0)
        puts("This machine withholds user namespaces from ordinary users, so they cannot use the namespace "
             "back\nend, unless root puts 'grant_user_namespaces: true' in " SETTINGS_FILE ".");
    print_boot_setting(findings);
    json_t *agent;
    json_array_foreach (json_object_get(findings, "agents"), index, agent) {
        fputs(index ? "" : "\n", stdout);
        print_agent(agent);
    }
}

int command_doctor(struct options *options, struct error *error)
{
    char workspace[] = "/tmp/agentguard-doctor-XXXXXX";
    TRY(options_find_user(options, error));
    if (!mkdtemp(workspace) || chdir(workspace) < 0 || lchown(workspace, options->request.uid, -1) < 0)
        return fail_system(error, errno, "cannot make a workspace for the trials in /tmp");
    json_t *findings = examine();
    TRY(policy_view_become_user(options, error));
    json_object_set_new(findings, "agents", agents_status(options->request.home));
    rmdir(workspace);
    (options->json ? print_json : print_findings)(findings);
    return *json_get_text(findings, "backend") ? EXIT_SUCCESS : EXIT_FAILURE;
}
