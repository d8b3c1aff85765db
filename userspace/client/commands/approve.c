/* `approve` and `reject`. */
#include "client/approval.h"
#include "client/commands.h"

int command_approve(struct options *options, struct error *error)
{
    if (options->once + options->run + options->always > (options->operand_count > 0)) {
        fail_with_usage(options->command, error);
        return complain_of(error, EXIT_USAGE);
    }
    enum approval answer = options->always ? APPROVAL_ALWAYS
                           : options->run  ? APPROVAL_FOR_RUN
                                           : APPROVAL_ONCE;
    return approval_answer(options, answer, error);
}

int command_reject(struct options *options, struct error *error)
{
    return approval_answer(options, APPROVAL_NO, error);
}
