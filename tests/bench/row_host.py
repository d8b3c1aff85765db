"""What needs no kernel program, by this machine's own clock: undo, storing and reading events, compiling a policy."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from report import UNITS
from rig import BUILD
from row_rules import write_policy


def run(*arguments, **how):
    """Gives milliseconds, and the peak of resident memory in kilobytes."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak.name, BUILD / "agentguard", *arguments],
                       stdout=subprocess.DEVNULL, check=True, **how)
        return (time.perf_counter() - start) * 1000, int(peak.read())


def measure_log(count):
    with tempfile.TemporaryDirectory() as folder:
        each = int(subprocess.check_output([BUILD / "bench-events", folder, str(count)]).split()[0])
        yield f"decode, format and store {count:,} events", {"ms": each * count / 1e6}
        os.sync()
        for options in (["--json"], ["--severity", "critical"], ["--summary"]):
            figures = run("log", *options, *Path(folder).rglob("*.jsonl"))
            yield f"`log {' '.join(options)}`, {count:,} events", dict(zip(UNITS, figures))


def measure_undo(count):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([BUILD / "bench-removals", folder, str(count)], check=True)
        how = {"cwd": Path(folder, "project"), "env": {"HOME": f"{folder}/home"}, "stderr": subprocess.DEVNULL}
        run("undo", "--list", **how)
        for command in ("diff --stat", "undo"):
            yield f"`{command}`, {count:,} removed files", dict(zip(UNITS, run(*command.split(), **how)))


def measure_here():
    for count in (10_000, 1_000_000):
        yield from measure_undo(count)
    for count in (1_000_000, 10_000_000):
        yield from measure_log(count)
    with tempfile.TemporaryDirectory() as folder:
        for count in (10, 1000, 10000):
            policy = write_policy(Path(folder, "policy.yaml"), count)
            for name, arguments in (("why", ["read", "index.js"]), ("check", [])):
                runs = [run(name, "--profile", "claude", "--policy", policy, *arguments, cwd=folder) for _ in range(9)]
                yield f"`{name}`, {count:,} rules", dict(zip(UNITS, map(statistics.median, zip(*runs))))
