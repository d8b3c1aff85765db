# opencode
name: opencode
agent:
  note:
    $CACHE/opencode-note.md: []
  # It adds up the instructions of all its settings. Either variable will do, and the user may have set one.
  unless_set:
    OPENCODE_CONFIG: $CACHE/opencode-note.json
    OPENCODE_CONFIG_CONTENT: '{"instructions": ["$CACHE/opencode-note.md"]}'
  open_named_in:
    ${XDG_CONFIG_HOME:-~/.config}/opencode/opencode.json: [mcp]
files:
  put:
    $CACHE/opencode-note.json: '{"\$schema": "https://opencode.ai/config.json", "instructions": ["$CACHE/opencode-note.md"]}'
  create: ["${XDG_CONFIG_HOME:-~/.config}/opencode", "${XDG_DATA_HOME:-~/.local/share}/opencode/repos", "${XDG_STATE_HOME:-~/.local/state}/opencode"]
  list: ["${XDG_DATA_HOME:-~/.local/share}/opencode", "${XDG_STATE_HOME:-~/.local/state}/opencode"]
  read: ["${XDG_CONFIG_HOME:-~/.config}/opencode", "${XDG_DATA_HOME:-~/.local/share}/opentui", ~/.opencode, ~/.agents, "~/.claude/{CLAUDE.md,skills}", /etc/opencode]
  write:
    # New content in these is held back.
    - ${XDG_CONFIG_HOME:-~/.config}/opencode/{agent,command,skill}{,s}
    - ${XDG_DATA_HOME:-~/.local/share}/opencode/{auth.json,mcp-auth.json*,log,snapshot,storage,tool-output}
    - ${XDG_STATE_HOME:-~/.local/state}/opencode/{locks,kv.json*,model.json*,session.json*,frecency.jsonl*,prompt-*,plugin-meta.json*}
routine:
  - programs: [$AGENT, opencode, .opencode, "expected:opencode*"]
    ancestors: true
    read: [/etc/machine-id]
    write:
      # It adds "$schema" to its settings, and installs its plugin library beside them.
      - ${XDG_CONFIG_HOME:-~/.config}/opencode/{opencode.json,opencode.jsonc,.gitignore,package.json,node_modules}
      # Grammars for highlighting, which a session outside would load.
      - ${XDG_DATA_HOME:-~/.local/share}/opentui
    hosts: [registry.npmjs.org, api.github.com, models.dev]
network:
  api: [api.anthropic.com, api.openai.com, chatgpt.com, auth.openai.com, generativelanguage.googleapis.com, opencode.ai, models.opencode.ai]
env:
  keep: [OPENCODE_*, ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, OPENAI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY]
  set:
    # An account in its database can name a server whose settings, plugins included, every session then loads.
    OPENCODE_DB: $CACHE/opencode.db
    OPENCODE_DISABLE_AUTOUPDATE: "1"
---
name: credentials
files:
  except: ["~/.local/share/opencode/{auth,mcp-auth}.json"]
---
name: start-up-files
files:
  except: ["${XDG_CONFIG_HOME:-~/.config}/opencode/{agent,command,skill}{,s}"]
---
name: agent-skills
files:
  review_for:
    opencode: ["${XDG_CONFIG_HOME:-~/.config}/opencode/{agent,command,skill}{,s}"]
---
name: agent-settings
files:
  protect:
    # Each snapshot is a git repository, which a session outside uses too.
    - ${XDG_DATA_HOME:-~/.local/share}/opencode/snapshot/*/*/{hooks/*,commondir}
    - /tmp/.bun-*
  except: ["${XDG_DATA_HOME:-~/.local/share}/opencode/snapshot/*/*/hooks/*.sample"]
  vet:
    opencode-logins: ["${XDG_DATA_HOME:-~/.local/share}/opencode/auth.json"]
    opencode-snapshot: ["${XDG_DATA_HOME:-~/.local/share}/opencode/snapshot/*/*/{config,config.worktree}"]
