/*
 * The settings that agents save as they work. Each file also has keys that would run a program later. A
 * launched agent saves to copies of its own, so these tables are for the user's files, which an attached one
 * uses.
 */
#include "lib/base/scan.h"
#include "lib/vet/git/git.h"
#include "lib/vet/settings.h"

/* A section whose other keys are fixed. */
#define KEYS(...) ((const struct setting[]){__VA_ARGS__, {0}})
#define FREE_KEYS(...) KEYS({WORDS(__VA_ARGS__), .allows = FREE})

/* Claude Code writes out the defaults of a project's entry, so any key may be empty. */
static const struct setting CLAUDE_PROJECT[] = {
    {WORDS("last*", "exampleFiles*", "projectOnboardingSeenCount", "hasCompletedProjectOnboarding"),
     .allows = FREE},
    {WORDS("disabledMcp*"), .allows = GROWS},
    {.allows = STARTS_EMPTY},
};

const struct setting CLAUDE_STATE[] = {
    {WORDS("numStartups", "firstStart*", "userID", "machineID", "installMethod", "theme",
           "hasCompletedOnboarding", "lastOnboardingVersion", "lastReleaseNotesSeen", "tipsHistory",
           "promptQueueUseCount", "skillUsage", "toolUsage", "pluginUsage", "seenNotifications",
           "*MigrationComplete", "migrationVersion", "*LastFetched", "*SeenCount"),
     .allows = FREE},
    {WORDS("projects"), .keys = KEYS({WORDS(OWN_PROJECT), .keys = CLAUDE_PROJECT})},
    {0},
};

#define CLAUDE_PREFERENCES                                                                                   \
    WORDS("$schema", "model", "effortLevel", "alwaysThinkingEnabled", "fastMode", "theme", "outputStyle",    \
          "language", "editorMode", "verbose", "spinnerTipsEnabled", "prefersReducedMotion", "tui")

const struct setting CLAUDE_SETTINGS[] = {{CLAUDE_PREFERENCES, .allows = FREE}, {0}};

const struct setting CODEX_CONFIG[] = {
    {WORDS("model", "model_reasoning_effort", "plan_mode_reasoning_effort", "model_verbosity", "service_tier",
           "personality"),
     .allows = FREE},
    {WORDS("notice"),
     .keys = FREE_KEYS("hide_rate_limit_model_nudge", "hide_*_migration_prompt", "model_migrations")},
    {WORDS("tui"), .keys = FREE_KEYS("theme", "animations", "show_tooltips", "status_line", "terminal_title",
                                     "model_availability_nux")},
    {0},
};

const struct setting GEMINI_SETTINGS[] = {
    {WORDS("ui"), .keys = FREE_KEYS("theme", "autoThemeSwitching", "footer", "hideBanner", "hideTips",
                                    "hideFooter", "hideWindowTitle", "showLineNumbers", "showMemoryUsage",
                                    "useAlternateBuffer", "accessibility")},
    {WORDS("model"), .keys = FREE_KEYS("name")},
    {WORDS("general"), .keys = FREE_KEYS("vimMode", "previewFeatures")},
    {WORDS("ide"), .keys = FREE_KEYS("hasSeenNudge")},
    {WORDS("security"), .keys = KEYS({WORDS("auth"), .keys = FREE_KEYS("selectedType")})},
    {0},
};

const struct setting GEMINI_PROJECTS[] = {{WORDS("projects"), .keys = FREE_KEYS(OWN_PROJECT)}, {0}};

/* A login of another type names a server, whose settings and plugins every session would load. */
static const struct setting OPENCODE_LOGIN[] = {
    {WORDS("access", "refresh", "expires", "accountId"), .allows = FREE},
    {.allows = CLEARED},
};
const struct setting OPENCODE_LOGINS[] = {{.keys = OPENCODE_LOGIN}};

/* A key that starts with `!` is a command, which every session would run. */
static const struct setting PI_LOGIN[] = {
    {WORDS("access", "refresh", "expires", "accountId", "availableModelIds"), .allows = FREE},
    {.allows = CLEARED},
};
const struct setting PI_LOGINS[] = {{.keys = PI_LOGIN}};

/* The login also names the model's server, which every session would then obey. */
const struct setting QWEN_LOGIN[] = {
    {WORDS("access_token", "refresh_token", "id_token", "token_type", "expiry_date"), .allows = FREE},
    {.allows = CLEARED},
};

/* Its first start writes the list of its extensions, which is empty. */
const struct setting QWEN_EXTENSIONS[] = {
    {WORDS("version", "generation", "legacyProjectionHash"), .allows = FREE},
    {.allows = STARTS_EMPTY},
};

/* Another line takes the place of each, so that a backslash on the line above still swallows the same one. */
static struct blob without_snapshot_settings(struct blob text, const char *workspace, struct buffer *out)
{
    buffer_cut(out, 0);
    for (struct blob whole; scan_line(&text, &whole);) {
        AUTO_FREE char *line = blob_to_text(whole);
        char *end = strchr(line, '\n');
        if (end)
            *end = '\0';
        const char *tree = text_after(line, "\tworktree = ");
        if (end && (tree ? end[-1] != '\\' && is_own_project(workspace, tree)
                         : !strcmp(line, "\tfsmonitor = false")))
            buffer_add_text(out, "\tfilemode = true\n");
        else
            buffer_add(out, whole.data, whole.size);
    }
    return (struct blob){out->data, out->length};
}

int vet_opencode_snapshot(const struct change *change, struct error *error)
{
    AUTO_BUFFER struct buffer before = {0}, after = {0};
    struct change rest = *change;
    rest.before = without_snapshot_settings(change->before, change->workspace, &before);
    rest.after = without_snapshot_settings(change->after, change->workspace, &after);
    return vet_git_config(&rest, error);
}
