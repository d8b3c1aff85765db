#include "lib/policy/agent_programs.h"

/* Only the makers' own. On npm, an agent's bare name belongs to somebody else. */
static const struct {
    const char *package; /* NULL if it has none there */
    const char *agent;
} PACKAGES[] = {
    {"@anthropic-ai/claude-code", "claude"},
    {"@earendil-works/pi-coding-agent", "pi"},
    {"@github/copilot", "copilot"},
    {"@google/gemini-cli", "gemini"},
    {"@mariozechner/pi-coding-agent", "pi"},
    {"@openai/codex", "codex"},
    {"@qwen-code/qwen-code", "qwen"},
    {"opencode-ai", "opencode"},
    {NULL, "aider"},
};

static const struct launcher LAUNCHERS[] = {
    {"npx", NULL, RUN_BY_NPM},   {"npm", WORDS("exec", "x"), RUN_BY_NPM},
    {"bunx", NULL, RUN_BY_BUN},  {"bun", WORDS("x"), RUN_BY_BUN},
    {"pnpx", NULL, RUN_BY_PNPM}, {"pnpm", WORDS("dlx"), RUN_BY_PNPM},
    {"pnx", NULL, RUN_BY_PNPM},
};

const char *agent_of_name(const char *command)
{
    for (size_t at = 0; at < COUNT_OF(PACKAGES); at++)
        if (strcmp(PACKAGES[at].agent, basename(command)) == 0)
            return PACKAGES[at].agent;
    return NULL;
}

const char *agent_of_package(const char *package)
{
    for (size_t at = 0; at < COUNT_OF(PACKAGES); at++)
        if (PACKAGES[at].package && strcmp(PACKAGES[at].package, package) == 0)
            return PACKAGES[at].agent;
    return NULL;
}

static const char *agent_of_file(const char *path)
{
    const char *inner = NULL;
    for (const char *at = path; (at = strstr(at, "/node_modules/")); at++)
        inner = at + strlen("/node_modules/");
    for (size_t at = 0; inner && at < COUNT_OF(PACKAGES); at++)
        if (PACKAGES[at].package && path_within(inner, PACKAGES[at].package))
            return PACKAGES[at].agent;
    /* Claude Code's own installer names the program after its version. */
    return fnmatch("*/claude/versions/[0-9]*", path, 0) == 0 ? "claude" : agent_of_name(path);
}

const char *agent_of_trail(const struct trail *trail)
{
    if (!trail->real)
        return NULL;
    vector_foreach (link, &trail->links) {
        struct stat status;
        if (agent_of_name(*link) && stat(*link, &status) == 0 && S_ISREG(status.st_mode))
            return agent_of_name(*link);
    }
    return agent_of_file(trail->real);
}

const struct launcher *launcher_of(const char *command)
{
    for (size_t at = 0; at < COUNT_OF(LAUNCHERS); at++)
        if (strcmp(LAUNCHERS[at].program, basename(command)) == 0)
            return &LAUNCHERS[at];
    return NULL;
}
