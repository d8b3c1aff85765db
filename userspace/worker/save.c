/* The saver of a sandbox on the BPF-LSM back end. It reads the notes of bpf/file/save.bpf.c, and answers. */
#include <linux/bpf.h>

#include "lib/base/clock.h"
#include "lib/base/fd_message.h"
#include "lib/base/pattern.h"
#include "lib/compiled_policy/mounts.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/undo/open_files.h"
#include "lib/vet/git/git.h"
#include "record.h"
#include "save_channel.h"
#include "worker/holding.h"
#include "worker/saved_ahead.h"

#define LOOK_MILLISECONDS 50
#define HEARTBEAT_SECONDS 2
#define REAL_TIME_MICROSECONDS 20000
/* With a processor to spare, an answer is there sooner than the call could start again. */
#define SPIN_NANOSECONDS 300000

struct known_folder {
    uint64_t key;
    struct buffer path;
};

static struct {
    struct saver saver; /* all zeroes while undo is off */
    const char *workspace;
    /* The one before is kept too, for a note that another thread's overtook. */
    struct known_folder folders[SENT_FOLDERS][2];
    uint32_t warning; /* for the next answer to carry */
    struct mounts mounts;
    struct save_area *area;
    uint64_t *consumed;
    const uint64_t *produced;
    const char *notes;
    int64_t boot_time;
} job;

static void *map_pages(int map, size_t size, int protection, off_t offset)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, map, offset);
    return memory == MAP_FAILED ? NULL : memory;
}

static void beat(void)
{
    __atomic_store_n(&job.area->heartbeat, 1000 * boot_microseconds(), __ATOMIC_RELAXED);
}

/* A thread of its own, since one copy may take minutes. */
static void *keep_beating(void *)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    do
        beat();
    while (sleep(HEARTBEAT_SECONDS) <= HEARTBEAT_SECONDS);
    return NULL;
}

static volatile sig_atomic_t goes_first;

static void give_way(int)
{
    goes_first = false;
    /* NOLINTNEXTLINE(bugprone-signal-handler): it is a plain system call. */
    sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0});
}

/*
 * A call that waits keeps starting again, and would take half of a processor that it shares with the saver.
 * So the saver runs in real time, but only for a moment: a long copy competes like any other work.
 */
static void go_first(void)
{
    if (TAKE(goes_first, true))
        return;
    signal(SIGXCPU, give_way);
    if (setrlimit(RLIMIT_RTTIME, &(struct rlimit){REAL_TIME_MICROSECONDS, RLIM_INFINITY}) == 0)
        sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){1});
}

static void add_names(struct buffer *path, const char *names, size_t length)
{
    for (const char *end = names + length; end > names;) {
        const char *before = memrchr(names, '\0', end - 1 - names), *name = before ? before + 1 : names;
        buffer_add(path, "/", 1);
        buffer_add(path, name, end - 1 - name);
        end = name;
    }
}

static bool is_covered(const char *path)
{
    return path_within(path, job.workspace) || patterns_cover(&job.saver.coverage.roots, path);
}

/* Several mounts may show one place. The path that counts is a covered one. */
static void find_path(uint32_t device, const struct buffer *place, struct buffer *path)
{
    size_t ways = 0;
    vector_foreach (mount, &job.mounts.list) {
        if (mount->device != device || !path_within(place->data, mount->root_length ? mount->root : "/"))
            continue;
        if (ways++ && is_covered(path->data))
            break;
        buffer_cut(path, 0);
        buffer_add_text(path, mount->point);
        buffer_add_text(path, place->data + mount->root_length);
    }
}

static const struct buffer *find_folder(const struct noted_file *noted)
{
    struct known_folder *known = job.folders[SENT_FOLDER(noted->folder)];
    for (size_t age = 0; noted->same_folder && age < COUNT_OF(*job.folders); age++)
        if (known[age].key == noted->folder)
            return &known[age].path;
    return NULL;
}

static void remember_folder(const struct noted_file *noted, const struct buffer *path)
{
    struct known_folder *known = job.folders[SENT_FOLDER(noted->folder)];
    if (known[0].key != noted->folder)
        known[1] = TAKE(known[0], known[1]);
    known->key = noted->folder;
    buffer_cut(&known->path, 0);
    buffer_add(&known->path, path->data, path->length ? strrchr(path->data, '/') - path->data : 0);
}

static void read_file(const struct save_note *note, int side, struct changed_file *file)
{
    static struct buffer paths[2];
    const struct noted_file *noted = &note->files[side];
    *file = (struct changed_file){
        .status = {.inode = noted->inode, noted->size, noted->modified, .mode = noted->mode, noted->links},
        noted->has_writers,
        noted->rough,
        noted->in_use,
        noted->shared,
        noted->vetted && HAS_TWO_NAMES(note->kind),
        noted->alone,
        noted->nameless};
    if (note->kind > CHANGE_OPEN)
        return;
    const char *names = (const char *)(note + 1) + (side ? note->files[0].path_length : 0);
    const struct buffer *folder = find_folder(noted);
    buffer_cut(&paths[side], 0);
    if (folder) {
        buffer_add(&paths[side], folder->data, folder->length);
        buffer_add(&paths[side], "/", 1);
        buffer_add_text(&paths[side], names);
    } else if (!noted->same_folder) {
        AUTO_BUFFER struct buffer place = {0};
        buffer_cut(&place, 0);
        add_names(&place, names, noted->path_length);
        find_path(noted->device, &place, &paths[side]);
        if (note->kind == CHANGE_CREATE)
            remember_folder(noted, &paths[side]);
    }
    file->path = paths[side].length ? paths[side].data : "/";
}

static void collect_approvals(bool revokes)
{
    job.warning = ahead_collect(&job.saver, job.area, revokes) ?: job.warning;
}

static int prepare(const struct save_note *note, struct file_change *change, struct save_outcome *outcome)
{
    collect_approvals(change->kind != CHANGE_REMOVE || note->files[0].for_holder);
    change->time = 0;
    job.saver.approves_ahead = !note->files[0].for_holder;
    if (note->files[0].for_holder)
        return holding_prepare(note->question, change, outcome);
    TRY(saver_prepare(&job.saver, change, outcome));
    ahead_give(&job.saver, job.area, note->files[0].device);
    outcome->rule = outcome->rule ?: TAKE(job.warning, 0);
    return 0;
}

static void take_note(const struct save_note *note)
{
    struct file_change change = {note->kind, .handle = note->handle, job.boot_time + (int64_t)note->time};
    read_file(note, 0, &change.file);
    if (HAS_TWO_NAMES(note->kind))
        read_file(note, 1, &change.to);
    struct save_outcome outcome = {0};
    struct save_answer *answer = SAVE_ANSWER(job.area, note->question);
    /* The call has given up, or has asked anew. */
    if (note->question && (answer->asked != note->question || answer->answered == note->question))
        return;
    int result = 0;
    if (note->question)
        result = prepare(note, &change, &outcome);
    else if (!job.area->undo_is_off)
        saver_note(&job.saver, &change, &outcome);
    if (outcome.passed_over && !note->files[0].for_holder)
        SAVE_HINT(job.area, note->files[0].folder) = note->files[0].folder;
    if (!note->question)
        return;
    if (job.saver.moved_folder_out)
        memset(job.area->uncovered, 0, sizeof job.area->uncovered);
    if (result == -EAGAIN)
        __sync_bool_compare_and_swap(&answer->asked, note->question, 0);
    if (answer->asked != note->question)
        return;
    answer->time = 1000 * boot_microseconds();
    answer->rule = outcome.rule ? outcome.rule - RULE_FIXED_FIRST : 0;
    answer->error = -result;
    answer->inode = outcome.inode ?: note->files[0].inode;
    /* A note that gave another number would not be understood, so the kernel has to go on asking. */
    answer->copied = outcome.copied && answer->inode == note->files[0].inode;
    __atomic_store_n(&answer->answered, note->question, __ATOMIC_RELEASE);
}

/* Room is given back only once the notes are in the journal, so the next saver reads what a killed one had
 * not written. */
static void give_room_back(uint64_t position)
{
    if (saver_has_unwritten(&job.saver))
        saver_write_journal(&job.saver);
    __atomic_store_n(job.consumed, position, __ATOMIC_RELEASE);
}

static bool take_notes(void)
{
    uint64_t start = *job.consumed, position = start;
    job.boot_time = wall_nanoseconds() - 1000 * (int64_t)boot_microseconds();
    while (position < __atomic_load_n(job.produced, __ATOMIC_ACQUIRE)) {
        const char *record = job.notes + position % SAVE_RING_BYTES;
        uint32_t size = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);
        if (size & BPF_RINGBUF_BUSY_BIT)
            break;
        const struct save_note *note = (const void *)(record + BPF_RINGBUF_HDR_SZ);
        if (note->sandbox == job.area->sandbox)
            take_note(note);
        position += roundup(BPF_RINGBUF_HDR_SZ + size, BPF_RINGBUF_HDR_SZ);
    }
    give_room_back(position);
    return position != start;
}

static void flush(void)
{
    if (!job.area->undo_is_off)
        saver_flush(&job.saver);
}

/* Returns what the supervisor has said. */
static char serve(int ring)
{
    struct pollfd watched[] = {{ring, POLLIN, 0}, {WORKER_CHANNEL, POLLIN, 0}};
    for (bool busy = true; !watched[1].revents;) {
        if (!busy && !job.area->asleep)
            flush();
        bool sleeps = !busy && job.area->asleep;
        __atomic_store_n(&job.area->asleep, !busy, __ATOMIC_SEQ_CST);
        go_first();
        unsigned settles_in = holding_settle();
        poll(watched, COUNT_OF(watched), (int)MIN(settles_in, sleeps ? UINT_MAX : LOOK_MILLISECONDS));
        busy = take_notes();
        if (!busy && job.saver.unsettled.count)
            busy = saver_settle_later(&job.saver) || saver_has_unwritten(&job.saver);
        if (!busy && ahead_count()) {
            /* The removals have stopped if none was used for so long. */
            size_t waiting = ahead_count();
            collect_approvals(false);
            collect_approvals(ahead_count() == waiting);
            busy = true;
        }
    }
    collect_approvals(true);
    flush();
    char word = SAVER_PAUSE;
    return read(WORKER_CHANNEL, &word, 1) == 1 ? word : (char)SAVER_PAUSE;
}

int job_save(struct job_input *input, struct error *error)
{
    int maps[3];
    size_t page = getpagesize();
    lift_size_limit();
    if (fd_message_receive(WORKER_CHANNEL, &(char){0}, 1, maps, COUNT_OF(maps)) < 0 ||
        !(job.consumed = map_pages(maps[0], page, PROT_READ | PROT_WRITE, 0)) ||
        !(job.produced = map_pages(maps[0], page + 2 * (size_t)SAVE_RING_BYTES, PROT_READ, (off_t)page)) ||
        !(job.area = map_pages(maps[1], sizeof *job.area, PROT_READ | PROT_WRITE, 0)))
        return fail_system(error, errno, "cannot read the kernel's notes");
    job.notes = (const char *)job.produced + page;
    cpu_set_t processors;
    job.area->spin = sched_getaffinity(0, sizeof processors, &processors) == 0 && CPU_COUNT(&processors) == 1
                         ? 0
                         : SPIN_NANOSECONDS;
    mounts_parse(input->saved.compiled.mounts, &job.mounts);
    job.workspace = input->saved.compiled.workspace;
    bool saves = undo_folder(&input->saved.compiled.gates);
    TRY(saves ? saver_open(&job.saver, &input->saved.compiled.gates, error) : 0);
    job.saver.is_ignored = git_ignores;
    job.saver.approves_ahead = job.saver.knows_users = job.saver.settles_later = true;
    if (pthread_create(&(pthread_t){0}, NULL, keep_beating, NULL) != 0)
        return fail(error, EAGAIN, "cannot start the saver's thread");
    holding_begin(input, job.area, maps[2], saves ? &job.saver : NULL);
    if (saves && json_is_true(json_object_get(input->arguments, "attached"))) {
        AUTO_FREE char *cgroup = json_get_bytes(input->arguments, "cgroup");
        save_open_files(&job.saver, cgroup);
        /* No `run` does it for this one. */
        AUTO_FREE char *store = path_folder(job.saver.run.header.folder);
        undo_store_prune_expired(store);
    }
    if (serve(maps[0]) != SAVER_END)
        return 0;
    holding_end();
    if (saves)
        saver_end(&job.saver);
    return 0;
}
