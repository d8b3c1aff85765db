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
    - /etc/{python3*,java*,perl,php,maven,gdb,vim,emacs,nanorc,tmux.conf,pip.conf,npmrc,xattr.conf,selinux/config}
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
  temp: [/tmp, /var/tmp, /dev/shm, $TMPDIR]
  write: [$CACHE, $AGENTGUARD_TEMP]
  create: [$CACHE/xdg]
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
  # Each workspace has these for itself, so fixed names never clash, and nothing outside runs what is put there.
  set:
    TMPDIR: $AGENTGUARD_TEMP
    TMP: $AGENTGUARD_TEMP
    TEMP: $AGENTGUARD_TEMP
    TMUX_TMPDIR: $AGENTGUARD_TEMP
    XDG_RUNTIME_DIR: $AGENTGUARD_TEMP
    XDG_CACHE_HOME: $CACHE/xdg
---
name: kernel
firm: true
files:
  # Uid 0 can write these with no capability.
  protect: [/sys, "/proc/{sysrq-trigger,sys/kernel,sys/vm,sys/fs}"]
  deny: ["/proc/*/{environ,mem}", "/proc/*/task/*/{environ,mem}", /proc/kcore]
