#include "lib/protocol/secret_output.h"

#include "lib/base/escape.h"

int secret_output_output(int output_pipe, int stream, const char *bytes, size_t length)
{
    int result = 0;
    for (size_t size; result == 0 && length; bytes += size, length -= size) {
        size = length < SECRET_OUTPUT_BYTES_MAX ? length : SECRET_OUTPUT_BYTES_MAX;
        struct secret_output_frame frame = {(uint32_t)stream, (uint32_t)size};
        result = write_whole(output_pipe, &frame, sizeof frame) ?: write_whole(output_pipe, bytes, size);
    }
    return result;
}

void secret_output_status(int output_pipe, int status)
{
    write_whole(output_pipe, &(struct secret_output_frame){0, (uint32_t)status},
                sizeof(struct secret_output_frame));
}

void secret_output_failure(int output_pipe, const char *reason)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_add_text(&line, "agentguard: ");
    buffer_add_escaped(&line, reason);
    buffer_add_text(&line, "\n");
    secret_output_output(output_pipe, STDERR_FILENO, line.data, line.length);
    secret_output_status(output_pipe, SECRET_OUTPUT_FAILURE);
}

int secret_output_receive(int output_pipe)
{
    static char bytes[SECRET_OUTPUT_BYTES_MAX];
    AUTO_FCLOSE FILE *frames = fdopen(dup(output_pipe), "r");
    struct secret_output_frame frame;
    while (frames && fread(&frame, sizeof frame, 1, frames) == 1) {
        if (!frame.stream)
            return (int)frame.value;
        if (frame.value > sizeof bytes || fread(bytes, 1, frame.value, frames) != frame.value)
            break;
        write_whole(frame.stream == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO, bytes, frame.value);
    }
    return -EPIPE;
}
