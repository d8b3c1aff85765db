# What every sandbox starts from. Each document is a group, which events name as builtin:NAME.
name: system
files:
  list: [/, /etc, /dev, /dev/pts, /run/agentguard, /proc, /proc/*, /proc/*/task, /proc/*/task/*, "/etc/postgresql{,/*,/*/*}"]
  read:
    - /{usr,bin,sbin,lib,lib32,lib64,libx32,opt,snap}
    - /{nix,gnu}/store
    - /home/linuxbrew/.linuxbrew
    - /var/lib/{dpkg,apt/lists,rpm,ca-certificates}
    - /var/cache/{fontconfig,man,apt}
    - /etc/{ld.so.cache,ld.so.conf,ld.so.conf.d,ld.so.preload,alternatives,localtime,timezone,os-release}
    - /etc/{passwd,group,shells,login.defs,nsswitch.conf,hostname,issue,lsb-release,debian_version}
    - /etc/{hosts,host.conf,resolv.conf,gai.conf,services,protocols,networks,netconfig,gss}
    - /etc/{ssl,pki,ca-certificates,ca-certificates.conf,crypto-policies,gnutls,gcrypt}
    - /etc/{profile,profile.d,bash.bashrc,bashrc,bash_completion,bash_completion.d,zsh,fish,inputrc}
    - /etc/{locale.alias,locale.conf,default/locale,terminfo,magic,mime.types,fonts,manpath.config,groff}
    - /etc/{gitconfig,gitattributes,ssh/ssh_config,ssh/ssh_config.d,ssh/ssh_known_hosts,wgetrc,dpkg,debuginfod}
    - /etc/{python3*,java*,perl,php,maven,gdb,vim,nanorc,tmux.conf,pip.conf,npmrc,xattr.conf,selinux/config}
    - /etc/{ldap/ldap.conf,openldap/ldap.conf,postgresql-common/user_clusters,postgresql-common/psqlrc}
    # Debian's psql looks there for the server's port.
    - /etc/postgresql/*/*/{postgresql.conf,conf.d,start.conf,pg_ctl.conf}
    - /proc/{cpuinfo,meminfo,stat,uptime,loadavg,version,version_signature,filesystems,cgroups,devices}
    - /proc/{vmstat,swaps,diskstats,pressure,sys/kernel,sys/vm,sys/fs,sys/net,sys/user,sys/crypto}
    - /proc/*/net
    - /sys/{devices/system,kernel/mm,fs/cgroup,module/apparmor/parameters}
  device:
    - /dev/{null,zero,full,random,urandom,tty,ptmx,pts/ptmx}
    # A nested sandbox lowers its own limit. The machine's takes a capability.
    - /proc/sys/user/max_user_namespaces
  temp: [/tmp, /var/tmp, /dev/shm, $TMPDIR, /tmp/pytest-of-$USER]
  write: [$CACHE]
exec:
  system:
    - /{usr,bin,sbin,lib,lib32,lib64,libx32,opt,snap}
    - /{nix,gnu}/store
    - /home/linuxbrew/.linuxbrew
network:
  sockets: [/run/agentguard/*.sock]
env:
  keep: [
    PATH, HOME, USER, LOGNAME, SHELL, PWD, SHLVL, TMPDIR, TZ, LANG, LANGUAGE, LC_*, XDG_*_HOME, XDG_*_DIRS,
    TERM, TERMINFO*, TERM_PROGRAM*, COLORTERM, COLORFGBG, NO_COLOR, FORCE_COLOR, CLICOLOR*, LS_COLORS, COLUMNS,
    LINES, VTE_VERSION, EDITOR, VISUAL, PAGER, LESS, MANPATH, CI,
    HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY, http_proxy, https_proxy, all_proxy, no_proxy,
    SSL_CERT_FILE, SSL_CERT_DIR, CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE, NODE_EXTRA_CA_CERTS, GIT_SSL_CAINFO,
    GIT_AUTHOR_*, GIT_COMMITTER_*, GIT_EDITOR, GIT_PAGER,
    CC, CXX, CFLAGS, CXXFLAGS, CPPFLAGS, LDFLAGS, MAKEFLAGS, PKG_CONFIG_PATH, LD_LIBRARY_PATH,
    NODE_ENV, NODE_OPTIONS, NODE_PATH, NVM_DIR, PYTHONPATH, PYTHONUNBUFFERED, PYTHONDONTWRITEBYTECODE,
    VIRTUAL_ENV, PYENV_ROOT, PYENV_VERSION, CONDA_PREFIX, RUSTUP_HOME, RUSTUP_TOOLCHAIN, RUSTFLAGS,
    RUST_BACKTRACE, GOROOT, GOFLAGS, JAVA_HOME]
---
name: kernel
firm: true
files:
  # Uid 0 can write these with no capability.
  protect: [/sys, "/proc/{sysrq-trigger,sys/kernel,sys/vm,sys/fs}"]
  deny: ["/proc/*/{environ,mem}", "/proc/*/task/*/{environ,mem}", /proc/kcore]
---
name: toolchains
files:
  read:
    - ~/.{gitconfig,gitignore,gitignore_global,gitattributes,editorconfig,inputrc,terminfo,tool-versions}
    - ${XDG_CONFIG_HOME:-~/.config}/git/{config,ignore,attributes}
    - ${CARGO_HOME:-~/.cargo}/{bin,config,config.toml,env}
    - ${RUSTUP_HOME:-~/.rustup}
    - ~/.{nvm,volta,bun/bin,deno/bin,pyenv,rbenv,asdf,sdkman,npm-global,local/bin,local/lib}
    - ~/.local/share/{mise,fnm,uv/python,uv/tools,pipx}
    - ~/{go/bin,sdk,miniconda3,miniforge3,anaconda3}
exec:
  system:
    - ${CARGO_HOME:-~/.cargo}/bin
    - ${RUSTUP_HOME:-~/.rustup}
    - ~/.{nvm,volta,bun/bin,deno/bin,pyenv,rbenv,asdf,sdkman,npm-global,local/bin,local/lib}
    - ~/.local/share/{mise,fnm,uv/python,uv/tools,pipx}
    - ~/{go/bin,sdk,miniconda3,miniforge3,anaconda3}
# Each workspace has caches of its own, so that nothing outside runs what was put in them.
env:
  set:
    HISTFILE: $CACHE/shell_history
    NODE_REPL_HISTORY: $CACHE/node_history
    PSQL_HISTORY: $CACHE/psql_history
    npm_config_cache: $CACHE/npm
    pnpm_config_store_dir: $CACHE/pnpm
    COREPACK_HOME: $CACHE/corepack
    YARN_CACHE_FOLDER: $CACHE/yarn
    BUN_INSTALL_CACHE_DIR: $CACHE/bun
    PIP_CACHE_DIR: $CACHE/pip
    UV_CACHE_DIR: $CACHE/uv
    POETRY_CACHE_DIR: $CACHE/poetry
    CARGO_HOME: $CACHE/cargo
    GOCACHE: $CACHE/go-build
    GOPATH: $CACHE/go
    npm_config_update_notifier: "false"
    PIP_DISABLE_PIP_VERSION_CHECK: "1"
  # npm and pip are scripts, so their look at these could not be told from a theft by any other script.
  substitute:
    npm_config_userconfig=$CACHE/npmrc: [~/.npmrc]
    NETRC=$CACHE/netrc: [~/.netrc]
---
name: credentials
firm: true
files:
  deny:
    - ~/.{ssh,gnupg,aws,azure,kube,docker,oci,terraform.d,terraformrc,vault-token,pulumi,password-store,pki}
    - ~/.{netrc,git-credentials,npmrc,yarnrc.yml,pypirc,pgpass,my.cnf,s3cfg,boto,gem/credentials}
    - ~/.{m2/settings.xml,gradle/gradle.properties,cache/huggingface/token,composer/auth.json}
    - ${CARGO_HOME:-~/.cargo}/{credentials,credentials.toml}
    - ${XDG_CONFIG_HOME:-~/.config}/{gcloud,gh,glab-cli,hub,git/credentials,containers,helm,doctl,rclone,sops}
    - ${XDG_CONFIG_HOME:-~/.config}/{op,1Password,Bitwarden,keepassxc,github-copilot,anthropic}
    - ${XDG_CONFIG_HOME:-~/.config}/{google-chrome,chromium,BraveSoftware,microsoft-edge,vivaldi,opera}
    - ~/.{mozilla,thunderbird,var/app}
    - ~/snap/{firefox,chromium}
    - ~/.local/share/{keyrings,kwalletd,fish/fish_history,atuin}
    - ~/.{bash,zsh,sh,python,psql,mysql,sqlite,node_repl}_history
    - ~/.claude/{.credentials.json,.device-keys.json,sandboxes/*}
    - ~/.claude.json
    - ~/.codex/{auth.json,.credentials.json,sandboxes/*}
    - ${CLAUDE_CONFIG_DIR}/{.credentials.json,.device-keys.json,.claude.json,sandboxes/*}
    - ${CODEX_HOME}/{auth.json,.credentials.json,sandboxes/*}
    - ~/.gemini/{oauth_creds,gemini-credentials,google_accounts,mcp-oauth-tokens}.json
    - ~/.local/share/opencode/{auth,mcp-auth}.json
    - /etc/{shadow,shadow-,gshadow,gshadow-,ssl/private,pki/tls/private,krb5.keytab,kubernetes}
    - /etc/ssh/ssh_host_{rsa,ecdsa,ed25519}_key
---
name: dotenv
firm: true
files:
  secret: ["/**/.env", "/**/.env.*"]
  except:
    - /**/.env.{example,sample,template,dist,defaults,schema}
    - /**/.env.*.{example,sample}
    # Published packages ship such files.
    - $WORKSPACE/**/{node_modules,site-packages}/**
    - $CACHE/**
