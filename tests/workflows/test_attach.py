"""Cgroups that somebody else made: attached by hand, or as they arrive."""

import contextlib
import signal
import subprocess
from pathlib import Path

import pytest

from harness.box import LiveProbe
from harness.machine import CGROUPS, agentguard, logged, sandboxes, state_of, until
from harness.tracing import signalled_at, traced

SETTINGS = Path("/etc/agentguard/daemon.yaml")
AS_ADA = "setpriv --reuid 1000 --regid 1000 --clear-groups"
pytestmark = pytest.mark.lsm_only


@pytest.fixture
def fleet(box):
    """A cgroup to make others in."""
    top = CGROUPS / "fleet"
    top.mkdir()
    SETTINGS.parent.mkdir(exist_ok=True)
    yield top
    (top / "cgroup.kill").write_text("1")
    until(lambda: "populated 0" in (top / "cgroup.events").read_text())
    for cgroup in [*sorted((path for path in top.glob("**/") if path != top), reverse=True), top]:
        cgroup.rmdir()
    if SETTINGS.exists():
        SETTINGS.unlink()
        agentguard("reload")
    until(lambda: not sandboxes())


def start_in(cgroup, box, command, set_up=":", under=(), **popen):
    """Starts a program as a service manager does: root's set-up and the move come before the exec."""
    cgroup.mkdir(parents=True, exist_ok=True)
    with (cgroup / "cgroup.procs").open("w") as processes:
        fd = processes.fileno()
        script = f"{set_up}\nexec {AS_ADA} sh -c 'echo 0 >&3; exec {command} 3>&-' 3>&{fd} {fd}>&-"
        return subprocess.Popen([*under, "bash", "-ec", script], cwd=box.workspace, pass_fds=[fd],
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, **popen)


@contextlib.contextmanager
def probe_in(cgroup, box, **how):
    process = start_in(cgroup, box, "probe", **how)
    yield LiveProbe(box, process, None)
    process.kill()
    process.wait()


def test_attach_confines_what_runs_already(box, fleet):
    key = box.put("~/.ssh/id_ed25519")
    with probe_in(fleet / "job/child", box) as probe:
        assert probe(["read", key]) == "ok"
        assert "only root" in box.agentguard("attach", "--cgroup", "/fleet/job").stderr
        name = agentguard("attach", "--cgroup", fleet / "job", "--workspace", box.workspace, "--name", "held")
        assert name == "held\n"
        assert [probe(["read", key]), probe("create new.txt")] == ["EACCES", "ok"]
        assert sandboxes()["held"]["uid"] == 1000
        assert box.agentguard("allow", "held", "--expose", key).status == 1

        for cgroup, reason in [("/fleet", "overlaps"), ("/fleet/job/child", "overlaps"), ("/", "below the root"),
                               ("/fleet/missing", "No such file")]:
            refused = subprocess.run(["agentguard", "attach", "--cgroup", cgroup], capture_output=True, text=True)
            assert refused.returncode == 1 and reason in refused.stderr, refused
    # An empty cgroup stays confined, for whatever starts in it next.
    with probe_in(fleet / "job/child", box) as probe:
        assert probe(["read", key]) == "EACCES"
        agentguard("stop", "held")
        assert not state_of(probe.pid)
    logged("held").one(target=key, rule="builtin:credentials")


def test_attach_a_container(box, fleet):
    """It has its own root and pids, and no say in which policy files are read."""
    image = box.mkdir("~/image")
    for name in "work/source.c", "work/hidden.txt", "elsewhere/data.txt":
        box.put(image / name)
    box.put(image / "etc/agentguard/policy.yaml", "version: 1\nfiles: {read: [/elsewhere]}\n")
    set_up = f"""
        mount --bind {image} {image}; cd {image}; mkdir usr proc old; ln -s usr/bin usr/lib usr/lib64 .
        mount --bind /usr usr; mount -t proc proc proc; pivot_root . old; umount -l old; cd /work
    """
    with probe_in(fleet / "container", box, set_up=set_up, under=["unshare", "-mpf", "--kill-child"]) as probe:
        assert probe("read /elsewhere/data.txt") == "ok"
        agentguard("attach", "--cgroup", "/fleet/container", "--workspace", "/work", "--name", "container",
                   *box.policy("files: {deny: [hidden.txt]}"))
        assert [probe("read source.c"), probe("create new.c"), probe("read hidden.txt"),
                probe("read /elsewhere/data.txt")] == ["ok", "ok", "EACCES", "EACCES"]
    until(lambda: logged("container").where(target="/elsewhere/data.txt"))


def test_a_matching_cgroup_is_confined_from_its_first_instruction(box, fleet, daemon):
    key = box.put("~/.ssh/id_ed25519")

    def first_read(name):
        return start_in(fleet / name, box, f"probe read {key}", stderr=subprocess.PIPE)

    def answer(process):
        return process.communicate()[0].decode().split()[0]

    with probe_in(fleet / "agent-early.scope", box) as early:
        SETTINGS.write_text("supervise:\n- cgroup: /fleet/agent-*.scope\n"
                            "- {cgroup: /fleet/broken, policy: /etc/agentguard/missing.yaml}\n")
        agentguard("reload")
        until(lambda: early(["read", key]) == "EACCES")
    names = ["agent-1.scope", "agent-2.scope/below", "agent-3.service", "agent.scope"]
    assert list(map(answer, list(map(first_read, names)))) == ["EACCES", "EACCES", "ok", "ok"]
    assert {row["cgroup"] for row in sandboxes().values()} == {f"/fleet/agent-{n}.scope" for n in ("early", 1, 2)}

    assert b"Operation not permitted" in first_read("broken").communicate()[1]
    assert "missing.yaml" in logged("broken").one(op="attach", verdict="deny").detail

    # Once stopped, it is confined anew.
    agentguard("stop", next(name for name in sandboxes() if name.startswith("agent-1")))
    assert answer(first_read("agent-1.scope")) == "EACCES"

    daemon.stop(signal.SIGKILL)
    waiting = first_read("agent-4.scope")
    until(lambda: state_of(waiting.pid) == "T")
    daemon.start()
    assert answer(waiting) == "EACCES"
    assert answer(first_read("agent-1.scope")) == "EACCES"

    SETTINGS.write_text("supervise: [{cgrup: /x}]\n")
    bad = subprocess.run(["agentguard", "reload"], capture_output=True, text=True)
    assert bad.returncode == 1 and 'daemon.yaml:1:14: unknown key "cgrup"; did you mean "cgroup"?' in bad.stderr
    assert answer(first_read("agent-5.scope")) == "EACCES"


def test_what_runs_already_is_frozen_until_it_can_be_confined(box, fleet):
    key = box.put("~/.ssh/id_ed25519")
    policy = box.path("~/late.yaml")
    with probe_in(fleet / "job", box) as probe:
        SETTINGS.write_text(f"supervise: [{{cgroup: /fleet/job, policy: {policy}}}]\n")
        agentguard("reload")
        until(lambda: "frozen 1" in (fleet / "job/cgroup.events").read_text())
        box.put(policy, "version: 1\n")
        assert probe(["read", key]) == "EACCES"
    assert "frozen" in logged("job").one(op="attach", verdict="deny").detail


@contextlib.contextmanager
def unwritable(control):
    """Makes every write to a cgroup's file fail."""
    subprocess.run(["mount", "--bind", "/dev/full", control], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", control], check=True)


def test_what_can_be_neither_confined_nor_frozen_is_killed(box, fleet):
    with probe_in(fleet / "thawed", box) as probe, unwritable(fleet / "thawed/cgroup.freeze"):
        SETTINGS.write_text("supervise: [{cgroup: /fleet/thawed, policy: /etc/agentguard/missing.yaml}]\n")
        agentguard("reload")
        assert probe.process.wait() == -signal.SIGKILL
    assert "every process was killed" in until(lambda: logged("thawed")).one(op="attach", verdict="deny").detail


def test_a_program_is_let_go_though_the_daemon_died_just_after_confining_it(box, fleet, daemon):
    key = box.put("~/.ssh/id_ed25519")
    SETTINGS.write_text("supervise: [{cgroup: /fleet/held}]\n")
    agentguard("reload")
    # Its first signal is the one that would let the program go.
    with traced(daemon.process, signalled_at("kill", "KILL")):
        held = start_in(fleet / "held", box, f"probe read {key}")
        assert daemon.process.wait() == -signal.SIGKILL
    assert state_of(held.pid) == "T"
    daemon.start()
    assert held.communicate()[0].split()[0] == b"EACCES"


def test_an_attach_or_a_reload_that_fails_leaves_the_limits_as_they_were(box, fleet):
    for parent in (CGROUPS, fleet):
        (parent / "cgroup.subtree_control").write_text("+memory +cpu +pids")
    lower = "version: 1\nlimits: {memory: 1G, processes: 50, cpus: 1}\n"
    attach = ["attach", "--cgroup", "/fleet/job", "--workspace", box.workspace, "--name", "limited"]

    def fails(*command):
        done = subprocess.run(["agentguard", *command], capture_output=True, text=True)
        assert done.returncode == 1 and "limit on cpu" in done.stderr, done.stderr
        limits = [(fleet / "job" / name).read_text() for name in ("memory.max", "memory.swap.max", "pids.max")]
        assert limits == ["max\n", "max\n", "100\n"]

    with probe_in(fleet / "job", box), unwritable(fleet / "job/cpu.max"):
        (fleet / "job/pids.max").write_text("100")
        box.put(".agentguard.yaml", lower)
        fails(*attach)
        box.path(".agentguard.yaml").unlink()
        agentguard(*attach)
        box.put(".agentguard.yaml", lower)
        fails("reload", "limited")


@pytest.mark.long
def test_cgroups_are_supervised_where_no_bpf_filesystem_is_mounted(box, fleet, daemon):
    key = box.put("~/.ssh/id_ed25519")
    daemon.stop()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "none", "/sys/fs/bpf"], check=True)
    try:
        SETTINGS.write_text("supervise: [{cgroup: /fleet/pinned}]\n")
        daemon.start()
        assert start_in(fleet / "pinned", box, f"probe read {key}").communicate()[0].split()[0] == b"EACCES"
        agentguard("stop", *sandboxes())
        SETTINGS.unlink()
        agentguard("reload")
        daemon.stop()
    finally:
        subprocess.run(["umount", "/sys/fs/bpf"], check=True)
    daemon.start()


def test_a_policy_lowers_a_cgroup_s_own_limits_and_never_raises_them(box, fleet):
    for parent in (CGROUPS, fleet):
        (parent / "cgroup.subtree_control").write_text("+memory +cpu +pids")
    own = {"memory.max": str(1 << 30), "cpu.max": "500000 1000000", "pids.max": "100"}
    box.put(".agentguard.yaml", "version: 1\nlimits: {memory: 900G, cpus: 2, processes: 50}\n")
    with probe_in(fleet / "job", box):
        for name, value in own.items():
            (fleet / "job" / name).write_text(value)
        agentguard("attach", "--cgroup", "/fleet/job", "--workspace", box.workspace, "--name", "held")
        box.path(".agentguard.yaml").unlink()
        agentguard("reload", "held")
        assert {name: (fleet / "job" / name).read_text().strip() for name in own} == {**own, "pids.max": "50"}


def test_attaching_a_unit_runs_no_program_from_the_callers_path(box):
    box.put("bin/systemctl", f"#!/bin/sh\ntouch {box.path('ran')}\n").chmod(0o755)
    done = subprocess.run(["agentguard", "attach", "--unit", "none"], capture_output=True, text=True,
                          env={"PATH": f"{box.path('bin')}:/usr/local/bin"})
    assert done.returncode == 1 and "none.service" in done.stderr and not box.path("ran").exists()


def test_what_was_open_before_the_attach_can_be_undone(box, fleet):
    log, other = box.put("log"), box.put("other")
    with probe_in(fleet / "job", box, set_up="exec 7>>log") as probe:
        agentguard("attach", "--cgroup", fleet / "job", "--workspace", box.workspace, "--name", "held")
        assert [probe("unlink other"), probe("write-fd 7 more")] == ["ok", "ok"]
        assert log.read_text() != "content\n"
        agentguard("stop", "held")
    box.agentguard("undo").succeeded()
    assert log.read_text() == other.read_text() == "content\n"
