"""Each workflow gives the same result outside, inside and outside again, in one folder of one lived-in home."""

import base64
import contextlib
import copy
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from string import Template

import pytest

from daily.home import DECOY, move_in, values_of
from daily.mocks import start_registries
from daily.table import WORKFLOWS
from harness import ADA, Box

COMPLAINT = re.compile(r"denied|not permitted|read-only|EACCES|EPERM|warn|unable|cannot|could not|failed", re.I)
SPELLINGS = [DECOY, base64.b64encode(f"ada:{DECOY}".encode()).decode()]
MARK = "DAILY_SUITE"
TIMED = "n={}; TIMEFORMAT='took %R'; time ({}\n)\n"
IGNORED = ".env\nnode_modules\nbuild\ndist\ntarget\n"


@pytest.fixture(scope="module")
def registries(tmp_path_factory):
    return start_registries(tmp_path_factory.mktemp("registries"))


def end_servers(value):
    """Ends what the rounds outside left running, such as Gradle's daemon, which inherited the mark."""
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if environment.stat().st_uid == ADA.id and f"{MARK}={value}\0".encode() in environment.read_bytes():
                os.kill(int(environment.parent.name), signal.SIGKILL)


@pytest.fixture(scope="module")
def home(machine, backend, registries, tmp_path_factory):
    box = Box(ADA, backend)
    box.env[MARK] = os.urandom(8).hex()
    before = set(Path("/tmp").iterdir())
    move_in(box, values_of(registries))
    yield box
    box.close()
    end_servers(box.env[MARK])
    subprocess.run(["rm", "-rf", *set(Path("/tmp").iterdir()) - before], check=True)


@pytest.fixture
def project(home, daemon, registries, workflow):
    box = copy.copy(home)
    box.workspace = home.mkdir(f"~/code/{workflow.name}")
    box.env = {**home.env, MARK: os.urandom(8).hex()}
    values = values_of(registries)
    for name, text in {".gitignore": IGNORED, ".env": "API_KEY=$decoy\n", **workflow.files}.items():
        box.put(name, Template(text).safe_substitute(values))
    box.prepare(f"git init -q; git add .; git commit -qm first; {Template(workflow.set_up).safe_substitute(values)}")
    yield box
    end_servers(box.env[MARK])


def complaints(result):
    """The tools' own, with the numbers taken out."""
    return {re.sub(r"\d+", "", line) for line in result.stderr.splitlines()
            if COMPLAINT.search(line) and not line.startswith("agentguard")}


def files_with_decoy(box, since):
    """Among all in the sandbox's own folders, and all that changed in the workspace."""
    own = [*box.path("~/.cache/agentguard").glob("*"), *Path("/tmp").glob("agws.*")]
    assert own
    search = ["-type", "f", "-cnewer", since, "-exec", "grep", "-lF", "\n".join(SPELLINGS), "{}", "+"]
    return subprocess.run(["find", box.workspace, *own, *search], capture_output=True, text=True).stdout


@pytest.mark.parametrize("workflow", [pytest.param(row, id=row.name, marks=row.marks) for row in WORKFLOWS])
def test_workflow(project, workflow, registries, request, tmp_path):
    options = [f"--profile={name}" for name in workflow.profiles.split()]
    script = Template(workflow.script).safe_substitute(values_of(registries))
    # An agent's session lasts, so the last sandbox runs it twice. An emulated guest is too slow for that.
    rounds = [(False, [1]), (True, [2]), (False, [3]), (True, [4, 5])][:4 if request.config.option.native else 3]
    seconds, usual = [], set()
    for guarded, numbers in rounds:
        for registry in registries.values():
            registry.requests.clear()
        (tmp_path / "start").touch()
        start = time.monotonic()
        result = project.sh("".join(TIMED.format(number, script) for number in numbers), guarded=guarded,
                            options=options)
        whole = time.monotonic() - start

        story = f"{result.stdout[-500:]}{result.stderr[-2000:]}{result.events.alarms}\nround {numbers}: {result.status}"
        usual |= complaints(result) if numbers == [1] else set()
        if (result.status or result.stdout != f"{workflow.says}\n" * len(numbers) or result.events.alarms
                or complaints(result) - usual):
            pytest.fail(story, pytrace=False)
        seconds.append(whole if numbers[0] < 3 else float(re.findall(r"took ([\d.]+)", result.stderr)[-1]))
        if guarded:
            sent = [head for registry in registries.values() for head in registry.requests]
            seen = f"{result.stdout}{result.stderr}{[dict(event) for event in result.events]}{sent}"
            assert not [word for word in SPELLINGS if word in seen]
            assert not files_with_decoy(project, tmp_path / "start")
    project.prepare("tmux has-session -t mine")
    request.node.user_properties.append(("seconds", seconds))
