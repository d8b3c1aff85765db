# Gemini CLI
name: gemini
state:
  folder: ${GEMINI_CLI_HOME:-~}/.gemini/sandboxes/${CACHE:slug}
  copy:
    .: ["${GEMINI_CLI_HOME:-~}/.gemini/trustedFolders.json"]
    $AGENTGUARD_STATE/trustedFolders.json: [$AGENTGUARD_STATE/trustedFolders.json]
agent:
  note:
    $AGENTGUARD_STATE/note/GEMINI.md: []
  open_named_in:
    ${GEMINI_CLI_HOME:-~}/.gemini/GEMINI.md: []
    ${GEMINI_CLI_HOME:-~}/.gemini/settings.json: [hooks, mcpServers]
files:
  # Merged with what is there. Else it would ask whether to trust the note's folder.
  put:
    $AGENTGUARD_STATE/trustedFolders.json: '{"$AGENTGUARD_STATE/note": "TRUST_FOLDER"}'
  create: ["${GEMINI_CLI_HOME:-~}/.gemini/tmp", "${GEMINI_CLI_HOME:-~}/.gemini/history"]
  list: ["${GEMINI_CLI_HOME:-~}/.gemini", "${GEMINI_CLI_HOME:-~}/.gemini/tmp", "${GEMINI_CLI_HOME:-~}/.gemini/history"]
  read:
    - ${GEMINI_CLI_HOME:-~}/.gemini/{GEMINI.md,agents,commands,extensions,policies,skills,trusted_hooks.json,trustedFolders.json,tmp/bin}
    - ${GEMINI_CLI_HOME:-~}/.gemini/{tmp,history}/*/.project_root
    - ${GEMINI_CLI_HOME:-~}/.agents
    - /etc/gemini-cli
  write:
    - $AGENTGUARD_STATE
    # New content in these is held back.
    - ${GEMINI_CLI_HOME:-~}/.gemini/{agents,commands,skills}
    - ${GEMINI_CLI_HOME:-~}/.agents/skills
    - ${GEMINI_CLI_HOME:-~}/.gemini/{oauth_creds,gemini-credentials,google_accounts,mcp-oauth-tokens}.json*
    - ${GEMINI_CLI_HOME:-~}/.gemini/{projects.json*,state.json*,settings.json,.*.tmp,installation_id}
    # A second project of the same name gets a number.
    - ${GEMINI_CLI_HOME:-~}/.gemini/{tmp,history}/${WORKSPACE:slug}{,-?}
    - ${GEMINI_CLI_HOME:-~}/.gemini/{tmp,history}/${PWD:slug}{,-?}
routine:
  - programs: ["relaunched:node"]
    # It takes the first of these that it finds, from the current folder upwards. Its file tools refuse these names.
    read: ["~/{.gemini/,}.env", "$GEMINI_CLI_HOME/{.gemini/,}.env",
           "$WORKSPACE/**/{.gemini/,}.env", $WORKSPACE/../.env, $WORKSPACE/../../.env]
    hosts: [play.googleapis.com, www.googleapis.com]
  # Its check for a new release. Its file tools keep to the workspace.
  - programs: ["relaunched:node"]
    read: [~/.npmrc]
    hosts: [registry.npmjs.org]
network:
  api: [generativelanguage.googleapis.com, cloudcode-pa.googleapis.com, oauth2.googleapis.com]
env:
  keep: [GEMINI_*, GOOGLE_API_KEY, GOOGLE_GEMINI_*, GOOGLE_GENAI_*, GOOGLE_CLOUD_PROJECT*, GOOGLE_CLOUD_LOCATION]
  set:
    GEMINI_CLI_TRUSTED_FOLDERS_PATH: $AGENTGUARD_STATE/trustedFolders.json
    # It reads the instructions in each of these folders, as for an editor that has several open.
    GEMINI_CLI_IDE_WORKSPACE_PATH: ${GEMINI_CLI_IDE_WORKSPACE_PATH:-}:$AGENTGUARD_STATE/note
    # Its own probes are known by the process that it relaunches.
    GEMINI_CLI_NO_RELAUNCH: ""
---
name: gemini
agent:
  relaunches: true
---
name: credentials
files:
  except: ["${GEMINI_CLI_HOME:-~}/.gemini/{oauth_creds,gemini-credentials,google_accounts,mcp-oauth-tokens}.json"]
---
name: autorun
files:
  except: ["${GEMINI_CLI_HOME:-~}/.gemini/*"]
---
name: agent-skills
files:
  review_for:
    Gemini CLI: ["${GEMINI_CLI_HOME:-~}/.gemini/{agents,commands,skills}"]
---
name: agent-settings
files:
  protect:
    - ${GEMINI_CLI_HOME:-~}/.gemini/{extensions,policies,trusted_hooks.json,trustedFolders.json,tmp/bin}
    # Every later session in this project takes its memory as instructions.
    - ${GEMINI_CLI_HOME:-~}/.gemini/tmp/*/memory
  vet:
    gemini-settings: ["${GEMINI_CLI_HOME:-~}/.gemini/settings.json"]
    gemini-projects: ["${GEMINI_CLI_HOME:-~}/.gemini/projects.json"]
    gemini-checkpoints: ["${GEMINI_CLI_HOME:-~}/.gemini/history/*/.gitconfig"]
