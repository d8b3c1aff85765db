/* Compiles a sandbox's policy, and makes the copies of it that clients get. */
#include "lib/compiled_policy/file_edges.h"
#include "lib/compiled_policy/gates.h"
#include "lib/policy/own_folders.h"
#include "lib/policy/read/load.h"
#include "lib/policy/workspace.h"
#include "lib/vet/git/git.h"
#include "worker/jobs.h"
#include "worker/undo_plan.h"

int job_compile(struct job_input *input, struct error *error)
{
    static struct policy_request request;
    static struct policy policy;
    static struct saved_state made;
    const struct saved_state *saved = &input->saved;
    TRY(request_from_json(json_loadb(saved->request.data, saved->request.length, 0, NULL), &request, error));
    request.uid = saved->user.uid;
    vector_foreach (grant, &saved->grants)
        vector_push(&request.rules, grant->rule);

    bool rereads = json_get_flag(input->arguments, "reread");
    if (!rereads)
        made.snapshot = saved->snapshot;
    const struct load_spec spec = {.system_policy = SYSTEM_POLICY, .snapshot = &made.snapshot};
    TRY(policy_load_with(&request, &spec, &policy, error));
    const char *workspace = saved->compiled.workspace;
    if (workspace && strcmp(workspace, policy.workspace) != 0)
        return fail(error, ESTALE, "the workspace %s has been replaced by a link", workspace);
    bool launches = !workspace && !saved_state_is_attached(saved);
    TRY(launches ? own_folders_make(&policy, error) : 0);
    TRY(policy_compile(&policy, &made.compiled, error));
    if (!request.trial && !has_host_root())
        workspace_remember(&policy);
    if (launches)
        state_fill(&policy, &made.compiled);
    if (!rereads)
        git_keep_start(&made.compiled.gates, &saved->compiled.gates, policy.workspace);
    undo_plan(&policy, saved, &made.compiled, !request.trial);
    TRY(launches ? undo_save_inherited(&request, &made.compiled, error) : 0);
    int result = saved_state_write(&made, WORKER_OUTPUT);
    return result < 0 ? fail_system(error, result, "cannot hand over the compiled policy") : 0;
}

int job_export(struct job_input *input, struct error *error)
{
    struct compiled_policy *compiled = &input->saved.compiled;
    int result = 0;
    if (json_get_flag(input->arguments, "inside")) {
        compiled->gates = gates_for_inside(&compiled->gates);
        result = files_rekey(compiled->files, &compiled->files);
    }
    result = result ?: compiled_policy_write(compiled, WORKER_OUTPUT);
    return result < 0 ? fail_system(error, result, "cannot send the policy") : 0;
}
