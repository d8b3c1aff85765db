# Ordinary tools try these at every start, and carry on without them.
name: routine
files:
  routine:
    - ~/.{npmrc,yarnrc,yarnrc.yml,netrc,curlrc,wgetrc,gdbinit,gdbearlyinit,pip,env,node_modules}
    - ~/.{profile,bashrc,bash_profile,bash_login,bash_logout,zshenv,zshrc,python_history}
    - ${XDG_CONFIG_HOME:-~/.config}/{pip,uv,go,gdb,curlrc}
    - /proc/*/{stat,statm,status,cmdline,comm,cgroup,wchan,ctty,fd,sched,mountinfo}
    - /proc/*/task/*/{stat,status,cmdline,comm}
    - /proc/{cmdline,tty,1/environ}
    - /run/{nscd,systemd/userdb,systemd/resolve,systemd/journal,utmp}
    - /{dev/log,etc/machine-id}
  routine_write:
    - ~/.{npm,python_history,node_repl_history,lesshst,wget-hsts,cache}
    - ${XDG_CONFIG_HOME:-~/.config}/go
    # Python's byte code, beside a library.
    - /usr/{lib,local/lib,share}/**/__pycache__
