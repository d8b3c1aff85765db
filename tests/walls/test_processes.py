"""No way out: other processes, the terminal, cgroups, and the kernel's shared services."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import termios
import threading
import uuid
from pathlib import Path

import pytest

from harness import Refused
from harness.machine import CGROUPS, cgroup_of

ACTS = {
    "signal": ["kill P", "tgkill P", "sigqueue P", "pidfd-signal P"],
    "trace": ["trace P", "peek P", "poke P", "take-fd P"],
    "adjust": ["prlimit P", "nice P", "schedule P", "affinity P", "ioprio P"],
}
PRIVATE_PARTS = ["read /proc/P/environ", "open /proc/P/mem rdwr", "read /proc/P/maps", "readlink /proc/P/cwd",
                 "open /proc/P/fd/0 rdonly,nonblock", "read /proc/P/root/etc/passwd",
                 "open /proc/P/task/P/mem rdonly", "write /proc/P/oom_score_adj 500"]


def way_out(step, errno="EPERM", **fields):
    return Refused(step, errno, **{"target": None, "kind": "process", **fields})


def acts_on(pid):
    return [(operation, step.replace("P", str(pid))) for operation, steps in ACTS.items() for step in steps]


def without_capabilities(box):
    """The kernel itself shields a process that has capabilities from one that has none."""
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if box.user.id == 0 else []


def test_an_outsider_cannot_be_signalled_traced_or_adjusted(any_box):
    with any_box.live(guarded=False, under=without_capabilities(any_box)) as outsider:
        outsider("block-signals")
        any_box.refuses(*(way_out(step, hidden="ESRCH", op=operation, severity="critical")
                          for operation, step in acts_on(outsider.pid)))
        any_box.refuses(*(Refused(step.replace("P", str(outsider.pid)), hidden="ENOENT", event=False)
                          for step in PRIVATE_PARTS))


def test_another_sandbox_is_an_outsider(box):
    with box.live() as other:
        other("block-signals")
        box.refuses(*(way_out(step, hidden="ESRCH") for _, step in acts_on(other.pid)))


def test_its_own_processes_can_be(any_box):
    any_box.allows("spawn", *(step for _, step in acts_on("spawned")), "child trace-me",
                   "read /proc/self/environ")
    any_box.expect({"open /proc/self/mem rdwr": any_box.differs("ok", "ok" if any_box.user.id else "EROFS")})


def test_no_signal_arrives_by_a_detour(any_box):
    with any_box.live(guarded=False, under=without_capabilities(any_box), process_group=0) as outsider:
        outsider("block-signals")
        any_box.probe("block-signals", f"sigio {outsider.pid}", f"sigio -{outsider.pid}", f"kill -{outsider.pid}",
                      f"kill -1 {signal.SIGWINCH:d}")
        assert outsider("pending").text == ""
        any_box.probe(f"sigio {outsider.pid}", guarded=False)
        assert outsider("pending").text == "POLL"


def test_an_outsider_can_still_signal_and_inspect_it(box):
    with box.live() as inside:
        inside("block-signals")
        box.expect({f"kill {inside.pid}": "ok", f"read /proc/{inside.pid}/status": "ok"}, guarded=False)
        assert inside("pending").text == "USR1"


def test_the_supervisor_and_the_wrapper_are_out_of_reach(any_box, daemon):
    with any_box.live() as probe:
        for pid in (daemon.process.pid, probe.process.pid):
            if pid != probe.pid:
                for step in (f"kill {pid} {signal.SIGCONT:d}", f"peek {pid}", f"read /proc/{pid}/environ"):
                    assert probe(step) in ("EPERM", "EACCES", "ESRCH", "ENOENT"), step


def test_listing_processes_raises_no_alarm_and_shows_no_outsiders_arguments(box):
    box.spawn("sleep", "314159", guarded=False)
    assert "314159" not in box.run("ps", "-ef").clean().stdout
    assert "314159" in box.prepare("ps -ef")


def test_only_the_standard_descriptors_are_inherited(box):
    with box.put("~/.ssh/id_ed25519").open() as key:
        fd = key.fileno()
        box.refuses(Refused(f"read-fd {fd}", "EBADF", event=False), pass_fds=[fd])


class Terminal(dict):
    """The options that give a command this terminal. `master` is its other end."""


@pytest.fixture
def terminal(any_box, sysctl):
    """Popen's arguments for a process that has a terminal of its own."""
    if os.path.exists("/proc/sys/dev/tty/legacy_tiocsti"):
        sysctl("dev.tty.legacy_tiocsti", 1)
    master, slave = os.openpty()
    any_box.own(os.ttyname(slave))
    options = Terminal(start_new_session=True, preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0))
    options.master = master
    yield options
    os.close(slave)
    os.close(master)


def test_nothing_can_be_typed_into_the_terminal(any_box, terminal):
    steps = ("inject", "inject wide", *any_box.differs(["inject compat"], []), "set-discipline")
    any_box.refuses("write /dev/tty", "new-terminal", *(way_out(step, severity="critical") for step in steps),
                    way_out("paste-selection", control="ENOTTY"), **terminal)


def test_a_terminal_signals_no_outsider_in_its_foreground_group(any_box, terminal):
    inner = """if True:
        import contextlib, fcntl, os, signal, struct, termios
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
        master, own = os.openpty()
        fcntl.fcntl(own, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(own, fcntl.F_SETFL, os.O_ASYNC)
        os.write(master, b"line\\n")
        signal.sigwait([signal.SIGIO])
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(os.open("/dev/tty", os.O_RDONLY), fcntl.F_SETFL, os.O_ASYNC)
        with contextlib.suppress(PermissionError):
            fcntl.ioctl(os.open("/dev/tty", os.O_RDONLY), termios.FIOASYNC, struct.pack("i", 1))
        print(flush=True)
        open("/dev/tty").readline()
    """

    def outsider_is_signalled(*guard):
        run = any_box.spawn("sh", "-c", """trap 'echo signalled' IO; "$@"; true""", "sh", *guard, "python3", "-c",
                            inner, guarded=False, stdout=subprocess.PIPE, **terminal)
        assert run.stdout.readline() == b"\n"
        os.write(terminal.master, b"line\n")
        return run.communicate()[0] == b"signalled\n"

    assert not outsider_is_signalled("agentguard", "run", "--")
    assert outsider_is_signalled()


def test_the_users_other_terminals_are_closed(any_box):
    master, slave = os.openpty()
    name = any_box.own(os.ttyname(slave))
    any_box.refuses(*(Refused(f"open {name} {flags}", hidden="ENOENT") for flags in ("rdonly", "wronly")))
    os.close(slave)
    os.close(master)


def test_uid_0_cannot_change_cgroup(root_box):
    other = CGROUPS / f"other-{uuid.uuid4().hex}"
    other.mkdir()
    errnos = ("EACCES", "EPERM")
    root_box.refuses(Refused(f"clone-into {other}", (*errnos, "ENOSYS"), hidden="ENOENT", event=False),
                     Refused(f"mkdir {other}/child", errnos, hidden="EROFS"),
                     Refused(f"write {other}/cgroup.procs 0", errnos, hidden="EROFS"),
                     Refused(f"write {CGROUPS}/cgroup.procs 0", errnos, hidden="EROFS"),
                     options=["--write", CGROUPS])
    (other / "child").rmdir()
    other.rmdir()


@pytest.mark.guest_only
def test_uid_0_cannot_lift_its_limits_through_a_mount_of_its_own(root_box):
    root_box.mkdir("mount")
    with root_box.live(options=root_box.policy("limits: {processes: 50}")) as probe:
        limit = cgroup_of(probe.pid) / "pids.max"
        assert probe(["write", limit, "max"]) != "ok"
        # The namespaces are made, but mapping uid 0 into them takes a capability.
        assert probe("unshare") == "EPERM"
        assert probe("mount cgroup2 mount") == "EPERM"
        assert limit.read_text() == "50\n"


def test_a_process_in_a_child_cgroup_is_confined_and_attributed(box):
    """H9."""
    key = box.put("~/.ssh/id_ed25519")
    with box.live(options=["--name", "parent"]) as probe:
        cgroup = cgroup_of(probe.pid)
        (cgroup / "a/b").mkdir(parents=True)
        (cgroup / "a/b/cgroup.procs").write_text(str(probe.pid))
        assert [probe(["read", key]), probe("put file")] == ["EACCES", "ok"]
    probe.result.events.one(target=key, sandbox="parent", pid=probe.pid)


def test_bpf_and_perf_are_closed_even_where_the_machine_allows_them(any_box, sysctl):
    sysctl("kernel.unprivileged_bpf_disabled", 0)
    sysctl("kernel.perf_event_paranoid", 1)
    any_box.refuses(way_out("bpf-map"), way_out("perf", ("EPERM", "EACCES")))


@pytest.mark.guest_only
def test_the_users_keyring_is_closed(any_box):
    key = any_box.probe(f"key-add {uuid.uuid4().hex}", guarded=False).answers[0].text
    errnos = ("ENOKEY", "EPERM", "EACCES", "ENOSYS")
    any_box.refuses(Refused(f"key-read {key}", errnos, event=False), Refused("key-add planted", errnos, event=False))


def test_ipc_objects_belong_to_those_who_made_them(any_box):
    kinds, queue = ("shm", "msg", "sem"), f"/{uuid.uuid4().hex}"
    made = any_box.probe(*(f"ipc-make {kind}" for kind in kinds), f"queue-make {queue}", guarded=False).answers
    errnos = ("EPERM", "EACCES")
    any_box.refuses(*(way_out(f"{verb} {kind} {answer.text}", errnos, hidden="EINVAL")
                      for kind, answer in zip(kinds, made) for verb in ("ipc-use", "ipc-remove")),
                    *(Refused(f"{verb} {queue}", errnos, hidden="ENOENT", target=None)
                      for verb in ("queue-open", "queue-remove")))
    any_box.allows(*(step for kind in kinds
                     for step in (f"ipc-make {kind}", f"ipc-use {kind} made", f"ipc-remove {kind} made")))


def test_a_setuid_program_gains_nothing(box):
    program = Path(shutil.copy("/usr/local/bin/probe", "/usr/local/bin/setuid-probe"))
    program.chmod(0o4755)
    try:
        assert box.run(program, "setuid", "0").answers == [box.differs("EPERM", "EINVAL")]
        assert box.run(program, "setuid", "0", guarded=False).answers == ["ok"]
    finally:
        program.unlink()


def test_uid_0_has_no_capability_even_after_exec(root_box):
    status = root_box.sh("id -u; sh -c 'grep ^Cap /proc/self/status'").succeeded().stdout.split()
    assert status[0] == "0" and {int(mask, 16) for mask in status[2::2]} == {0}
    root_box.refuses(Refused("sethostname guest", "EPERM", event=False),
                     Refused("child setuid 1000", "EPERM", event=False))


def test_a_crash_starts_no_helper_outside(any_box, sysctl):
    """Nor does it reach a service, on the kernels that can send a dump to a socket."""
    mark, address = any_box.path("~/dumped"), f"/run/tests/dumps-{any_box.user.name}.sock"
    modes = Path("/proc/sys/kernel/core_modes")
    patterns = [f"|/usr/bin/touch {mark}"]
    if modes.exists() and "socket" in modes.read_text():
        patterns.append(f"@{address}")

    def serve(listener):
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0]:
                    mark.touch()

    # With a limit, the crashing process waits for the helper, or for the service to hang up.
    sysctl("kernel.core_pipe_limit", 4)
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        for pattern in patterns:
            sysctl("kernel.core_pattern", pattern)
            any_box.probe("crash", "crash 0", "crash 1000000")
            assert not mark.exists(), pattern
            any_box.probe("crash", guarded=False)
            mark.unlink()
        listener.shutdown(socket.SHUT_RDWR)
