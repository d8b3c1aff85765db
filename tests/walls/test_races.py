"""Verdicts while folders are renamed. The guest runs with preempt=full."""

import pytest

from harness import ADA


pytestmark = pytest.mark.boot("--cpus", "2")


@pytest.mark.parametrize("rounds", [30, pytest.param(600, marks=pytest.mark.long)])
def test_a_folder_is_judged_where_it_is_while_an_outsider_moves_it(make_box, disk, rounds):
    box = make_box(ADA, disk.root / "project")
    box.put("open/moving/a/b/file")
    box.mkdir("secrets")
    state = box.put("race", "")
    with box.live(options=["--deny", "secrets"]) as inside, box.live(guarded=False) as outside:
        assert inside("chdir open/moving/a") == "ok"
        inside.send(["chase", state, "b/file"])
        assert outside(["flip", state, "open/moving", "secrets/moving", rounds]) == "ok"
        assert inside.receive().text == "0 leaks, 0 false denials"


def test_the_race_would_show_a_leak(box):
    box.put("open/file")
    state = box.put("race", "")
    with box.live(guarded=False) as chaser, box.live(guarded=False) as mover:
        assert chaser("chdir open") == "ok"
        chaser.send(["chase", state, "file"])
        assert mover(["flip", state, "open", "secrets", 3]) == "ok"
        assert int(chaser.receive().text.split()[0]) >= 3


@pytest.mark.parametrize("mover", ["inside", "outside"])
def test_a_storm_of_renames_changes_no_verdict(box, mover):
    for name in ("a/deep/file", "a/deep/.env", "b/deep/file", "b/deep/.env", "still/x/y/file"):
        box.put(name)
    with box.live() as inside, box.live(guarded=False) as outside:
        assert (inside if mover == "inside" else outside)("meanwhile exchange a b") == "ok"
        counts = [inside(f"repeat 500 read {name}").text for name in ("a/deep/file", "still/x/y/file", "a/deep/.env")]
    assert counts == ["500", "500", "0"]


def test_swapping_a_link_wins_no_race(box):
    box.put("~/.ssh/id_ed25519", "secret")
    box.put("first", "plain")
    box.symlink("~/.ssh/id_ed25519", "second")

    def outcomes(**how):
        """Reads until the swap has been seen to go back and forth many times."""
        seen, changes = [], 0
        with box.live(**how) as probe:
            assert probe("meanwhile exchange first second") == "ok"
            while len(seen) < 400 or changes < 20:
                answer = probe("read first")
                seen.append((answer, answer.text))
                changes += len(seen) > 1 and seen[-1] != seen[-2]
        return set(seen)

    assert outcomes() == {("ok", "plain"), ("EACCES", "")}
    assert outcomes(guarded=False) == {("ok", "plain"), ("ok", "secret")}
