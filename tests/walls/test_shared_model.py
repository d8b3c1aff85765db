"""
Random steps from inside and outside at once, against a model: a private folder in which the test does the same
steps one after the other.

The names fall into groups that share folders. In each round a group belongs to one side, so the order of the two
sides' steps does not matter. Both sides append to one log and add to one counter throughout.
"""

import json
import os
import random
import shutil
import signal
import stat

import pytest

from harness.machine import keeps_one_copy, sandbox_cgroup, until
from harness.sharer import Sharer, Steps

GROUPS = "abcd"
STEPS_IN_A_ROUND = 40


def random_step(chance, group, side):
    def name():
        return chance.choice(["{0}1", "{0}2", "{0}3", "both/{0}1", "both/{0}2", "{0}-one/1", "{0}-two/1"]).format(group)

    def folder():
        return chance.choice([f"{group}-one", f"{group}-two"])

    at, text, key = chance.randrange(20_000), f"{side}{chance.getrandbits(24):06x}", f"{side}-{group}"
    return chance.choice([
        *[["create", name()], ["read", name()], ["read_held", key]] * 3,
        ["write", name(), at, text], ["write", name(), at, text, chance.randrange(500)], ["append", name(), text],
        ["map_and_write", name(), at, chance.randrange(256)], ["truncate", name(), at],
        ["chmod", name(), chance.choice([0o600, 0o644, 0o755])], ["status", name()], ["status", folder()],
        ["rename", name(), name()], ["link", name(), name()], ["unlink", name()], ["unlink", name()],
        ["symlink", f"{group}3", f"{group}1"], ["mkdir", folder()], ["rmdir", folder()], ["rename", folder(), folder()],
        ["listing", chance.choice([".", "both"]), group], ["listing", folder(), ""],
        ["hold", key, name()], ["let_go", key], ["write_held", key, at, text],
        ["append", "log", f"{text}\n"], ["count", "counter"],
    ])


def tree_of(top):
    def shown(path):
        status = path.lstat()
        if stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
            return status.st_mode, status.st_nlink, sorted(content.split()) if path.name == "log" else content
        return status.st_mode, path.is_symlink() and os.readlink(path)

    return {str(path.relative_to(top)): shown(path) for path in top.rglob("*")}


class Game:
    def __init__(self, box, seed, model):
        self.box, self.chance, self.model = box, random.Random(seed), Steps(model)
        box.mkdir("both")
        box.put("log", "")
        box.put("counter", f"{0:10}")
        shutil.copytree(box.workspace, model, dirs_exist_ok=True)
        self.outside = Sharer(box, guarded=False)
        self.inside = Sharer(box)

    def deal(self):
        """
        A side begins with an open, as a program would that was told of a change. A bare stat of a file that has
        long been quiet can come ahead of the file server's word to the kernel.
        """
        groups = self.chance.sample(GROUPS, len(GROUPS))
        return [[["listing", "both", "none"],
                 *(random_step(self.chance, self.chance.choice(own), side) for _ in range(STEPS_IN_A_ROUND))]
                for side, own in (("in", groups[:2]), ("out", groups[2:]))]

    def check(self, step, result):
        if result == "ENODEV" and step[0] == "map_and_write" and not keeps_one_copy(self.box):
            return
        expected = self.model(*step)
        # XFS gives the other errno that POSIX allows for a folder that is not empty.
        assert result == expected or (result, expected) == ("EEXIST", "ENOTEMPTY"), step

    def play_round(self):
        sides = list(zip((self.inside, self.outside), self.deal()))
        for side, steps in sides:
            side.send(*steps)
        for side, steps in sides:
            for step in steps:
                self.check(step, side.receive())
        assert tree_of(self.box.workspace) == tree_of(self.model.top)

    def victims(self):
        run = self.inside.process.pid
        cgroup = sandbox_cgroup(run)
        return cgroup, [run, *map(int, (cgroup / "cgroup.procs").read_text().split())]

    def play_round_with_a_kill(self):
        """Each step that was answered is on the disk, and the next one is whole or missing."""
        cgroup, victims = self.victims()
        inner, outer = self.deal()
        # A write to an open file needs no server, so it could land after steps that failed.
        inner = [step for step in inner if step[0] != "write_held"]
        self.inside.send(*inner)
        self.outside.send(*outer)
        answers = [self.inside.receive() for _ in range(self.chance.randrange(len(inner)))]
        os.kill(self.chance.choice(sorted(victims)), signal.SIGKILL)
        late = [json.loads(line) for line in self.inside.process.stdout if line.endswith(b"\n")]
        until(lambda: not cgroup.exists())
        for step in outer:
            self.check(step, self.outside.receive())
        for answer in late:
            if answer in ("ENOTCONN", "ECONNABORTED", "ENOSYS"):
                break
            answers.append(answer)
        for step, answer in zip(inner, answers):
            self.check(step, answer)
        if tree_of(self.box.workspace) != tree_of(self.model.top):
            self.model(*inner[len(answers)])
        assert tree_of(self.box.workspace) == tree_of(self.model.top)
        for group in GROUPS:
            self.model("let_go", f"in-{group}")
        self.inside = Sharer(self.box)


def play(box, seed, model, kills):
    game = Game(box, seed, model)
    for _ in range(kills):
        for _ in range(game.chance.randrange(3, 12)):
            game.play_round()
        game.play_round_with_a_kill()
    game.play_round()


def test_random_steps_from_both_sides(box, tmp_path):
    play(box, 1, tmp_path, kills=1)


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("seed", range(2, 8))
def test_random_steps_with_many_kills(box, tmp_path, seed):
    play(box, seed, tmp_path, kills=4)


@pytest.mark.long
def test_random_steps_on_each_filesystem(make_box, disk, tmp_path):
    play(make_box(workspace=disk.root / "project"), 9, tmp_path, kills=3)
