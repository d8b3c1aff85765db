#include "client/enable/enable.h"
#include "lib/base/escape.h"

char *launcher_path(const char *home, const char *agent)
{
    return format_text("%s/" LAUNCHERS_FOLDER "/%s", home, agent);
}

strings launchers_list(const char *home)
{
    AUTO_FREE char *folder = path_from(home, LAUNCHERS_FOLDER);
    strings names = {0};
    struct dirent **entries = NULL;
    for (int count = scandir(folder, &entries, NULL, alphasort), at = 0; at < count; free(entries[at++]))
        if (entries[at]->d_name[0] != '.')
            vector_push(&names, copy_text(entries[at]->d_name));
    free(entries);
    return names;
}

/* Whoever's they are: sudo keeps the caller's $PATH. */
static char *path_without_launchers(void)
{
    struct buffer kept = {0};
    buffer_cut(&kept, 0);
    AUTO_FREE char *all = copy_text(getenv("PATH") ?: DEFAULT_PATH);
    const char *separator = "";
    for (char *rest = all, *folder; (folder = strsep(&rest, ":"));)
        if (fnmatch("*/" LAUNCHERS_FOLDER "*(/)", folder, FNM_EXTMATCH) != 0)
            buffer_format(&kept, "%s%s", TAKE(separator, ":"), folder);
    return kept.data;
}

void launchers_leave_path(void)
{
    AUTO_FREE char *path = strstr(getenv("PATH") ?: "", LAUNCHERS_FOLDER) ? path_without_launchers() : NULL;
    if (path)
        setenv("PATH", *path ? path : DEFAULT_PATH, true);
}

static bool is_launcher(const char *program)
{
    AUTO_FREE char *real = program ? realpath(program, NULL) : NULL;
    /* By its last names, since ~/.config may be a link into a repository of dotfiles. */
    return real && fnmatch("*/agentguard/enabled/bin/*", real, 0) == 0;
}

char *launcher_find_agent(const char *agent)
{
    AUTO_FREE char *path = path_without_launchers();
    for (char *rest = path, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *program = *folder == '/' ? find_program(agent, folder, "/") : NULL;
        if (program && !is_launcher(program))
            return TAKE(program, NULL);
    }
    return NULL;
}

char *launcher_pass_by(char *command)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *program = find_program(command, getenv("PATH") ?: DEFAULT_PATH, here ?: "/");
    return is_launcher(program) ? launcher_find_agent(basename(command)) : command;
}

/* `buffer_add_quoted` may write $'...', which not every sh knows. */
static void add_word(struct buffer *out, const char *before, const char *word)
{
    buffer_format(out, "%s'", before);
    for (; *word; word++)
        buffer_format(out, *word == '\'' ? "'\\''" : "%c", *word);
    buffer_add_text(out, "'");
}

static void add_option(struct buffer *out, const char *name, const char *value)
{
    AUTO_FREE char *start = format_text(" --%s=", name);
    if (value)
        add_word(out, start, value);
}

static void add_options(struct buffer *out, const struct options *options)
{
    const struct policy_request *request = &options->request;
    vector_foreach (file, &request->files)
        add_option(out, "policy", *file);
    vector_foreach (profile, &request->profiles)
        add_option(out, "profile", *profile);
    vector_foreach (rule, &request->rules)
        add_option(out, flag_name(rule->kind), rule->text);
    add_option(out, "events", request->events);
    add_option(out, "backend", options->backend == BACKEND_ANY ? NULL : backend_name(options->backend));
    if (request->seconds)
        buffer_format(out, " --timeout=%" PRIu64 "s", request->seconds);
    buffer_format(out, "%s%s", request->audit ? " --audit" : "", options->quiet ? " --quiet" : "");
}

/* The agent is looked for at each start, since it may have updated itself, or nvm may have picked another. */
char *launcher_text(const char *agent, const struct options *options)
{
    struct buffer text = {0};
    buffer_format(&text, "#!/bin/sh\n# Runs %s guarded. `agentguard disable %s` removes this file.\n", agent,
                  agent);
    AUTO_FREE char *found = launcher_find_agent(agent), *self = read_link(AT_FDCWD, "/proc/self/exe");
    if (found) {
        AUTO_FREE char *folder = path_folder(found);
        buffer_add_text(&text, "# An editor's PATH may lack the folder that it was in.\n");
        add_word(&text, "case :$PATH: in *:", folder);
        add_word(&text, ":*) ;; *) export PATH=\"$PATH\":", folder);
        buffer_add_text(&text, " ;; esac\n");
    }
    add_word(&text, "exec ", self ?: "agentguard");
    buffer_add_text(&text, " run --enabled");
    add_options(&text, options);
    buffer_format(&text, " -- %s \"$@\"\n", agent);
    return text.data;
}
