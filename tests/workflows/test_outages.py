"""A log that cannot be written, and a daemon that is stopped or dead: nothing is lost or hangs in silence."""

import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.machine import RUN, leftovers, logged, sandboxes, until
from harness.outages import frozen, stopped

LOG = Path("/var/log/agentguard")


def metric(name):
    return int(re.search(rf"^agentguard_{name} (\d+)", (RUN / "metrics.prom").read_text(), re.M)[1])


def said(probe):
    return Path(f"/proc/self/fd/{probe.stderr.fileno()}").read_text()


@pytest.fixture
def full_disk(machine):
    """The log's folder is on a disk with no room. Gives the file that fills it."""
    LOG.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "log", LOG], check=True)
    (LOG / "filler").write_bytes(bytes(256 << 10))
    yield LOG / "filler"
    subprocess.run(["umount", "--lazy", LOG], check=True)


def test_a_removed_log_folder_is_made_again(box):
    key = box.put("~/.ssh/id_ed25519")
    shutil.rmtree(LOG)
    box.probe(["read", key], options=["--name", "unlogged"])
    assert '"critical"' in box.agentguard("log", "--json", "--sandbox", "unlogged").succeeded().stdout


def test_events_wait_for_room_on_the_disk(box, full_disk):
    key = box.put("~/.ssh/id_ed25519")
    box.probe(["read", key], options=["--name", "waiting"])
    until(lambda: metric("events_waiting") >= 3)
    assert not logged("waiting")
    full_disk.unlink()
    until(lambda: metric("events_waiting") == 0)
    assert logged("waiting").where(target=key, severity="critical").total == 1


@pytest.mark.long
def test_events_outlast_a_run_with_no_daemon_and_a_full_disk(no_daemon, box, full_disk):
    key = box.put("~/.ssh/id_ed25519")
    assert "the events wait" in box.probe(["read", key], options=["--name", "lone"], by_root=True).stderr
    full_disk.unlink()
    box.run("true", by_root=True).succeeded()
    assert logged("lone").where(target=key, severity="critical").total == 1
    assert not leftovers()


def test_nothing_waits_in_silence_for_a_stopped_daemon(box, daemon):
    key = box.put("~/.ssh/id_ed25519")
    with box.live(options=["--name", "ending"]) as ending, box.live(options=["--name", "staying"]) as staying:
        with stopped(daemon):
            assert ending(["read", key]) == "EACCES"
            ending.process.stdin.close()
            commands = [box.spawn("agentguard", *words, guarded=False, stderr=subprocess.PIPE, text=True)
                        for words in (["ps"], ["stop", "staying"], ["reload"], ["run", "--", "touch", "ran"])]
            for command in commands:
                waiting, failure = command.communicate()[1].splitlines()
                assert "waiting for the supervisor" in waiting and f"kill -CONT {daemon.process.pid}" in failure
            assert [command.returncode for command in commands] == [1, 1, 1, 125]
            assert "it will log the last events" in ending.finish().succeeded().stderr
            until(lambda: "the supervisor has stopped" in said(staying))
        until(lambda: "the supervisor is back" in said(staying))
        until(lambda: list(sandboxes()) == ["staying"])
    assert "stopped by a signal" in staying.result.events.one(op="unsupervised", severity="warning").detail
    logged("ending").one(target=key, severity="critical")
    assert not box.path("ran").exists()


@pytest.mark.guest_only
def test_a_frozen_daemon_is_named_too(box, daemon):
    with frozen(daemon):
        result = box.agentguard("ps")
    assert result.status == 1 and "stopped or frozen" in result.stderr


@pytest.mark.parametrize("how, severity", [(signal.SIGTERM, "notice"), (signal.SIGKILL, "warning")])
def test_a_daemon_that_ends_leaves_an_event_and_no_fresh_metrics(box, daemon, how, severity):
    with box.live() as probe:
        daemon.stop(how)
        if how == signal.SIGKILL:
            assert metric("heartbeat_time_seconds") <= time.time()
        else:
            assert not (RUN / "metrics.prom").exists()
        until(lambda: "the supervisor has stopped" in said(probe))
        daemon.start()
        until(lambda: "the supervisor is back" in said(probe))
    assert [event.severity for event in probe.result.succeeded().events.where(op="unsupervised")] == [severity]


@pytest.mark.long
def test_an_idle_daemon_keeps_its_heartbeat_fresh(daemon):
    for _ in range(3):
        last = metric("heartbeat_time_seconds")
        until(lambda: metric("heartbeat_time_seconds") > last)
