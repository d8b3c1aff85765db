"""Keeps the daemon from running, for the length of a block."""

import contextlib
import signal

from .machine import CGROUPS, cgroup_of, state_of, until


@contextlib.contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: state_of(daemon.process.pid) == "T")
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def frozen(daemon):
    home, cgroup = cgroup_of(daemon.process.pid), CGROUPS / "frozen"
    cgroup.mkdir()
    try:
        (cgroup / "cgroup.procs").write_text(str(daemon.process.pid))
        (cgroup / "cgroup.freeze").write_text("1")
        yield
    finally:
        (home / "cgroup.procs").write_text(str(daemon.process.pid))
        cgroup.rmdir()
