# Claude Code
name: claude
files:
  create:
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/sessions
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/shell-snapshots
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/file-history
    - $CACHE/tmp
    # It would make this one by a hard link, which no vetted file may have.
    - ${CLAUDE_CONFIG_DIR:-~}/.claude.json
  list: ["${CLAUDE_CONFIG_DIR:-~/.claude}"]
  read:
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{CLAUDE.md,keybindings.json,agents,commands,hooks,output-styles,plugins,rules,skills,workflows}
    - /etc/{claude-code,machine-id}
  write:
    - ${CLAUDE_CONFIG_DIR:-~}/.claude.json{,.lock,.tmp.*}
    - ${CLAUDE_CONFIG_DIR:-~/.claude}.lock
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{.credentials.json*,.device-keys.json*,.oauth_refresh.lock,history.jsonl*,settings.json*}
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects/{${WORKSPACE:dashed},${PWD:dashed}}
    - ${CLAUDE_CONFIG_DIR:-~/.claude}/{debug,plans,tasks,todos,paste-cache}
  # A session outside runs its own snapshot before each command, so each has only what it made.
  temp: ["${CLAUDE_CONFIG_DIR:-~/.claude}/sessions", "${CLAUDE_CONFIG_DIR:-~/.claude}/shell-snapshots", "${CLAUDE_CONFIG_DIR:-~/.claude}/file-history"]
routine:
  - programs: [$AGENT]
    ancestors: true
    read:
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/{projects,sessions,shell-snapshots,file-history,backups,cache,ide,session-env,rm-guard,telemetry}
      - ~/.{profile,bashrc,bash_profile,bash_login,zshrc,zshenv,zprofile}
      - /proc/*/{stat,status,cmdline,comm,cgroup}
    write:
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/{backups,cache,plugins,rm-guard,session-env,sessions,statsig,telemetry,.last-cleanup,.deep-link-register-failed}
      - /proc/*/coredump_filter
      - ~/.local/share/applications
    hosts: [downloads.claude.ai, raw.githubusercontent.com, "*.datadoghq.com"]
network:
  api: [api.anthropic.com, claude.ai, claude.com, platform.claude.com]
env:
  keep: [ANTHROPIC_*, CLAUDE_*, DISABLE_*, BASH_*_TIMEOUT_MS, MCP_*, MAX_*_TOKENS]
  set:
    # Sessions outside use /tmp/claude-UID.
    CLAUDE_CODE_TMPDIR: $CACHE/tmp
    DISABLE_AUTOUPDATER: "1"
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
---
name: credentials
files:
  except: ["~/.claude/.{credentials,device-keys}.json", ~/.claude.json]
---
name: autorun
files:
  except: [~/.claude/settings.json, $WORKSPACE/.claude/settings.local.json]
---
name: agent-settings
files:
  vet:
    claude-state: ["${CLAUDE_CONFIG_DIR:-~}/.claude.json"]
    claude-settings: ["${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"]
    claude-local-settings: [$WORKSPACE/.claude/settings.local.json]
