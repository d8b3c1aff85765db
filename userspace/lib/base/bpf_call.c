#include "lib/base/bpf_call.h"

int bpf_call(enum bpf_cmd command, union bpf_attr *attributes)
{
    long result = syscall(SYS_bpf, command, attributes, sizeof *attributes);
    return result < 0 ? -errno : (int)result;
}

static int map_call(enum bpf_cmd command, int map, const void *key, const void *value, uint64_t flags)
{
    union bpf_attr call;
    memset(&call, 0, sizeof call);
    call.map_fd = map;
    call.key = (uintptr_t)key;
    call.value = (uintptr_t)value;
    call.flags = flags;
    return bpf_call(command, &call);
}

int map_lookup(int map, const void *key, void *value)
{
    return map_call(BPF_MAP_LOOKUP_ELEM, map, key, value, 0);
}

int map_update(int map, const void *key, const void *value, uint64_t flags)
{
    return map_call(BPF_MAP_UPDATE_ELEM, map, key, value, flags);
}

int map_delete(int map, const void *key)
{
    return map_call(BPF_MAP_DELETE_ELEM, map, key, NULL, 0);
}

void map_sweep(int map, entry_test is_stale, void *context)
{
    struct bpf_map_info info = {0};
    union bpf_attr call;
    memset(&call, 0, sizeof call);
    call.info = (typeof(call.info)){map, sizeof info, (uintptr_t)&info};
    bpf_call(BPF_OBJ_GET_INFO_BY_FD, &call);
    AUTO_FREE void *key = allocate(1, info.key_size), *next = allocate(1, info.key_size);
    AUTO_FREE void *value = allocate(1, info.value_size);
    /* A key that the kernel deletes meanwhile starts the list again, so there is a bound. */
    size_t left = 2 * (size_t)info.max_entries;
    for (bool more = map_call(BPF_MAP_GET_NEXT_KEY, map, NULL, next, 0) == 0; more && left > 0; left--) {
        memcpy(key, next, info.key_size);
        more = map_call(BPF_MAP_GET_NEXT_KEY, map, key, next, 0) == 0;
        if (map_lookup(map, key, value) == 0 && is_stale(key, value, context))
            map_delete(map, key);
    }
}

int program_call(int program, void *context, size_t size)
{
    union bpf_attr call;
    memset(&call, 0, sizeof call);
    call.test.prog_fd = program;
    call.test.ctx_in = (uintptr_t)context;
    call.test.ctx_size_in = size;
    return bpf_call(BPF_PROG_TEST_RUN, &call) ?: (int)call.test.retval;
}
