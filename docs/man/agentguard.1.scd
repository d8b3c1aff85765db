agentguard(1)

# NAME

agentguard - confine an AI coding agent to its workspace and its listed hosts

# SYNOPSIS

*agentguard run* [_options_] *--* _command_...

*agentguard* _command_ [_arguments_]

# DESCRIPTION

*agentguard* runs a command, and all that it starts, in a sandbox. The sandbox can change its workspace,
read the system's directories, and reach the hosts that its policy lists. It cannot read credentials,
plant git hooks or editor tasks, or act on processes outside. Each refusal is an event that names the
process, the target and the rule.

# COMMANDS

*run* [_options_] *--* _command_...
	Run a command in a new sandbox, with the same terminal, signals and exit status. With no daemon, this
	needs root. On a terminal, Ctrl-] opens a panel of held calls and denials: *a* allows the selected one for
	this run, *A* for this workspace always, *n* refuses, and Esc returns. Ctrl-] twice sends that key on.

*enable* _agent_... [_options_]
	Make the agent's plain command run guarded, with these options of *run*, in new bash, zsh and fish shells.
	It prints what it changed, and a path to give to editors.

*disable* _agent_...
	Take back what *enable* did.

*diff* [*--sandbox* _name_] [*--stat*] [*--original*] [_path_...]
	Show what the latest run in this workspace changed, as a patch that *git apply* takes.

*undo* [*--sandbox* _name_] [*--dry-run*] [*--force*] [*--original*] [_path_...]
	Put back what that run changed. A file that somebody else has changed since is left and named, unless
	*--force* is given. *--original* goes back past what others wrote during the run.
	*--list* lists the runs that can be undone, and *--redo* takes the last undo back.

*review* [*--accept* [*--force*] | *--discard*] [_path_...]
	Show the changes that are held back in this workspace, as a patch with control and invisible characters
	escaped. On a terminal, one key decides each file. *--accept* puts the held versions in place, and
	*--discard* throws them away; no path means all. *--accept* leaves a version that differs from the one
	that was shown. It also leaves a file that has changed outside, unless *--force* is given, which saves
	the outside version first.

*cache* [*--all*] [*--clear*]
	Show the space that this workspace's caches and temp files take, or with *--all* every workspace's.
	*--clear* removes them, unless a sandbox is running there.

*daemon* [*--backend* _name_]
	Supervise every sandbox on the machine, in the foreground.

*attach* [_options_] *--cgroup* _path_ | *--unit* _name_
	Confine a cgroup that is running already. This needs root.

*ps*
	List your sandboxes.

*stop* _name_
	End a sandbox with all its processes.

*reload* [_name_]
	Read the policies of running sandboxes again.

*allow* _name_ _rule_... [*--for* _time_]
	Add rules to a running sandbox. A rule is *--read*, *--write*, *--expose*, *--host*, *--socket* or
	*--deny* with its argument.

*revoke* _name_ [_rule_...]
	Take back what *allow* added, or all of it.

*tail* [_filters_] [*--interactive*]
	Show events as they happen. With *--interactive*, one key answers a held call.

*log* [_filters_] [*--summary*] [_file_...]
	Show stored events, or those in each file. *--summary* counts them by sandbox, rule and target.

*approve* [_name_ [_number_]] [*--once* | *--run* | *--always*]
	Let a held call go on: once, for the rest of the run, or in this workspace from now on. With no name,
	list the held calls.

*reject* [_name_ [_number_]]
	Refuse a held call.

*with* _secret_ *--* _command_...
	From inside a sandbox, run one permitted command with a credential that the agent never sees.

*why* [_options_] *read*|*write*|*connect*|*exec* _target_
	Give the verdict on an act, the rule that decides it, and the smallest fix. With *--hook*, answer a Claude Code
	hook whose input is on standard input.

*check* [_options_] [*--all*]
	Validate the policy, and show it with the risks that remain. *--all* includes the built-in rules.

*learn* [_options_] *--* _command_...
	Run a command and print the smallest policy under which it works.

*verify* [_options_]
	Make every wall fire, and every permitted thing succeed, against decoys.

*trust* [*--workspace* _folder_] [*--yes* | *--forget* | *--repository*]
	Show all that the workspace's policy file grants and runs, and accept it as it is now. On a terminal it asks first,
	unless *--yes* is given. *--forget* withdraws the trust. *--repository* accepts the repository round
	this folder as its workspace, where a start said that a sandbox could have made or removed a _.git_.

*doctor*
	Report what this machine can enforce, how to fix what it cannot, and which agents run guarded.

*help* [_command_]
	Show how to use a command.

# OPTIONS

A value follows its option as the next word, or after =. Options may follow operands, and *--* ends them. For *run*,
*learn* and *with*, the first operand ends them too. Only *tail* and *log* take an abbreviated option.

*--workspace* _folder_
	The folder that the command may change. The default is the top of the git work tree that the current
	folder belongs to, or else the current folder.

*--policy* _file_, *--profile* _name_
	Add a policy file, or a built-in profile. An agent's own profile is picked by the command's name.

*--read* _path_, *--write* _path_
	Allow reading, or reading and changing, a path and all beneath it. The patterns \*, ?, \*\* and {a,b}
	work.

*--deny* _path_
	Refuse a path, whatever allows it.

*--expose* _path_
	Lift a built-in deny or protection for exactly this path.

*--host* _host_[:_port_]
	Allow a name, \*._name_, or an address or network. With no port, 443 and 80.

*--socket* _path_
	Allow a unix socket that is served outside.

*--env* _name_
	Keep an environment variable. Those not on the pass list are dropped.

*--audit*
	Report instead of refusing. Credentials stay denied.

*--timeout* _time_
	End the sandbox after, say, 90s, 10m or 2h.

*--name* _name_
	Name the sandbox.

*--user* _user_
	Act as this user. This needs root. Under *sudo*(8), the default is the invoking user.

*--events* _file_
	Append the events to a file, as JSON Lines.

*--backend* *bpf-lsm*|*namespace*
	Choose how the walls are enforced.

*--quiet*
	Print no notices and no summary.

*--json*
	Report as JSON.

*--help*
	List the options that the command takes.

# FILTERS

*--sandbox* _name_
	A name, or a pattern.

*--kind* _kind_,...
	file, net, dns, socket, exec, process, sandbox, policy or lost.

*--verdict* _verdict_,...
	deny, would_deny, flag, ask or allow.

*--severity* _level_
	At least info, notice, warning or critical.

*--since* _when_
	An age such as 10m, or a time.

*--format* *text*|*json*|*ocsf*
	How to print each event.

# EXIT STATUS

*run* gives the command's status, or 124 after a timeout, 125 if the sandbox could not be made, 126 if the
command cannot be executed, and 127 if it was not found. *why* gives 0 if the act is allowed and 1 if not.
*review* gives 1 if a change that it was to decide was left.

# FILES

_/etc/agentguard/policy.yaml_
	The machine's policy. Nothing lifts its denies.

_~/.config/agentguard/policy.yaml_
	The user's policy.

_~/.config/agentguard/workspaces_
	A policy for each workspace, with what was allowed there for always.

_~/.config/agentguard/enabled_
	What *enable* writes.

_.agentguard.yaml_
	The workspace's policy. Until *trust* accepts it, only its restrictions apply.

_~/.local/state/agentguard/undo_
	The files that *undo* puts back, and those that wait for *review*.

_~/.local/state/agentguard/folders_
	Which folders had a repository when a run started.

_~/.cache/agentguard_
	Each workspace's caches.

_/etc/agentguard/daemon.yaml_
	The daemon's settings.

_/var/log/agentguard_
	Stored events. Members of the group *agentguard* may read every user's.

# EXAMPLES

Run Claude Code in the current folder, with the npm registry:

	agentguard run --host registry.npmjs.org -- claude

Find out why a file is closed:

	agentguard why read ~/.npmrc

# SEE ALSO

The policy language, the events and the threat model are in _/usr/share/doc/agentguard_.
