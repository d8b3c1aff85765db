#include "fileserver/fuse/device.h"

#define SMALL_MESSAGE_BYTES 512

int fuse_device = HELPER_DEVICE;

/* The kernel pins each part of a message apart, so a small one is cheaper copied together. */
static int send_message(int device, uint64_t unique, int code, struct blob first, struct blob second)
{
    _Alignas(SMALL_MESSAGE_BYTES) char bytes[SMALL_MESSAGE_BYTES];
    struct fuse_out_header header = {sizeof header + first.size + second.size, code, unique};
    const struct iovec parts[] = {
        {&header, sizeof header}, {first.data, first.size}, {second.data, second.size}};
    if (header.len > sizeof bytes)
        return result_of(writev(device, parts, COUNT_OF(parts)));
    char *end = bytes;
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i].iov_len; i++)
        end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    return result_of(write(device, bytes, header.len));
}

/* A reply fails only when the filesystem is gone. */
int reply(const struct request *request, const void *bytes, size_t size)
{
    send_message(fuse_device, request->header->unique, 0, (struct blob){(void *)bytes, size},
                 (struct blob){0});
    return REPLIED;
}

int reply_result(uint64_t unique, int result)
{
    send_message(fuse_device, unique, result, (struct blob){0}, (struct blob){0});
    return REPLIED;
}

int send_notice(int device, enum fuse_notify_code code, struct blob fixed, const char *name)
{
    return send_message(device, 0, code, fixed, (struct blob){(void *)name, name ? strlen(name) + 1 : 0});
}
