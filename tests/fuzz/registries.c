/* A sandbox can write a settings file that a variable names. The first byte picks the tool. */
#include "lib/policy/registries/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct rc_node *filtered(const struct tool *tool, struct blob text)
{
    struct rc_node *root = rc_parse(tool->format, text, &(unsigned){0});
    CLEANUP(filter_clear) struct filter filter = {tool, "/a", "/b", .request = &(struct policy_request){0}};
    if (root)
        filter_settings(&filter, root);
    return root;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct tool *tool = TOOLS;
    for (int steps = size ? data[0] % 32 : 0; steps && tool->profile; steps--)
        tool++;
    if (!size || !tool->format)
        return 0;
    struct blob text = {(void *)(data + 1), size - 1};
    AUTO_RC struct rc_node *base = filtered(tool, text), *over = filtered(tool, text);
    if (!base)
        return 0;
    rc_merge(tool->format, base, over);
    AUTO_FREE char *copy = rc_to_text(tool->format, base);
    struct rc_node *again = filtered(tool, (struct blob){copy, strlen(copy)});
    rc_free(&again);
    return 0;
}
