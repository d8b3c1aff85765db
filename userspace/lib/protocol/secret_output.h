/* The pipe on which `with` gets its command's output and status, in frames. */
#pragma once

#include "lib/base/base.h"

/* A refusal, or a failure of agentguard's own. */
#define SECRET_OUTPUT_FAILURE 125
#define SECRET_OUTPUT_BYTES_MAX (64 << 10)

struct secret_output_frame {
    uint32_t stream; /* 1 or 2, and then `value` bytes follow; or zero, and `value` is the exit status */
    uint32_t value;
};

int secret_output_output(int output_pipe, int stream, const char *bytes, size_t length);
void secret_output_status(int output_pipe, int status);
/* Sends a line for standard error, and RELAY_FAILURE. */
void secret_output_failure(int output_pipe, const char *reason);
/* Copies the output to this process's own. Returns the status, or -EPIPE if none came. */
int secret_output_receive(int output_pipe);
