/* The parts of the BPF-LSM back end. */
#pragma once

#include "daemon/walls/backend.h"

/* Also gives the call time to take the answer. False if it is no longer held. */
bool hold_answer(uint64_t ticket, enum hold_state answer);

/* temp_claims.c: the names that a sandbox has made in temp folders. They stay its own from run to run. */
void claims_restore(struct walls *walls, bool standing);
void claims_sweep(struct walls *walls);
void claims_store(struct walls *walls);
/* Forgets those of sandboxes that are gone. */
void claims_abandon(void);

/* vetting.c: answers a question about a file's content. */
void vetting_start(struct walls *walls, const struct described_record *report);
/* Ends them all. If the sandbox has ended, the files that it was writing are checked first. */
void vetting_finish(struct walls *walls, bool ended);

/* stand_in.c */
void stand_in_start(struct walls *walls, const struct described_record *report);

/* saver.c: the worker that saves files for undo, and holds changes back. */
int saver_stage(struct walls *walls, const struct compiled_policy *compiled, struct error *error);
bool saver_finish(struct walls *walls, watch_handler handler, void *context);
void saver_release(struct walls *walls, bool ended);

/* command_rules.c: rules on commands, and execs that wait for a person. */
int commands_stage(struct walls *walls, const struct compiled_policy *compiled, uint32_t generation,
                   struct error *error);
void commands_retire(struct walls *walls, uint32_t generation);
void commands_sweep(void);
/* Those that an earlier supervisor left frozen ask again. */
void commands_adopt(struct walls *walls);
void commands_ask(struct walls *walls, struct described_record *report);
void commands_answer(struct walls *walls, uint64_t ticket, bool allow);
