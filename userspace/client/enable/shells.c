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
#define SHELL_SECONDS "20"

static bool is_installed(const char *shell)
{
    AUTO_FREE char *program = launcher_find_agent(shell);
    return program;
}

/* A login shell reads the first of these alone, which often changes $PATH after it has read .bashrc. */
static char *bash_login_file(const char *home)
{
    for (const char *const *name = WORDS(".bash_profile", ".bash_login"); *name; name++) {
        AUTO_FREE char *path = path_from(home, *name);
        if (access(path, F_OK) == 0)
            return TAKE(path, NULL);
    }
    return path_from(home, ".profile");
}

/* What it printed. It has no terminal to take, and little time. */
static char *ask_shell(const char *home, const char *shell, const char *options, const char *script)
{
    AUTO_FREE char *variable = format_text("HOME=%s", home);
    AUTO_BUFFER struct buffer errors = {0};
    struct buffer output = {0};
    child_capture("setsid",
                  WORDS("setsid", "--wait", "timeout", "--signal=KILL", SHELL_SECONDS, "env", variable,
                        (TRIAL_VARIABLE "=1"), shell, options, script),
                  &output, &errors);
    return output.data;
}

/* $ZDOTDIR is mostly set in .zshenv, where only zsh sees it. */
static char *zsh_file(const char *home)
{
    AUTO_FREE char *said = ask_shell(home, "zsh", "-c", "printf '\\n%s' \"$ZDOTDIR\"");
    const char *last_line = strrchr(said, '\n') ?: "\n";
    return path_from(last_line[1] == '/' ? last_line + 1 : home, ".zshrc");
}

static strings start_up_files(const char *home)
{
    strings files = {0};
    if (is_installed("bash")) {
        vector_push(&files, path_from(home, ".bashrc"));
        vector_push(&files, bash_login_file(home));
    }
    if (is_installed("zsh"))
        vector_push(&files, zsh_file(home));
    return files;
}

static char *fish_file(const char *home)
{
    const char *settings = getenv("XDG_CONFIG_HOME") ?: "";
    return format_text("%s%s/fish/conf.d/agentguard.fish", *settings == '/' ? settings : home,
                       *settings == '/' ? "" : "/.config");
}

/* A shell that outlives `disable` finds the launcher gone, and runs the agent as it is. */
static char *script_for_sh(const strings *agents)
{
    struct buffer text = {0};
    buffer_add_text(
        &text,
        HEADING "case $PATH: in " LAUNCHERS ":*) ;; *) PATH=" LAUNCHERS ":$PATH ;; esac\n"
                "[ -n \"${BASH_VERSION-}${ZSH_VERSION-}\" ] || return 0\n"
                "# An alias that gives the agent's path would go round its function, so its folder goes on "
                "the PATH.\n"
                "function agentguard_mend_alias {\n"
                "    if [ -n \"${ZSH_VERSION-}\" ]; then set -- \"$1\" \"${aliases[$1]-}\"; "
                "else set -- \"$1\" \"${BASH_ALIASES[$1]-}\"; fi\n"
                "    set -- \"$1\" \"$2\" \"${2%% *}\"\n"
                "    case $3 in\n"
                "        */\"$1\") alias \"$1=PATH=${3%/*}:\\$PATH $1${2#\"$3\"}\" ;;\n"
                "        */\"$1\"[\\\"\\']) alias \"$1=PATH=${3%/*}${3##*\"$1\"}:\\$PATH $1${2#\"$3\"}\" ;;\n"
                "    esac\n"
                "}\n");
    vector_foreach (agent, agents)
        buffer_format(&text,
                      "agentguard_mend_alias %1$s\n"
                      "function %1$s {\n"
                      "    if [ -e " LAUNCHERS "/%1$s ]; then " LAUNCHERS
                      "/%1$s \"$@\"; else command %1$s \"$@\"; fi\n"
                      "}\n",
                      *agent);
    buffer_add_text(&text, "unset -f agentguard_mend_alias\n");
    return text.data;
}

/* The user's config.fish comes later, and an alias in it looks in $PATH. */
static char *script_for_fish(const strings *agents)
{
    struct buffer text = {0};
    buffer_add_text(&text, HEADING "function agentguard_stay_first --on-variable PATH\n"
                                   "    test \"$PATH[1]\" = " LAUNCHERS "\n"
                                   "    or set --global --export PATH " LAUNCHERS
                                   " (string match --invert -- " LAUNCHERS " $PATH)\n"
                                   "end\n"
                                   "agentguard_stay_first\n");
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

int shells_update(struct edits *edits, const strings *agents, struct error *error)
{
    return agents->count ? add_hooks(edits, agents, error) : edits_take_back(edits, START_UP_LINE, error);
}

/*
 * The user's own files may define the name again, or never reach our line, and only the shell can tell. So
 * the name is really run. If that starts the agent itself, it is only asked for its version.
 */
static bool calls_launcher(const char *home, const char *shell, const char *options, const char *agent)
{
    AUTO_FREE char *script = format_text("%1$s --version </dev/null; env %1$s --version </dev/null", agent);
    AUTO_FREE char *said = ask_shell(home, shell, options, script);
    const char *first = strstr(said, TRIAL_ANSWER);
    return first && strstr(first + 1, TRIAL_ANSWER);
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
