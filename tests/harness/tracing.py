"""Interrupts a program at a chosen system call."""

import contextlib
import subprocess
from pathlib import Path

from .machine import until


def signalled_at(call, signal, number=1):
    """A prefix under which a program gets the signal as it makes that system call for that time."""
    return ["strace", "-qqq", "-o", "/dev/null", f"--trace={call}", f"--inject={call}:signal={signal}:when={number}"]


@contextlib.contextmanager
def traced(process, prefix):
    """The same for one that runs already."""
    tracer = subprocess.Popen([*prefix, "-p", str(process.pid)])
    until(lambda: "TracerPid:\t0" not in Path(f"/proc/{process.pid}/status").read_text())
    try:
        yield tracer
    finally:
        tracer.terminate()
        tracer.wait()
