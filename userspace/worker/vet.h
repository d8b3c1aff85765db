/* Reads the files that a held call is about, and judges them. It runs as the user, in a job. */
#pragma once

#include "lib/vet/vetters.h"
#include "record.h"

struct inspection {
    enum question_kind question;
    const struct vetter *vetter;
    const char *path;
    const char *sibling; /* the name of the new content, for QUESTION_CHANGE */
    const struct compiled_policy *compiled;
};

/*
 * The job sends two messages on its channel. The first brings the file that it reads, so that the supervisor
 * can see that it is the one that the kernel holds. The second is the finding.
 */
struct finding {
    int result;
    char reason[256];
};

/* A `job_work`. A pointer file is judged when its writer closes it, or when the channel is shut. */
int inspect(void *inspection, int output, struct error *error);
