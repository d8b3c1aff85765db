/* A workspace's policy file comes with an untrusted repository: it may be refused, and grants nothing. */
#include <assert.h>

#include "lib/policy/read/loader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct policy_request request = {0};
    CLEANUP(policy_clear) struct policy policy = {0};
    struct loader loader = {
        .request = &request,
        .policy = &policy,
        .places = {.request = &request, .workspace = "/work", .home = "/home/ada"},
        .error = &error,
    };
    /* The fuzzer is to open no file of this machine's, so `extends` finds the limit reached. */
    while (policy.files.count < POLICY_FILES_MAX)
        vector_push(&policy.files, NULL);

    unsigned ignored = 0;
    struct rule_source source = {LAYER_WORKSPACE, LAYER_WORKSPACE, .ignored = &ignored,
                                 .real_path = "/work/.agentguard.yaml"};
    read_source(&loader, source, "fuzz", (struct blob){(void *)data, size}, true);
    vector_foreach (rule, &policy.rules)
        assert(rule_restricts(rule->kind));
    assert(!policy.audit && policy.folders.count == 0);
    return 0;
}
