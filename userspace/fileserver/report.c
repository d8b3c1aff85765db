#include "fileserver/report.h"

#include "fileserver/system.h"
#include "fileserver/thread.h"
#include "lib/base/bpf_call.h"
#include "lib/namespace/live_policy.h"

/* Of a path that is too long, the last names are kept. */
static uint16_t add_path(struct buffer *message, const char *path, size_t most, uint8_t *cut)
{
    size_t length = path ? strlen(path) : 0;
    *cut = length >= most;
    const char *kept = *cut ? strchrnul(path + length - most + 1, '/') : path ?: "";
    buffer_add_text(message, kept);
    return strlen(kept);
}

static uint16_t add_bytes(struct buffer *message, const void *bytes, size_t length, size_t most)
{
    length = MIN(length, most - 1);
    buffer_add(message, bytes ?: "", length);
    return length;
}

/* In a mount namespace of its own, a thread can put any program at any path. No ctime can be chosen. */
static bool runs_what_it_shows(pid_t thread, const char *exe)
{
    if (!thread_is_nested(thread))
        return true;
    AUTO_FREE char *link = format_text("/proc/%d/exe", thread);
    struct statx running, named;
    return statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO | STATX_CTIME, &running) == 0 &&
           statx(AT_FDCWD, exe, 0, STATX_INO | STATX_CTIME, &named) == 0 &&
           running.stx_ino == named.stx_ino && file_time(running.stx_ctime) == file_time(named.stx_ctime);
}

bool report(const struct finding *finding)
{
    AUTO_FREE char *exe = thread_link(finding->thread, finding->ticket ? "cwd" : "exe");
    struct record record = {
        .ticket = finding->ticket,
        .actor = thread_actor(finding->thread),
        .generation = rules_now()->generation,
        .rule = finding->rule,
        .target_device = finding->target ? ANY_DEVICE : 0,
        .exe_device = exe ? ANY_DEVICE : 0,
        .exe_is_served = exe && runs_what_it_shows(finding->thread, exe),
        .question = finding->ticket ? QUESTION_COMMAND : QUESTION_NONE,
        .number = finding->number,
        .kind = finding->kind,
        .operation = finding->operation,
        .verdict = finding->verdict,
        .severity = finding->severity,
    };
    AUTO_BUFFER struct buffer message = {0};
    buffer_add(&message, &record, sizeof record);
    record.target_length = add_path(&message, finding->target, EVENT_PATH_MAX, &record.cut);
    record.exe_length = add_path(&message, exe, EVENT_EXE_MAX, &(uint8_t){0});
    record.text_length =
        add_bytes(&message, finding->text, finding->text ? strlen(finding->text) : 0, EVENT_TEXT_MAX);
    record.argv_length = add_bytes(&message, finding->argv.data, finding->argv.size, EVENT_ARGV_MAX);
    if (record.argv_length)
        message.data[message.length - 1] = '\0';
    memcpy(message.data, &record, sizeof record);

    uint64_t address = (uintptr_t)message.data;
    return program_call(HELPER_REPORTS, &address, sizeof address) == 0;
}

void report_death(const char *helper)
{
    report(&(struct finding){getpid(), KIND_SANDBOX, OP_FAIL, VERDICT_DENY, SEVERITY_CRITICAL, RULE_ISOLATION,
                             .target = helper});
}

bool report_decision(struct decision decision, struct finding finding)
{
    finding.verdict = decision.verdict;
    finding.severity = decision.severity;
    finding.rule = decision.rule;
    return is_event(decision) && report(&finding);
}
