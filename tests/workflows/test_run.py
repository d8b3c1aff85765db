"""`run` stands in for the bare command: its user, descriptors, variables, signals, status and end."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ADA
from harness.machine import CGROUPS, cgroup_of, children_of, event_reader_of, leftovers, outer_pid, state_of, until

NO_CAPABILITY = "0" * 16


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def test_exit_statuses(box):
    box.put("plain.txt")
    result = box.run("sh", "-c", "echo out; echo err >&2; exit 7", options=["--quiet"])
    assert (result.status, result.stdout, result.stderr) == (7, "out\n", "err\n")
    assert result.events.one(op="start").target == "sh"
    assert result.events[-1].detail == "status 7"
    assert box.run("sh", "-c", "kill -TERM $$").status == -signal.SIGTERM
    assert box.run("./plain.txt").status == 126
    missing = box.run("no-such-program")
    assert missing.status == 127 and "not found" in missing.stderr


def test_a_bad_start_is_125_and_runs_nothing(box):
    box.symlink("~/.bashrc", "planted.jsonl")
    for options, reason in [(["--policy", "missing.yaml"], "missing.yaml"),
                            (["--name", "../x"], "a name has"),
                            (["--user", "bob"], "only root"),
                            (["--events", "planted.jsonl"], "symbolic link"),
                            (["--wirte", "x"], "--write")]:
        result = box.run("touch", "ran", options=options)
        assert result.status == 125 and reason in result.stderr, result
    assert not box.path("ran").exists() and not box.path("~/.bashrc").exists()
    until(lambda: not leftovers())


def test_the_summary_has_the_last_denial(box):
    notes = box.put("~/notes.txt")
    result = box.run("cat", notes)
    assert result.status == 1 and "--read" in result.stderr and "notes.txt" in result.stderr
    result.events.one(verdict="deny", target=notes)


@pytest.mark.guest_only
def test_no_privilege(any_box):
    with any_box.live(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))) as probe:
        status = status_of(probe.pid)
        assert status["Uid"].split() == [str(any_box.user.id)] * 4
        assert (status["CapPrm"], status["CapAmb"], status["NoNewPrivs"]) == (NO_CAPABILITY, NO_CAPABILITY, "1")
        assert "core file size        1                    1 " in Path(f"/proc/{probe.pid}/limits").read_text()


def test_sudo_runs_as_its_caller(box):
    events = box.path("events.jsonl")
    done = subprocess.run(["agentguard", "run", "--events", events, "--", "sh", "-c", "id; echo $HOME $USER"],
                          cwd=box.workspace, capture_output=True, text=True,
                          env={"PATH": box.env["PATH"], "HOME": "/root", "USER": "root", "SUDO_UID": "1000"})
    assert done.stdout == "uid=1000(ada) gid=1000(ada) groups=1000(ada)\n/home/ada ada\n", done.stderr
    assert events.stat().st_uid == ADA.id


def test_variables_pass_by_list(box):
    result = box.run("sh", "-c", "env; false", options=["--env", "WANTED", "--name", "listed"],
                     env={"WANTED": "yes", "CLOUD_TOKEN": "dummy-value", "TERM": "vt100"})
    assert {"WANTED=yes", "TERM=vt100", "AGENTGUARD_SANDBOX=listed"} <= set(result.stdout.splitlines())
    assert "CLOUD_TOKEN" in result.stderr
    assert "dummy-value" not in result.stdout + result.stderr + str(list(map(dict, result.events)))


def test_only_named_descriptors_are_inherited(box):
    with box.put("~/private.txt").open() as private:
        with box.live(pass_fds=[private.fileno()]) as probe:
            assert sorted(os.listdir(f"/proc/{probe.pid}/fd")) == ["0", "1", "2"]
    assert box.prepare("agentguard run -- cat <(echo piped)") == "piped\n"
    assert box.prepare("agentguard run -- sh -c 'test -e /proc/self/fd/0 || echo closed' <&-") == "closed\n"


def test_signals_to_the_wrapper_reach_the_command(box):
    with box.live() as probe:
        assert probe("block-signals") == "ok"
        probe.process.send_signal(signal.SIGUSR1)
        until(lambda: int(status_of(probe.pid)["ShdPnd"], 16) == 1 << signal.SIGUSR1 - 1)
    probe.result.succeeded()


def test_nothing_outlives_the_command(box):
    process = box.spawn("sh", "-c", "setsid sleep 1000 & echo $!; cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    detached = outer_pid(process.pid, int(process.stdout.readline()))
    process.stdin.close()
    assert process.wait() == 0 and not state_of(detached)
    until(lambda: not leftovers())


@pytest.mark.parametrize("victims", ["wrapper", "writer", "both"])
def test_nothing_outlives_a_killed_wrapper(box, victims):
    process = box.spawn("sh", "-c", "setsid sleep 1000 & echo $!; wait", stdout=subprocess.PIPE)
    detached = outer_pid(process.pid, int(process.stdout.readline()))
    writer = event_reader_of(process.pid)
    for pid in {"wrapper": [process.pid], "writer": [writer], "both": [writer, process.pid]}[victims]:
        os.kill(pid, signal.SIGKILL)
    until(lambda: not state_of(detached) and not leftovers())
    assert process.wait() != 0


def test_time_limit(box):
    result = box.sh("trap '' TERM; sleep 1000", options=["--timeout", "1s"])
    assert result.status == 124 and result.events.one(op="timeout").rule == "limits.time"


@pytest.mark.guest_only
def test_memory_process_and_cpu_limits(box):
    options = box.policy("limits: {memory: 24M, processes: 10, cpus: 0.5}")
    with box.live(options=options) as probe:
        assert (cgroup_of(probe.pid) / "cpu.max").read_text() == "50000 100000\n"
        assert probe("exec /usr/bin/dd if=/dev/zero of=/dev/null bs=100M count=1").text == "137"
        room = box.differs(9, 3)
        assert [probe("spawn") for _ in range(room + 1)] == ["ok"] * room + ["EAGAIN"]
    probe.result.events.one(op="limit", rule="limits.memory")
    probe.result.events.one(op="limit", rule="limits.processes")


@pytest.mark.guest_only
def test_a_fork_bomb_ends_with_its_sandbox(box):
    with box.live() as probe:
        assert (cgroup_of(probe.pid) / "pids.max").read_text() == "8192\n"
    box.run("bash", "-c", "f() { f | f & }; f; read -t 1 <> <(:)", options=box.policy("limits: {processes: 30}"))
    until(lambda: not leftovers())


@pytest.mark.guest_only
def test_the_callers_own_limits_still_hold(box):
    cgroup = CGROUPS / "limited"
    cgroup.mkdir()
    (cgroup / "pids.max").write_text("12")
    for options in [], box.policy("limits: {memory: 1G}"):
        with box.live(options=options, preexec_fn=lambda: join(cgroup), user=None, group=None, by_root=True) as probe:
            assert "EAGAIN" in [probe("spawn") for _ in range(12)]
    cgroup.rmdir()


def join(cgroup):
    (cgroup / "cgroup.procs").write_text("0")


def test_a_limit_that_cannot_be_enforced_stops_the_start(box):
    inner = CGROUPS / "occupied/inner"
    inner.mkdir(parents=True)
    sleeper = subprocess.Popen(["sleep", "1000"], preexec_fn=lambda: join(inner.parent))
    result = box.run("touch", "ran", options=box.policy("limits: {memory: 1G}"), by_root=True,
                     preexec_fn=lambda: join(inner))
    sleeper.kill()
    sleeper.wait()
    assert result.status == 125 and "cannot enforce the limit on memory" in result.stderr
    assert not box.path("ran").exists()
    until(lambda: not leftovers())
    inner.rmdir()
    inner.parent.rmdir()


def test_with_no_daemon(no_daemon, box):
    refused = box.run("true")
    assert refused.status == 125 and "sudo" in refused.stderr
    assert box.agentguard("ps").status == 1

    notes = box.put("~/notes.txt")
    with box.live(by_root=True, options=["--name", "alone"]) as probe:
        assert status_of(probe.pid)["Uid"].split() == ["1000"] * 4
        assert probe("read ~/notes.txt") == "EACCES"
        assert "alone" in box.agentguard("ps").succeeded().stdout
        box.agentguard("allow", "alone", "--read", notes).succeeded()
        assert probe("read ~/notes.txt") == "ok"
    probe.result.succeeded().events.one(verdict="deny", target=notes)
    assert not leftovers()


@pytest.mark.long
def test_a_killed_standalone_supervisor_ends_its_sandbox(no_daemon, box):
    with box.live(by_root=True) as probe:
        supervisor = children_of(probe.process.pid)[0]
        os.kill(supervisor, signal.SIGKILL)
        probe.process.wait()
    assert probe.result.status == 125 and "the supervisor died" in probe.result.stderr
    assert not state_of(probe.pid) and not leftovers()
