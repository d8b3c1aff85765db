#include "lib/compiled_policy/mounts.h"

#include "lib/base/scan.h"

#define KERNEL_MINOR_BITS 20

/* Undoes the kernel's octal escapes in place, and drops a trailing slash. */
static char *clean_path(char *path)
{
    char *to = path;
    for (const char *from = path; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    to[to > path && to[-1] == '/' ? -1 : 0] = '\0';
    return path;
}

static void parse_line(char *line, struct mounts *mounts)
{
    /* The mount's number and its parent's come first. */
    strsep(&line, " ");
    strsep(&line, " ");
    char *device = strsep(&line, " "), *root = strsep(&line, " "), *point = strsep(&line, " ");
    char *type = line ? strstr(line, " - ") : NULL;
    char *minor = type ? strchr(device, ':') : NULL;
    if (!minor)
        return;
    type += 3;
    /* A bound file that was replaced keeps its old place. */
    char *deleted = strstr(root, "//deleted");
    if (deleted)
        *deleted = '\0';
    struct mount mount = {
        .device = strtoul(device, NULL, 10) << KERNEL_MINOR_BITS | strtoul(minor + 1, NULL, 10),
        .root = clean_path(root),
        .point = clean_path(point),
        .type = strsep(&type, " "),
    };
    mount.root_length = strlen(mount.root);
    vector_push(&mounts->list, mount);
}

void mounts_parse(struct blob mountinfo, struct mounts *mounts)
{
    *mounts = (struct mounts){.text = blob_to_text(mountinfo)};
    for (char *rest = mounts->text; rest;)
        parse_line(strsep(&rest, "\n"), mounts);
}

void mounts_read(int mountinfo, struct mounts *mounts)
{
    AUTO_BUFFER struct buffer text = {0};
    for (ssize_t got; (got = pread(mountinfo, buffer_room(&text, BUFSIZ), BUFSIZ, (off_t)text.length)) > 0;)
        buffer_cut(&text, text.length + got);
    mounts_parse((struct blob){text.data, text.length}, mounts);
}

void mounts_clear(struct mounts *mounts)
{
    free(mounts->list.items);
    free(mounts->text);
    *mounts = (struct mounts){0};
}

static bool lies_in(const char *folder, size_t folder_length, const char *path, size_t length)
{
    return folder_length <= length && memcmp(folder, path, folder_length) == 0 &&
           (folder_length == length || path[folder_length] == '/');
}

const struct mount *mounts_find(const struct mounts *mounts, const char *path)
{
    const struct mount *best = NULL;
    vector_foreach (mount, &mounts->list)
        if (lies_in(mount->point, strlen(mount->point), path, strlen(path)) &&
            (!best || strlen(mount->point) >= strlen(best->point)))
            best = mount;
    return best;
}

bool mounts_add_path(const struct mounts *mounts, uint32_t device, const char *place, size_t length,
                     struct buffer *path)
{
    /* Of several ways to a place, the one through the closest mount is the one that people use. */
    const struct mount *best = NULL;
    vector_foreach (mount, &mounts->list)
        if (mount->device == device && lies_in(mount->root, mount->root_length, place, length) &&
            (!best || mount->root_length > best->root_length))
            best = mount;
    size_t start = path->length;
    size_t hidden = best ? best->root_length : 0;
    if (best)
        buffer_add_text(path, best->point);
    buffer_add(path, place + hidden, length - hidden);
    if (path->length == start)
        buffer_add_text(path, "/");
    return best != NULL;
}
