#include "daemon/auto_attach/auto_attach.h"

#include "daemon/auto_attach/cgroup_freeze.h"
#include "daemon/auto_attach/exec_hold.h"
#include "daemon/sandbox/attach.h"
#include "lib/base/cgroup.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/daemon_settings/settings.h"
#include "lib/protocol/oldest_process.h"

/* A process that is moved in and starts no program passes no exec hold, so there are also rounds. */
#define ROUND_MICROSECONDS (5 * MICROSECONDS)

struct auto_attach {
    struct supervisor *supervisor;
    struct settings settings;
    struct exec_hold *exec_hold;
    sd_event_source *rounds;
    pids waiting; /* for an attach that is under way */
    strings seen; /* unconfined in the last round; until the next, a runtime may finish its set-up */
};

static uint64_t id_of(const char *cgroup)
{
    struct error ignored;
    AUTO_CLOSE int fd = cgroup_open(cgroup, &ignored);
    return cgroup_id(fd);
}

static void report(struct auto_attach *auto_attach, const char *cgroup, const char *outcome,
                   const struct error *error)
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
    supervisor_record(auto_attach->supervisor, 0, &event);
}

static void refuse(struct auto_attach *auto_attach, const char *cgroup, const struct error *error)
{
    report(auto_attach, cgroup, "no program may start", error);
    exec_hold_refuse(auto_attach->exec_hold, id_of(cgroup));
    cgroup_continue_held(cgroup);
}

/* Refusing programs would not stop those that run already. Each round tries again. */
static void freeze(struct auto_attach *auto_attach, const char *cgroup, const struct error *error)
{
    int result = cgroup_freeze(cgroup);
    if (result > 0)
        report(auto_attach, cgroup, "every process is frozen", error);
    AUTO_CLOSE int fd = result < 0 ? cgroup_open(cgroup, &(struct error){0}) : -1;
    if (fd >= 0)
        report(auto_attach, cgroup,
               cgroup_kill(fd) == 0 ? "freezing failed, so every process was killed"
                                    : "freezing and killing both failed, so processes run unconfined",
               error);
}

static void conclude(struct auto_attach *auto_attach, const char *cgroup, int result,
                     const struct error *error, typeof(refuse) *on_failure)
{
    if (result == 0)
        cgroup_thaw(cgroup);
    if (result < 0 && result != -ECANCELED && auto_attach->exec_hold)
        on_failure(auto_attach, cgroup, error);
    else
        cgroup_continue_held(cgroup);
    /* What was released above must not be continued again later, when its user may have stopped it. */
    size_t kept = 0;
    vector_foreach (pid, &auto_attach->waiting) {
        AUTO_FREE char *path = NULL;
        if (cgroup_of_process(*pid, &path) == 0 && !cgroup_contains(cgroup, path))
            auto_attach->waiting.items[kept++] = *pid;
    }
    auto_attach->waiting.count = kept;
}

static void on_held_attached(void *auto_attach, struct sandbox *sandbox, int result,
                             const struct error *error)
{
    conclude(auto_attach, sandbox->saved.placement.cgroup, result, error, refuse);
}

static void on_running_attached(void *auto_attach, struct sandbox *sandbox, int result,
                                const struct error *error)
{
    conclude(auto_attach, sandbox->saved.placement.cgroup, result, error, freeze);
}

static char *current_directory(pid_t pid)
{
    AUTO_FREE char *link = format_text("/proc/%d/cwd", pid);
    char *path = allocate(PATH_MAX + 1, 1);
    if (readlink(link, path, PATH_MAX) < 0)
        path[0] = '/';
    return path;
}

static void write_request(const struct supervised *supervised, const struct oldest_process *oldest,
                          struct buffer *text)
{
    CLEANUP(request_clear)
    struct policy_request request = {
        .workspace =
            supervised->workspace ? copy_text(supervised->workspace) : current_directory(oldest->pid),
        .files = strings_copy(&supervised->policies),
        .profiles = strings_copy(&supervised->profiles),
    };
    oldest_process_describe(oldest, &request);
    json_auto_t *json = request_to_json(&request);
    AUTO_FREE char *dumped = json_dumps(json, JSON_COMPACT);
    buffer_add_text(text, dumped ?: "");
}

static void confine(struct auto_attach *auto_attach, const struct supervised *supervised, const char *cgroup,
                    pid_t pid)
{
    CLEANUP(oldest_process_clear) struct oldest_process oldest;
    if (pid)
        oldest_process_read(pid, &oldest);
    else
        oldest_process_find(cgroup, &oldest);
    if (!oldest.pid) {
        cgroup_continue_held(cgroup);
        return;
    }
    CLEANUP(saved_state_clear)
    struct saved_state saved = {.command = copy_text(basename(cgroup)),
                                .placement.cgroup = copy_text(cgroup)};
    user_copy(&saved.user, &oldest.user);
    write_request(supervised, &oldest, &saved.request);
    struct error error;
    cgroup_note_held(cgroup);
    if (attach_start(auto_attach->supervisor, &saved, oldest.pid,
                     pid ? on_held_attached : on_running_attached, auto_attach, &error) < 0)
        (pid ? refuse : freeze)(auto_attach, cgroup, &error);
}

/* Cuts the path to its outermost ancestor that matches. Of several patterns for that, the first counts. */
static const struct supervised *match(const struct settings *settings, char *path)
{
    const struct supervised *found = NULL;
    size_t shortest = SIZE_MAX;
    vector_foreach (supervised, &settings->supervised) {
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

static struct sandbox *find_claim(const struct supervisor *supervisor, const char *cgroup)
{
    struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link) {
        const char *own = each->saved.placement.cgroup;
        if (own && each->stage < STAGE_DRAINING && cgroup_contains(own, cgroup) &&
            id_of(own) == cgroup_id(each->cgroup))
            return each;
    }
    return NULL;
}

static void on_held_exec(void *context, pid_t pid)
{
    struct auto_attach *auto_attach = context;
    AUTO_FREE char *cgroup = NULL;
    if (cgroup_of_process(pid, &cgroup) < 0)
        return;
    const struct supervised *supervised = match(&auto_attach->settings, cgroup);
    const struct sandbox *claim = supervised ? find_claim(auto_attach->supervisor, cgroup) : NULL;
    if (supervised && !claim) {
        confine(auto_attach, supervised, cgroup, pid);
        return;
    }
    /* The next round releases it, if the attach that is under way does not. */
    if (claim && claim->stage == STAGE_COMPILING) {
        vector_push(&auto_attach->waiting, pid);
        return;
    }
    if (claim && claim->stage == STAGE_RUNNING)
        exec_hold_pass(auto_attach->exec_hold, id_of(cgroup), claim->saved.cgroup_id);
    else if (claim)
        exec_hold_refuse(auto_attach->exec_hold, id_of(cgroup));
    kill(pid, SIGCONT);
}

static void find_unconfined(const struct auto_attach *auto_attach, const struct supervised *supervised,
                            strings *cgroups)
{
    AUTO_FREE char *folders = format_text("%s%s", cgroup_mount(), supervised->cgroup);
    glob_t found = {0};
    glob(folders, GLOB_ONLYDIR | GLOB_NOESCAPE | GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *cgroup = found.gl_pathv[i] + strlen(cgroup_mount());
        pids first = {0};
        if (!strstr(cgroup, "/.") && !find_claim(auto_attach->supervisor, cgroup))
            cgroup_processes(cgroup, 1, &first);
        if (first.count)
            vector_push(cgroups, copy_text(cgroup));
        free(first.items);
    }
    globfree(&found);
}

static void make_round(struct auto_attach *auto_attach, bool patient)
{
    CLEANUP(strings_clear) strings before = TAKE(auto_attach->seen, (strings){0});
    vector_foreach (supervised, &auto_attach->settings.supervised)
        find_unconfined(auto_attach, supervised, &auto_attach->seen);
    vector_foreach (seen, &auto_attach->seen) {
        AUTO_FREE char *cgroup = copy_text(*seen);
        const struct supervised *supervised = match(&auto_attach->settings, cgroup);
        if (supervised && (!patient || strings_have(&before, *seen)) &&
            !find_claim(auto_attach->supervisor, cgroup))
            confine(auto_attach, supervised, cgroup, 0);
    }
}

static int on_round(sd_event_source *source, uint64_t, void *userdata)
{
    struct auto_attach *auto_attach = userdata;
    while (auto_attach->waiting.count)
        kill(auto_attach->waiting.items[--auto_attach->waiting.count], SIGCONT);
    make_round(auto_attach, true);
    sd_event_source_set_time_relative(source, ROUND_MICROSECONDS);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

/* A daemon that was held at its own start could never let itself go. */
static int check_settings(const struct supervisor *supervisor, const struct settings *settings,
                          struct error *error)
{
    const pid_t vital[] = {getpid(), 1};
    for (size_t i = 0; i < COUNT_OF(vital); i++) {
        AUTO_FREE char *cgroup = NULL;
        const struct supervised *found =
            cgroup_of_process(vital[i], &cgroup) < 0 ? NULL : match(settings, cgroup);
        if (found)
            return fail(error, EINVAL, SETTINGS_FILE ": %s matches %s, which holds %s", found->cgroup, cgroup,
                        vital[i] == 1 ? "the machine's first process" : "the daemon itself");
    }
    if (settings->supervised.count && enforcer_backend(supervisor->enforcer) != BACKEND_BPF_LSM)
        return fail(error, ENOTSUP, SETTINGS_FILE ": supervising cgroups needs the bpf-lsm back end");
    return 0;
}

/* The last daemon may have died between raising the walls and letting the program go. */
static void release_adopted(const struct supervisor *supervisor)
{
    const struct sandbox *each;
    TAILQ_FOREACH (each, &supervisor->sandboxes, link) {
        const char *cgroup = each->saved.placement.cgroup;
        if (each->stage == STAGE_RUNNING && sandbox_is_attached(each) && cgroup_is_held(cgroup)) {
            cgroup_thaw(cgroup);
            cgroup_continue_held(cgroup);
        }
    }
}

static int open_exec_hold(struct auto_attach *auto_attach, struct error *error)
{
    sd_event *loop = auto_attach->supervisor->loop;
    TRY(exec_hold_open(loop, on_held_exec, auto_attach, &auto_attach->exec_hold, error));
    /* Sandboxes may have ended since the last daemon let them pass. */
    exec_hold_forget(auto_attach->exec_hold, 0);
    release_adopted(auto_attach->supervisor);
    int result = sd_event_add_time_relative(loop, &auto_attach->rounds, CLOCK_MONOTONIC, ROUND_MICROSECONDS,
                                            0, on_round, auto_attach);
    return result < 0 ? fail_system(error, result, "cannot set a timer") : 0;
}

static void close_exec_hold(struct auto_attach *auto_attach)
{
    auto_attach->rounds = sd_event_source_disable_unref(auto_attach->rounds);
    exec_hold_close(TAKE(auto_attach->exec_hold, NULL));
}

int auto_attach_configure(struct supervisor *supervisor, struct error *error)
{
    if (!supervisor->auto_attach) {
        supervisor->auto_attach = allocate(1, sizeof *supervisor->auto_attach);
        supervisor->auto_attach->supervisor = supervisor;
    }
    struct auto_attach *auto_attach = supervisor->auto_attach;
    CLEANUP(settings_clear) struct settings settings = {0};
    int result = settings_load(SETTINGS_FILE, &settings, error);
    if (result == 0)
        result = check_settings(supervisor, &settings, error);
    size_t count = settings.supervised.count;
    if (result == 0 && !auto_attach->exec_hold && (count || exec_hold_stands()))
        result = open_exec_hold(auto_attach, error);
    if (result < 0 || !auto_attach->exec_hold)
        return result;

    settings_clear(&auto_attach->settings);
    auto_attach->settings = TAKE(settings, (struct settings){0});
    for (size_t i = 0; i < CGROUP_PATTERNS_MAX; i++)
        exec_hold_set_pattern(auto_attach->exec_hold, i,
                              i < count ? &auto_attach->settings.supervised.items[i].pattern : NULL);
    exec_hold_drain(auto_attach->exec_hold);
    make_round(auto_attach, false);
    if (!count) {
        close_exec_hold(auto_attach);
        exec_hold_remove();
    }
    return 0;
}

void auto_attach_forget(struct auto_attach *auto_attach, uint64_t cgroup_id)
{
    if (auto_attach && auto_attach->exec_hold && cgroup_id)
        exec_hold_forget(auto_attach->exec_hold, cgroup_id);
}

void auto_attach_close(struct auto_attach *auto_attach)
{
    if (!auto_attach)
        return;
    close_exec_hold(auto_attach);
    settings_clear(&auto_attach->settings);
    strings_clear(&auto_attach->seen);
    free(auto_attach->waiting.items);
    free(auto_attach);
}
