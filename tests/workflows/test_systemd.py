"""The units that are shipped, under a real systemd."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness.machine import agentguard, cgroup_of, leftovers, logged, sandboxes, until

pytestmark = [pytest.mark.long, pytest.mark.boot("--systemd")]
PACKAGING = Path(__file__).parents[2] / "packaging/systemd"


def output(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    journal = done.returncode and subprocess.getoutput("journalctl --no-pager -n 30")
    assert done.returncode == 0, f"{done.stdout}{done.stderr}{journal}"
    return done.stdout.strip()


def unit_property(name):
    return output("systemctl", "show", "--value", "-p", name, "agentguard.service")


@pytest.fixture
def units(no_daemon):
    for unit in "agentguard.service", "agentguard.socket":
        shutil.copy(PACKAGING / unit, "/run/systemd/system")
    output("systemctl", "daemon-reload")
    output("systemctl", "start", "agentguard.socket")
    yield
    output("systemctl", "stop", "agentguard.socket", "agentguard.service")
    Path("/etc/agentguard/daemon.yaml").unlink(missing_ok=True)


def test_the_service(units, no_daemon, box):
    key = box.put("~/.ssh/id_ed25519")
    assert unit_property("ActiveState") == "inactive"
    with box.live(options=[*box.policy("limits: {memory: 64M}"), "--name", "job"]) as probe:
        assert unit_property("ActiveState") == "active"
        assert [probe(["read", key]), probe("create new.txt")] == ["EACCES", "ok"]
        output("systemctl", "daemon-reload")
        output("systemctl", "reload", "agentguard.service")
        assert (cgroup_of(probe.pid) / "memory.max").read_text() == f"{64 << 20}\n"

        first = unit_property("MainPID")
        output("systemctl", "kill", "--signal=KILL", "agentguard.service")
        assert probe(["read", key]) == "EACCES"
        assert "job" in sandboxes() and unit_property("MainPID") != first
    assert probe.result.succeeded().events.where(target=key).total == 2
    box.sh("git init -q && git remote add origin https://example.test/a.git").clean()
    until(lambda: not leftovers())

    service = ["systemd-run", "--quiet", "--collect", "--uid=ada", f"--working-directory={box.workspace}"]
    absent = subprocess.run(["agentguard", "attach", "--unit", "running"], capture_output=True, text=True)
    assert absent.returncode == 1 and "the unit running.service is not running" in absent.stderr
    output(*service, "--unit=running", "--service-type=exec", "sh", "-c", f"while cat {key}; do sleep 0.3; done")
    agentguard("attach", "--unit", "running", "--workspace", box.workspace, "--name", "running")
    until(lambda: not sandboxes())
    logged("running").one(target=key, verdict="deny")

    Path("/etc/agentguard").mkdir(exist_ok=True)
    Path("/etc/agentguard/daemon.yaml").write_text("supervise: [{cgroup: /system.slice/agent-*.service}]\n")
    agentguard("reload")
    answers = output(*service, "--unit=agent-1", "--pipe", "-p", "PrivateTmp=yes",
                     "probe", "read", key, ";", "create", "own.txt")
    assert answers.split() == ["EACCES", "ok"]
    until(lambda: not sandboxes())
