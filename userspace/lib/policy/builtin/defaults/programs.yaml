name: autorun
files:
  protect:
    - /**/{.envrc,.mcp.json,.husky,.agentguard.yaml}
    - /**/.vscode/{tasks.json,launch.json,settings.json,mcp.json}
    - /**/.idea/{workspace.xml,runConfigurations,tools,watcherTasks.xml,externalDependencies.xml}
    - /**/.claude/{settings.json,settings.local.json,hooks,plugins,skills,agents,commands,workflows}
    - /**/.claude/scheduled_tasks.json
    - /**/.cursor/{mcp.json,hooks.json}
    - /**/{.codex,.agents,.gemini,.opencode,opencode.json,opencode.jsonc,tui.json,tui.jsonc}
  except: ["/**/{*.git,.bare}/{modules,worktrees,logs,refs,objects,info,lfs,rr-cache,rebase-merge,rebase-apply,sequencer}/**",
           "/**/{node_modules,site-packages}/**", "$CACHE/**"]
---
name: start-up-files
files:
  protect:
    - ~/.{profile,bashrc,bash_profile,bash_login,bash_logout,zshenv,zshrc,zprofile,gitconfig}
    - ${XDG_CONFIG_HOME:-~/.config}/{autostart,systemd,environment.d,fish,git/config,opencode}
---
name: runs-later
files:
  runs_later:
    - $WORKSPACE/**/{Makefile,GNUmakefile,CMakeLists.txt,justfile,Dockerfile,compose.yaml,docker-compose.yml}
    - $WORKSPACE/**/{package.json,package-lock.json,yarn.lock,pnpm-lock.yaml,.npmrc}
    - $WORKSPACE/**/{pyproject.toml,setup.py,requirements.txt,uv.lock,poetry.lock,Cargo.toml,Cargo.lock,build.rs,go.mod}
    - $WORKSPACE/**/{.gitlab-ci.yml,.pre-commit-config.yaml,devcontainer.json}
    - $WORKSPACE/**/.github/workflows/*
  except: ["$WORKSPACE/**/{node_modules,site-packages,.git}/**"]
---
name: tools
exec:
  flag: [nc, nc.openbsd, nc.traditional, ncat, netcat, socat, telnet, nmap, sudo, su, doas, pkexec, crontab, at,
         systemd-run, nsenter]
