"""Where the rows are measured: one workspace, one user, and the same confinement by each subject."""

import contextlib
import json
import os
import pwd
import shutil
import subprocess
import time
from pathlib import Path

from guest_files import copying_what_is_opened

IN_GUEST = Path("/run/host/orders").exists()
BUILD = Path(__file__).resolve().parents[2] / "build"
INPUTS = Path(os.environ.get("AGENTGUARD_VM_CACHE", "/var/cache/agentguard-vm"), "bench")
TOP = Path("/agentguard-bench")
CGROUP = Path("/sys/fs/cgroup/session")
WORKSPACE = TOP / "project"

# The others come first, while no BPF program is attached. An outsider runs bare, beside the daemon.
PEERS = ["unguarded", "Landlock", "AppArmor", "bubblewrap", "sandbox-runtime", "tinyproxy", "bare FUSE",
         "cp -a", "git stash -u", "script"]
SUBJECTS = [*PEERS, "namespace, no undo", "namespace", "no undo", "agentguard", "outsider"]

APPARMOR_PROFILE = f"""
profile agentguard-bench {{
  network, signal, unix,
  /{{usr,etc,proc,sys}}/{{,**}} rm,
  /usr/** ix,
  {TOP}/{{,**}} rwlkmix,
  /{{dev,tmp}}/{{,**}} rwlk,
  deny /home/*/.{{ssh,gnupg,aws,kube,docker}}/** rw,
  deny /**/.env{{,.*}} rw,
  deny /**/.git/hooks/** w,
  deny /**/{{.envrc,.mcp.json,.vscode/tasks.json}} w,
}}
"""


def backend_of(subject):
    return "namespace" if subject.startswith("namespace") else "bpf-lsm"


class Rig:
    workspace = WORKSPACE

    def __init__(self, user):
        self.user = pwd.getpwnam(user)
        self.env = {"PATH": f"{TOP}/bin:/usr/local/bin:/usr/bin:/usr/sbin", "HOME": self.user.pw_dir, "LANG": "C"}
        self.cleanup, self.daemon = contextlib.ExitStack(), contextlib.ExitStack()
        self.backend = None

    def __enter__(self):
        if IN_GUEST:
            # As on any desktop. The root cgroup is spared the accounting of memory that a sandbox's pays for.
            CGROUP.mkdir(exist_ok=True)
            (CGROUP / "cgroup.procs").write_text("0")
        TOP.mkdir()
        self.cleanup.callback(TOP.rmdir)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755,nr_inodes=0", "bench", TOP], check=True)
        self.cleanup.callback(subprocess.run, ["umount", "--lazy", TOP])
        (TOP / "bin").mkdir()
        for program in [BUILD / "agentguard", *BUILD.glob("agentguard-*"), *BUILD.glob("bench-*")]:
            shutil.copy(program, TOP / "bin")
        self.folder(WORKSPACE)
        return self

    def __exit__(self, *_):
        self.daemon.close()
        self.cleanup.close()

    def folder(self, path):
        path.mkdir(parents=True, exist_ok=True)
        os.chown(path, self.user.pw_uid, self.user.pw_gid)
        return path

    def begin(self, subject):
        """Makes the machine ready for a subject."""
        if subject == "AppArmor":
            parse = {"input": APPARMOR_PROFILE, "text": True, "check": True}
            subprocess.run(["apparmor_parser", "--replace", "--skip-cache", "--quiet"], **parse)
            self.cleanup.callback(subprocess.run, ["apparmor_parser", "--remove", "--quiet"], **parse)
        elif subject == "sandbox-runtime":
            rules = {"denyRead": ["~/.ssh"], "allowWrite": ["."], "denyWrite": [".env"]}
            network = {"allowedDomains": ["api.anthropic.com"], "deniedDomains": []}
            (TOP / "srt.json").write_text(json.dumps({"filesystem": rules, "network": network}))
        elif subject not in PEERS and self.backend != backend_of(subject):
            self.daemon.close()
            self.backend = backend_of(subject)
            daemon = subprocess.Popen([TOP / "bin/agentguard", "daemon", "--backend", self.backend])
            self.daemon.callback(daemon.wait)
            self.daemon.callback(daemon.terminate)
            while not self.daemon_answers():
                assert daemon.poll() is None, "the daemon did not start"
                time.sleep(0.5)

    @staticmethod
    def daemon_answers():
        return subprocess.run([BUILD / "agentguard", "ps"], capture_output=True).returncode == 0

    def wrapper(self, subject, *options, workspace=WORKSPACE):
        """What comes before a command to confine it. The options are agentguard's."""
        if subject.endswith("no undo"):
            (TOP / "no-undo.yaml").write_text("version: 1\nundo: false\n")
            subject, options = "agentguard", ("--policy", TOP / "no-undo.yaml", *options)
        return {
            "Landlock": ["bench-landlock", *(word for path in ("/usr", "/etc", "/proc", "/sys", TOP / "bin")
                                             for word in ("--read", path)),
                         "--write", "/dev", "--write", "/tmp", "--write", workspace],
            "AppArmor": ["aa-exec", "-p", "agentguard-bench", "--"],
            "bubblewrap": ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc",
                           "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", self.user.pw_dir,
                           "--bind", workspace, workspace],
            "sandbox-runtime": [INPUTS / "node_modules/.bin/srt", "--settings", TOP / "srt.json"],
            "agentguard": ["agentguard", "run", "--quiet", "--profile", "claude", "--read", TOP / "bin", *options,
                           "--"],
        }.get("agentguard" if subject == "namespace" else subject, [])

    def spawn(self, *command, as_root=False, **popen):
        user = {} if as_root else {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        return subprocess.Popen(list(map(str, command)), **{"cwd": WORKSPACE, "env": self.env, "text": True,
                                                            "stdin": subprocess.DEVNULL, **user, **popen})

    def run(self, *command, **how):
        """Runs a command as the user, and gives its output."""
        process = self.spawn(*command, stdout=subprocess.PIPE, **how)
        output = process.communicate()[0]
        assert process.returncode == 0, f"status {process.returncode} from {process.args}"
        return output

    def time(self, subject, work, rounds, *arguments, options=(), **how):
        """The median time of one of bench-calls' works, under a subject."""
        def repeat(count):
            return float(self.run(*self.wrapper(subject, *options), "bench-calls", work, count, *arguments, **how))

        if work == "command":
            with copying_what_is_opened() if IN_GUEST else contextlib.nullcontext():
                repeat(1)
        # The state of the kernel's allocator can add a few hundred instructions to every call of one process.
        return min(repeat(rounds) for _ in range(1 if work in ("command", "open-first") else 3))
