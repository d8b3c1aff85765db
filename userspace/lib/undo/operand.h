/* What the saver's own files share: a name that a change is about, and what lies there. */
#pragma once

#include "lib/undo/saver.h"

struct operand {
    struct location location; /* not open for a change that is only noted */
    struct file_status status;
    const struct changed_file *given;
    const char *text; /* its last name */
    uint32_t folder;
    uint32_t name; /* zero until it is needed */
    enum cover cover;
};

#define NO_OPERAND ((struct operand){.location = NO_LOCATION})
#define AUTO_OPERAND CLEANUP(operand_close)

/* operand.c. With `looks`, the status is read from the disk. */
int operand_open(struct saver *saver, const struct changed_file *given, bool looks, struct operand *operand);
void operand_close(struct operand *operand);
uint32_t operand_name(struct saver *saver, struct operand *operand);
/* The file that the run knows it as. If there is none, or somebody else has changed it, it is found anew. */
uint32_t operand_identify(struct saver *saver, struct operand *operand, bool needs_attributes);
/* The same for one that comes from where nothing is covered. Its name is not recorded. */
uint32_t operand_adopt(struct saver *saver, struct operand *operand);

enum keeping {
    KEEP_BY_LINK, /* if that is safe */
    KEEP_BY_COPY,
    KEEP_IF_CHEAP,
};
/* Saves the content of a file that was found, unless that is done. -EDQUOT past the allowance. */
int operand_keep(struct saver *saver, const struct operand *operand, uint32_t file, enum keeping keeping);
/*
 * An overlay breaks a hard link when one name is first changed. This has it do so now, and if it does, `file`
 * becomes the new one. The other names keep the old.
 */
int operand_copy_up(struct saver *saver, struct operand *operand, uint32_t *file);
int saver_sync_file(struct saver *saver, const struct operand *beside, uint32_t file);
/* For a file that is about to lose this name, and get no other. */
void operand_vacate(struct saver *saver, const struct operand *operand);
void saver_set_name(struct saver *saver, uint32_t name, uint32_t file, enum cover cover, bool confirmed);

/* moves.c. For a rename, an exchange or a link. It may give the errno that the call is sure to fail with. */
int saver_move(struct saver *saver, const struct file_change *change, struct operand *from,
               struct operand *to);

/* losses.c. For a name whose file was found and is about to leave. Gives the rule of a warning, or zero. */
uint32_t saver_count_loss(struct saver *saver, uint32_t name, bool removed);

/* ahead.c. For a removal that has been prepared, and for any other change that has. */
void ahead_note_removal(struct saver *saver, const struct operand *operand, uint32_t file);
void ahead_end(struct saver *saver);
