#include "namespace/fuse_device.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

int fuse_device = -1;

static int send_message(int device, uint64_t unique, int code, struct blob first, struct blob second)
{
    struct fuse_out_header header = {sizeof header + first.size + second.size, code, unique};
    const struct iovec parts[] = {
        {&header, sizeof header}, {first.data, first.size}, {second.data, second.size}};
    return result_of(writev(device, parts, 1 + (first.size > 0) + (second.size > 0)));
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

int result_of(long returned)
{
    return returned < 0 ? -errno : 0;
}
