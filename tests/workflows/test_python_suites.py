"""Python's own tests of files and processes, which nobody wrote with a sandbox in mind, end as they do unguarded."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness.machine import cache

SUITES = ["os", "shutil", "tempfile", "mmap", "fcntl", "sqlite3", "subprocess", "pathlib"]
RUNNER = Path(__file__).parent.parent / "harness/python_suite.py"
# They expect EPERM for another user's id. That has no number in a user namespace, so the kernel says EINVAL.
OTHER_IDS = {"test.test_os.ChownFileTests.test_chown_without_permission",
             "test.test_subprocess.POSIXProcessTestCase.test_user",
             "test.test_subprocess.POSIXProcessTestCase.test_group"}


def start(box, suite, guarded):
    folder = box.mkdir("guarded" if guarded else "bare")
    process = box.spawn("python3", "../runner.py", f"test.test_{suite}", f"{folder}.json", cwd=folder, guarded=guarded,
                        options=["--workspace", box.workspace], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return process, Path(f"{folder}.json")


def outcomes(process, report):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return json.loads(report.read_text())


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("suite", SUITES)
def test_pythons_own_suite_agrees(box, suite):
    box.put("runner.py", RUNNER.read_text())
    shutil.copytree(cache() / "python", Path(sysconfig.get_path("stdlib"), "test"), dirs_exist_ok=True)
    bare, guarded = (outcomes(*run) for run in [start(box, suite, False), start(box, suite, True)])
    assert sum(outcome == "passed" for outcome, _ in bare.values()) > len(bare) / 2
    assert guarded.keys() == bare.keys()
    differences = [f"{test}: {outcome}, not {bare[test][0]}\n{reason or bare[test][1]}"
                   for test, (outcome, reason) in guarded.items() if outcome != bare[test][0] and
                   not (box.differs(False, test in OTHER_IDS) and "[Errno 22]" in reason)]
    assert not differences, "\n".join(differences)
