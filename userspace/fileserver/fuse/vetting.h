/* Verdicts that depend on a file's content. The file server is unprivileged, so it reads the content itself.
 */
#pragma once

#include "fileserver/fuse/file_verdict.h"

/* Whether the repository round the subject holds the content of `file`, which may be an O_PATH descriptor. */
bool history_holds(const struct subject *subject, int file);
/* Or the part of git that writes the files of this vetter. */
bool thread_runs_git(pid_t thread, uint8_t vetter);

/* Each gives zero if the change is harmless. */
int vet_rename(const struct subject *from, const struct subject *to, uint8_t vetter, int *lease,
               struct error *error);
/* It amends `content` where the vetter does. */
int vet_content(const struct subject *file, uint8_t vetter, struct buffer *content, struct error *error);
