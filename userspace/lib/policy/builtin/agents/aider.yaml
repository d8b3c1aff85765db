# Aider. Drawn from its source: no test runs it.
name: aider
agent:
  note:
    $CACHE/aider-note.md: []
  # Commands that it runs at its start. AIDER_READ would replace the files that the user's settings have it read.
  unless_set:
    AIDER_LOAD: $CACHE/aider-commands
files:
  put:
    $CACHE/aider-commands: "/read-only \"$CACHE/aider-note.md\"\n"
  create: [~/.aider/caches]
  read: ["~/.aider.{conf.yml,model.settings.yml,model.metadata.json}", "~/.aider/{oauth-keys.env,analytics.json,caches}"]
  # The releases that have started once.
  write: [~/.aider/installs.json]
routine:
  - programs: [python3*, "expected:python3*"]
    write: ["~/.aider/{analytics.json,caches}", "$WORKSPACE/.aider.tags.cache.v{3,4,5}"]
    # The list of models' prices and sizes, of which it has a copy.
    hosts: [raw.githubusercontent.com, us.i.posthog.com]
network:
  api: [api.anthropic.com, api.openai.com, generativelanguage.googleapis.com, api.deepseek.com, openrouter.ai]
env:
  keep: [AIDER_*, ANTHROPIC_API_KEY, OPENAI_API_KEY, OPENAI_API_BASE, GEMINI_API_KEY, DEEPSEEK_API_KEY, OPENROUTER_API_KEY]
  set:
    AIDER_CHECK_UPDATE: "false"
    AIDER_ANALYTICS: "false"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
---
name: credentials
files:
  except: ["~/.aider{/oauth-keys.env,.conf.yml}"]
---
name: agent-settings
files:
  # Any variable in the first is a setting, and some settings are commands.
  protect: [~/.aider/oauth-keys.env, "~/.aider.{conf.yml,model.settings.yml}"]
