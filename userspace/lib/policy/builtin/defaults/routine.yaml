# What programs try of their own accord, and carry on without. A denial is `info` only for a program of its entry.
# Any script can speak for an interpreter, so give one no token or key.
name: routine
routine:
  # The C library, and other libraries that any program may load, ask services that they can do without.
  - programs: ["*"]
    read: ["/run/{nscd/socket,systemd/userdb,systemd/resolve,systemd/journal}", /dev/log]
    write: ["${XDG_CACHE_HOME:-~/.cache}/{fontconfig,mesa_shader_cache*,dconf}", "/usr/{lib,local/lib,share}/**/__pycache__",
            /var/cache/fontconfig]
  # Every program that starts a Java machine leaves counters there, for jps, whatever TMPDIR says.
  - programs: ["*"]
    read: [/tmp/hsperfdata_$USER]
    write: [/tmp/hsperfdata_$USER]
  # Am I in a container, and on which machine?
  - programs: [node, bun, bun*.exe, deno, python3*, java, ruby*, perl*, go, uv, dotnet, esbuild, "expected:*", "unknown:esbuild"]
    read: ["/proc/1/{cgroup,comm,cmdline,sched,stat,status,mountinfo}", /proc/cmdline, /etc/machine-id]
    # Each looks for a project's root or settings above the workspace.
    ancestors: true
  # While it waits for a slow supervisor, it looks whether that is stopped.
  - programs: [agentguard, "unknown:agentguard"]
    read: [/proc/*/stat]
  - programs: [systemd-detect-virt, systemctl]
    read: ["/proc/1/{cgroup,comm,cmdline,sched,environ}", "/proc/{cmdline,xen}", "/sys/{devices/virtual/dmi,firmware,hypervisor}"]
  - programs: [ps, pgrep, pkill, pidof, killall5, killall, pstree, top, htop, lsof, fuser, ss, uptime]
    read:
      - /proc/*/{stat,statm,status,cmdline,comm,cgroup,wchan,ctty,fd,sched,mountinfo}
      - /proc/*/task/*/{stat,status,cmdline,comm}
      - /{proc/tty,run/utmp}
  - programs: [bash, dash, zsh*]
    read: ["~/.{profile,bashrc,bash_profile,bash_login,bash_logout,zshenv,zshrc}"]
  - programs: [git-remote-http, git-remote-https, git-lfs]
    read: [~/.netrc]
  - programs: [curl]
    read: [~/.curlrc, "${XDG_CONFIG_HOME:-~/.config}/curlrc"]
  - programs: [wget]
    read: ["~/.{wgetrc,netrc,wget-hsts}"]
    write: [~/.wget-hsts]
  - programs: [gdb]
    read: [~/.gdbearlyinit]
    write: ["${XDG_CACHE_HOME:-~/.cache}/{gdb,debuginfod_client}"]
  # People keep keys for an editor's plug-ins in its settings.
  - programs: [vim*, nvim, nano]
    read: ["~/.{vimrc,vim,viminfo,exrc,nanorc}", "${XDG_CONFIG_HOME:-~/.config}/{vim,nvim,nano}"]
    write: ["~/.{viminf*,vim}"]
  - programs: [emacs*]
    read: ["~/.{emacs,emacs.el,emacs.d}", "${XDG_CONFIG_HOME:-~/.config}/emacs"]
  - programs: [less]
    read: [~/.lesshst]
    write: [~/.lesshst, ~/.lesshsQ]
  - programs: [node]
    read: [~/.node_modules]
  - programs: [python3*]
    read: [~/.pip, ~/.python_history, "${XDG_CONFIG_HOME:-~/.config}/pip"]
    write: [~/.python_history*]
  - programs: [uv, "expected:uv"]
    read: ["${XDG_CONFIG_HOME:-~/.config}/uv"]
  # Each of Go's tools counts its uses there.
  - programs: [go, gofmt, gopls, asm, cgo, compile, cover, link, vet]
    read: ["${XDG_CONFIG_HOME:-~/.config}/go"]
    write: ["${XDG_CONFIG_HOME:-~/.config}/go"]
  - programs: [psql, pg_*]
    read: ["~/.{pgpass,psqlrc*}"]
  # Its getpwuid also asks for the password. On Debian, psql starts as a Perl script.
  - programs: [perl, perl5*]
    read: [/etc/shadow]
