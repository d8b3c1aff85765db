# Codex
name: codex
state:
  folder: ${CODEX_HOME:-~/.codex}/sandboxes/${CACHE:slug}
  link:
    .:
      - ${CODEX_HOME:-~/.codex}/{AGENTS.md,hooks.json,prompts,skills,plugins,themes}
      - ${CODEX_HOME:-~/.codex}/{auth.json,auth.lock,mcp-oauth-locks}
  # It saves its MCP logins in place, and not through a symbolic link.
  hard_link:
    .: ["${CODEX_HOME:-~/.codex}/.credentials.json"]
  copy:
    .: ["${CODEX_HOME:-~/.codex}/{config.toml,*.config.toml}"]
    rules: ["${CODEX_HOME:-~/.codex}/rules/*"]
agent:
  # All sessions must count the users of its placeholders in one folder there. Most tools take the workspace's from TMP.
  unchanged: [TMPDIR]
  note:
    $AGENTGUARD_STATE/AGENTS.override.md: ["${CODEX_HOME:-~/.codex}/AGENTS.override.md", "${CODEX_HOME:-~/.codex}/AGENTS.md"]
  open_named_in:
    ${CODEX_HOME:-~/.codex}/config.toml: [notify, hooks, mcp_servers]
    ${CODEX_HOME:-~/.codex}/hooks.json: [hooks]
files:
  create: ["${CODEX_HOME:-~/.codex}/mcp-oauth-locks"]
  # Its sandbox opens the second, to hide it, even if a session outside made it.
  list: ["${CODEX_HOME:-~/.codex}", /tmp/codex-daemon-$UID]
  read:
    - ${CODEX_HOME:-~/.codex}/{AGENTS.md,AGENTS.override.md,hooks.json,prompts,rules,skills,plugins,themes,*.config.toml}
    - ~/.agents
    - /etc/codex
  write:
    - $AGENTGUARD_STATE
    # New content in these is held back.
    - ${CODEX_HOME:-~/.codex}/{prompts,skills}
    - ~/.agents/skills
    # Its logins, and the locks under which every session renews them.
    - ${CODEX_HOME:-~/.codex}/{auth.json,.auth-*,.credentials.json,auth.lock,auth.json.lock,mcp-oauth-locks}
    # Its sandbox makes these folders for each command. All sessions count their users in the first, and the last removes them.
    - ${TMPDIR:-/tmp}/codex-bwrap-synthetic-mount-targets-$UID
    - /tmp/.{git,codex,agents,aws}
    - $TMPDIR/.{git,codex,agents,aws}
    # From here on: for a session that was attached, and so has no folder of its own.
    - ${CODEX_HOME:-~/.codex}/{config.toml,.tmp??????,log,installation_id,.sandbox_migration,version.json}
  # A session outside has its own helpers on its PATH, and runs its own snapshot before each command.
  temp: ["${CODEX_HOME:-~/.codex}/tmp/arg0-linux", "${CODEX_HOME:-~/.codex}/shell_snapshots"]
  chmod: ["${CODEX_HOME:-~/.codex}/tmp/arg0-linux"]
routine:
  - programs: [codex, $AGENT, "expected:codex"]
    ancestors: true
    read:
      - ${CODEX_HOME:-~/.codex}/{.env,.tmp,tmp,shell_snapshots,packages,app-server-control,app-server-daemon}
      - /{tmp/codex-daemon-$UID,run/user/$UID/bus,etc/machine-id}
    write:
      - ${CODEX_HOME:-~/.codex}/{.tmp,tmp,shell_snapshots,skills,plugins,packages,app-server-control,app-server-daemon}
      - $AGENTGUARD_STATE/.tmp/plugins*
      - /tmp/codex-daemon-$UID
    hosts: [ab.chatgpt.com, api.github.com, raw.githubusercontent.com, registry.npmjs.org]
network:
  api: [api.openai.com, chatgpt.com, auth.openai.com]
env:
  keep: [OPENAI_*, CODEX_*]
  set:
    # Set but empty, this has it run its tools itself, and neither start its daemon nor use one outside.
    CODEX_EXEC_SERVER_URL: ""
---
# Firm, so that a policy which keeps one of these does not send it back to the user's own folder.
name: codex
firm: true
env:
  set:
    CODEX_HOME: $AGENTGUARD_STATE
    CODEX_SQLITE_HOME: $AGENTGUARD_STATE
---
name: credentials
files:
  except: ["${CODEX_HOME:-~/.codex}/{auth.json,.credentials.json}", $AGENTGUARD_STATE]
---
name: autorun
files:
  except: [~/.codex/*]
---
name: agent-skills
files:
  review_for:
    Codex: ["${CODEX_HOME:-~/.codex}/{prompts,skills}"]
---
name: agent-settings
files:
  protect:
    - ${CODEX_HOME:-~/.codex}/{.env,hooks.json,rules,skills/.system,plugins,packages}
    # With its lock, it would have git fetch a catalogue from GitHub, which could not be told from the user's own git.
    - $AGENTGUARD_STATE/.tmp/plugins*
  vet:
    codex-config: ["${CODEX_HOME:-~/.codex}/config.toml"]
---
name: codex-placeholders
files:
  deny: ["/tmp/.{git,codex,agents,aws}/*", "$TMPDIR/.{git,codex,agents,aws}/*"]
  except: [$WORKSPACE/**]
  # A session outside would write through a link.
  no_link: ["${TMPDIR:-/tmp}/codex-bwrap-synthetic-mount-targets-$UID/**"]
