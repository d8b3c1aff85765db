/* The profile that a command gets by its name. The client finds an agent under another. */
#include "lib/policy/agent_programs.h"
#include "lib/policy/read/loader.h"

const struct builtin *agent_of_command(const struct loader *loader)
{
    const char *agent = loader->request->command ? agent_of_name(loader->request->command) : NULL;
    return agent ? builtin_find(agent) : NULL;
}
