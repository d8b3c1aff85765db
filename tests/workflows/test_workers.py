"""The processes that do for the daemon what root must not."""

import contextlib
import os
import re
import signal
import uuid
from pathlib import Path

import pytest

from harness import ADA, BOB
from harness.machine import PROGRAMS, children_of, state_of, until


def redactor_of(daemon):
    def is_redactor(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"agentguard-worker\0redact\0")

    pid, = filter(is_redactor, children_of(daemon.process.pid))
    return pid


def memory_holds(pid, text):
    areas = re.findall(r"^(\w+)-(\w+) rw-p", Path(f"/proc/{pid}/maps").read_text(), re.M)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return any(text.encode() in os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))
                   for start, end in areas)


def test_a_worker_starts_with_no_other_users_data(make_box, daemon):
    ada, bob, marker = make_box(ADA), make_box(BOB), uuid.uuid4().hex
    with bob.live(env={"BOBS_TOKEN": marker}):
        first = redactor_of(daemon)
        os.kill(first, signal.SIGKILL)
        until(lambda: not state_of(first))
        ada.run("true").succeeded()
        worker = redactor_of(daemon)
        assert memory_holds(daemon.process.pid, marker) and not memory_holds(worker, marker)
    assert Path(f"/proc/{worker}/exe").readlink() == PROGRAMS / "agentguard-worker"
    status = Path(f"/proc/{worker}/status").read_text()
    assert "Uid:\t65534\t65534\t65534\t65534\n" in status and "CapPrm:\t0000000000000000\n" in status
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
        os.kill(redactor_of(daemon), signal.SIGSTOP if fate == "stopped" else signal.SIGKILL)
        assert probe(["read", closed]) == "EACCES"
        probe.finish()
    event = probe.result.events.one(kind="file", op="read", verdict="deny", severity="notice")
    assert token not in repr(probe.result)
    assert "hidden" in event.target if fate == "gone for good" else event.target == f"{closed.parent}/ghp_***"
