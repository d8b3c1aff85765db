#include "lib/base/lsm_list.h"

#include <sys/mount.h>

#define LIST_BYTES_MAX 1024

/* Where securityfs is not mounted, root can look into one that is attached nowhere. */
static int open_list(void)
{
    int list = open("/sys/kernel/security/lsm", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int context = list < 0 ? fsopen("securityfs", FSOPEN_CLOEXEC) : -1;
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return list;
    AUTO_CLOSE int top = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return openat(top, "lsm", O_RDONLY | O_CLOEXEC);
}

/* The parameter replaces the kernel's whole list, so it must name what is active now. */
char *lsm_boot_setting(bool *in_force)
{
    char active[LIST_BYTES_MAX] = "";
    AUTO_CLOSE int list = open_list();
    *in_force = false;
    if (list < 0 || read(list, active, sizeof active - 1) <= 0)
        return NULL;
    AUTO_BUFFER struct buffer others = {0};
    for (char *rest = active, *name; (name = strsep(&rest, ",\n"));) {
        if (strcmp(name, "bpf") == 0)
            *in_force = true;
        else if (*name && strcmp(name, "capability") != 0)
            buffer_format(&others, "%s,", name);
    }
    return format_text("lsm=%sbpf", others.data ?: "");
}
