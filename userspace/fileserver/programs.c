#include "fileserver/programs.h"

#include "hash.h"
#include "lib/namespace/helper.h"

uint64_t program_key(const struct statx *status)
{
    struct identity identity = identity_of(status);
    return hash_word(file_key(&identity), status_digest(status)) | 1ULL << 63;
}

struct ruling program_unexpected(const struct place *place)
{
    const struct file_header *header = files_header(rules_table());
    if (header->unexpected != UNEXPECTED_FLAG) {
        enum verdict denial = verdict_for(header->unexpected_firm);
        bool asks = header->unexpected == UNEXPECTED_ASK && denial == VERDICT_DENY;
        return (struct ruling){asks ? VERDICT_ASK : denial, SEVERITY_WARNING, RULE_UNEXPECTED};
    }
    return (struct ruling){VERDICT_FLAG,
                           place->state->flags & FILE_VOLATILE ? SEVERITY_WARNING : SEVERITY_INFO,
                           RULE_UNEXPECTED};
}

int programs_judge_open(const struct subject *program)
{
    struct place place = place_of(program);
    if (place_rights(&place) & RIGHT_EXPECTED)
        return 0;
    struct ruling ruling = program_unexpected(&place);
    uint64_t key = program_key(program->status);
    if (ruling.verdict != VERDICT_DENY && file_set_has(&helper_shared->programs, key))
        return 0;
    if (ruling.verdict == VERDICT_ASK)
        ruling.verdict = VERDICT_DENY;
    AUTO_BUFFER struct buffer path = {0};
    subject_path(program, &path);
    bool sent = report(&(struct finding){program->thread, KIND_EXEC, OP_EXEC, ruling.verdict, ruling.severity,
                                         ruling.rule, .target = path.data});
    if (ruling.verdict == VERDICT_DENY)
        return -EACCES;
    if (sent)
        file_set_add(&helper_shared->programs, key);
    return 0;
}
