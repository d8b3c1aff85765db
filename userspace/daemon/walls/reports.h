/* From the ring's records, and the counts of their repeats, to events. */
#pragma once

#include "daemon/walls/backend.h"
#include "daemon/walls/network/network.h"

int reports_open(struct enforcer *enforcer, struct error *error);
void reports_close(struct reports *reports);
/* With `last`, no more will come, so that what cannot be matched to a record is lost. */
void reports_flush(struct walls *walls, bool last);
/* For a sandbox that is adopted, whose counts may wait with no record to say so. */
void reports_expect(struct walls *walls);
/* Delivers a QUESTION_COMMAND, for a person to answer. */
void reports_ask(struct walls *walls, struct notice *notice);
void repeats_free(struct repeats *repeats);

/* record_text.c. The notice points into `text`. False if the record is cut short. */
struct record_text {
    struct buffer target, exe, text;
    struct network_text network;
};
bool record_describe(struct walls *walls, const struct record *record, size_t size, struct record_text *text,
                     struct notice *notice);
