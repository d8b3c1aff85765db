"""Random changes by every route, then undo, give the exact tree again. So does taking the undo back."""

from pathlib import Path

import pytest

from harness.disks import Disk
from harness.trees import STORE, assert_same, tree, undo

VANDAL = Path(__file__).parent.parent / "harness/vandal.py"


def play(box, seed, steps=80, disk=None):
    vandal = box.put("~/tools/vandal.py", VANDAL.read_text())
    box.run("python3", "-IS", vandal, seed, 60, "build", guarded=False).succeeded()
    if disk:
        disk.settle()
    before = tree(box.workspace)
    print(box.run("python3", "-IS", vandal, seed + 1, steps, options=["--read", vandal]).succeeded().stdout)
    undo_and_redo(box, before, disk, f"seed {seed}")


def undo_and_redo(box, before, disk, context=""):
    assert tree(box.workspace) != before
    # A lower file goes on counting the names that it has lost.
    counts_links = not disk or disk.kind != "overlay"
    after = tree(box.workspace, counts_links)
    box.agentguard("diff").succeeded()
    for arguments, expected in ([], before), (["--redo"], after), ([], before):
        if disk:
            disk.forget_numbers()
        undo(box, *arguments)
        assert_same(tree(box.workspace, counts_links or not arguments), expected, f"{context} undo {arguments}")


def move_to(box, workspace):
    box.workspace = workspace
    box.mkdir(".")


@pytest.mark.parametrize("seed", [*range(0, 4, 2), *(pytest.param(seed, marks=pytest.mark.slow_in_guest)
                                                     for seed in range(4, 60, 2))])
def test_undo_gives_the_exact_tree(box, seed):
    play(box, seed, steps=40 + 5 * seed)


@pytest.mark.parametrize("seed", [100, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(102, 112, 2))])
@pytest.mark.parametrize("store", ["same", "other"])
def test_on_each_filesystem(box, disk, store, seed):
    move_to(box, disk.root / "project")
    if store == "same":
        box.symlink(box.mkdir(disk.root / "store"), STORE)
    play(box, seed + len(disk.kind) * 1000 + len(store) * 100, disk=disk)


@pytest.mark.parametrize("script", [
    "echo more >>a",
    "chmod 600 a; echo more >>b",
    "mv a moved; echo more >>moved; exec 3<moved; rm moved; : >/proc/self/fd/3; mv b other",
    "perl -e 'rename q(a), q(b) or die'",
    "ln a d; echo more >>d; rm b",
    "ln a d; exec 3<d; rm d; : >/proc/self/fd/3; echo more >>a",
])
@pytest.mark.guest_only
def test_hard_links_that_an_overlay_breaks(box, script):
    disk = Disk("overlay")
    move_to(box, disk.root / "project")
    box.run("sh", "-ec", "echo first >a; ln a b; ln a c", guarded=False).succeeded()
    disk.settle()
    before = tree(box.workspace)
    box.run("sh", "-ec", script).succeeded()
    undo_and_redo(box, before, disk)
