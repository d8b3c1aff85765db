"""
Under random policies, real system calls get the errno and the events that `why` and the shared decisions predict.
tests/differential makes the trees, the policies and the calls.
"""

import collections
import contextlib
import errno
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness.results import Events

DIFFER = Path(__file__).parents[2] / "build/differ"
FIRST_PORT = 18300
GRAVITY = ["allow", "flag", "would_deny", "deny"]


def listen(stack, family, address):
    return stack.enter_context(socket.create_server(address, family=family, backlog=1024))


def plant(box, seed, stack):
    shutil.rmtree(box.path("~/arena"), ignore_errors=True)
    box.workspace = box.mkdir("~/arena/work")
    for folder in ("~/.ssh", "~/arena/other", "~/arena/sockets", "own.git/hooks", "pointers"):
        box.mkdir(folder)
    for name in ("public", "shared"):
        box.put(f"tracked/.env.{name}", f"A={name}\n")
    box.repository("tracked", "echo A=private >.env.private")
    for port in range(FIRST_PORT, FIRST_PORT + 3):
        listen(stack, socket.AF_INET, ("127.0.0.1", port))
    for name in ("a", "b", "ab", "a.c"):
        box.own(listen(stack, socket.AF_UNIX, str(box.path(f"~/arena/sockets/{name}"))).getsockname())
    box.run("differ", "plant", seed, FIRST_PORT, guarded=False).succeeded()


def play(box, seed, steps, mode):
    """The player's lines, and the sandbox's events."""
    options = ["--quiet", "--policy", "~/arena.yaml", *(["--audit"] if mode == "audit" else [])]
    actor = box.spawn("differ", "act", options=options, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    player = box.run("differ", "play", seed, FIRST_PORT, steps, mode, guarded=False, stdin=actor.stdout,
                     stdout=actor.stdin)
    actor.communicate()
    assert (player.status, actor.returncode) == (0, 0), player.stderr[-1000:]
    return [line.split("\t") for line in player.stderr.splitlines()], Events.read(actor.events_file)


def events_by_step(box, events):
    """Step zero stands for all that were predicted to leave no event."""
    steps, numbers = collections.defaultdict(set), {}
    for event in events:
        if event.target and event.target.startswith(f"{box.home}/.ssh/"):
            numbers[event.pid] = Path(event.target).name
        elif event.kind not in ("sandbox", "policy") and event.verdict != "ask":
            steps[numbers.get(event.pid, "0")].add((event.target, event.verdict, event.rule, event.severity))
    return steps


def exec_agrees(expected, found, reported):
    """`why` gives the gravest of an exec's events. An unexpected program is flagged only once."""
    if not expected:
        return not found
    [(target, verdict, rule, _)] = expected
    repeated = (verdict, rule) == ("flag", "builtin:unexpected") and target in reported
    return (repeated or expected <= found) and all(GRAVITY.index(e[1]) <= GRAVITY.index(verdict) for e in found)


def check(box, lines, events, tally):
    steps, reported = events_by_step(box, events), set()
    assert not steps["0"]
    for number, operation, kind, code, call, *predicted in lines:
        expected, found = {tuple(event.split()) for event in predicted}, steps[number]
        agrees = exec_agrees(expected, found, reported) if operation == "exec" else expected == found
        assert agrees or kind == "void", f"{operation} {call}: {found}, not {expected}"
        reported |= {event[0] for event in found}
        if kind != "void":
            outcome = errno.errorcode.get(int(code)) or max(["ok", *(event[1] for event in expected)], key=len)
            tally.update([outcome, (operation, outcome), (kind, outcome)])


@pytest.mark.parametrize("mode", ["enforce", "audit"])
@pytest.mark.parametrize("seeds, steps", [
    (range(3), 500), pytest.param(range(3, 51), 500, marks=pytest.mark.long)], ids=["few", "many"])
def test_the_walls_agree_with_why(box, seeds, steps, mode):
    Path("/usr/local/lib/differ").mkdir(exist_ok=True)
    for name in ("bin/differ", "lib/differ/git", "lib/differ/uv", "lib/differ/git-lfs"):
        shutil.copy(DIFFER, f"/usr/local/{name}")
    tally = collections.Counter()
    for seed in seeds:
        seed += 300 * (mode == "audit")
        with contextlib.ExitStack() as stack:
            plant(box, seed, stack)
            print(f"seed {seed}:", box.path("~/arena.yaml").read_text())
            check(box, *play(box, seed, steps, mode), tally)
    refused, total = "EACCES" if mode == "enforce" else "would_deny", len(seeds) * steps
    assert min(tally["ok"], tally[refused]) > total / 10 and tally["EXDEV"] > total / 200, tally
    for what in ("read", "write", "create", "remove", "rename", "link", "exec", "connect"):
        assert tally[what, "ok"] and tally[what, refused], (what, tally)
    assert tally["exec", "flag"] and tally["create", "allow"], tally
    assert tally["vetted", "ok"] and tally["vetted", "ENOENT"], tally
