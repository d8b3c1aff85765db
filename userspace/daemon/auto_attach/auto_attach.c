#include "daemon/auto_attach/auto_attach.h"

#include "daemon/auto_attach/cgroup_freeze.h"
#include "daemon/auto_attach/exec_hold.h"
#include "daemon/sandbox/start.h"
#include "lib/base/cgroup.h"
#include "lib/base/escape.h"
#include "lib/base/process.h"
#include "lib/daemon_settings/settings.h"

/* A process that is moved in and starts no program is never held, so the cgroups are also scanned. */
#define SCAN_MICROSECONDS (5 * MICROSECONDS)

static struct settings settings;
static struct watch scan_timer;
static pids waiting;       /* for an attach that is under way */
static strings unconfined; /* at the last scan; until the next, a runtime may finish its set-up */

static uint64_t id_of(const char *cgroup)
{
    AUTO_CLOSE int fd = cgroup_open(cgroup, NO_ERROR);
    return cgroup_id(fd);
}

static void report(const char *cgroup, const char *outcome, const struct error *error)
{
    AUTO_FREE char *detail = format_text("%s in %s: %s", outcome, cgroup, error->text);
    AUTO_FREE char *text = escape_text(detail);
    complain("%s", text);
    struct event event = {.sandbox = basename(cgroup),
                          .kind = KIND_SANDBOX,
                          .op = "attach",
                          .verdict = VERDICT_DENY,
                          .severity = SEVERITY_WARNING,
                          .target = cgroup,
                          .rule = SETTINGS_FILE,
                          .exe = "",
                          .detail = detail};
    supervisor_record(0, &event, NULL);
}

static void refuse(const char *cgroup, const struct error *error)
{
    report(cgroup, "no program may start", error);
    exec_hold_refuse(id_of(cgroup));
    unconfined_continue(cgroup);
}

/* Refusing programs would not stop those that run already. Each scan tries again. */
static void freeze(const char *cgroup, const struct error *error)
{
    int result = unconfined_freeze(cgroup);
    if (result > 0)
        report(cgroup, "every process is frozen", error);
    AUTO_CLOSE int fd = result < 0 ? cgroup_open(cgroup, NO_ERROR) : -1;
    if (fd >= 0)
        report(cgroup,
               cgroup_kill(fd) == 0 ? "freezing failed, so every process was killed"
                                    : "freezing and killing both failed, so processes run unconfined",
               error);
}

static void on_attached(void *on_failure, struct sandbox *sandbox, int result, const struct error *error)
{
    const char *cgroup = sandbox->saved.placement.cgroup;
    if (result == 0)
        unconfined_thaw(cgroup);
    if (result < 0 && result != -ECANCELED && exec_hold_is_open())
        ((typeof(refuse) *)on_failure)(cgroup, error);
    else
        unconfined_continue(cgroup);
    /* What was released above must not be continued again later, when its user may have stopped it. */
    size_t kept = 0;
    vector_foreach (pid, &waiting) {
        AUTO_FREE char *path = NULL;
        if (cgroup_of_process(*pid, &path) == 0 && !path_within(path, cgroup))
            waiting.items[kept++] = *pid;
    }
    waiting.count = kept;
}

/* `held` is the process whose exec is held, or zero for a cgroup that runs already. */
static void confine(const struct supervised *supervised, const char *cgroup, pid_t held)
{
    CLEANUP(saved_state_clear)
    struct saved_state saved = {.command = copy_text(basename(cgroup)),
                                .placement.cgroup = copy_text(cgroup)};
    pid_t pid = held ?: oldest_process(cgroup);
    if (!process_user(pid, &saved.user)) {
        unconfined_continue(cgroup);
        return;
    }
    CLEANUP(request_clear)
    struct policy_request request = {
        .workspace = supervised->workspace ? copy_text(supervised->workspace)
                                           : read_link(AT_FDCWD, PROC_PATH(pid, "cwd")) ?: copy_text("/"),
        .files = strings_copy(&supervised->policies),
        .profiles = strings_copy(&supervised->profiles),
    };
    request_use_account(&request, saved.user.uid);
    json_auto_t *json = request_to_json(&request);
    AUTO_FREE char *line = json_line(json);
    buffer_add_text(&saved.request, line);
    struct error error;
    typeof(refuse) *on_failure = held ? refuse : freeze;
    unconfined_note_held(cgroup);
    if (attach_start(&saved, pid, on_attached, (void *)on_failure, &error) < 0)
        on_failure(cgroup, &error);
}

/* Cuts the path to its outermost ancestor that matches. Of several patterns for that, the first counts. */
static const struct supervised *match(const struct settings *among, char *path)
{
    const struct supervised *found = NULL;
    size_t shortest = SIZE_MAX;
    vector_foreach (supervised, &among->supervised) {
        size_t length = cgroup_pattern_match(&supervised->pattern, path);
        if (length && length < shortest) {
            found = supervised;
            shortest = length;
        }
    }
    if (found)
        path[shortest] = '\0';
    return found;
}

/* Unlike `sandbox_around`, it also finds one that has no walls yet. */
static struct sandbox *sandbox_for(const char *cgroup)
{
    FOREACH_SANDBOX (each) {
        const char *own = each->saved.placement.cgroup;
        if (own && each->stage < STAGE_DRAINING && path_within(cgroup, own) &&
            id_of(own) == cgroup_id(each->cgroup))
            return each;
    }
    return NULL;
}

static void on_held_exec(pid_t pid)
{
    AUTO_FREE char *cgroup = NULL;
    if (cgroup_of_process(pid, &cgroup) < 0)
        return;
    const struct supervised *supervised = match(&settings, cgroup);
    const struct sandbox *sandbox = supervised ? sandbox_for(cgroup) : NULL;
    if (supervised && !sandbox) {
        confine(supervised, cgroup, pid);
    } else if (sandbox && sandbox->stage == STAGE_COMPILING) {
        /* The next scan releases it, if the attach that is under way does not. */
        vector_push(&waiting, pid);
    } else {
        if (sandbox && sandbox->stage == STAGE_RUNNING)
            exec_hold_pass(id_of(cgroup), sandbox->saved.cgroup_id);
        else if (sandbox)
            exec_hold_refuse(id_of(cgroup));
        kill(pid, SIGCONT);
    }
}

static void find_unconfined(const struct supervised *supervised)
{
    AUTO_FREE char *folders = format_text("%s%s", cgroup_mount(), supervised->cgroup);
    glob_t found = {0};
    glob(folders, GLOB_ONLYDIR | GLOB_NOESCAPE | GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *cgroup = found.gl_pathv[i] + strlen(cgroup_mount());
        AUTO_VECTOR pids first = {0};
        if (!strstr(cgroup, "/.") && !sandbox_for(cgroup))
            cgroup_processes(cgroup, 1, &first);
        if (first.count)
            vector_push(&unconfined, copy_text(cgroup));
    }
    globfree(&found);
}

static void scan(bool patient)
{
    AUTO_STRINGS strings before = TAKE(unconfined, (strings){0});
    vector_foreach (supervised, &settings.supervised)
        find_unconfined(supervised);
    vector_foreach (found, &unconfined) {
        AUTO_FREE char *cgroup = copy_text(*found);
        const struct supervised *supervised = match(&settings, cgroup);
        if (supervised && (!patient || strings_have(&before, *found)) && !sandbox_for(cgroup))
            confine(supervised, cgroup, 0);
    }
}

static void on_scan(void *)
{
    while (waiting.count)
        kill(waiting.items[--waiting.count], SIGCONT);
    scan(true);
    watch_delay(&scan_timer, SCAN_MICROSECONDS, on_scan, NULL);
}

/* A daemon that was held at its own start could never let itself go. */
static int check_process(const struct settings *wanted, pid_t pid, const char *who, struct error *error)
{
    AUTO_FREE char *cgroup = NULL;
    const struct supervised *found = cgroup_of_process(pid, &cgroup) < 0 ? NULL : match(wanted, cgroup);
    return found ? fail(error, EINVAL, SETTINGS_FILE ": %s matches %s, which holds %s", found->cgroup, cgroup,
                        who)
                 : 0;
}

static int start_holding(struct error *error)
{
    TRY(exec_hold_open(on_held_exec, error));
    /* Sandboxes may have ended since the last daemon let them pass. */
    exec_hold_forget(0);
    /* It may also have died between raising the walls and letting the program go. */
    FOREACH_SANDBOX (each) {
        const char *cgroup = each->saved.placement.cgroup;
        if (each->stage == STAGE_RUNNING && sandbox_is_attached(each) && unconfined_is_held(cgroup)) {
            unconfined_thaw(cgroup);
            unconfined_continue(cgroup);
        }
    }
    watch_delay(&scan_timer, SCAN_MICROSECONDS, on_scan, NULL);
    return 0;
}

int auto_attach_configure(struct error *error)
{
    CLEANUP(settings_clear) struct settings wanted = {0};
    TRY(settings_load(SETTINGS_FILE, &wanted, error));
    TRY(check_process(&wanted, getpid(), "the daemon itself", error));
    TRY(check_process(&wanted, 1, "the machine's first process", error));
    size_t count = wanted.supervised.count;
    if (count && enforcer_backend() != BACKEND_BPF_LSM)
        return fail(error, ENOTSUP, SETTINGS_FILE ": supervising cgroups needs the bpf-lsm back end");
    if (!exec_hold_is_open() && (count || exec_hold_is_pinned()))
        TRY(start_holding(error));
    if (!exec_hold_is_open())
        return 0;
    wanted = TAKE(settings, wanted);
    for (size_t i = 0; i < CGROUP_PATTERNS_MAX; i++)
        exec_hold_set_pattern(i, i < count ? &settings.supervised.items[i].pattern : NULL);
    exec_hold_drain(NULL);
    scan(false);
    if (!count) {
        watch_stop(&scan_timer);
        exec_hold_remove();
    }
    return 0;
}

/* Before an attached cgroup's walls come down, so that its next program is held again. */
void auto_attach_observe(struct sandbox *sandbox)
{
    if (sandbox->stage == STAGE_ENDING && sandbox_is_attached(sandbox) && exec_hold_is_open() &&
        sandbox->saved.cgroup_id)
        exec_hold_forget(sandbox->saved.cgroup_id);
}
