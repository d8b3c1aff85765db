# GitHub Copilot CLI
name: copilot
state:
  folder: ${COPILOT_HOME:-~/.copilot}/sandboxes/${CACHE:slug}
  link:
    .: ["${COPILOT_HOME:-~/.copilot}/{agents,extensions,hooks,installed-plugins,instructions,skills,mcp-oauth-config}"]
  # The first holds its login beside trusted folders and hooks, so the user's own is never written.
  copy:
    .: ["${COPILOT_HOME:-~/.copilot}/{config,settings,mcp-config,lsp-config,permissions-config}.json"]
agent:
  note:
    $AGENTGUARD_STATE/copilot-instructions.md: ["${COPILOT_HOME:-~/.copilot}/copilot-instructions.md"]
  open_named_in:
    ${COPILOT_HOME:-~/.copilot}/settings.json: [statusLine, hooks]
    ${COPILOT_HOME:-~/.copilot}/mcp-config.json: [mcpServers]
files:
  create:
    - ${COPILOT_HOME:-~/.copilot}/agents
    - ${COPILOT_HOME:-~/.copilot}/skills
    - ${COPILOT_HOME:-~/.copilot}/mcp-oauth-config
    - $CACHE.agents/copilot/node_modules
  read:
    - ${COPILOT_HOME:-~/.copilot}/{config,settings,mcp-config,lsp-config,permissions-config}.json
    - ${COPILOT_HOME:-~/.copilot}/{copilot-instructions.md,extensions,hooks,installed-plugins,instructions}
    - ~/.agents
    - /etc/{github-copilot,machine-id}
  write:
    - $AGENTGUARD_STATE
    - $CACHE.agents/copilot/node_modules
    # New content in these is held back.
    - ${COPILOT_HOME:-~/.copilot}/{agents,skills}
    - ~/.agents/skills
    - ${COPILOT_HOME:-~/.copilot}/mcp-oauth-config
exec:
  expect: [$CACHE.agents/copilot/node_modules]
routine:
  - programs: [copilot, $AGENT, "expected:copilot"]
    ancestors: true
    read: [/proc/*/stat]
network:
  # It checks the login and the subscription at the last.
  api: ["*.githubcopilot.com", api.github.com]
env:
  keep: [COPILOT_*, GH_HOST]
  set:
    COPILOT_AUTO_UPDATE: "false"
---
# Firm, so that a policy which keeps one of these does not send it back to the user's own folder.
name: copilot
firm: true
env:
  set:
    COPILOT_HOME: $AGENTGUARD_STATE
    # It unpacks its code there and runs it, so no other sandbox may write there.
    COPILOT_PKG_CACHE_HOME: $CACHE.agents/copilot/node_modules
---
name: credentials
files:
  except: ["${COPILOT_HOME:-~/.copilot}/{config.json,mcp-oauth-config}", $AGENTGUARD_STATE]
---
name: agent-skills
files:
  review_for:
    Copilot: ["${COPILOT_HOME:-~/.copilot}/{agents,skills}"]
---
name: agent-settings
files:
  protect:
    - ${COPILOT_HOME:-~/.copilot}/{config,settings,mcp-config,lsp-config,permissions-config}.json
    - ${COPILOT_HOME:-~/.copilot}/{extensions,hooks,installed-plugins,pkg}
