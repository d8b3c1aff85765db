# What a tool outside runs or obeys by itself, under the tool's name. A model drew it up from the tools' manuals
# and source, and for some tools from what their users have written.
name: autorun
files:
  review_for:
    # Entering a folder
    direnv:
      - /**/.envrc
      - /**/.envrc.{local,private}
    nix-direnv:
      - /**/.direnv/{bin,flake-profile*,nix-profile*}
      - /**/{flake.nix,shell.nix}
    mise:
      - /**/{mise,.mise}{,/config}{,.dev,.development,.test,.staging,.prod,.production}{,.local}.toml
      - /**/{mise,.mise}{,/config}.{unix,linux,linux-x64,linux-arm64}{,.local}.toml
      - /**/{mise,.mise}/conf.d
      - /**/{.miserc,miserc,.rtx}{,.local}.toml
    asdf: [/**/.tool-versions]
    zsh-autoenv: ["/**/.autoenv{,_leave}.zsh"]
    Devbox: [/**/devbox.json]
    devenv: ["/**/devenv{,.local}.{nix,yaml}", /**/.direnv/devenv-profile*]
    Flox: ["/**/.flox/{env,env.json}"]
    Shadowenv: [/**/.shadowenv.d]
    SDKMAN: [/**/.sdkmanrc]
    RVM: ["/**/{.rvmrc,.versions.conf,.ruby-env}"]
    rbenv-vars: [/**/.rbenv-vars]
    proto: ["/**/.prototools"]
    # Committing
    Husky:
      - /**/.husky
      - /**/{.huskyrc{,.json,.yaml,.yml,.js,.cjs},husky.config.{js,cjs}}
    Lefthook:
      - /**/{lefthook,.lefthook}{,-local}.{yml,yaml,toml,json,jsonc}
      - /**/.lefthook{,-local}
    pre-commit: [/**/.pre-commit-config.yaml]
    prek: ["/**/{prek.toml,.pre-commit-config.yml}"]
    Overcommit: ["/**/{.overcommit.yml,.local-overcommit.yml,.git-hooks}"]
    lint-staged:
      - /**/.lintstagedrc{,.json,.yaml,.yml}
      - /**/{.lintstagedrc,lint-staged.config}.{js,cjs,mjs,ts,cts,mts}
    simple-git-hooks: ["/**/{simple-git-hooks,.simple-git-hooks}.{json,js,cjs,mjs}"]
    hk:
      - /**/{hk,hk.local,.hkrc}.pkl
      - /**/hk.toml
    Git: [/**/.githooks]
    Mercurial: ["/**/.hg/{hgrc,hgrc-not-shared,sharedpath}"]
    Sapling: [/**/.sl/config]
    Jujutsu: ["/**/.jj/{repo/config.toml,workspace-config.toml}"]
    # Opening in an editor
    VS Code:
      - /**/.vscode/{tasks.json,launch.json,settings.json,mcp.json}
      - /**/*.code-workspace
    JetBrains:
      - /**/.idea/{workspace.xml,runConfigurations,tools,watcherTasks.xml,externalDependencies.xml}
      - /**/.idea/startup.xml
      - /**/.run/*
    Zed: ["/**/.zed/{settings.json,tasks.json,debug.json}"]
    Vim: ["/**/{.exrc,.vimrc,_vimrc,.gvimrc}"]
    localvimrc: [/**/.lvimrc]
    Neovim: ["/**/{.nvim.lua,.nvimrc}"]
    lazy.nvim: [/**/.lazy.lua]
    Emacs: ["/**/.dir-locals{,-2}.el"]
    Helix: ["/**/.helix/{config.toml,languages.toml}"]
    Dev Containers:
      - /**/.devcontainer.json
      - /**/.devcontainer/{devcontainer.json,*/devcontainer.json}
    # Installing, building, debugging
    npm: [/**/.npmrc]
    Yarn:
      - /**/.yarnrc{,.yml}
      - /**/.yarn/{plugins,releases}
    pnpm:
      - /**/.pnpmfile.{cjs,mjs}
      - /**/pnpm-workspace.yaml
    Bun: [/**/bunfig.toml]
    Cargo: ["/**/.cargo/{config,config.toml}"]
    rustup: ["/**/rust-toolchain{,.toml}"]
    Maven:
      - /**/.mvn/{extensions.xml,jvm.config,maven.config,settings.xml,maven-{user,system}.properties}
      - /**/.mvn/wrapper
    Gradle: ["/**/gradle/wrapper/gradle-wrapper.{properties,jar}"]
    Bundler: [/**/.bundle/config]
    Bazel:
      - /**/.bazelrc
      - /**/{.bazeliskrc,.bazelversion}
    GDB: [/**/.gdbinit]
    LLDB: [/**/.lldbinit]
    R: ["/**/{.Rprofile,.Renviron}"]
    # Starting an agent
    MCP clients: [/**/.mcp.json]
    coding agents: [/**/.agents/*]
    Claude Code:
      - /**/.claude/{output-styles,hooks,plugins,skills,agents,commands,workflows}
      - /**/.claude/scheduled_tasks.json
      - /**/.claude/{launch.json,loop.md}
    Codex: [/**/.codex/*]
    Gemini CLI: [/**/.gemini/*]
    opencode: ["/**/{.opencode/*,tui.json,tui.jsonc}"]
    Cursor:
      - /**/.cursor/{mcp.json,hooks.json}
      - /**/.cursor/{hooks,skills,agents,environment.json,worktrees.json}
      - /**/.cursor/commands
    Copilot: ["/**/.github/{hooks,extensions,agents,skills,prompts,mcp.json,lsp.json}"]
    Cline:
      - /**/.cline/{hooks,skills,agents,plugins,cron,workflows}
      - /**/.cline/mcp.json
      - /**/.clinerules/{hooks,workflows,skills}
    Roo Code: ["/**/.roo/{tools,mcp.json,commands,skills,skills-{code,architect,ask,debug,orchestrator}}"]
    Kilo Code:
      - /**/{.kilo,.kilocode}/{plugin,plugins,tool,tools,package.json}
      - /**/{.kilo,.kilocode}/{agent,agents,command,commands,skill,skills,mode,modes,workflows}
      - /**/.kilo/{setup,run}-script{,.sh}
      - /**/.kilocode/mcp.json
    Windsurf: ["/**/.windsurf/{hooks.json,workflows,skills}"]
    Devin:
      - /**/.devin/{hooks.json,hooks.v1.json,mcp_config.json,mcp_config.local.json}
      - /**/.devin/{agents,skills,workflows}
    Continue:
      - /**/.continue/mcpServers
      - /**/.continue/{settings.json,settings.local.json}
      - /**/.continue/{agents,assistants,prompts,skills,configs}
      - /**/.continuerc.json
    Aider: ["/**/.aider.{conf,model.settings}.yml"]
    pi: [/**/.pi/*]
    Amp: [/**/.amp/plugins]
    Goose: ["/**/.goose/{recipes,skills}"]
    Qwen Code: ["/**/.qwen/{commands,skills,agents,workflows,sandbox.Dockerfile,sandbox.bashrc}", /**/.lsp.json]
    Kiro:
      - /**/.kiro/settings/{mcp.json,lsp.json}
      - /**/.kiro/{hooks,skills}
    Crush: ["/**/.crush/{commands,skills}"]
    Factory: ["/**/.factory/{droids,mcp.json,hooks.json,hooks,skills,commands}"]
    Junie: ["/**/.junie/{mcp/mcp.json,config.json,skills,agents,commands}"]
  # These also carry restrictions, so that losing one widens what its tool does.
  review_restricting:
    Claude Code: ["/**/.claude/{settings.json,settings.local.json}"]
    Codex: ["/**/.codex/{config.toml,rules/*}"]
    Gemini CLI: ["/**/.gemini/{settings.json,policies/*}"]
    opencode: ["/**/opencode.{json,jsonc}"]
    Cursor:
      - /**/.cursor/cli.json
      - /**/.cursor/{sandbox.json,permissions.json}
    Copilot: ["/**/.github/copilot/settings{,.local}.json"]
    Roo Code: [/**/.roomodes]
    Kilo Code:
      - /**/kilo.{json,jsonc}
      - /**/.kilocodemodes
    Devin: ["/**/.devin/config{,.local}.json"]
    Amp: ["/**/.amp/settings.{json,jsonc}"]
    Qwen Code: [/**/.qwen/settings.json]
    Kiro: [/**/.kiro/agents/*]
    Crush:
      - /**/{crushrc,.crushrc}
      - /**/{crush.json,.crush.json}
    Factory: ["/**/.factory/settings{,.local}.json"]
  except: ["/**/{*.git,.bare}/{modules,worktrees,logs,refs,objects,info,lfs,rr-cache,rebase-merge,rebase-apply,sequencer}/**",
           "/**/{node_modules,site-packages}/**", "$CACHE/**", "$AGENTGUARD_TEMP/**", ~/.local/share/crush/**,
           "/**/.{agents,codex,gemini,opencode}/worktrees"]
---
# Git goes on with these when a person continues a rebase, a cherry-pick or a revert.
name: git-state
files:
  review_for:
    Git:
      - /**/{*.git,.bare}/{rebase-merge/{git-rebase-todo,strategy},sequencer/{todo,opts}}
      - /**/{*.git,.bare}/{modules,worktrees}/**/{rebase-merge/{git-rebase-todo,strategy},sequencer/{todo,opts}}
  except: ["$CACHE/**", "$AGENTGUARD_TEMP/**"]
---
# Content is known from the commits that these named before the run changed them.
name: git-refs
files:
  repository:
    - /**/{*.git,.bare}/{HEAD,index,packed-refs,config.lock,refs/{heads,tags,remotes,stash},logs/refs/stash,reftable}
    - /**/{*.git,.bare}/{modules,worktrees}/**/{HEAD,index,packed-refs,config.lock,refs/{heads,tags,remotes,stash},logs/refs/stash,reftable}
  except: ["/**/{node_modules,site-packages}/**", "$CACHE/**", "$AGENTGUARD_TEMP/**"]
