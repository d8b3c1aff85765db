# Claude Code
name: claude
state:
  folder: ${CLAUDE_CONFIG_DIR:-~/.claude}/sandboxes/${CACHE:slug}
  link:
    .:
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/{CLAUDE.md,keybindings.json,agents,commands,hooks,output-styles,plugins,skills,workflows}
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects
    rules: ["${CLAUDE_CONFIG_DIR:-~/.claude}/rules"]
  copy:
    .: ["${CLAUDE_CONFIG_DIR:-~}/.claude.json", "${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"]
    memory/projects/${WORKSPACE:dashed}/memory: ["${CLAUDE_CONFIG_DIR:-~/.claude}/projects/${WORKSPACE:dashed}/memory/*"]
agent:
  create_in_main_checkout: [.claude]
  note:
    $AGENTGUARD_STATE/rules/agentguard.md: []
  open_named_in:
    ${CLAUDE_CONFIG_DIR:-~/.claude}/CLAUDE.md: []
    ${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json: [statusLine, subagentStatusLine, fileSuggestion, hooks]
    ${CLAUDE_CONFIG_DIR:-~}/.claude.json: [mcpServers]
files:
  create:
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/shell-snapshots
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/agents
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/commands
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/skills
    - ${XDG_CONFIG_HOME:-~/.config}/git
  list: ["${CLAUDE_CONFIG_DIR:-~/.claude}", $GIT_COMMON/../.claude]
  read:
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{CLAUDE.md,keybindings.json,agents,commands,hooks,output-styles,plugins,rules,skills,workflows}
    # In a linked work tree it also follows the main checkout.
    - $GIT_COMMON/../.claude/{settings.json,agents,commands,hooks,output-styles,rules,skills,workflows}
    - /etc/{claude-code,machine-id}
  write:
    - $AGENTGUARD_STATE
    # Its logins, and the locks under which every session renews them.
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{.credentials.json*,.device-keys.json*,.storage-write.lock*,.*_refresh.lock*,mcp-refresh-*}
    - ${CLAUDE_CONFIG_DIR:-~/.claude}.lock
    # New content in these is held back.
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{agents,commands,output-styles,skills,workflows}
    - $GIT_COMMON/../.claude/settings.local.json{,.tmp.*}
    # This project's transcripts.
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects/{${WORKSPACE:dashed},${WORKSPACE:dashed}--claude-worktrees-*,${PWD:dashed}}
    # From here on: for a session that was attached, and so has no folder of its own.
    - ${CLAUDE_CONFIG_DIR:-~}/.claude.json{,.lock,.tmp.*}
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{settings.json*,debug}
  # A session outside runs its own snapshot before each command, so each has only what it made.
  temp: ["${CLAUDE_CONFIG_DIR:-~/.claude}/shell-snapshots"]
routine:
  - programs: [$AGENT, "expected:claude*"]
    ancestors: true
    read:
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/{projects,sessions,shell-snapshots,file-history,plans,backups,cache,ide,session-env,rm-guard,telemetry}
      - ~/.{profile,bashrc,bash_profile,bash_login,zshrc,zshenv,zprofile}
      - /proc/*/{stat,status,cmdline,comm,cgroup}
    write:
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/{backups,cache,plugins,rm-guard,session-env,sessions,statsig,telemetry,.last-cleanup,.deep-link-register-failed}
      - /proc/*/coredump_filter
      - ~/.local/share/applications
      # The logs of its MCP servers, if it was attached.
      - ${XDG_CACHE_HOME:-~/.cache}/claude-cli-nodejs
      # It would have git ignore its local settings everywhere.
      - ${XDG_CONFIG_HOME:-~/.config}/git/ignore
    hosts: [downloads.claude.ai, raw.githubusercontent.com, "*.datadoghq.com"]
network:
  api: [api.anthropic.com, claude.ai, claude.com, platform.claude.com]
env:
  keep: [ANTHROPIC_*, CLAUDE_*, DISABLE_*, BASH_*_TIMEOUT_MS, MCP_*, MAX_*_TOKENS]
  set:
    DISABLE_AUTOUPDATER: "1"
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
---
# Firm, so that a policy which keeps one of these does not send it back to the user's own folder.
name: claude
firm: true
env:
  set:
    CLAUDE_CONFIG_DIR: $AGENTGUARD_STATE
    CLAUDE_CODE_REMOTE_MEMORY_DIR: $AGENTGUARD_STATE/memory
    # A refresh token works once, so there is one copy for all sessions.
    CLAUDE_SECURESTORAGE_CONFIG_DIR: ${CLAUDE_CONFIG_DIR:-~/.claude}
---
name: credentials
files:
  except: ["${CLAUDE_CONFIG_DIR:-~/.claude}/.{credentials,device-keys}.json", "${CLAUDE_CONFIG_DIR:-~}/.claude.json", $AGENTGUARD_STATE]
---
name: autorun
files:
  except: [~/.claude/settings.json]
---
name: agent-skills
files:
  review_for:
    Claude Code: ["${CLAUDE_CONFIG_DIR:-~/.claude}/{agents,commands,output-styles,skills,workflows}"]
---
name: agent-settings
files:
  protect:
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{hooks,plugins}
    # Every later session in this project takes its memory as instructions.
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects/*/memory
  vet:
    claude-state: ["${CLAUDE_CONFIG_DIR:-~}/.claude.json"]
    claude-settings: ["${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"]
