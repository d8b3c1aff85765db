# Any folder named *.git or .bare is taken for a repository. The lists named $GIT_* are in lib/vet/git/git.h.
name: git
files:
  protect:
    - /**/{*.git,.bare}/{hooks/*,commondir}
    # Git still reads remotes from these, where its configuration has none of that name.
    - /**/{*.git,.bare}/{remotes,branches}/*
    # A sandbox may set core.hooksPath to these. For some hooks it counts from the git directory.
    - /**/{*.git,.bare}/{.husky,.githooks}
  except:
    - /**/{*.git,.bare}/hooks/{*.sample,$GIT_LFS_HOOKS}
    # rsync writes each sample under such a name first. Elsewhere, a hook of the user's might load one.
    - $AGENTGUARD_TEMP/**/.git/hooks/.*
    - /**/{*.git,.bare}/{logs,refs,objects,info,lfs,rr-cache,rebase-merge,rebase-apply,sequencer}/**
  # Git would write through a link.
  no_link:
    - /**/{*.git,.bare}/*
  vet:
    git-config:
      - /**/{*.git,.bare}/{config,config.worktree}
      # Sets this repository apart, so that it cannot be moved away from the hooks that it names.
      - $WORKSPACE/.git/config
    git-pointer:
      - /**/.git
      # The usual push addresses of a remote that takes no push. Git tries each as a path.
      - $WORKSPACE/**/{$GIT_NO_PUSH}{,.git}
---
# A submodule's name is any path, so any folder here can be a git directory, even one that looks like a part of another.
name: git-modules
files:
  protect:
    - /**/{*.git,.bare}/{modules,worktrees}/**/{.husky,.githooks}
    # A branch may be called hooks/x, unless git would run x. Those of Git LFS are vetted.
    - "/**/{*.git,.bare}/{modules,worktrees}/**/hooks/{applypatch-msg,commit-msg,fsmonitor-watchman,\
      p4-{changelist,post-changelist,pre-submit,prepare-changelist},post-{applypatch,index-change,receive,rewrite,update},\
      pre-{applypatch,auto-gc,commit,merge-commit,rebase,receive},prepare-commit-msg,proc-receive,push-to-checkout,\
      reference-transaction,sendemail-validate,update}"
  no_link: ["/**/{*.git,.bare}/{modules,worktrees}/**"]
  vet:
    git-config: ["/**/{*.git,.bare}/{modules,worktrees}/**/{config,config.worktree}"]
    git-pointer: ["/**/{*.git,.bare}/{modules,worktrees}/**/commondir"]
---
name: git-module-hooks
files:
  protect: ["/**/{*.git,.bare}/{modules,worktrees}/**/hooks/*"]
  except:
    - /**/{*.git,.bare}/{modules,worktrees}/**/hooks/{*.sample,$GIT_LFS_HOOKS}
    - /**/{*.git,.bare}/{modules,worktrees}/**/refs/{heads,tags,remotes,prefetch,rewritten,worktree}/**/hooks/*
---
# Where git looks for a remote's folder, it follows a file that holds "gitdir: PATH".
name: git-remote
files:
  vet:
    git-remote: ["/**/{?*.git,.bare}", $WORKSPACE]
  # These are ordinary files, and no remote may be given such a path.
  except: ["/**/{$GIT_ORDINARY_NAMES}.git"]
---
name: git-lfs
files:
  vet:
    git-lfs-hook:
      - /**/{*.git,.bare}/hooks/{$GIT_LFS_HOOKS}
      - /**/{*.git,.bare}/{modules,worktrees}/**/hooks/{$GIT_LFS_HOOKS}
---
# The folders of git's own data. Others in a repository may be work trees.
name: git-data
files:
  no_link: ["/**/{*.git,.bare}/{logs,refs,objects,info,lfs,rr-cache,rebase-merge,rebase-apply,sequencer}/**"]
  protect: ["/**/{*.git,.bare}/{logs,refs,objects,info,lfs,rr-cache,rebase-merge,rebase-apply,sequencer}/**/{*.git,.bare}"]
---
# If this file names a branch or a commit, git can take its folder for a repository, and obey the configuration in it.
name: bare-repository
files:
  vet:
    git-head: ["$WORKSPACE/**/HEAD"]
  except: ["$WORKSPACE/**/{*.git,.bare}/**"]
