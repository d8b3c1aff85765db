/*
 * Every command, for dispatch, help and completion. A row is the name, then the rest of a `struct command`.
 * The command itself is the function command_NAME, in commands/NAME.c or beside its opposite. Whoever
 * includes this defines COMMAND.
 */

#define RULE_OPTIONS "read write deny expose host socket"
#define POLICY_OPTIONS "workspace policy profile " RULE_OPTIONS " audit timeout name user backend quiet"
#define AGENT_NAMES "aider claude codex copilot gemini opencode pi qwen"
#define FILTER_OPTIONS "sandbox kind verdict severity since format json"

COMMAND(run, "[OPTIONS] -- COMMAND...", "Run a command in a new sandbox", POLICY_OPTIONS " env events json",
        .unlisted = "enabled", .least = 1, .most = ANY, .runs_command = true,
        .failure_status = EXIT_OWN_FAILURE,
        .advice = "give a command, as in: agentguard run -- claude ('agentguard help run' lists the options)")
COMMAND(enable, "AGENT... [OPTIONS]", "Make an agent's plain command run guarded in new shells",
        "policy profile " RULE_OPTIONS " env audit timeout events backend quiet user json", .least = 1,
        .most = ANY, .choices = AGENT_NAMES)
COMMAND(disable, "AGENT...", "Take back what enable did", "user json", .least = 1, .most = ANY,
        .choices = AGENT_NAMES)
COMMAND(diff, "[--sandbox NAME] [--stat] [PATH...]", "Show what a run changed",
        "sandbox stat original workspace user json", .most = ANY)
COMMAND(undo, "[--sandbox NAME] [--dry-run] [--force] [PATH...] | --list | --redo",
        "Put back what a run changed", "sandbox dry-run force original list redo workspace user json",
        .most = ANY)
COMMAND(review, "[--accept [--force] | --discard] [PATH...]",
        "Show the changes that are held back, and decide them", "accept discard force workspace user json",
        .most = ANY, .choices = HELD_PATHS)
COMMAND(cache, "[--all] [--clear]", "Show or free the space that caches and temp files take",
        "all clear workspace user json")
COMMAND(daemon, "[--backend NAME]", "Supervise every sandbox on the machine", "backend")
COMMAND(attach, "[OPTIONS] --cgroup PATH | --unit NAME", "Confine a cgroup that is running already",
        "cgroup unit " POLICY_OPTIONS)
COMMAND(ps, "[--json]", "List your sandboxes", "json")
COMMAND(stop, "NAME", "End a sandbox with all its processes", "", .least = 1, .most = 1, .choices = SANDBOXES)
COMMAND(reload, "[NAME]", "Read the policies of running sandboxes again", "quiet", .most = 1,
        .choices = SANDBOXES)
COMMAND(allow, "NAME --read|--write|--expose|--host|--socket|--deny X... [--for TIME]",
        "Add rules to a running sandbox", RULE_OPTIONS " for", .least = 1, .most = 1, .choices = SANDBOXES)
COMMAND(revoke, "NAME [--read|--write|--expose|--host|--socket|--deny X...]",
        "Take back what allow added, or all of it", RULE_OPTIONS, .least = 1, .most = 1, .choices = SANDBOXES)
COMMAND(tail, "[FILTERS] [--interactive]", "Show events as they happen", FILTER_OPTIONS " interactive",
        .most = ANY, .abbreviations = true)
COMMAND(log, "[FILTERS] [--summary] [FILE...]", "Show stored events, or those in each FILE",
        FILTER_OPTIONS " summary", .most = ANY, .abbreviations = true)
COMMAND(approve, "[NAME [NUMBER]] [--run | --always]", "Let a held call go on, or list them",
        "once run always json", .most = 2, .choices = SANDBOXES)
COMMAND(reject, "[NAME [NUMBER]]", "Refuse a held call, or list them", "json", .most = 2,
        .choices = SANDBOXES)
COMMAND(with, "SECRET -- COMMAND...", "From inside, run a command with a secret that stays hidden", "",
        .least = 2, .most = ANY, .runs_command = true, .failure_status = EXIT_OWN_FAILURE)
COMMAND(why, "[OPTIONS] read|write|connect|exec TARGET", "Give the verdict on an act, its rule and the fix",
        POLICY_OPTIONS " env events json hook", .most = ANY, .choices = "read write connect exec",
        .failure_status = EXIT_USAGE)
COMMAND(check, "[OPTIONS] [--all]", "Validate the policy, and show it with the risks that remain",
        POLICY_OPTIONS " env events json all",
        .advice = "check takes only options; name a file with --policy, or an agent with --profile")
COMMAND(learn, "[OPTIONS] -- COMMAND...", "Run a trusted command, and print the policy that it needs",
        POLICY_OPTIONS " env json", .unlisted = "events", .least = 1, .most = ANY, .runs_command = true,
        .failure_status = EXIT_OWN_FAILURE,
        .advice = "give a command, as in: agentguard learn -- make test > policy.yaml")
COMMAND(verify, "[OPTIONS]", "Try each wall against decoys, and run the policy's tests",
        POLICY_OPTIONS " env json", .unlisted = "inside", .failure_status = EXIT_USAGE,
        .advice = "verify takes no command; name an agent with --profile")
COMMAND(trust, "[--workspace DIR] [--yes | --forget | --repository]",
        "Show what the workspace's policy file grants, and accept it",
        "workspace user yes forget repository json quiet")
COMMAND(doctor, "[--json]", "Try what this machine can enforce, and list the agents that are guarded", "json")
COMMAND(help, "[COMMAND]", "Show how to use a command", "", .most = ANY, .choices = COMMAND_NAMES)
