#include "daemon/compile.h"

#include <errno.h>

#include "base/path.h"
#include "policy/load.h"
#include "policy/state.h"
#include "vet/git_remotes.h"

static int read_request(const struct compilation *compilation, struct policy_request *request,
                        struct error *error)
{
    const struct charter *charter = compilation->charter;
    json_auto_t *json = json_loadb(charter->request.data, charter->request.length, 0, NULL);
    int result = request_from_json(json, request, error);
    if (result < 0)
        return result;
    request->uid = charter->user.uid;
    vector_foreach (grant, compilation->grants)
        vector_push(&request->rules, (struct flag_rule){grant->rule.kind, copy_text(grant->rule.text)});
    return 0;
}

/* The job ends after this, so it frees nothing. */
static int compile(void *context, int output, struct error *error)
{
    static struct policy_request request;
    static struct policy policy;
    static struct image image;
    static struct buffer snapshot;
    const struct compilation *compilation = context;
    const char *workspace = compilation->charter->image.workspace;
    if (!compilation->rereads)
        snapshot = compilation->charter->snapshot;
    const struct load_spec spec = {.system_policy = SYSTEM_POLICY, .snapshot = &snapshot};
    int result = read_request(compilation, &request, error);
    if (result == 0)
        result = policy_load_with(&request, &spec, &policy, error);
    if (result < 0)
        return result;
    if (workspace && strcmp(workspace, policy.workspace) != 0)
        return fail(error, ESTALE, "the workspace %s has been replaced by a link", workspace);
    bool launches = !workspace && !charter_is_attached(compilation->charter);
    if (launches)
        policy_make_folders(&policy);
    result = image_compile(&policy, &image, error);
    if (result < 0)
        return result;
    if (launches)
        state_fill(&policy, &image);
    if (!compilation->rereads)
        git_keep_start(&image.gates, &compilation->charter->image.gates, policy.workspace);
    result = write_whole(output, &snapshot.length, sizeof snapshot.length);
    if (result == 0)
        result = write_whole(output, snapshot.data, snapshot.length);
    if (result == 0)
        result = image_write(&image, output);
    return result < 0 ? fail_system(error, result, "cannot hand over the compiled policy") : 0;
}

static int take_output(struct blob output, struct compiled *compiled, struct error *error)
{
    size_t length = SIZE_MAX;
    if (output.size >= sizeof length)
        memcpy(&length, output.data, sizeof length);
    if (output.size < sizeof length || length > output.size - sizeof length)
        return fail(error, EBADMSG, "the compiled policy is cut short");
    char *snapshot = (char *)output.data + sizeof length;
    buffer_add(&compiled->snapshot, snapshot, length);
    return image_read((struct blob){snapshot + length, output.size - sizeof length - length},
                      &compiled->image, error);
}

static void on_compiled(void *context, int result, struct blob output, const struct error *said)
{
    const struct compilation *compilation = context;
    struct error error = *said;
    struct compiled compiled = {0};
    if (result == -ETIME)
        fail(&error, ETIME, "reading the policy took more than %d seconds", COMPILE_SECONDS);
    if (result == 0)
        result = take_output(output, &compiled, &error);
    compilation->done(compilation->context, result, &compiled, &error);
    image_clear(&compiled.image);
    buffer_free(&compiled.snapshot);
}

int compile_start(sd_event *loop, struct compilation *compilation, struct job **job, struct error *error)
{
    const struct job_spec spec = {
        .user = &compilation->charter->user,
        .mount_namespace = compilation->mount_namespace,
        .keeps_root = charter_is_attached(compilation->charter) && compilation->mount_namespace >= 0,
        .seconds = COMPILE_SECONDS,
        .work = compile,
        .done = on_compiled,
        .context = compilation,
    };
    return job_start(loop, &spec, job, error);
}
