#include "daemon/arrivals.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>

#include "base/cgroup.h"
#include "base/clock.h"
#include "base/escape.h"
#include "daemon/attach.h"
#include "daemon/detention.h"
#include "daemon/settings.h"
#include "enforce/turnstile.h"
#include "sandbox/occupant.h"

/* A process that is moved in and starts no program passes no turnstile, so there are also rounds. */
#define ROUND_MICROSECONDS (5 * MICROSECONDS)

struct arrivals {
    struct supervisor *supervisor;
    struct settings settings;
    struct turnstile *turnstile;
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

static void report(struct arrivals *arrivals, const char *cgroup, const char *outcome,
                   const struct error *error)
{
    AUTO_FREE char *detail = format_text("%s in %s: %s", outcome, cgroup, error->text);
    AUTO_FREE char *text = escape_text(detail);
    arrivals->supervisor->spec.complain("%s", text);
    struct event event = {.sandbox = basename(cgroup),
                          .kind = KIND_SANDBOX,
                          .op = "attach",
                          .verdict = VERDICT_DENY,
                          .severity = SEVERITY_WARNING,
                          .target = cgroup,
                          .rule = SETTINGS_FILE,
                          .exe = "",
                          .detail = detail};
    supervisor_record(arrivals->supervisor, 0, &event);
}

static void refuse(struct arrivals *arrivals, const char *cgroup, const struct error *error)
{
    report(arrivals, cgroup, "no program may start", error);
    turnstile_refuse(arrivals->turnstile, id_of(cgroup));
    detention_end(cgroup);
}

/* Refusing programs would not stop those that run already. Each round tries again. */
static void freeze(struct arrivals *arrivals, const char *cgroup, const struct error *error)
{
    int result = detention_freeze(cgroup);
    if (result > 0)
        report(arrivals, cgroup, "every process is frozen", error);
    AUTO_CLOSE int fd = result < 0 ? cgroup_open(cgroup, &(struct error){0}) : -1;
    if (fd >= 0)
        report(arrivals, cgroup,
               cgroup_kill(fd) == 0 ? "freezing failed, so every process was killed"
                                    : "freezing and killing both failed, so processes run unconfined",
               error);
}

static void conclude(struct arrivals *arrivals, const char *cgroup, int result, const struct error *error,
                     typeof(refuse) *on_failure)
{
    if (result == 0)
        detention_thaw(cgroup);
    if (result < 0 && result != -ECANCELED && arrivals->turnstile)
        on_failure(arrivals, cgroup, error);
    else
        detention_end(cgroup);
    /* What was released above must not be continued again later, when its user may have stopped it. */
    size_t kept = 0;
    vector_foreach (pid, &arrivals->waiting) {
        AUTO_FREE char *path = NULL;
        if (cgroup_of_process(*pid, &path) == 0 && !cgroup_contains(cgroup, path))
            arrivals->waiting.items[kept++] = *pid;
    }
    arrivals->waiting.count = kept;
}

static void on_arrival_attached(void *arrivals, struct sandbox *sandbox, int result,
                                const struct error *error)
{
    conclude(arrivals, sandbox->charter.placement.cgroup, result, error, refuse);
}

static void on_running_attached(void *arrivals, struct sandbox *sandbox, int result,
                                const struct error *error)
{
    conclude(arrivals, sandbox->charter.placement.cgroup, result, error, freeze);
}

static char *current_directory(pid_t pid)
{
    AUTO_FREE char *link = format_text("/proc/%d/cwd", pid);
    char *path = allocate(PATH_MAX + 1, 1);
    if (readlink(link, path, PATH_MAX) < 0)
        path[0] = '/';
    return path;
}

static void write_request(const struct supervised *supervised, const struct occupant *occupant,
                          struct buffer *text)
{
    CLEANUP(request_clear)
    struct policy_request request = {
        .workspace =
            supervised->workspace ? copy_text(supervised->workspace) : current_directory(occupant->pid),
        .files = strings_copy(&supervised->policies),
        .profiles = strings_copy(&supervised->profiles),
    };
    occupant_describe(occupant, &request);
    json_auto_t *json = request_to_json(&request);
    AUTO_FREE char *dumped = json_dumps(json, JSON_COMPACT);
    buffer_add_text(text, dumped ?: "");
}

static void confine(struct arrivals *arrivals, const struct supervised *supervised, const char *cgroup,
                    pid_t pid)
{
    CLEANUP(occupant_clear) struct occupant occupant;
    if (pid)
        occupant_read(pid, &occupant);
    else
        occupant_find(cgroup, &occupant);
    if (!occupant.pid) {
        detention_end(cgroup);
        return;
    }
    CLEANUP(charter_clear)
    struct charter charter = {.command = copy_text(basename(cgroup)), .placement.cgroup = copy_text(cgroup)};
    user_copy(&charter.user, &occupant.user);
    write_request(supervised, &occupant, &charter.request);
    struct error error;
    detention_begin(cgroup);
    if (attach_start(arrivals->supervisor, &charter, occupant.pid,
                     pid ? on_arrival_attached : on_running_attached, arrivals, &error) < 0)
        (pid ? refuse : freeze)(arrivals, cgroup, &error);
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
        const char *own = each->charter.placement.cgroup;
        if (own && each->stage < STAGE_DRAINING && cgroup_contains(own, cgroup) &&
            id_of(own) == cgroup_id(each->cgroup))
            return each;
    }
    return NULL;
}

static void on_arrival(void *context, pid_t pid)
{
    struct arrivals *arrivals = context;
    AUTO_FREE char *cgroup = NULL;
    if (cgroup_of_process(pid, &cgroup) < 0)
        return;
    const struct supervised *supervised = match(&arrivals->settings, cgroup);
    const struct sandbox *claim = supervised ? find_claim(arrivals->supervisor, cgroup) : NULL;
    if (supervised && !claim) {
        confine(arrivals, supervised, cgroup, pid);
        return;
    }
    /* The next round releases it, if the attach that is under way does not. */
    if (claim && claim->stage == STAGE_COMPILING) {
        vector_push(&arrivals->waiting, pid);
        return;
    }
    if (claim && claim->stage == STAGE_RUNNING)
        turnstile_pass(arrivals->turnstile, id_of(cgroup), claim->charter.cgroup_id);
    else if (claim)
        turnstile_refuse(arrivals->turnstile, id_of(cgroup));
    kill(pid, SIGCONT);
}

static void find_unconfined(const struct arrivals *arrivals, const struct supervised *supervised,
                            strings *cgroups)
{
    AUTO_FREE char *folders = format_text("%s%s", cgroup_mount(), supervised->cgroup);
    glob_t found = {0};
    glob(folders, GLOB_ONLYDIR | GLOB_NOESCAPE | GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *cgroup = found.gl_pathv[i] + strlen(cgroup_mount());
        pids first = {0};
        if (!strstr(cgroup, "/.") && !find_claim(arrivals->supervisor, cgroup))
            cgroup_processes(cgroup, 1, &first);
        if (first.count)
            vector_push(cgroups, copy_text(cgroup));
        free(first.items);
    }
    globfree(&found);
}

static void make_round(struct arrivals *arrivals, bool patient)
{
    CLEANUP(strings_clear) strings before = TAKE(arrivals->seen, (strings){0});
    vector_foreach (supervised, &arrivals->settings.supervised)
        find_unconfined(arrivals, supervised, &arrivals->seen);
    vector_foreach (seen, &arrivals->seen) {
        AUTO_FREE char *cgroup = copy_text(*seen);
        const struct supervised *supervised = match(&arrivals->settings, cgroup);
        if (supervised && (!patient || strings_have(&before, *seen)) &&
            !find_claim(arrivals->supervisor, cgroup))
            confine(arrivals, supervised, cgroup, 0);
    }
}

static int on_round(sd_event_source *source, uint64_t now, void *userdata)
{
    (void)now;
    struct arrivals *arrivals = userdata;
    while (arrivals->waiting.count)
        kill(arrivals->waiting.items[--arrivals->waiting.count], SIGCONT);
    make_round(arrivals, true);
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
        const char *cgroup = each->charter.placement.cgroup;
        if (each->stage == STAGE_RUNNING && sandbox_is_attached(each) && detention_lasts(cgroup)) {
            detention_thaw(cgroup);
            detention_end(cgroup);
        }
    }
}

static int open_turnstile(struct arrivals *arrivals, struct error *error)
{
    sd_event *loop = arrivals->supervisor->loop;
    int result = turnstile_open(loop, on_arrival, arrivals, &arrivals->turnstile, error);
    if (result < 0)
        return result;
    /* Sandboxes may have ended since the last daemon let them pass. */
    turnstile_forget(arrivals->turnstile, 0);
    release_adopted(arrivals->supervisor);
    result = sd_event_add_time_relative(loop, &arrivals->rounds, CLOCK_MONOTONIC, ROUND_MICROSECONDS, 0,
                                        on_round, arrivals);
    return result < 0 ? fail_system(error, result, "cannot set a timer") : 0;
}

static void close_turnstile(struct arrivals *arrivals)
{
    arrivals->rounds = sd_event_source_disable_unref(arrivals->rounds);
    turnstile_close(TAKE(arrivals->turnstile, NULL));
}

int arrivals_configure(struct supervisor *supervisor, struct error *error)
{
    if (!supervisor->arrivals) {
        supervisor->arrivals = allocate(1, sizeof *supervisor->arrivals);
        supervisor->arrivals->supervisor = supervisor;
    }
    struct arrivals *arrivals = supervisor->arrivals;
    CLEANUP(settings_clear) struct settings settings = {0};
    int result = settings_load(SETTINGS_FILE, &settings, error);
    if (result == 0)
        result = check_settings(supervisor, &settings, error);
    size_t count = settings.supervised.count;
    if (result == 0 && !arrivals->turnstile && (count || turnstile_stands()))
        result = open_turnstile(arrivals, error);
    if (result < 0 || !arrivals->turnstile)
        return result;

    settings_clear(&arrivals->settings);
    arrivals->settings = TAKE(settings, (struct settings){0});
    for (size_t i = 0; i < CGROUP_PATTERNS_MAX; i++)
        turnstile_set_pattern(arrivals->turnstile, i,
                              i < count ? &arrivals->settings.supervised.items[i].pattern : NULL);
    turnstile_drain(arrivals->turnstile);
    make_round(arrivals, false);
    if (!count) {
        close_turnstile(arrivals);
        turnstile_remove();
    }
    return 0;
}

void arrivals_forget(struct arrivals *arrivals, uint64_t cgroup_id)
{
    if (arrivals && arrivals->turnstile && cgroup_id)
        turnstile_forget(arrivals->turnstile, cgroup_id);
}

void arrivals_close(struct arrivals *arrivals)
{
    if (!arrivals)
        return;
    close_turnstile(arrivals);
    settings_clear(&arrivals->settings);
    strings_clear(&arrivals->seen);
    free(arrivals->waiting.items);
    free(arrivals);
}
