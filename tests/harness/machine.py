"""Looks at the guest from outside every sandbox: its processes, its cgroups and what supervisors leave."""

import contextlib
import glob
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from .results import Event, Events

BUILD = Path(__file__).parents[2] / "build"
PROGRAMS = Path("/usr/local/libexec/agentguard")
CGROUPS = Path("/sys/fs/cgroup")
RUN = Path("/run/agentguard")
PINS = Path("/sys/fs/bpf/agentguard-daemon")


def install_programs(build=BUILD):
    """As `make install` does it, so that a program that is running keeps its old file."""
    command = Path("/usr/local/bin/agentguard")
    shutil.rmtree(PROGRAMS, ignore_errors=True)
    PROGRAMS.mkdir(parents=True)
    for program in [build / "agentguard", *build.glob("agentguard-*")]:
        if not program.suffix:
            shutil.copy(program, PROGRAMS)
    command.unlink(missing_ok=True)
    command.symlink_to(PROGRAMS / "agentguard")


def saved_state(sandbox_id):
    """Its path below RUN."""
    return f"state/daemon/{sandbox_id}.charter"


def cache():
    """What scripts/install-deps has unpacked lies beside the guest's kernel, whose modules lead there."""
    return Path("/usr/lib/modules").resolve().parents[2]


def until(condition):
    """Waits for a true value, and returns it. The test's own deadline ends a wait in vain."""
    while not (value := condition()):
        time.sleep(0.05)
    return value


def state_of(pid):
    """The letter that ps shows, or None for a process that has ended."""
    try:
        state = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in "ZX" else state


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def processes(*pattern):
    """Those that pgrep finds. A native run shares its pids with the host, but not its host name."""
    found = subprocess.run(["pgrep", "--ns", str(os.getpid()), "--nslist", "uts", *pattern], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


def outer_pid(ancestor, inner):
    """Our number for the process that knows itself as `inner`, which may be in a pid namespace of its own."""
    pending = [ancestor]
    for pid in pending:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            status = Path(f"/proc/{pid}/status").read_text()
            if status.partition("NSpid:")[2].partition("\n")[0].endswith(f"\t{inner}"):
                return pid
            pending += children_of(pid)
    raise LookupError(f"no descendant of {ancestor} has the pid {inner}")


def cgroup_of(pid):
    return CGROUPS / Path(f"/proc/{pid}/cgroup").read_text().partition("0::/")[2].strip()


def event_reader_of(run):
    """The last child of an `agentguard run`, which may come after the command has spoken. Earlier ones come and go."""
    until(lambda: cgroup_of(children_of(run)[-1]) == cgroup_of(run))
    return children_of(run)[-1]


def sandbox_cgroup(run):
    """The cgroup of the command that this `agentguard run` has started."""
    event_reader_of(run)  # From then on, no child vanishes.
    cgroup, = {cgroup_of(child) for child in children_of(run)} - {cgroup_of(run)}
    return cgroup


def agentguard(*arguments):
    """Runs a command as root. It must succeed."""
    done = subprocess.run(["agentguard", *map(str, arguments)], capture_output=True, text=True, cwd="/")
    assert done.returncode == 0, done.stderr
    return done.stdout


def sandboxes():
    return {row["name"]: row for row in map(json.loads, agentguard("ps", "--json").splitlines())}


def logged(sandbox):
    lines = agentguard("log", "--json", "--sandbox", sandbox).splitlines()
    return Events(Event(json.loads(line)) for line in lines)


def leftovers():
    """What sandboxes and private supervisors have in the filesystem."""
    holders = [Path(folder) for folder, _, _ in os.walk(CGROUPS) if "/agentguard." in folder
               and not folder.endswith((".service", ".socket"))]
    return [*holders, *RUN.glob("run-*"), *RUN.glob("state/run-*"), *RUN.glob("state/daemon/*.*"),
            *glob.glob("/sys/fs/bpf/**/*run-*", recursive=True)]


class Connection:
    """One request to the daemon, byte by byte."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(RUN / "daemon.sock"))
        self.lines = self.socket.makefile("rb")
        self.greeting = self.receive()

    def receive(self):
        return json.loads(self.lines.readline())

    def line(self, **fields):
        return json.dumps({"nonce": self.greeting["nonce"], "attached": 0, **fields}).encode() + b"\n"

    def send(self, data):
        self.socket.sendall(data)
        return self.receive()

    def ask(self, **fields):
        return self.send(self.line(**fields))

    def close(self):
        self.lines.close()
        self.socket.close()


def as_user(user, work):
    """
    Calls `work` in a child that is this user, and returns its result, which must suit JSON. No thread may start a
    program meanwhile: the child would inherit the pipe whose closing that thread waits for.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.setgroups([])
            os.setgid(user.id)
            os.setuid(user.id)
            os.write(writer, json.dumps([work(), None]).encode())
        except Exception as error:
            os.write(writer, json.dumps([None, repr(error)]).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as answer:
        result, error = json.load(answer)
    os.waitpid(child, 0)
    assert not error, error
    return result


def keeps_one_copy(box):
    """Whether a mapping inside is of the real file. The namespace back end needs Linux 6.9's passthrough for it."""
    return box.differs(True, tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 9))
