#include "lib/events/token_prefixes.h"

const struct token_prefix TOKEN_PREFIXES[] = {
    {"ghp_", false},        {"gho_", false},     {"ghu_", false},    {"ghs_", false},     {"ghr_", false},
    {"github_pat_", false}, {"glpat-", false},   {"sk-ant-", false}, {"sk-proj-", false}, {"sk_live_", false},
    {"sk_test_", false},    {"rk_live_", false}, {"xoxb-", false},   {"xoxp-", false},    {"xapp-", false},
    {"dop_v1_", false},     {"ya29.", false},    {"hvs.", true},     {"sk-", true},       {"npm_", true},
    {"pypi-", true},        {"hf_", true},       {"AKIA", true},     {"ASIA", true},      {"AIza", true},
    {"eyJ", true},
};
const size_t TOKEN_PREFIX_COUNT = COUNT_OF(TOKEN_PREFIXES);

static bool has_token_prefix(const char *text)
{
    for (size_t i = 0; text && i < TOKEN_PREFIX_COUNT; i++)
        if (strstr(text, TOKEN_PREFIXES[i].text))
            return true;
    return false;
}

bool event_may_hold_secret(const struct event *event)
{
    return event->kind == KIND_SANDBOX || event->kind == KIND_POLICY || event->argv || event->detail ||
           event->interpreter || event->cwd || !event->target || strstr(event->target, "://") ||
           has_token_prefix(event->target) || has_token_prefix(event->exe);
}
