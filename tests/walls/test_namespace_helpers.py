"""The namespace back end's own processes: what they may do, and what follows when one of them dies."""

import ctypes
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Refused
from harness.machine import agentguard, cgroup_of, children_of, logged, state_of, until

pytestmark = pytest.mark.namespace_only
CAP_SYS_ADMIN = 21
CLONE_NEWNS = 0x20000
SETTINGS = Path("/etc/agentguard/daemon.yaml")


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def helpers_of(probe):
    helpers = {}
    for pid in map(int, (cgroup_of(probe.pid) / "cgroup.procs").read_text().split()):
        program, *arguments = Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0").split("\0")
        if program == "agentguard-fileserver":
            helpers[{"files": "file server", "calls": "system call server"}[arguments[-1]]] = pid
        elif program == "agentguard-namespace-setup":
            helpers["first process" if status_of(pid)["NSpid"].endswith("\t1") else "privileged process"] = pid
    assert len(helpers) == 4
    return helpers


def test_the_helpers_run_as_the_user_and_out_of_reach(box):
    with box.live() as probe:
        for name, pid in helpers_of(probe).items():
            status = status_of(pid)
            assert status["Uid"].split() == ["1000"] * 4
            assert int(status["CapPrm"], 16) == (1 << CAP_SYS_ADMIN if name == "privileged process" else 0)
            # Those of a process that can be traced would be its user's.
            assert Path(f"/proc/{pid}/mem").stat().st_uid == 0
            program = "agentguard-fileserver" if name.endswith("server") else "agentguard-namespace-setup"
            assert Path(f"/proc/{pid}/exe").readlink().name == program
        assert [probe("peek 1"), probe("read /proc/1/root/etc/passwd")] == ["EPERM", "EACCES"]
    probe.result.succeeded()
    assert not probe.result.events.where(op="fail")


def test_the_helpers_serve_the_callers_mounts_and_load_no_library_from_them(box):
    with box.live() as probe:
        mapped = Path(f"/proc/{helpers_of(probe)['system call server']}/maps").read_text().split()
    library, = {word for word in mapped if "/libseccomp." in word}
    stand_in = box.put("stand-in", "no library")

    def replace_library():
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "--bind", stand_in, library], check=True)

    assert box.run("cat", library, by_root=True, preexec_fn=replace_library).succeeded().stdout == "no library"


@pytest.mark.parametrize("victim, how", [
    ("file server", signal.SIGKILL), ("file server", signal.SIGTERM), ("system call server", signal.SIGKILL),
    ("first process", signal.SIGKILL), ("privileged process", signal.SIGKILL)])
def test_a_helpers_death_ends_the_run_and_is_reported(box, victim, how):
    blamed = "the " + victim.replace("privileged process", "file server")
    with box.live(options=["--quiet"]) as probe:
        assert probe("spawn") == "ok"
        detached, = children_of(probe.pid)
        os.kill(helpers_of(probe)[victim], how)
        probe.process.wait()
    assert (state_of(probe.pid), state_of(detached)) == (None, None)
    assert (probe.result.status, probe.result.stderr) == (125, f"agentguard: {blamed} died, so the sandbox was ended\n")
    event, = probe.result.events.where(op="fail")
    assert (event.kind, event.severity, event.target) == ("sandbox", "critical", blamed)
    logged(event.sandbox).one(op="fail", target=blamed)


def test_a_stopped_helper_keeps_neither_its_sandbox_nor_the_daemon(box):
    with box.live(options=["--name", "stuck"]) as probe:
        helpers = helpers_of(probe).values()
        for pid in helpers:
            os.kill(pid, signal.SIGSTOP)
        until(lambda: all(state_of(pid) == "T" for pid in helpers))
        stop = box.spawn("agentguard", "stop", "stuck", guarded=False, stdout=subprocess.DEVNULL)
        box.run("true").clean()
        assert stop.wait() == 0
        assert not any(map(state_of, [probe.pid, *helpers]))


@pytest.fixture
def settings():
    SETTINGS.parent.mkdir(exist_ok=True)
    yield SETTINGS.write_text
    SETTINGS.unlink(missing_ok=True)


def assert_withheld(result):
    assert result.status == 125 and not result.stdout
    assert all(fix in result.stderr for fix in ("BPF-LSM", "grant_user_namespaces: true", str(SETTINGS)))


def test_a_user_who_may_make_no_namespace_gets_one_only_by_roots_choice(box, make_box, sysctl, settings):
    def doctor():
        report = json.loads(box.agentguard("doctor", "--json").stdout)
        return report["user_namespaces"], report["backend"]

    box.put("~/.ssh/id_ed25519")
    assert doctor() == ("allowed", "namespace")
    sysctl("kernel.unprivileged_userns_clone", 0)
    assert_withheld(box.run("echo", "ran"))
    assert_withheld(box.run("echo", "ran", by_root=True))
    assert doctor() == ("withheld", None)
    assert "withholds user namespaces" in agentguard("doctor")
    make_box(ROOT).run("true").clean()

    for text in ("grant_user_namespaces: false", "grant_user_namespaces: perhaps"):
        settings(text)
        assert_withheld(box.run("echo", "ran"))
    settings("grant_user_namespaces: true")
    box.refuses("put file", Refused("read ~/.ssh/id_ed25519"), Refused("unshare", "EPERM", "EPERM", event=False))
    assert doctor() == ("granted", "namespace")

    sysctl("user.max_user_namespaces", 0)
    result = box.run("true")
    assert result.status == 125 and "user.max_user_namespaces" in result.stderr


def test_a_run_with_no_daemon_withholds_it_too(no_daemon, box, sysctl, settings):
    sysctl("kernel.unprivileged_userns_clone", 0)
    assert_withheld(box.run("echo", "ran", by_root=True))
    settings("grant_user_namespaces: true")
    assert box.run("echo", "ran", by_root=True).clean().stdout == "ran\n"
