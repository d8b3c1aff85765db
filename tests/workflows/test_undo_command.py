"""`undo` as people use it: beside their own work, other sandboxes and git."""

import json
import os
import random
import subprocess
import time

import pytest

from harness.trees import STORE, assert_same, tree, undo

COMMIT = "echo agent >>README; echo new >new; git add .; git commit -qm agent"


def contents(box, *names):
    return [box.path(name).read_text() if box.path(name).exists() else None for name in names]


def test_a_wiped_repository_comes_back(box):
    box.repository(script="echo ignored >.gitignore; echo x >ignored; echo y >untracked")
    before = tree(box.workspace)
    result = box.sh("rm -rf .git * .gitignore || true", options=["--name", "wiper"])
    assert " removed (agentguard diff, agentguard undo)\n" in result.stderr
    result.events.one(rule="builtin:git-history", severity="warning", verdict="flag")
    listed, = json.loads(undo(box, "--list", "--json").stdout)
    assert listed["sandbox"] == "wiper" and listed["removed"] > 8 and listed["bytes"] > 0
    wiped = tree(box.workspace)
    assert "would restore .git/HEAD\n" in undo(box, "--dry-run").stdout
    assert_same(tree(box.workspace), wiped)
    undo(box)
    assert_same(tree(box.workspace), before)
    box.prepare("git fsck --strict")
    assert "Nothing of wiper is left to undo" in undo(box).stdout
    assert undo(box, "--list").stdout == "No run can be undone.\n"


def test_cleaning_a_build_is_no_warning_and_hides_none(box):
    box.put(".gitignore", "build/\n")
    for number in range(60):
        box.put(f"{'src' if number < 20 else 'build'}/{number}")
    box.repository()
    box.sh("rm -r build").clean()
    undo(box)
    box.sh("rm -r build src").events.one(rule="builtin:mass-removal")


def test_removing_much_of_the_tree_is_a_warning(box):
    for number in range(60):
        box.put(f"{'few' if number < 12 else 'many'}/{number}")
    box.sh("rm -r few").clean()
    box.sh("rm -r many").events.one(rule="builtin:mass-removal", severity="warning")


def test_runs_that_change_nothing_do_not_count(box):
    box.repository()
    box.put("file")
    assert "; 1 file removed (agentguard" in box.sh("rm file").stderr
    box.prepare("touch README")
    result = box.sh("git status; echo >scratch; rm scratch; : >>README; rmdir .git || true; chmod 644 README")
    assert "agentguard undo" not in result.stderr
    undo(box)
    assert contents(box, "file") == ["content\n"]


def test_later_work_is_left_and_named(box):
    for name in "edited", "replaced", "removed", "recreated", "alone", "untouched":
        box.put(name)
    box.sh("for f in edited replaced removed alone made; do echo agent >$f; done; rm recreated; mkdir new").clean()
    box.prepare("""echo mine >>edited; echo mine >draft; mv draft replaced; rm removed; echo mine >recreated
                   echo mine >>made; echo mine >new/mine; echo mine >untouched""")
    theirs = ["edited", "replaced", "removed", "recreated", "made"]
    mine = contents(box, *theirs)
    result = box.agentguard("undo")
    assert result.status == 1 and all(f"left {name}: somebody else" in result.stderr for name in theirs)
    assert contents(box, *theirs, "alone", "new/mine", "untouched") == [*mine, "content\n", "mine\n", "mine\n"]
    undo(box, "--force")
    assert contents(box, *theirs, "new/mine") == [*["content\n"] * 4, None, "mine\n"]
    undo(box, "--redo")
    assert contents(box, *theirs, "alone") == [*mine, "content\n"]


def test_work_during_the_run_is_kept(box):
    for name in "again", "once":
        box.put(name)
    with box.live() as probe:
        assert [probe(step) for step in ("append again", "append once", "mkdir new", "create new/made")] == ["ok"] * 4
        box.prepare("echo mine >again; echo mine >once; echo mine >new/mine; echo mine >new/made")
        assert {probe(step) for step in ("append again", "unlink new/mine", "unlink new/made", "rmdir new")} == {"ok"}
        assert "-mine\n" in box.agentguard("diff").stdout
        assert "still running" in box.agentguard("undo").stderr
    assert "-content\n" in box.agentguard("diff", "--original", "again").stdout
    result = box.agentguard("undo")
    assert result.status == 1 and "left once" in result.stderr
    assert contents(box, "again", "once", "new/mine", "new/made") == ["mine\n"] * 4


def test_two_sandboxes_are_kept_apart(box):
    for name in "first", "second", "both":
        box.put(name)
    with box.live(options=["--name", "one"]) as one, box.live(options=["--name", "two"]) as two:
        assert [one("unlink first"), two("unlink second"), one("create made"), one("append both")] == ["ok"] * 4
        between = contents(box, "both")
        assert two("append both") == "ok"
    assert "second" not in box.agentguard("diff", "--sandbox", "one").stdout
    assert "left both" in box.agentguard("undo", "--sandbox", "one").stderr
    assert contents(box, "first", "second", "made") == ["content\n", None, None]
    undo(box, "--sandbox", "two")
    assert contents(box, "second", "both") == ["content\n", *between]
    undo(box, "--sandbox", "one")
    assert contents(box, "both") == ["content\n"]


def test_paths_choose_a_part(box):
    for name in "src/a", "src/deep/b", "docs/c", "old":
        box.put(name, name)
    before = tree(box.workspace)
    box.sh("rm -r src; echo >docs/c; mv old new").clean()
    undo(box, "src/deep/b", "new")
    assert contents(box, "src/deep/b", "src/a", "docs/c", "new", "old") == ["src/deep/b", None, "\n", None, "old"]
    box.agentguard("undo", "c", cwd=box.path("docs")).succeeded()
    assert all("no such file" in box.agentguard("undo", path).stderr for path in ("misspelt", ""))
    undo(box)
    assert_same(tree(box.workspace), before)


def test_no_link_of_the_sandbox_is_followed(box):
    box.put("folder/file", "inside\n")
    box.put("plain", "inside\n")
    outside = box.put("~/outside/file", "outside\n")
    before, untouched = tree(box.workspace), tree(outside.parent)
    box.sh(f"rm -r folder plain; ln -s {outside.parent} folder; ln -s {outside} plain").clean()
    assert "outside\n" not in box.agentguard("diff").stdout.replace("/outside\n", "")
    undo(box, "folder/file")
    undo(box)
    assert_same(tree(box.workspace), before)
    assert_same(tree(outside.parent), untouched)


def test_a_commit_is_taken_back_after_a_look(box):
    box.repository()
    before = tree(box.workspace)
    box.sh(COMMIT).clean()
    box.prepare("sleep 1; touch -c README.x; git update-index --really-refresh --force-write-index; git status")
    undo(box)
    assert_same(tree(box.workspace), before)


@pytest.mark.parametrize("work, refs_stay", [("echo mine >mine; git add mine; git commit -qm mine", True),
                                             ("git checkout -qb mine", True), ("git pack-refs --all", True),
                                             ("git tag mine", False)])
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_repository_that_others_have_changed(box, work, refs_stay, force):
    box.repository()
    first = box.prepare("git rev-parse main")
    box.sh(COMMIT).clean()
    box.prepare(work)
    state = "git for-each-ref; cat .git/HEAD; git ls-files -s"
    theirs, objects = box.prepare(state), set(box.path(".git/objects").glob("*/*"))
    result = box.agentguard("undo", *force)
    assert objects <= set(box.path(".git/objects").glob("*/*"))
    box.prepare("git fsck --strict; git log --all -p")
    if refs_stay and not force:
        assert result.status == 1 and box.prepare(state) == theirs
    else:
        assert result.status == 0 and box.prepare("git rev-parse main") == first


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.slow_in_guest)])
def test_a_killed_undo_can_be_run_again(box, rounds):
    for number in range(240):
        box.put(f"{number % 4}/{number // 4 % 6}/{number}", str(number))
    os.link(box.path("0/0/0"), box.path("twin"))
    before = tree(box.workspace)
    box.sh("sed -i s/$/x/ 0/*/*; echo >>twin; rm -r 1; echo >1; mv 2 moved; mv 3 2; cp -r 0 new").succeeded()
    after = tree(box.workspace)
    dice = random.Random(rounds)
    for _ in range(rounds):
        # It dies at a chosen call, so that every step gets its turn.
        box.run("strace", "-o", "/dev/null", "-e", f"inject=renameat,unlinkat,mkdirat,linkat,pwrite64:signal=KILL:"
                f"when={dice.randrange(1, 600 // rounds)}", "agentguard", "undo", guarded=False)
    undo(box)
    assert_same(tree(box.workspace), before)
    undo(box, "--redo")
    assert_same(tree(box.workspace), after)


def test_a_long_undo_shows_progress(box):
    for number in range(12):
        box.put(str(number))
    box.sh("rm *")
    result = box.run("strace", "-o", "/dev/null", "-e", "inject=renameat:delay_enter=100000", "agentguard", "undo",
                     guarded=False).succeeded()
    assert "% done" in result.stderr


def test_settings(box):
    for name in "data/big", "node_modules/a", "src/data/inner", "kept":
        box.put(name)
    box.sh("rm data/big node_modules/a src/data/inner", options=box.policy("undo: {skip: [./data]}")).clean()
    undo(box)
    assert contents(box, "data/big", "node_modules/a", "src/data/inner") == [None, "content\n", "content\n"]
    box.put(".agentguard.yaml", "version: 1\nundo: false\n")
    assert "1 file removed" in box.sh("rm kept").stderr
    undo(box)
    box.agentguard("trust", "--yes").succeeded()
    assert "removed" not in box.sh("rm kept").stderr


def test_old_runs_expire(box):
    box.put("file")
    box.sh("rm file", options=[*box.policy("undo: {keep: 1h}"), "--name", "old"]).clean()
    assert "old" in undo(box, "--list").stdout
    journal, = box.path(STORE).glob("*/journal")
    os.utime(journal, (0, time.time() - 3700))
    box.sh("touch new").clean()
    assert not journal.parent.exists() and len(json.loads(undo(box, "--list", "--json").stdout)) == 1


def test_a_damaged_journal_keeps_what_is_whole(box):
    box.put("first")
    box.sh("rm first").clean()
    journal, = box.path(STORE).glob("*/journal")
    subprocess.run(["truncate", "--size=-5", journal], check=True)
    undo(box)
    assert contents(box, "first") == ["content\n"]


@pytest.mark.parametrize("work", ["git commit -qm mine", "true", "git stash -q"])
def test_git_work_between_two_commits_of_the_agent(box, work):
    box.repository()
    process = box.spawn("sh", "-ec", f"{COMMIT}; echo; read _; echo more >>new; git commit -qm more new",
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    box.prepare(f"echo mine >mine; git add mine; {work}")
    process.communicate(b"\n")
    box.agentguard("undo")
    box.prepare("git fsck --strict; git log --all -p; git diff --cached; git stash list -p")
    assert "mine" in box.prepare("git ls-files; git stash list -p")


def test_a_part_of_a_repository_stands_for_all_of_it(box):
    box.repository()
    before = tree(box.path(".git"))
    box.sh(COMMIT).clean()
    undo(box, ".git/objects")
    assert_same(tree(box.path(".git")), before)
    assert contents(box, "new") == ["new\n"]


def test_work_trees_and_submodules(box):
    box.repository("library")
    box.repository(script="git worktree add -q old")
    before = tree(box.workspace)
    box.sh("git worktree add -q new; git worktree move old moved; git submodule add -q ./library sub").succeeded()
    undo(box)
    assert_same(tree(box.workspace), before)


@pytest.mark.parametrize("agent_writes", [False, True])
def test_writing_to_a_file_that_the_sandbox_has_open(box, agent_writes):
    box.put("notes")
    script = f"exec 5>>notes; {'echo agent >&5' if agent_writes else ':'}; echo; read _"
    process = box.spawn("sh", "-ec", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    box.prepare("sleep 0.6; echo mine >>notes; sleep 0.2")
    process.communicate(b"\n")
    assert "left notes" in box.agentguard("undo").stderr and "mine" in contents(box, "notes")[0]


def test_a_later_change_of_mode_is_left(box):
    file = box.put("file")
    with box.live() as probe:
        assert probe("chmod file") == "ok"
        box.prepare("sleep 1.5; chmod 604 file")
    assert box.agentguard("undo").status == 1 and file.stat().st_mode & 0o777 == 0o604


def test_what_comes_from_a_skipped_folder_goes_back(box):
    for name in "target/CACHEDIR.TAG", "target/model", "target/folder/inner":
        box.put(name)
    time.sleep(0.05)
    before = tree(box.workspace)
    box.sh("mv target/model target/folder .; echo >>model; echo >target/built; mv target/built .").clean()
    undo(box)
    assert_same(tree(box.workspace), before)
