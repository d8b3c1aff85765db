"""What the relay costs on a terminal, beside script(1), by this machine's own clock and in a throwaway root."""

import json
import os
import pty
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

from rig import BUILD

ROUNDS, KEYS, IDLE_SECONDS = 11, 2000, 5
PLAIN = "src/main.c:120: a line of a build's output, of the usual length, or so"
COLOURED = "\033[1;32mok\033[0m \033[38;2;10;20;30mtest\033[39m \033[2mcase\033[22m \033[K\033[36m12 ms\033[m"
SUBJECTS = {"unguarded": lambda line: ["sh", "-c", line],
            "script": lambda line: ["script", "--quiet", "--command", line, "/dev/null"],
            "agentguard": lambda line: [BUILD / "agentguard", "run", "--quiet", "--user=ada", "sh", "-c", line]}


class Terminal:
    """The line has begun, in raw mode, when this is entered."""

    def __init__(self, subject, line):
        self.pid, self.master = pty.fork()
        if not self.pid:
            command = SUBJECTS[subject](f"stty raw -echo; printf @; {line}")
            os.execvpe(command[0], command, {**os.environ, "SHELL": "/bin/sh", "TERM": "xterm"})

    def __enter__(self):
        self.read_to(b"@")
        return self

    def __exit__(self, *_):
        os.write(self.master, b"\n")
        os.waitpid(self.pid, 0)
        os.close(self.master)

    def read_to(self, mark):
        while not os.read(self.master, 1 << 16).endswith(mark):
            pass

    def answer_time(self, key, mark):
        start = time.perf_counter()
        os.write(self.master, key)
        self.read_to(mark)
        return time.perf_counter() - start

    def processor_time(self):
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9


def echo(subject):
    with Terminal(subject, f"dd bs=1 count={KEYS + 1} status=none") as terminal:
        delays = []
        for _ in range(KEYS):
            delays.append(terminal.answer_time(b"x", b"x"))
            time.sleep(0.001)
    delays.sort()
    return {"echo of a key, median (µs)": delays[KEYS // 2] * 1e6,
            "echo of a key, p99 (µs)": delays[KEYS * 99 // 100] * 1e6}


def bulk(subject):
    times = {}
    for name, text, megabytes in ("plain", PLAIN, 1), ("plain", PLAIN, 100), ("coloured", COLOURED, 100):
        line = f"read line; yes {shlex.quote(text)} | head -c {megabytes}000000; printf @; read line"
        with Terminal(subject, line) as terminal:
            # From the first byte, so that the programs' start does not count.
            os.write(terminal.master, b"\n")
            os.read(terminal.master, 1)
            times[f"{megabytes} MB of {name} output (ms)"] = terminal.answer_time(b"", b"@") * 1e3
    return times


def idle(subject):
    with Terminal(subject, "read line") as terminal:
        time.sleep(1)
        before = terminal.processor_time()
        time.sleep(IDLE_SECONDS)
        return {f"processor time in {IDLE_SECONDS} idle seconds (µs)": (terminal.processor_time() - before) * 1e6}


def measure_all():
    """The subjects take turns, so that each meets the same load."""
    os.makedirs("/tmp/project")
    os.chown("/tmp/project", 1000, 1000)
    os.chdir("/tmp/project")
    samples = {}
    for work, rounds in (echo, 3), (bulk, ROUNDS), (idle, 1):
        for subject in [*SUBJECTS] * rounds:
            for name, value in work(subject).items():
                samples.setdefault(name, {}).setdefault(subject, []).append(value)
    return {name: {subject: statistics.median(values) for subject, values in each.items()}
            for name, each in samples.items()}


def measure_here():
    command = [BUILD.parent / "scripts/guest/native", "/usr/bin/python3", "-B", __file__]
    return json.loads(subprocess.check_output(command)).items()


if __name__ == "__main__":
    json.dump(measure_all(), sys.stdout)
