#include "daemon/walls/routine.h"

#include "lib/base/cgroup.h"
#include "lib/base/process.h"
#include "lib/compiled_policy/files_query.h"
#include "lib/compiled_policy/routine.h"
#include "net_wall.h"

#define PROCESSES_MAX 4096

/* What was tried, in the terms of an entry. */
struct attempt {
    enum rule_kind kind;
    const char *target;
};

/* A program is known by where it lies, and never by what it calls itself. */
static const struct file_state *program_state(const struct walls *walls, const struct notice *notice)
{
    const struct record *record = notice->record;
    struct blob table = walls->spec.compiled->files;
    /* A path this long may have lost its first names. */
    if (!record->exe_length || record->exe_length >= EVENT_EXE_MAX - NAME_MAX - 2)
        return files_state(table, STATE_UNKNOWN);
    uint32_t root = files_root(table, record->exe_device);
    if (root == STATE_UNKNOWN && record->exe_is_served)
        return files_state(table, files_locate(table, &walls->mounts, notice->event.exe));
    AUTO_FREE char *place =
        format_text("%.*s", record->exe_length, (const char *)(record + 1) + record->target_length);
    return files_state(table, files_walk(table, root, place));
}

static char *program_of(pid_t pid)
{
    AUTO_FREE char *link = format_text("/proc/%d/exe", pid);
    return read_link(AT_FDCWD, link);
}

/* An agent that is a script shares its interpreter with its tools, but it was there before any of them. */
static bool is_relaunch(const struct walls *walls, const struct event *event)
{
    AUTO_FREE char *parent = program_of((pid_t)event->ppid);
    AUTO_FREE char *cgroup = read_link(AT_FDCWD, DESCRIPTOR_PATH(walls->spec.cgroup));
    if (!parent || strcmp(parent, event->exe) != 0 || !cgroup || !path_within(cgroup, cgroup_mount()))
        return false;
    pids processes = {0};
    cgroup_processes(cgroup + strlen(cgroup_mount()), PROCESSES_MAX, &processes);
    AUTO_FREE pid_t *owned = processes.items;
    uint64_t started = process_start_time((pid_t)event->ppid);
    bool inside = false;
    for (size_t at = 0; at < processes.count; at++) {
        inside |= owned[at] == (pid_t)event->ppid;
        AUTO_FREE char *program = process_start_time(owned[at]) < started ? program_of(owned[at]) : NULL;
        if (program && strcmp(program, parent) == 0)
            return false;
    }
    return inside;
}

static bool covers(const struct walls *walls, const struct notice *notice, const char *prefix,
                   struct attempt attempt)
{
    AUTO_FREE char *program = format_text("%s%s", prefix, basename(notice->event.exe));
    return routine_covers(walls->spec.compiled->files, program, attempt.kind, attempt.target);
}

static bool is_probe(const struct walls *walls, const struct notice *notice, struct attempt attempt)
{
    const struct file_state *program = program_state(walls, notice);
    if (!(program->rights & RIGHT_EXPECTED))
        return covers(walls, notice, PROGRAM_UNKNOWN, attempt);
    if (program->owned_rights & (RIGHT_WRITE | RIGHT_CHANGE))
        return covers(walls, notice, PROGRAM_EXPECTED, attempt);
    return covers(walls, notice, "", attempt) ||
           (covers(walls, notice, PROGRAM_RELAUNCHED, attempt) && is_relaunch(walls, &notice->event));
}

static bool is_host_probe(const struct walls *walls, const struct notice *notice)
{
    /* A look-up's note says where a search domain starts, if the name ends with one. */
    int stem = notice->record->kind == KIND_DNS ? ((union net_note){notice->record->number}).port : 0;
    AUTO_FREE char *bare = format_text("%.*s", stem, notice->text);
    return !strchr(notice->text, '/') &&
           (is_probe(walls, notice, (struct attempt){ROUTINE_HOST, notice->text}) ||
            (stem && is_probe(walls, notice, (struct attempt){ROUTINE_HOST, bare})));
}

static bool is_path_probe(const struct walls *walls, const struct notice *notice)
{
    const struct record *record = notice->record;
    struct blob table = walls->spec.compiled->files;
    const char *path = notice->event.target;
    bool changes = record->operation != OP_READ && record->operation != OP_CONNECT;
    if (is_probe(walls, notice, (struct attempt){changes ? ROUTINE_WRITE : ROUTINE_READ, path}))
        return true;
    return record->operation == OP_READ && record->rule == RULE_DEFAULT &&
           files_state(table, files_locate(table, &walls->mounts, path))->flags & FILE_ANCESTOR &&
           is_probe(walls, notice, (struct attempt){ROUTINE_ANCESTORS, "true"});
}

/* What a user denied by name is never routine, and neither is an attempt on the walls themselves. */
static bool is_default_rule(const struct notice *notice)
{
    const char *rule = notice->event.rule;
    if (notice->record->rule >= RULE_FIXED_FIRST)
        return notice->record->rule == RULE_DEFAULT;
    return strncmp(rule, "builtin:", strlen("builtin:")) == 0 && strcmp(rule, "builtin:agentguard") != 0;
}

bool denial_is_routine(const struct walls *walls, const struct notice *notice)
{
    const struct record *record = notice->record;
    if ((record->verdict != VERDICT_DENY && record->verdict != VERDICT_WOULD_DENY) || record->question ||
        !is_default_rule(notice))
        return false;
    if (record->kind == KIND_DNS || record->kind == KIND_NET)
        return is_host_probe(walls, notice);
    return (record->kind == KIND_FILE || record->kind == KIND_SOCKET) && notice->event.target[0] == '/' &&
           is_path_probe(walls, notice);
}
