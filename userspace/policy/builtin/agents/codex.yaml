# Codex
name: codex
files:
  create: ["${CODEX_HOME:-~/.codex}/tmp/arg0-linux", "${CODEX_HOME:-~/.codex}/shell_snapshots", $CACHE/tmp]
  # Its sandbox opens the second, to hide it, even if a session outside made it.
  list: ["${CODEX_HOME:-~/.codex}", /tmp/codex-daemon-$UID]
  read:
    - ${CODEX_HOME:-~/.codex}/{AGENTS.md,AGENTS.override.md,hooks.json,prompts,rules,skills,plugins,themes,*.config.toml}
    - ~/.agents
    - /etc/codex
  write:
    - ${CODEX_HOME:-~/.codex}/{auth.json,.auth-*,config.toml,.tmp??????,*.sqlite*,*.jsonl*}
    - ${CODEX_HOME:-~/.codex}/{sessions,archived_sessions,log,thread-writer-locks,installation_id,.sandbox_migration}
    - ${CODEX_HOME:-~/.codex}/{version.json,models_cache.json,tui-thread-reference-capabilities}
  # A session outside has its own helpers on its PATH, and runs its own snapshot before each command.
  temp: ["${CODEX_HOME:-~/.codex}/tmp/arg0-linux", "${CODEX_HOME:-~/.codex}/shell_snapshots"]
  chmod: ["${CODEX_HOME:-~/.codex}/tmp/arg0-linux"]
routine:
  - programs: [codex, $AGENT]
    ancestors: true
    read:
      - ${CODEX_HOME:-~/.codex}/{.env,.tmp,tmp,shell_snapshots,packages,app-server-control,app-server-daemon}
      - /{tmp/codex-daemon-$UID,run/user/$UID/bus,etc/machine-id}
    write:
      - ${CODEX_HOME:-~/.codex}/{.tmp,tmp,shell_snapshots,skills,plugins,packages,app-server-control,app-server-daemon}
      - /tmp/codex-daemon-$UID
    hosts: [ab.chatgpt.com, api.github.com, raw.githubusercontent.com, registry.npmjs.org]
network:
  api: [api.openai.com, chatgpt.com, auth.openai.com]
env:
  keep: [OPENAI_*, CODEX_*]
  set:
    # Its sandbox keeps a lock under a fixed name there.
    TMPDIR: $CACHE/tmp
    # Set but empty, this has it run its tools itself, and neither start its daemon nor use one outside.
    CODEX_EXEC_SERVER_URL: ""
---
name: credentials
files:
  except: [~/.codex/auth.json]
---
name: autorun
files:
  except: [~/.codex]
---
name: agent-settings
files:
  protect: ["${CODEX_HOME:-~/.codex}/{.env,hooks.json,rules,skills,plugins,packages}"]
  vet:
    codex-config: ["${CODEX_HOME:-~/.codex}/config.toml"]
