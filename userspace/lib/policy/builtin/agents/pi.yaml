# pi
name: pi
state:
  folder: ${PI_CODING_AGENT_DIR:-~/.pi/agent}/sandboxes/${CACHE:slug}
  link:
    .:
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{SYSTEM.md,APPEND_SYSTEM.md,keybindings.json,models.json,bin,extensions,git,npm,prompts,skills,themes}
      # It saves these in place, and locks the real file.
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{auth.json,mcp-auth.json}
  copy:
    .: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/{settings.json,trust.json,mcp.json,models-store.json}"]
agent:
  note:
    $AGENTGUARD_STATE/AGENTS.override.md:
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/AGENTS.override.md
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/AGENTS.md
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/AGENTS.MD
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/CLAUDE.md
      - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/CLAUDE.MD
  open_named_in:
    ${PI_CODING_AGENT_DIR:-~/.pi/agent}/settings.json: [extensions]
    ${PI_CODING_AGENT_DIR:-~/.pi/agent}/mcp.json: [mcpServers]
files:
  create: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/prompts", "${PI_CODING_AGENT_DIR:-~/.pi/agent}/skills"]
  read:
    - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{AGENTS.override.md,AGENTS.md,AGENTS.MD,CLAUDE.md,CLAUDE.MD,SYSTEM.md,APPEND_SYSTEM.md}
    - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{settings.json,trust.json,mcp.json,models.json,models-store.json,keybindings.json}
    - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{bin,extensions,git,npm,themes}
    - ~/.agents
  write:
    - $AGENTGUARD_STATE
    # New content in these is held back.
    - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{prompts,skills}
    - ~/.agents/skills
    - ${PI_CODING_AGENT_DIR:-~/.pi/agent}/{auth.json,mcp-auth.json}{,.lock}
exec:
  system: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/bin"]
network:
  api: [api.anthropic.com, platform.claude.com, api.openai.com, chatgpt.com, auth.openai.com, generativelanguage.googleapis.com]
env:
  keep: [PI_*, ANTHROPIC_API_KEY, ANTHROPIC_OAUTH_TOKEN, OPENAI_API_KEY, GEMINI_API_KEY]
  set:
    # No check for a new release, and no download of tools.
    PI_OFFLINE: "1"
---
# Firm, so that a policy which keeps one of these does not send it back to the user's own folder.
name: pi
firm: true
env:
  set:
    PI_CODING_AGENT_DIR: $AGENTGUARD_STATE
    PI_CODING_AGENT_SESSION_DIR: $AGENTGUARD_STATE/sessions
---
name: credentials
files:
  except: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/{auth,mcp-auth,models}.json", $AGENTGUARD_STATE]
---
name: agent-skills
files:
  review_for:
    pi: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/{prompts,skills}"]
---
name: agent-settings
files:
  protect: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/{settings.json,trust.json,mcp.json,models.json,bin,extensions,git,npm}"]
  vet:
    pi-logins: ["${PI_CODING_AGENT_DIR:-~/.pi/agent}/auth.json"]
---
name: autorun
files:
  except: [~/.pi/*]
