#include "daemon/walls/ledgers.h"

#include "agentguard.skel.h"
#include "lib/base/json_bytes.h"

#define NOTE_SUFFIX ".json"
#define FOLDERS_MAX 64
#define JOB_SECONDS 60
/* A supervisor that is ending waits for its jobs, and one may be for another user's mount that hangs. */
#define PRUNE_SECONDS 5
#define PRUNE_AFTER_SECONDS 600
/* Each sandbox that ends leaves at most one ledger, so a few at a time keep up. */
#define PRUNED_AT_ONCE 4

static void advance(struct enforcer *enforcer);

static struct ledger_task *first_task(const struct enforcer *enforcer, const char *path)
{
    struct ledger_task *task;
    TAILQ_FOREACH (task, &enforcer->ledger_tasks, link)
        if (strcmp(task->path, path) == 0)
            break;
    return task;
}

bool ledger_expects(const struct walls *walls, const struct ledger_steps *steps)
{
    const struct ledger_task *task;
    TAILQ_FOREACH (task, &walls->enforcer->ledger_tasks, link)
        if ((steps ? task->steps == steps : task->steps->delays_start) && walls->ledger &&
            strcmp(task->path, walls->ledger) == 0)
            return true;
    return false;
}

static void task_free(struct ledger_task *task)
{
    TAILQ_REMOVE(&task->enforcer->ledger_tasks, task, link);
    free(task->path);
    user_clear(&task->user);
    strings_clear(&task->folders);
    buffer_free(&task->content);
    free(task);
}

static int work(void *context, int output, struct error *error)
{
    const struct ledger_task *task = context;
    /* Back at the number under which libbpf knows it. */
    if (dup2(JOB_CHANNEL, bpf_map__fd(task->enforcer->bpf->maps.claims)) < 0)
        return fail_system(error, errno, "cannot open the map of claims");
    return task->steps->work(task, output);
}

static void on_done(void *context, int result, struct blob output, const struct error *)
{
    struct ledger_task *task = context;
    struct enforcer *enforcer = task->enforcer;
    task->steps->conclude(task, result, output);
    task_free(task);
    advance(enforcer);
}

/* False if it is over already. */
static bool start(struct ledger_task *task)
{
    buffer_cut(&task->content, 0);
    if (task->steps->prepare && !task->steps->prepare(task))
        return false;
    const struct job_spec spec = {
        .user = &task->user,
        .mount_namespace = -1,
        .channel = bpf_map__fd(task->enforcer->bpf->maps.claims),
        .seconds = task->is_live ? PRUNE_SECONDS : JOB_SECONDS,
        .work = work,
        .done = on_done,
        .context = task,
    };
    int result = job_start(task->enforcer->spec.loop, &spec, &task->job, &(struct error){0});
    if (result < 0)
        task->steps->conclude(task, result, (struct blob){0});
    return result == 0;
}

static void advance(struct enforcer *enforcer)
{
    for (struct ledger_task *next, *task = TAILQ_FIRST(&enforcer->ledger_tasks); task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (!task->job && first_task(enforcer, task->path) == task && !start(task))
            task_free(task);
    }
    for (size_t index = 0; index < SANDBOXES_MAX; index++) {
        struct walls *walls = enforcer->walls[index];
        if (walls && walls->on_ready && !ledger_expects(walls, NULL))
            TAKE(walls->on_ready, NULL)(walls->ready_context);
    }
}

static struct ledger_task *add_task(struct enforcer *enforcer, const char *path,
                                    const struct ledger_steps *steps)
{
    struct ledger_task *task = allocate(1, sizeof *task);
    *task = (struct ledger_task){.steps = steps, .enforcer = enforcer, .path = copy_text(path)};
    TAILQ_INSERT_TAIL(&enforcer->ledger_tasks, task, link);
    return task;
}

void ledger_queue(struct walls *walls, const struct ledger_steps *steps)
{
    struct ledger_task *task = add_task(walls->enforcer, walls->ledger, steps);
    task->owner = walls->slot->temp_owner;
    task->sandbox = walls->slot->id;
    user_copy(&task->user, walls->spec.user);
    task->folders = strings_copy(&walls->spec.compiled->temp_roots);
    advance(walls->enforcer);
}

static bool read_note(const char *path, struct user *user, strings *folders)
{
    AUTO_FREE char *name = format_text("%s" NOTE_SUFFIX, path);
    json_auto_t *note = json_load_file(name, 0, NULL);
    return json_to_strings(json_object_get(note, "folders"), FOLDERS_MAX, folders) &&
           user_from_json(json_object_get(note, "user"), user);
}

void ledger_describe(const char *path, const struct user *user, const strings *folders)
{
    /* An earlier run may have had another profile, or another $TMPDIR. */
    CLEANUP(strings_clear) strings earlier = {0};
    CLEANUP(user_clear) struct user same = {0};
    read_note(path, &same, &earlier);
    CLEANUP(strings_clear) strings all = {0};
    const strings *lists[] = {folders, &earlier};
    for (size_t index = 0; index < COUNT_OF(lists); index++)
        vector_foreach (folder, lists[index])
            if (all.count < FOLDERS_MAX && !strings_have(&all, *folder))
                vector_push(&all, copy_text(*folder));
    AUTO_FREE char *name = format_text("%s" NOTE_SUFFIX, path);
    json_auto_t *note = json_pack("{so so}", "user", user_to_json(user), "folders", json_from_strings(&all));
    json_dump_file(note, name, JSON_COMPACT);
}

void ledger_remove(const char *path)
{
    AUTO_FREE char *note = format_text("%s" NOTE_SUFFIX, path);
    unlink(note);
    unlink(path);
}

static uint64_t time_of_use(int ledger)
{
    struct stat status;
    return fstat(ledger, &status) < 0 ? 0 : status.st_mtim.tv_sec * NANOSECONDS + status.st_mtim.tv_nsec;
}

static bool prepare_prune(struct ledger_task *task)
{
    /* With no note, the folders that everybody has are all that can be checked. */
    if (!read_note(task->path, &task->user, &task->folders)) {
        user_clear(&task->user);
        strings_clear(&task->folders);
        task->user = (struct user){.uid = NOBODY, .gid = NOBODY};
        task->folders = split_words("/tmp /var/tmp /dev/shm");
    }
    AUTO_CLOSE int ledger = open(task->path, O_RDONLY | O_CLOEXEC);
    task->before = time_of_use(ledger);
    return read_regular_file(task->path, LEDGER_BYTES_MAX, &task->content) == 0;
}

static int find_live_file(const struct ledger_task *task, int)
{
    return task->is_live(task) ? 0 : -ENOENT;
}

static void conclude_prune(struct ledger_task *task, int result, struct blob)
{
    AUTO_CLOSE int ledger = open(task->path, O_RDONLY | O_CLOEXEC);
    if (result == -ENOENT && flock(ledger, LOCK_EX | LOCK_NB) == 0 && time_of_use(ledger) == task->before)
        ledger_remove(task->path);
    else
        futimens(ledger, NULL);
}

void ledgers_prune(struct enforcer *enforcer, const char *pattern,
                   bool (*is_live)(const struct ledger_task *task))
{
    static const struct ledger_steps PRUNE = {prepare_prune, find_live_file, conclude_prune, false};
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t index = 0, queued = 0; index < found.gl_pathc && queued < PRUNED_AT_ONCE; index++) {
        const char *path = found.gl_pathv[index];
        struct stat status;
        if (strstr(path, NOTE_SUFFIX) || stat(path, &status) < 0 ||
            labs(time(NULL) - status.st_mtime) < PRUNE_AFTER_SECONDS || first_task(enforcer, path))
            continue;
        add_task(enforcer, path, &PRUNE)->is_live = is_live;
        queued++;
    }
    globfree(&found);
    advance(enforcer);
}

/* The supervisor's loop has ended, so the jobs that it was watching start again on one of our own. */
void ledgers_finish(struct enforcer *enforcer)
{
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    if (TAILQ_EMPTY(&enforcer->ledger_tasks) || sd_event_new(&loop) < 0)
        return;
    struct ledger_task *task;
    TAILQ_FOREACH (task, &enforcer->ledger_tasks, link)
        job_cancel(TAKE(task->job, NULL));
    sd_event *ended = TAKE(enforcer->spec.loop, loop);
    advance(enforcer);
    while (!TAILQ_EMPTY(&enforcer->ledger_tasks) && sd_event_run(loop, UINT64_MAX) >= 0)
        ;
    enforcer->spec.loop = ended;
}
