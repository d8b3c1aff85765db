/* Which agent a command starts, and where its code lies. */
#include "lib/policy/read/loader.h"

const struct builtin *agent_of_command(const struct loader *loader)
{
    const char *command = loader->request->command;
    const struct builtin *agent = command ? builtin_find(basename(command)) : NULL;
    return agent && agent->class == BUILTIN_AGENTS ? agent : NULL;
}

/* An agent from npm needs the packages beside it. Any other is one file. */
void imply_install_rules(struct loader *loader, const char *agent)
{
    const struct policy_request *request = loader->request;
    const char *workspace = loader->places.workspace;
    const char *command =
        request->command && !strcmp(basename(request->command), agent) ? request->command : agent;
    AUTO_FREE char *found =
        find_program(command, loader->policy->search_path, request->directory ?: workspace);
    AUTO_FREE char *program = found ? realpath(found, NULL) : NULL;
    snprintf(loader->agent_program, sizeof loader->agent_program, "%s", program ? basename(program) : agent);
    struct stat status;
    if (!program || stat(program, &status) < 0 || !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return;

    /* A link in the workspace may have been planted. */
    *strrchr(found, '/') = '\0';
    AUTO_FREE char *folder = realpath(found, NULL);
    if (!folder || path_within(found, workspace) || path_within(folder, workspace) ||
        path_within(program, workspace) || path_within(program, "/usr"))
        return;

    char *packages = strstr(program, "/node_modules/");
    if (packages)
        packages[strlen("/node_modules")] = '\0';
    add_path_rule(loader, FILES_READ, program, "builtin:agent");
    add_path_rule(loader, EXEC_SYSTEM, program, "builtin:agent");
    /* Gemini CLI looks at the project that it was installed in. */
    if (packages && packages > program) {
        *packages = '\0';
        add_path_rule(loader, FILES_LIST, program, "builtin:agent");
        AUTO_FREE char *manifest = path_from(program, "package.json");
        add_path_rule(loader, FILES_READ, manifest, "builtin:agent");
    }
}
