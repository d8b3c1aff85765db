#include "lib/namespace/helper.h"

#include "lib/base/fd_message.h"
#include "lib/namespace/live_policy.h"

struct helper_shared *helper_shared;
struct file_set *helper_claims;

int helper_open(struct error *error)
{
    helper_shared = mmap(NULL, sizeof *helper_shared, PROT_READ | PROT_WRITE, MAP_SHARED, HELPER_SHARED, 0);
    helper_claims = mmap(NULL, sizeof *helper_claims, PROT_READ | PROT_WRITE, MAP_SHARED, HELPER_CLAIMS, 0);
    if (helper_shared == MAP_FAILED || helper_claims == MAP_FAILED)
        return fail_system(error, errno, "cannot set up the helper");
    return rules_open(HELPER_RULES, error);
}

void helper_refuse_command(int result, const struct error *error)
{
    AUTO_CLOSE int command = accept4(HELPER_LISTENER, NULL, NULL, SOCK_CLOEXEC);
    fd_message_send(command, &(struct join_reply){result, *error}, sizeof(struct join_reply), NULL, 0);
}

void close_all_but(const int *kept, size_t count)
{
    for (unsigned from = 0, next = 0; next != UINT_MAX; from = next + 1) {
        next = UINT_MAX;
        for (size_t i = 0; i < count; i++)
            if ((unsigned)kept[i] >= from && (unsigned)kept[i] < next)
                next = kept[i];
        if (next > from)
            close_range(from, next - 1, 0);
    }
}
