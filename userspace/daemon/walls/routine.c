#include "daemon/walls/backend.h"

#include "lib/base/cgroup.h"
#include "lib/base/process.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/compiled_policy/routine.h"
#include "net_wall.h"

#define PROCESSES_MAX 4096

/* What was tried, in the terms of an entry. */
struct probe {
    enum rule_kind kind;
    const char *target;
};

/* A program is known by where it lies, and never by what it calls itself. */
static const struct file_state *program_state(const struct walls *walls,
                                              const struct described_record *report)
{
    const struct record *record = report->record;
    struct blob table = walls->compiled.files;
    /* A path this long may have lost its first names. */
    if (!record->exe_length || record->exe_length >= EVENT_EXE_MAX - NAME_MAX - 2)
        return files_state(table, STATE_UNKNOWN);
    uint32_t root = files_root(table, record->exe_device);
    if (root == STATE_UNKNOWN && record->exe_is_served)
        return files_state(table, files_locate(table, &walls->mounts, report->event.exe));
    AUTO_FREE char *place =
        format_text("%.*s", record->exe_length, (const char *)(record + 1) + record->target_length);
    return files_state(table, files_walk(table, root, place));
}

static char *program_of(pid_t pid)
{
    return pid ? read_link(AT_FDCWD, PROC_PATH(pid, "exe")) : NULL;
}

/* An agent that is a script shares its interpreter with its tools, but it was there before any of them. */
static bool is_oldest(const struct walls *walls, const struct event *event, pid_t pid, int launchers)
{
    AUTO_FREE char *own = program_of(pid);
    AUTO_FREE char *cgroup = read_link(AT_FDCWD, DESCRIPTOR_PATH(walls->spec.cgroup));
    if (!own || strcmp(own, event->exe) != 0 || !cgroup || !path_within(cgroup, cgroup_mount()))
        return false;
    pids processes = {0};
    cgroup_processes(cgroup + strlen(cgroup_mount()), PROCESSES_MAX, &processes);
    AUTO_FREE pid_t *owned = processes.items;
    uint64_t started = process_start_time(pid);
    bool inside = false;
    for (size_t at = 0; at < processes.count; at++) {
        inside |= owned[at] == pid;
        AUTO_FREE char *program = process_start_time(owned[at]) < started ? program_of(owned[at]) : NULL;
        if (program && strcmp(program, own) == 0 && launchers-- == 0)
            return false;
    }
    return inside;
}

static bool covers(const struct walls *walls, const struct described_record *report, const char *prefix,
                   struct probe probe)
{
    AUTO_FREE char *program = format_text("%s%s", prefix, basename(report->event.exe));
    return routine_covers(walls->compiled.files, program, probe.kind, probe.target);
}

static bool is_probe(const struct walls *walls, const struct described_record *report, struct probe probe)
{
    const struct file_state *program = program_state(walls, report);
    if (!(program->rights & RIGHT_EXPECTED))
        return covers(walls, report, PROGRAM_UNKNOWN, probe);
    if (program->owned_rights & RIGHTS_TO_MODIFY)
        return covers(walls, report, PROGRAM_EXPECTED, probe);
    const struct event *event = &report->event;
    const struct {
        const char *prefix;
        pid_t pid;
        int launchers;
    } ranks[] = {{PROGRAM_FIRST, (pid_t)event->pid, 0},
                 {PROGRAM_SECOND, (pid_t)event->pid, 1},
                 {PROGRAM_RELAUNCHED, (pid_t)event->ppid, 0},
                 {PROGRAM_LAUNCHED, (pid_t)event->ppid, 1}};
    bool covered = covers(walls, report, "", probe);
    for (size_t at = 0; at < COUNT_OF(ranks) && !covered; at++)
        covered = covers(walls, report, ranks[at].prefix, probe) &&
                  is_oldest(walls, event, ranks[at].pid, ranks[at].launchers);
    return covered;
}

static bool is_host_probe(const struct walls *walls, const struct described_record *report)
{
    /* A look-up's note says where a search domain starts, if the name ends with one. */
    int stem = report->record->kind == KIND_DNS ? ((union net_note){report->record->number}).port : 0;
    AUTO_FREE char *bare = format_text("%.*s", stem, report->text);
    return !strchr(report->text, '/') &&
           (is_probe(walls, report, (struct probe){ROUTINE_HOST, report->text}) ||
            (stem && is_probe(walls, report, (struct probe){ROUTINE_HOST, bare})));
}

static bool is_path_probe(const struct walls *walls, const struct described_record *report)
{
    const struct record *record = report->record;
    struct blob table = walls->compiled.files;
    const char *path = report->event.target;
    bool changes = record->operation != OP_READ && record->operation != OP_CONNECT;
    if (is_probe(walls, report, (struct probe){changes ? ROUTINE_WRITE : ROUTINE_READ, path}))
        return true;
    return record->operation == OP_READ && record->rule == RULE_DEFAULT &&
           files_state(table, files_locate(table, &walls->mounts, path))->flags & FILE_ANCESTOR &&
           is_probe(walls, report, (struct probe){ROUTINE_ANCESTORS, "true"});
}

/* What a user denied by name is never routine, and neither is an attempt on the walls themselves. */
static bool is_default_rule(const struct described_record *report)
{
    const char *rule = report->event.rule;
    if (report->record->rule >= RULE_FIXED_FIRST)
        return report->record->rule == RULE_DEFAULT;
    return strncmp(rule, "builtin:", strlen("builtin:")) == 0 && strcmp(rule, "builtin:agentguard") != 0;
}

bool denial_is_routine(const struct walls *walls, const struct described_record *report)
{
    const struct record *record = report->record;
    if ((record->verdict != VERDICT_DENY && record->verdict != VERDICT_WOULD_DENY) || record->question ||
        !is_default_rule(report))
        return false;
    if (record->kind == KIND_DNS || record->kind == KIND_NET)
        return is_host_probe(walls, report);
    return (record->kind == KIND_FILE || record->kind == KIND_SOCKET) && report->event.target[0] == '/' &&
           is_path_probe(walls, report);
}
