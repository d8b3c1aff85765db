/*
 * A shell gets a function for each agent, which wins even when nvm puts another folder first in $PATH. The
 * launchers' folder goes on $PATH too, for scripts and for `env`, `timeout` and their like.
 */
#include "client/child.h"
#include "client/enable/enable.h"

#define SCRIPT_FILE ENABLED_FOLDER "/shell.sh"
#define HEADING "# Written by `agentguard enable`, and removed by `agentguard disable`.\n"
#define START_UP_LINE "[ ! -r ~/" SCRIPT_FILE " ] || . ~/" SCRIPT_FILE " # agentguard enable"
#define LAUNCHERS "\"$HOME/" LAUNCHERS_FOLDER "\""
#define START_UP_BYTES_MAX (1 << 20)
#define SHELL_SECONDS "20"

static bool is_installed(const char *shell)
{
    AUTO_FREE char *program = launcher_find_agent(shell);
    return program;
}

static char *folder_named_by(const char *variable, const char *home, const char *otherwise)
{
    const char *value = getenv(variable);
    return value && *value == '/' ? copy_text(value) : format_text("%s%s", home, otherwise);
}

/* A login shell reads the first of these alone. It needs no line of its own if it goes on to .bashrc. */
static char *bash_login_file(const char *home)
{
    for (const char *const *name = WORDS(".bash_profile", ".bash_login", ".profile"); *name; name++) {
        AUTO_FREE char *path = path_from(home, *name);
        AUTO_BUFFER struct buffer text = {0};
        if (read_regular_file(path, START_UP_BYTES_MAX, &text) == -ENOENT)
            continue;
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
            if (memmem(line, strcspn(line, "#"), "/.bashrc", strlen("/.bashrc")))
                return NULL;
        return TAKE(path, NULL);
    }
    return path_from(home, ".profile");
}

static strings start_up_files(const char *home)
{
    strings files = {0};
    char *login = is_installed("bash") ? bash_login_file(home) : NULL;
    if (is_installed("bash"))
        vector_push(&files, path_from(home, ".bashrc"));
    if (login)
        vector_push(&files, login);
    AUTO_FREE char *zsh_folder = folder_named_by("ZDOTDIR", home, "");
    if (is_installed("zsh"))
        vector_push(&files, path_from(zsh_folder, ".zshrc"));
    return files;
}

static char *fish_file(const char *home)
{
    AUTO_FREE char *settings = folder_named_by("XDG_CONFIG_HOME", home, "/.config");
    return path_from(settings, "fish/conf.d/agentguard.fish");
}

/* A shell that outlives `disable` finds the launcher gone, and runs the agent as it is. */
static char *script_for_sh(const strings *agents)
{
    struct buffer text = {0};
    buffer_add_text(&text, HEADING "case $PATH: in " LAUNCHERS ":*) ;; *) PATH=" LAUNCHERS ":$PATH ;; esac\n"
                                   "[ -n \"${BASH_VERSION-}${ZSH_VERSION-}\" ] || return 0\n"
                                   "# An alias that gives the agent's path would go round its function.\n");
    vector_foreach (agent, agents)
        buffer_format(&text,
                      "case $(alias %1$s 2>/dev/null) in */%1$s[\\ \\'\\\"]* | */%1$s) unalias %1$s ;; esac\n"
                      "function %1$s {\n"
                      "    if [ -e " LAUNCHERS "/%1$s ]; then " LAUNCHERS
                      "/%1$s \"$@\"; else command %1$s \"$@\"; fi\n"
                      "}\n",
                      *agent);
    return text.data;
}

static char *script_for_fish(const strings *agents)
{
    struct buffer text = {0};
    buffer_add_text(&text, HEADING "set --global --export PATH " LAUNCHERS
                                   " (string match --invert -- " LAUNCHERS " $PATH)\n");
    vector_foreach (agent, agents)
        buffer_format(&text,
                      "function %1$s\n"
                      "    if test -e " LAUNCHERS "/%1$s; " LAUNCHERS
                      "/%1$s $argv; else; command %1$s $argv; end\n"
                      "end\n",
                      *agent);
    return text.data;
}

static int add_hooks(struct edits *edits, const strings *agents, struct error *error)
{
    AUTO_FREE char *script = path_from(edits->home, SCRIPT_FILE), *text = script_for_sh(agents);
    TRY(edits_put(edits, script, text, 0600, "written, for bash and zsh", error));
    AUTO_STRINGS strings files = start_up_files(edits->home);
    vector_foreach (file, &files)
        TRY(edits_add_line(edits, *file, START_UP_LINE, error));
    AUTO_FREE char *fish = fish_file(edits->home), *fish_text = script_for_fish(agents);
    return is_installed("fish") ? edits_put(edits, fish, fish_text, 0600, "written, for fish", error) : 0;
}

static int remove_hooks(struct edits *edits, struct error *error)
{
    AUTO_FREE char *script = path_from(edits->home, SCRIPT_FILE), *fish = fish_file(edits->home);
    AUTO_FREE char *zsh_folder = folder_named_by("ZDOTDIR", edits->home, ""),
                   *zsh = path_from(zsh_folder, ".zshrc");
    for (const char *const *name =
             WORDS(".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshrc", zsh);
         *name; name++) {
        AUTO_FREE char *path = path_from(edits->home, *name);
        TRY(edits_remove_line(edits, path, START_UP_LINE, error));
    }
    return edits_remove(edits, fish, error) ?: edits_remove(edits, script, error);
}

int shells_update(struct edits *edits, const strings *agents, struct error *error)
{
    return agents->count ? add_hooks(edits, agents, error) : remove_hooks(edits, error);
}

/*
 * The user's own files may define the name again, or never reach our line, and only the shell can tell. So
 * the name is really run. If that starts the agent itself, it is only asked for its version.
 */
static bool calls_launcher(const char *home, const char *shell, const char *options, const char *agent)
{
    AUTO_FREE char *variable = format_text("HOME=%s", home),
                   *script = format_text("%s --version </dev/null", agent);
    AUTO_BUFFER struct buffer output = {0}, errors = {0};
    child_capture("setsid",
                  WORDS("setsid", "--wait", "timeout", "--signal=KILL", SHELL_SECONDS, "env", variable,
                        TRIAL_VARIABLE "=1", shell, options, script),
                  &output, &errors);
    return strstr(output.data, TRIAL_ANSWER);
}

strings shells_without(const char *home, const char *agent)
{
    static const char *const SHELLS[][3] = {{"bash", "-ic", "bash"},
                                            {"bash", "-lic", "bash as a login shell"},
                                            {"zsh", "-ic", "zsh"},
                                            {"fish", "-ic", "fish"}};
    strings names = {0};
    for (size_t at = 0; at < COUNT_OF(SHELLS); at++)
        if (is_installed(SHELLS[at][0]) && !calls_launcher(home, SHELLS[at][0], SHELLS[at][1], agent))
            vector_push(&names, copy_text(SHELLS[at][2]));
    return names;
}
