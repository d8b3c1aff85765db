#include "lib/vet/agents.h"

#include "lib/vet/git/git.h"
#include "lib/vet/settings.h"

#define FREE(key)                                                                                            \
    {                                                                                                        \
        .name = (key), .allows = any_change                                                                  \
    }
#define CLEARED(key)                                                                                         \
    {                                                                                                        \
        .name = (key), .allows = clearing                                                                    \
    }
#define GROWS(key)                                                                                           \
    {                                                                                                        \
        .name = (key), .allows = growing                                                                     \
    }
#define SECTION(key, table)                                                                                  \
    {                                                                                                        \
        .name = (key), .keys = (table)                                                                       \
    }
#define FIXED(key)                                                                                           \
    {                                                                                                        \
        .name = (key)                                                                                        \
    }
#define OTHERS NULL

/* A launched agent saves to copies of its own. These tables are for the user's files, which an attached one
 * uses. */

/* Claude Code writes out the defaults of a project's entry, so any key may be empty. */
static const struct setting CLAUDE_PROJECT[] = {
    FREE("last*"),
    FREE("exampleFiles*"),
    FREE("projectOnboardingSeenCount"),
    FREE("hasCompletedProjectOnboarding"),
    GROWS("disabledMcp*"),
    {.name = OTHERS, .allows = starting_empty},
};
static const struct setting CLAUDE_PROJECTS[] = {SECTION(OWN_PROJECT, CLAUDE_PROJECT), FIXED(OTHERS)};
static const struct setting CLAUDE_STATE[] = {
    FREE("numStartups"),
    FREE("firstStart*"),
    FREE("userID"),
    FREE("machineID"),
    FREE("installMethod"),
    FREE("theme"),
    FREE("hasCompletedOnboarding"),
    FREE("lastOnboardingVersion"),
    FREE("lastReleaseNotesSeen"),
    FREE("tipsHistory"),
    FREE("promptQueueUseCount"),
    FREE("skillUsage"),
    FREE("toolUsage"),
    FREE("pluginUsage"),
    FREE("seenNotifications"),
    FREE("*MigrationComplete"),
    FREE("migrationVersion"),
    FREE("*LastFetched"),
    FREE("*SeenCount"),
    SECTION("projects", CLAUDE_PROJECTS),
    FIXED(OTHERS),
};

#define CLAUDE_TASTES                                                                                        \
    FREE("$schema"), FREE("model"), FREE("effortLevel"), FREE("alwaysThinkingEnabled"), FREE("fastMode"),    \
        FREE("theme"), FREE("outputStyle"), FREE("language"), FREE("editorMode"), FREE("verbose"),           \
        FREE("spinnerTipsEnabled"), FREE("prefersReducedMotion"), FREE("tui")

static const struct setting CLAUDE_SETTINGS[] = {CLAUDE_TASTES, FIXED(OTHERS)};

/* "Yes, and don't ask again" adds to `allow`. */
static const struct setting CLAUDE_PERMISSIONS[] = {FREE("allow"), GROWS("ask"), GROWS("deny"),
                                                    FIXED(OTHERS)};
static const struct setting CLAUDE_LOCAL_SETTINGS[] = {CLAUDE_TASTES,
                                                       SECTION("permissions", CLAUDE_PERMISSIONS),
                                                       GROWS("disabledMcpjsonServers"), FIXED(OTHERS)};

static const struct setting CODEX_TUI[] = {FREE("theme"),          FREE("animations"),
                                           FREE("show_tooltips"),  FREE("status_line"),
                                           FREE("terminal_title"), FREE("model_availability_nux"),
                                           FIXED(OTHERS)};
static const struct setting CODEX_NOTICES[] = {FREE("hide_rate_limit_model_nudge"),
                                               FREE("hide_*_migration_prompt"), FREE("model_migrations"),
                                               FIXED(OTHERS)};
static const struct setting CODEX_CONFIG[] = {
    FREE("model"),
    FREE("model_reasoning_effort"),
    FREE("plan_mode_reasoning_effort"),
    FREE("model_verbosity"),
    FREE("service_tier"),
    FREE("personality"),
    SECTION("notice", CODEX_NOTICES),
    SECTION("tui", CODEX_TUI),
    FIXED(OTHERS),
};

static const struct setting GEMINI_AUTH[] = {FREE("selectedType"), FIXED(OTHERS)};
static const struct setting GEMINI_SECURITY[] = {SECTION("auth", GEMINI_AUTH), FIXED(OTHERS)};
static const struct setting GEMINI_GENERAL[] = {FREE("vimMode"), FREE("previewFeatures"), FIXED(OTHERS)};
static const struct setting GEMINI_IDE[] = {FREE("hasSeenNudge"), FIXED(OTHERS)};
static const struct setting GEMINI_MODEL[] = {FREE("name"), FIXED(OTHERS)};
static const struct setting GEMINI_UI[] = {
    FREE("theme"),           FREE("autoThemeSwitching"), FREE("footer"),          FREE("hideBanner"),
    FREE("hideTips"),        FREE("hideFooter"),         FREE("hideWindowTitle"), FREE("showLineNumbers"),
    FREE("showMemoryUsage"), FREE("useAlternateBuffer"), FREE("accessibility"),   FIXED(OTHERS)};
static const struct setting GEMINI_SETTINGS[] = {
    SECTION("ui", GEMINI_UI),   SECTION("model", GEMINI_MODEL),       SECTION("general", GEMINI_GENERAL),
    SECTION("ide", GEMINI_IDE), SECTION("security", GEMINI_SECURITY), FIXED(OTHERS),
};

static const struct setting GEMINI_PROJECT_NAMES[] = {FREE(OWN_PROJECT), FIXED(OTHERS)};
static const struct setting GEMINI_PROJECTS[] = {SECTION("projects", GEMINI_PROJECT_NAMES), FIXED(OTHERS)};

/* A login of another type names a server, whose settings and plugins every session would load. */
static const struct setting OPENCODE_LOGIN[] = {FREE("access"), FREE("refresh"), FREE("expires"),
                                                FREE("accountId"), CLEARED(OTHERS)};
static const struct setting OPENCODE_LOGINS[] = {SECTION(OTHERS, OPENCODE_LOGIN)};

int vet_claude_state(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_json, CLAUDE_STATE, error);
}

int vet_claude_settings(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_json, CLAUDE_SETTINGS, error);
}

int vet_claude_local_settings(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_json, CLAUDE_LOCAL_SETTINGS, error);
}

int vet_codex_config(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_toml, CODEX_CONFIG, error);
}

int vet_gemini_settings(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_json, GEMINI_SETTINGS, error);
}

int vet_gemini_projects(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_json, GEMINI_PROJECTS, error);
}

int vet_opencode_logins(const struct change *change, struct error *error)
{
    return settings_vet(change, settings_from_json, OPENCODE_LOGINS, error);
}

/* Another line takes the place of each, so that a backslash on the line above still swallows the same one. */
static struct blob mask_snapshot_settings(struct blob text, const char *workspace, struct buffer *out)
{
    static const char WORKTREE[] = "\tworktree = ";
    buffer_cut(out, 0);
    for (size_t at = 0, length; at < text.size; at += length) {
        const char *start = (const char *)text.data + at;
        const char *end = memchr(start, '\n', text.size - at);
        length = end ? (size_t)(end + 1 - start) : text.size - at;
        AUTO_FREE char *line = format_text("%.*s", end ? (int)length - 1 : 0, start);
        bool own = strncmp(line, WORKTREE, strlen(WORKTREE)) == 0 && line[strlen(line) - 1] != '\\' &&
                   is_own_project(workspace, line + strlen(WORKTREE));
        if (strlen(line) + 1 == length && (own || strcmp(line, "\tfsmonitor = false") == 0))
            buffer_add_text(out, "\tfilemode = true\n");
        else
            buffer_add(out, start, length);
    }
    return (struct blob){out->data, out->length};
}

int vet_opencode_snapshot(const struct change *change, struct error *error)
{
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    struct change masked = *change;
    masked.before = mask_snapshot_settings(change->before, change->workspace, &before);
    masked.after = mask_snapshot_settings(change->after, change->workspace, &after);
    return vet_git_config(&masked, error);
}
