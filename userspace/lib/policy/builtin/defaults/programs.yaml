name: own-files
files:
  protect: ["/**/{.agentguard.yaml,.agentguard.draft}"]
  except: ["/**/{*.git,.bare}/{modules,worktrees,logs,refs,objects,info,lfs,rr-cache,rebase-merge,rebase-apply,sequencer}/**",
           "/**/{node_modules,site-packages}/**", "$CACHE/**", "$AGENTGUARD_TEMP/**"]
---
name: start-up-files
files:
  protect:
    # opencode fills it at its start, with more files than anybody could review.
    - $WORKSPACE/.opencode/node_modules
    - $PWD/.opencode/node_modules
    # Aider unpickles what it finds there, and does without it.
    - $WORKSPACE/.aider.tags.cache.v{3,4,5}
    - ~/.{profile,bashrc,bash_profile,bash_login,bash_logout,zshenv,zshrc,zprofile,gitconfig}
    - ${XDG_CONFIG_HOME:-~/.config}/{autostart,systemd,environment.d,fish,git/config,opencode}
---
name: runs-later
files:
  runs_later:
    - $WORKSPACE/**/{Makefile,GNUmakefile,CMakeLists.txt,justfile,Dockerfile,compose.yaml,docker-compose.yml}
    - $WORKSPACE/**/{package.json,package-lock.json,yarn.lock,pnpm-lock.yaml}
    - $WORKSPACE/**/{pyproject.toml,setup.py,requirements.txt,uv.lock,poetry.lock,Cargo.toml,Cargo.lock,build.rs,go.mod}
    - $WORKSPACE/**/.gitlab-ci.yml
    - $WORKSPACE/**/.github/workflows/*
  except: ["$WORKSPACE/**/{node_modules,site-packages,*.git,.bare}/**"]
---
name: tools
exec:
  flag: [nc, nc.openbsd, nc.traditional, ncat, netcat, socat, telnet, nmap, sudo, su, doas, pkexec, crontab, at,
         systemd-run, nsenter]
