/* The words of a record. */
#include "daemon/walls/backend.h"
#include "lib/base/clock.h"
#include "lib/compiled_policy/undo_settings.h"
#include "lib/events/event.h"

#define WAY_NAME(constant, name) name,

static struct record_text {
    struct buffer target, exe, text;
    struct network_text network;
} last;

static const char *rule_name(const struct walls *walls, const struct record *record)
{
    const struct compiled_policy *compiled =
        record->generation != walls->generation && walls->older ? walls->older : walls->spec.compiled;
    return compiled_rule_name(compiled, record->rule);
}

static void describe_process(const struct record *record, struct record_text *text)
{
    static const char *const WAY_NAMES[] = {WAYS(WAY_NAME)};
    if (record->operation == OP_MOUNT)
        buffer_add_text(&text->target, text->text.data);
    else if (record->operation != OP_USE && record->operation != OP_IOCTL)
        buffer_format(&text->target, "pid %u", record->number);
    else if (record->number < WAY_COUNT)
        buffer_add_text(&text->target, WAY_NAMES[record->number]);
}

static void describe_abstract(struct record_text *text)
{
    buffer_add_text(&text->target, "@");
    for (size_t at = 0; at < text->text.length; at++)
        buffer_add(&text->target, text->text.data[at] ? &text->text.data[at] : "@", 1);
}

/* The text is the start of a script, after its "#!". */
static const char *interpreter_in(char *text)
{
    text += strspn(text, " \t");
    text[strcspn(text, "\r\n")] = '\0';
    return text;
}

static void add_path(struct walls *walls, const struct record *record, uint32_t device, const char *place,
                     size_t length, struct buffer *path)
{
    if (mounts_add_path(&walls->mounts, device, place, length, path))
        return;
    /* One reading serves every record that was made before it, which bounds the cost of a flood. */
    if (record->time >= walls->later_mounts_time) {
        walls->later_mounts_time = 1000 * boot_microseconds();
        mounts_clear(&walls->later_mounts);
        mounts_read(walls->spec.mount_table, &walls->later_mounts);
    }
    buffer_cut(path, 0);
    mounts_add_path(&walls->later_mounts, device, place, length, path);
}

bool record_describe(struct walls *walls, const struct record *record, size_t size,
                     struct described_record *report)
{
    struct record_text *text = &last;
    const char *target = (const char *)(record + 1);
    const char *exe = target + record->target_length;
    const char *words = exe + record->exe_length;
    const char *argv = words + record->text_length;
    if (argv + record->argv_length > (const char *)record + size || record->kind >= KIND_COUNT ||
        record->operation >= OP_COUNT || record->verdict >= VERDICT_COUNT ||
        record->severity >= SEVERITY_COUNT)
        return false;
    buffer_cut(&text->target, 0);
    buffer_cut(&text->exe, 0);
    buffer_cut(&text->text, 0);
    buffer_add(&text->text, words, record->text_length);
    if (record->exe_device)
        add_path(walls, record, record->exe_device, exe, record->exe_length, &text->exe);
    if (record->cut)
        buffer_format(&text->target, "...%.*s", record->target_length, target);
    else if (record->target_device)
        add_path(walls, record, record->target_device, target, record->target_length, &text->target);
    else if (record->kind == KIND_PROCESS)
        describe_process(record, text);
    else if (record->kind == KIND_SOCKET)
        describe_abstract(text);

    *report = (struct described_record){.record = record, .text = text->text.data};
    report->event = (struct event){
        .count = 1,
        .kind = record->kind,
        .op = operation_names[record->operation],
        .verdict = record->verdict,
        .severity = record->severity,
        .target = text->target.data,
        .rule = rule_name(walls, record),
        .pid = record->actor.pid,
        .ppid = record->actor.ppid,
        .uid = record->actor.uid,
        .exe = text->exe.data,
        .interpreter =
            record->kind == KIND_EXEC && record->text_length ? interpreter_in(text->text.data) : NULL,
        .detail =
            record->kind == KIND_FILE && record->text_length && !record->question ? text->text.data : NULL,
        .argv = record->argv_length ? argv : NULL,
        .argv_length = record->argv_length,
        /* A question, and an event about the file itself, keep the file as their target. */
        .names_applet = record->kind == KIND_EXEC && !record->question && record->rule < RULE_FIXED_FIRST,
    };
    if (record->rule >= RULE_UNDO_SIZE)
        report->event.detail = undo_advice(report->event.rule);
    if (record->kind == KIND_NET || record->kind == KIND_DNS)
        network_describe(record, text->text.data, &text->network, &report->event);
    return true;
}
