#include "lib/policy/read/loader.h"

#define SNAPSHOT_START "snapshot 1\n"

/* The two paths follow, each with its NUL, and then the content. */
struct file_heading {
    uint32_t layer;
    uint16_t trusted;
    uint16_t folder_length;
    uint32_t path_size;
    uint32_t real_path_size;
    uint32_t content_size;
};

void snapshot_begin(struct buffer *snapshot)
{
    buffer_add_text(snapshot, SNAPSHOT_START);
}

void snapshot_add(struct buffer *snapshot, const struct policy_file *file)
{
    const struct file_heading heading = {file->layer,
                                         file->trusted,
                                         file->folder_length,
                                         strlen(file->path) + 1,
                                         strlen(file->real_path) + 1,
                                         file->content.size};
    buffer_add(snapshot, &heading, sizeof heading);
    buffer_add(snapshot, file->path, heading.path_size);
    buffer_add(snapshot, file->real_path, heading.real_path_size);
    buffer_add(snapshot, file->content.data, heading.content_size);
}

bool snapshot_next(const struct buffer *snapshot, size_t *position, struct policy_file *file)
{
    struct file_heading heading;
    size_t start = *position ?: strlen(SNAPSHOT_START);
    if (start + sizeof heading > snapshot->length)
        return false;
    memcpy(&heading, snapshot->data + start, sizeof heading);
    *position = start + sizeof heading + heading.path_size + heading.real_path_size + heading.content_size;
    if (*position > snapshot->length)
        return false;
    char *path = snapshot->data + start + sizeof heading;
    char *real_path = path + heading.path_size;
    struct blob content = {real_path + heading.real_path_size, heading.content_size};
    *file =
        (struct policy_file){heading.layer, heading.trusted, heading.folder_length, path, real_path, content};
    return true;
}

bool snapshot_find(const struct buffer *snapshot, enum layer layer, const char *folder, const char *path,
                   struct policy_file *file)
{
    for (size_t position = 0; snapshot_next(snapshot, &position, file);)
        if (file->layer == layer && file->folder_length == strlen(folder) && strcmp(file->path, path) == 0)
            return true;
    return false;
}
