
#include "client/commands.h"
#include "client/connection.h"
#include "client/events/listing.h"
#include "client/options.h"

#define VERSION "0.1.0"

struct command {
    const char *name;
    int (*function)(int argc, char **argv);
    const char *arguments;
    const char *purpose;
    const char *options; /* a line for each, or NULL */
};

static int command_help(int argc, char **argv);

static const struct command commands[] = {
    {"run", command_run, "[OPTIONS] -- COMMAND...", "Run a command in a new sandbox", OPTIONS_HELP},
    {"daemon", command_daemon, "[--backend NAME]", "Supervise every sandbox on the machine", NULL},
    {"attach", command_attach, "[OPTIONS] --cgroup PATH | --unit NAME",
     "Confine a cgroup that is running already", OPTIONS_HELP},
    {"ps", command_ps, "[--json]", "List your sandboxes", NULL},
    {"stop", command_stop, "NAME", "End a sandbox with all its processes", NULL},
    {"reload", command_reload, "[NAME]", "Read the policies of running sandboxes again", NULL},
    {"allow", command_allow, "NAME --read|--write|--expose|--host|--socket|--deny X... [--for TIME]",
     "Add rules to a running sandbox", NULL},
    {"revoke", command_revoke, "NAME [--read|--write|--expose|--host|--socket|--deny X...]",
     "Take back what allow added, or all of it", NULL},
    {"tail", command_tail, "[FILTERS] [--interactive]", "Show events as they happen",
     LISTING_HELP "  --interactive      answer held calls with one key\n"},
    {"log", command_log, "[FILTERS] [--summary] [FILE...]", "Show stored events, or those in each FILE",
     LISTING_HELP "  --summary          counts by sandbox, rule and target\n"},
    {"approve", command_approve, "[NAME [NUMBER]] [--run | --always]", "Let a held call go on, or list them",
     "  --run              and the same call for the rest of the run\n"
     "  --always           and the same call in this workspace from now on\n"},
    {"reject", command_reject, "[NAME [NUMBER]]", "Refuse a held call, or list them", NULL},
    {"with", command_with, "SECRET -- COMMAND...",
     "From inside, run a command with a secret that stays hidden", NULL},
    {"why", command_why, "[OPTIONS] read|write|connect|exec TARGET",
     "Give the verdict on an act, its rule and the fix", OPTIONS_HELP},
    {"check", command_check, "[OPTIONS] [--all]",
     "Validate the policy, and show it with the risks that remain", OPTIONS_HELP},
    {"learn", command_learn, "[OPTIONS] -- COMMAND...",
     "Run a trusted command, and print the policy that it needs", OPTIONS_HELP},
    {"verify", command_verify, "[OPTIONS]", "Try each wall against decoys, and run the policy's tests",
     OPTIONS_HELP},
    {"trust", command_trust, "[--workspace DIR] [--yes | --forget]",
     "Show what the workspace's policy file grants, and accept it", NULL},
    {"doctor", command_doctor, "[--json]", "Try what this machine can enforce, and print the fix", NULL},
    {"help", command_help, "[COMMAND]", "Show how to use a command", NULL},
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    complain("there is no command '%s'; 'agentguard help' lists them", name);
    return NULL;
}

static int list_commands(FILE *stream)
{
    fputs("Usage: agentguard COMMAND [ARGUMENTS]\n\n"
          "Confines an AI coding agent to its workspace and its listed hosts.\n\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].purpose);
    return stream == stdout ? EXIT_SUCCESS : EXIT_USAGE;
}

static int describe(const struct command *command)
{
    printf("Usage: agentguard %s %s\n\n%s.\n", command->name, command->arguments, command->purpose);
    if (command->options)
        printf("\n%s", command->options);
    return EXIT_SUCCESS;
}

static int command_help(int argc, char **argv)
{
    if (argc < 2)
        return list_commands(stdout);
    const struct command *command = find_command(argv[1]);
    return command ? describe(command) : EXIT_USAGE;
}

static bool asks_for_help(const char *argument)
{
    return argument && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 1)
        return list_commands(stderr);
    if (asks_for_help(argv[0]))
        return list_commands(stdout);
    if (strcmp(argv[0], "--version") == 0)
        return puts("agentguard " VERSION) < 0;
    const struct command *command = find_command(argv[0]);
    if (!command)
        return EXIT_USAGE;
    return asks_for_help(argv[1]) ? describe(command) : command->function(argc, argv);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc - 1, argv + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write to standard output: %s", strerror(errno));
    return status ? status : EXIT_FAILURE;
}
