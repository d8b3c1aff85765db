"""The namespace back end's own processes: what they may do, and what follows when one of them dies."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.machine import cgroup_of, children_of, logged, state_of, until

pytestmark = pytest.mark.namespace_only
CAP_SYS_ADMIN = 21


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def helpers_of(probe):
    pids = map(int, (cgroup_of(probe.pid) / "cgroup.procs").read_text().split())
    pids = [pid for pid in pids if b"namespace-helper" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    warden, = (pid for pid in pids if int(status_of(pid)["PPid"]) not in pids)
    server, first = sorted(children_of(warden), key=lambda pid: len(status_of(pid)["NSpid"].split()))
    privileged, = children_of(server)
    return {"warden": warden, "file server": server, "first process": first, "privileged process": privileged}


def test_the_helpers_run_as_the_user_and_out_of_reach(box):
    with box.live() as probe:
        for name, pid in helpers_of(probe).items():
            status = status_of(pid)
            assert status["Uid"].split() == ["1000"] * 4
            assert int(status["CapPrm"], 16) == (1 << CAP_SYS_ADMIN if name == "privileged process" else 0)
        assert [probe("peek 1"), probe("read /proc/1/root/etc/passwd")] == ["EPERM", "EACCES"]
    probe.result.succeeded()
    assert not probe.result.events.where(op="fail")


@pytest.mark.parametrize("victim, how", [
    ("file server", signal.SIGKILL), ("file server", signal.SIGTERM), ("warden", signal.SIGKILL),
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
