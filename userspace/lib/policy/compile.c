#include "lib/policy/compile/tables.h"
#include "lib/policy/disk/disk.h"

int policy_compile(struct policy *policy, struct compiled_policy *compiled, struct error *error)
{
    CLEANUP(survey_clear) struct survey survey = {0};
    TRY(inspect_disk(policy, &survey, error));
    int result = compile_tables(policy, compiled, error);
    return result == -EOVERFLOW ? survey_report_cost(&survey, error) ?: result : result;
}
