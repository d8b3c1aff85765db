"""The processes that do for the daemon what root must not."""

import contextlib
import os
import re
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import ADA, BOB
from harness.machine import PROGRAMS, children_of, until


def redactors_of(daemon):
    def is_redactor(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"agentguard-worker\0redact\0")

    return set(filter(is_redactor, children_of(daemon.process.pid)))


def memory_holds(pid, text):
    areas = re.findall(r"^(\w+)-(\w+) rw-p", Path(f"/proc/{pid}/maps").read_text(), re.M)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return any(text.encode() in os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                   for start, end in areas)


def test_a_worker_starts_with_no_other_users_data(make_box, daemon):
    ada, bob, marker = make_box(ADA), make_box(BOB), uuid.uuid4().hex
    with bob.live(env={"BOBS_TOKEN": marker}):
        for pid in redactors_of(daemon):
            os.kill(pid, signal.SIGKILL)
        until(lambda: not redactors_of(daemon))
        ada.run("true").succeeded()
        worker, = redactors_of(daemon)
        bob.run("true", options=["--name", marker]).succeeded()
        assert len(redactors_of(daemon)) == 2
        assert memory_holds(daemon.process.pid, marker) and not memory_holds(worker, marker)
    assert Path(f"/proc/{worker}/exe").readlink() == PROGRAMS / "agentguard-worker"
    status = Path(f"/proc/{worker}/status").read_text()
    assert "Uid:\t65533\t65533\t65533\t65533\n" in status and "CapPrm:\t0000000000000000\n" in status
    # So it is when a process cannot be traced.
    assert Path(f"/proc/{worker}/mem").stat().st_uid == 0


@pytest.mark.parametrize("fate", ["killed", pytest.param("stopped", marks=pytest.mark.slow_in_guest), "gone for good"])
def test_events_are_redacted_whatever_becomes_of_the_worker(box, daemon, fate):
    token, program = "ghp_" + "aB3x" * 9, PROGRAMS / "agentguard-worker"
    closed = box.put(f"~/{token}")
    with box.live() as probe, contextlib.ExitStack() as undo:
        if fate == "gone for good":
            undo.callback(program.chmod, 0o755)
            program.chmod(0o644)
        for pid in redactors_of(daemon):
            os.kill(pid, signal.SIGSTOP if fate == "stopped" else signal.SIGKILL)
        assert probe(["read", closed]) == "EACCES"
        probe.finish()
        if fate == "stopped":
            for pid in redactors_of(daemon):
                os.kill(pid, signal.SIGCONT)
    event = probe.result.events.one(kind="file", op="read", verdict="deny", severity="notice")
    assert token not in repr(probe.result)
    assert "hidden" in event.target if fate == "gone for good" else event.target == f"{closed.parent}/ghp_***"
    assert fate != "gone for good" or "cannot be redacted: cannot start agentguard-worker" in daemon.log.read_text()


@pytest.mark.namespace_only
def test_a_daemon_with_no_standard_error_gives_its_workers_none_of_its_own(box, daemon):
    daemon.stop()
    daemon.process = subprocess.Popen(["sh", "-c", 'exec agentguard daemon "$@" 2>&-', "sh", *daemon.options])
    until(daemon.answers)
    box.run("true").succeeded()
    worker, = redactors_of(daemon)
    assert os.readlink(f"/proc/{worker}/fd/2") == "/dev/null"
    daemon.stop()
