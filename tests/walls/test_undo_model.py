"""Random changes by every route, then undo, give the exact tree again. So does taking the undo back."""

from pathlib import Path

import pytest

from harness.trees import STORE, assert_same, tree, undo

VANDAL = Path(__file__).parent.parent / "harness/vandal.py"


def play(box, seed, steps=80, settle=lambda: None):
    vandal = box.put("~/tools/vandal.py", VANDAL.read_text())
    box.run("python3", "-IS", vandal, seed, 60, "build", guarded=False).succeeded()
    settle()
    before = tree(box.workspace)
    box.run("python3", "-IS", vandal, seed + 1, steps, options=["--read", vandal]).succeeded()
    after = tree(box.workspace)
    assert after != before
    box.agentguard("diff").succeeded()
    for arguments, expected in ([], before), (["--redo"], after), ([], before):
        undo(box, *arguments)
        assert_same(tree(box.workspace), expected, f"seed {seed}, undo {arguments}")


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
    play(box, seed + len(disk.kind) * 1000 + len(store) * 100, settle=disk.settle)
