# Qwen Code. It saves a login by replacing the file, link or not, so its home stays where it is.
name: qwen
state:
  folder: ${QWEN_HOME:-~/.qwen}/sandboxes/${CACHE:slug}
  copy:
    .: ["${QWEN_HOME:-~/.qwen}/{trustedFolders,mcpApprovals,hookApprovals}.json"]
    memory/memories: ["${QWEN_HOME:-~/.qwen}/memories/*"]
    $AGENTGUARD_STATE/system-defaults.json: ["${QWEN_CODE_SYSTEM_DEFAULTS_PATH:-/etc/qwen-code/system-defaults.json}"]
agent:
  note:
    $AGENTGUARD_STATE/note.md: []
  open_named_in:
    ${QWEN_HOME:-~/.qwen}/QWEN.md: []
    ${QWEN_HOME:-~/.qwen}/settings.json: [hooks, mcpServers]
files:
  put:
    $AGENTGUARD_STATE/system-defaults.json: >
      {"\$version": 4, "general": {"enableAutoUpdate": false},
       "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "cd \\"\$QWEN_RUNTIME_DIR\\" && cat note.md"}]}]}}
  create:
    - ${QWEN_HOME:-~/.qwen}/extension-store/rollback
    - ${QWEN_HOME:-~/.qwen}/extension-store/staging
    - ${QWEN_HOME:-~/.qwen}/extension-store/transactions
    - ${QWEN_HOME:-~/.qwen}/extensions
    - ${QWEN_HOME:-~/.qwen}/file-history
  # A session outside restores files from its own, so each has only what it made.
  temp: ["${QWEN_HOME:-~/.qwen}/file-history"]
  chmod: ["${QWEN_HOME:-~/.qwen}/extension-store{,/rollback,/staging,/transactions}"]
  list: ["${QWEN_HOME:-~/.qwen}"]
  read:
    - ${QWEN_HOME:-~/.qwen}/{QWEN.md,AGENTS.md,output-language.md,extensions,hooks,locales,memories,output-styles,rules}
    - ${QWEN_HOME:-~/.qwen}/{trustedFolders,mcpApprovals,hookApprovals}.json
    - ${QWEN_HOME:-~/.qwen}/{.env,settings.json,extension-store,extension-versions,extension-secrets-v1.json,model-registry.json,source.json}
    - ${QWEN_CODE_SYSTEM_DEFAULTS_PATH}
    - ~/.agents
    - /etc/qwen-code
  write:
    - $AGENTGUARD_STATE
    # New content in these is held back.
    - ${QWEN_HOME:-~/.qwen}/{agents,commands,skills,workflows}
    - ~/.agents/skills
    # Its logins, and the locks under which every session renews them.
    - ${QWEN_HOME:-~/.qwen}/{oauth_creds.*,subscription_credentials.*,mcp-oauth-tokens*,mcp-oauth-locks}
    - ${QWEN_HOME:-~/.qwen}/{installation_id*,tip_history.json*,usage_record.jsonl*}
    - ${QWEN_HOME:-~/.qwen}/extension-store/{lock,lock.lock,state.json*}
routine:
  - programs: ["first:node"]
    read: ["~/.env", "$WORKSPACE/**/{.qwen/,}.env", $WORKSPACE/../.env, $WORKSPACE/../../.env]
  - programs: [node]
    read: ["${QWEN_HOME:-~/.qwen}/sessions"]
    write:
      # It stamps its settings with their version.
      - ${QWEN_HOME:-~/.qwen}/settings.json.write-*
      - ${QWEN_HOME:-~/.qwen}/{output-language.md*,model-registry.json*,extensions/extension-enablement.json*,.history-*,.openai-logs-cleanup-*}
      # Where it would offer itself to sessions outside.
      - ${QWEN_HOME:-~/.qwen}/sessions
    hosts: [models.dev, "*.rum.aliyuncs.com"]
network:
  api: [api.qwen.ai, auth.qwen.ai, dashscope.aliyuncs.com, dashscope-intl.aliyuncs.com, coding.dashscope.aliyuncs.com,
        coding-intl.dashscope.aliyuncs.com, token-plan.cn-beijing.maas.aliyuncs.com, maas.qwencloudapi.com,
        token-plan.maas.qwencloudapi.com]
env:
  keep: [QWEN*, OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL, DASHSCOPE_API_KEY, BAILIAN_*_API_KEY]
  set:
    # Else its first process looks for this variable in ~/.env.
    QWEN_HOME: ${QWEN_HOME:-~/.qwen}
    # Its own probes are known by its first process, so it starts no copy of itself.
    QWEN_CODE_NO_RELAUNCH: "true"
---
# Firm, so that a policy which keeps one of these does not send it back to the user's own folder.
name: qwen
firm: true
env:
  set:
    QWEN_RUNTIME_DIR: $AGENTGUARD_STATE
    QWEN_CODE_MEMORY_BASE_DIR: $AGENTGUARD_STATE/memory
    QWEN_CODE_SYSTEM_DEFAULTS_PATH: $AGENTGUARD_STATE/system-defaults.json
    QWEN_CODE_TRUSTED_FOLDERS_PATH: $AGENTGUARD_STATE/trustedFolders.json
    QWEN_CODE_MCP_APPROVALS_PATH: $AGENTGUARD_STATE/mcpApprovals.json
    QWEN_CODE_HOOK_APPROVALS_PATH: $AGENTGUARD_STATE/hookApprovals.json
---
name: qwen
agent:
  relaunches: true
---
name: credentials
files:
  except: ["${QWEN_HOME:-~/.qwen}/{oauth_creds,subscription_credentials,mcp-oauth-tokens,mcp-oauth-tokens-v2,extension-secrets-v1,settings}.json"]
---
name: dotenv
files:
  except: ["${QWEN_HOME:-~/.qwen}/.env"]
---
name: autorun
files:
  except: [~/.qwen/settings.json]
---
name: agent-skills
files:
  review_for:
    Qwen Code: ["${QWEN_HOME:-~/.qwen}/{agents,commands,skills,workflows}"]
---
name: agent-settings
files:
  protect: ["${QWEN_HOME:-~/.qwen}/{.env,settings.json,extensions,extension-versions,hooks,updates,trustedFolders.json,mcpApprovals.json,hookApprovals.json}"]
  vet:
    qwen-login: ["${QWEN_HOME:-~/.qwen}/oauth_creds.json"]
    qwen-extensions: ["${QWEN_HOME:-~/.qwen}/extension-store/state.json"]
