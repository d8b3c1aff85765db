/* One table says which system calls the filter stops, and what becomes of each. */
#pragma once

#include "fileserver/calls/syscall_server.h"
#include "record.h"

/* It holds if (argument & mask) == value. With no mask, it always does. */
struct condition {
    unsigned argument;
    uint64_t mask;
    uint64_t value;
};

struct call_rule {
    int number;
    struct condition when;
    struct condition and_when; /* only beside `when` */
    /* With a code, the filter itself fails the call. With no handler either, it is refused and reported. */
    int code;
    int (*handler)(const struct held_call *call);
    enum way way;
    enum severity severity;
    bool root_only;
};

extern const struct call_rule call_rules[];
extern const size_t call_rule_count;

/* Writes the seccomp filter's instructions to a file. */
int filter_compile(int output);
int calls_handle(const struct held_call *call);
/* Reports a way out that no policy opens. Returns -EPERM. */
int calls_refuse(const struct held_call *call, enum operation operation, enum severity severity,
                 uint32_t number);

int sockets_create(const struct held_call *call);
int sockets_create_pair(const struct held_call *call);
int sockets_connect(const struct held_call *call);

int files_map_shared(const struct held_call *call);
int files_watch(const struct held_call *call);

int signals_send_to_group(const struct held_call *call);
int signals_adjust_group(const struct held_call *call);
int signals_ask_for_input(const struct held_call *call);
