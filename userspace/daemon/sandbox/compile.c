#include "daemon/sandbox/compile.h"

#include "lib/policy/policy.h"
#include "lib/policy/read/load.h"
#include "lib/vet/git/git.h"

static int read_request(const struct compilation *compilation, struct policy_request *request,
                        struct error *error)
{
    const struct saved_state *saved = compilation->saved;
    json_auto_t *json = json_loadb(saved->request.data, saved->request.length, 0, NULL);
    TRY(request_from_json(json, request, error));
    request->uid = saved->user.uid;
    vector_foreach (grant, compilation->grants)
        vector_push(&request->rules, (struct flag_rule){grant->rule.kind, copy_text(grant->rule.text)});
    return 0;
}

/* The job ends after this, so it frees nothing. */
static int compile(void *context, int output, struct error *error)
{
    static struct policy_request request;
    static struct policy policy;
    static struct compiled_policy compiled;
    static struct buffer snapshot;
    const struct compilation *compilation = context;
    const char *workspace = compilation->saved->compiled.workspace;
    if (!compilation->rereads)
        snapshot = compilation->saved->snapshot;
    const struct load_spec spec = {.system_policy = SYSTEM_POLICY, .snapshot = &snapshot};
    TRY(read_request(compilation, &request, error));
    TRY(policy_load_with(&request, &spec, &policy, error));
    if (workspace && strcmp(workspace, policy.workspace) != 0)
        return fail(error, ESTALE, "the workspace %s has been replaced by a link", workspace);
    bool launches = !workspace && !saved_state_is_attached(compilation->saved);
    if (launches)
        policy_make_folders(&policy);
    TRY(policy_compile(&policy, &compiled, error));
    if (launches)
        state_fill(&policy, &compiled);
    if (!compilation->rereads)
        git_keep_start(&compiled.gates, &compilation->saved->compiled.gates, policy.workspace);
    int result = write_whole(output, &snapshot.length, sizeof snapshot.length);
    if (result == 0)
        result = write_whole(output, snapshot.data, snapshot.length);
    if (result == 0)
        result = compiled_policy_write(&compiled, output);
    return result < 0 ? fail_system(error, result, "cannot hand over the compiled policy") : 0;
}

static int take_output(struct blob output, struct compile_output *made, struct error *error)
{
    size_t length = SIZE_MAX;
    if (output.size >= sizeof length)
        memcpy(&length, output.data, sizeof length);
    if (output.size < sizeof length || length > output.size - sizeof length)
        return fail(error, EBADMSG, "the compiled policy is cut short");
    char *snapshot = (char *)output.data + sizeof length;
    buffer_add(&made->snapshot, snapshot, length);
    return compiled_policy_read((struct blob){snapshot + length, output.size - sizeof length - length},
                                &made->compiled, error);
}

static void on_compiled(void *context, int result, struct blob output, const struct error *said)
{
    const struct compilation *compilation = context;
    struct error error = *said;
    struct compile_output made = {0};
    if (result == -ETIME)
        fail(&error, ETIME, "reading the policy took more than %d seconds", COMPILE_SECONDS);
    if (result == 0)
        result = take_output(output, &made, &error);
    compilation->done(compilation->context, result, &made, &error);
    compiled_policy_clear(&made.compiled);
    buffer_free(&made.snapshot);
}

int compile_start(sd_event *loop, struct compilation *compilation, struct job **job, struct error *error)
{
    const struct job_spec spec = {
        .user = &compilation->saved->user,
        .mount_namespace = compilation->mount_namespace,
        .keeps_root = saved_state_is_attached(compilation->saved) && compilation->mount_namespace >= 0,
        .seconds = COMPILE_SECONDS,
        .work = compile,
        .done = on_compiled,
        .context = compilation,
    };
    return job_start(loop, &spec, job, error);
}
