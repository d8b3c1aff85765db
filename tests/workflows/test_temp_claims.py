"""The files that say what sandboxes made in temp folders: who looks at those folders, and how long a file lasts."""

import contextlib
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import ADA, BOB
from harness.machine import RUN, until


def claims_file_of(folder):
    """The claims_file that knows this temp folder, and the note beside it."""
    notes = [*Path("/var/lib/agentguard/temp").glob("*.json"), *RUN.glob("helpers/claims-*.json")]
    for note in notes:
        with contextlib.suppress(FileNotFoundError):
            if f'"{folder}"' in note.read_text():
                return [note.with_suffix(""), note]
    return []


def test_a_claims_file_goes_once_its_files_have(box):
    folders = {name: box.mkdir(f"~/{name}-{uuid.uuid4().hex}") for name in ("dead", "live", "in-use", "other")}

    def enter(name):
        box.workspace = box.mkdir(f"~/{name}")
        return {"env": {"TMPDIR": str(folders[name])}}

    claims_files = {}
    for name in ("dead", "live", "in-use"):
        box.allows(f"put {folders[name]}/file", **enter(name))
        claims_files[name] = until(lambda: claims_file_of(folders[name]))
    with box.live(**enter("in-use")) as probe:
        for name in ("dead", "in-use"):
            (folders[name] / "file").unlink()
        for claims_file, _ in claims_files.values():
            os.utime(claims_file, (0, 0))
        # A few are checked as each sandbox ends.
        until(lambda: box.allows("pid", **enter("other")) and not any(path.exists() for path in claims_files["dead"])
              and claims_files["live"][0].stat().st_mtime)
        assert probe(f"put {folders['in-use']}/file") == "ok"
    for name in ("live", "in-use"):
        box.allows(f"read {folders[name]}/file", **enter(name))


def test_names_last_through_the_sweep_that_many_of_them_cause(box):
    how = {"env": {"TMPDIR": str(box.mkdir("~/scratch"))}}
    box.sh("cd $TMPDIR; touch {1..1100}; cat {1..1100}", **how).clean()
    box.sh("cd $TMPDIR; cat {1..1100}", **how).clean()


@pytest.mark.lsm_only
def test_a_temp_folder_that_hangs_does_not_hold_the_daemon(make_box):
    ada, bob = make_box(ADA), make_box(BOB)
    scratch = ada.mkdir("~/scratch")
    with ada.live(env={"TMPDIR": str(scratch)}) as probe, open("/dev/fuse", "r+b", buffering=0) as unserved:
        assert probe(f"put {scratch}/file") == "ok"
        options = f"fd={unserved.fileno()},rootmode=40000,user_id={ADA.id},group_id={ADA.id},allow_other"
        subprocess.run(["mount", "-i", "-t", "fuse", "-o", options, "unserved", scratch],
                       pass_fds=[unserved.fileno()], check=True)
        try:
            probe.finish().succeeded()
            bob.allows("put file")
        finally:
            unserved.close()
            subprocess.run(["umount", "--lazy", scratch], check=True)
