"""The user's .env looks absent, and the sandbox's own is held back."""

import os
import subprocess
import time

import pytest

from harness import Refused
from harness.machine import until

SECRET = "KEY=decoy-secret\n"
RULE = "builtin:dotenv"


def held(box):
    listing = box.agentguard("review", "--json").succeeded().stdout
    return [name for name in (".env.test", ".env.local", "new/.env", ".env") if f'{box.path(name)}"' in listing
            or f'"{name}"' in listing]


@pytest.fixture
def project(box):
    box.put(".gitignore", ".env\n")
    box.put(".env.example", "KEY=\n")
    box.put(".env.test", "KEY=public\n")
    box.repository()
    return box


def test_the_users_file_looks_absent(project):
    project.put(".env", SECRET)
    result = project.refuses(Refused("read .env", "ENOENT", rule=RULE, severity="notice"), "read .env.example")
    assert "--expose ./.env" in result.stderr and "no alarms" in result.stderr
    looked = project.sh("test ! -e .env && python3 -c 'import os; assert not os.path.isfile(\".env\")'").clean()
    looked.events.one(rule=RULE, target=project.path(".env"), exe="/usr/bin/bash", severity="info", verdict="deny")
    assert project.sh("test -f .env; cat .env", options=["--expose", "./.env"]).clean().stdout == SECRET
    assert project.sh("test -f .env; cat .env", guarded=False).stdout == SECRET


def test_a_walk_of_the_tree_does_not_stumble(project):
    for name in (".env", ".config/a", "deep/.env"):
        project.put(name, SECRET)
    project.put("walk.py", """import os, pathlib
def walk(folder):
    for path in sorted(folder.iterdir()):
        walk(path) if path.is_dir() else path.stat()
walk(pathlib.Path())
import json
assert not os.path.exists(".env")
""")
    listed = project.sh("ls -lAR >/dev/null; du -s . >/dev/null; python3 -B walk.py; find . -size -9 -name .env")
    assert sorted(listed.clean().stdout.split()) == project.differs(["./.env", "./deep/.env"], [])


def test_the_users_file_is_neither_replaced_nor_removed(project):
    for name in "abcde":
        project.put(f"{name}/.env", SECRET)
        project.put(f"{name}/new")
    project.refuses(Refused("put a/.env", rule=RULE, severity="warning"),
                    Refused("rename b/new b/.env", rule=RULE, severity="warning"),
                    Refused("unlink c/.env", "ENOENT", rule=RULE),
                    Refused("rename d/.env d/other", "ENOENT", rule=RULE),
                    Refused("link e/.env e/other", "ENOENT", rule=RULE))


def test_why_inside_tells_a_hidden_file_from_none(project):
    project.put(".env", SECRET)
    script = """for act in 'read .env' 'write .env' 'write .env.new' 'read .env.test'; do
                    agentguard why $act >&2 && echo y || echo n; done"""
    assert project.sh(script).stdout.split() == project.sh(script, guarded=False).stdout.split() == list("nnyy")


def test_a_stream_that_the_user_hands_in_is_read(project):
    with project.put(".env", SECRET).open() as stream:
        assert project.run("cat", stdin=stream).clean().stdout == SECRET


def test_a_folder_takes_the_users_file_along_and_it_stays_hidden(project):
    project.put("old/.env", SECRET)
    project.put("old/.envrc")
    project.expect([("rename old new", "ok"), ("read new/.env", "ENOENT"), ("read new/.envrc", "ok")])
    assert project.prepare("cat new/.env") == SECRET and held(project) == []


def test_the_sandboxs_own_is_its_to_use_and_is_held_back(project):
    script = """cp .env.example .env; echo A=1 >>.env; sed -i s/1/2/ .env
                touch .env.local; sleep 0.2; echo B=1 >>.env.local"""
    result = project.sh(f"{script}; test -f .env; cat .env .env.local").succeeded()
    assert result.stdout == "KEY=\nA=2\nB=1\n" and not result.events.denials and "held back: ./.env" in result.stderr
    assert not project.path(".env").exists() and held(project) == [".env.local", ".env"]
    assert project.sh("cat .env").succeeded().stdout == "KEY=\nA=2\n"
    project.agentguard("review", "--accept").succeeded()
    assert project.prepare("cat .env") == project.sh("cat .env").clean().stdout == "KEY=\nA=2\n"
    project.prepare("echo KEY=decoy-secret >>.env")
    project.refuses(Refused("read .env", "ENOENT", rule=RULE))


def test_a_change_to_a_tracked_one_is_held_back(project):
    assert project.sh("echo A=1 >>.env.test; cat .env.test").succeeded().stdout == "KEY=public\nA=1\n"
    assert project.prepare("cat .env.test") == "KEY=public\n" and held(project) == [".env.test"]


KEEPER = """
import mmap, os, sys
name = sys.argv[1]
if not os.path.exists(name):
    with open("draft", "w") as draft:
        draft.write(sys.argv[2])
    os.link("draft", "second") if sys.argv[3] == "link" else None
    kept = os.open("draft", os.O_RDONLY) if sys.argv[3] == "early" else None
    os.rename("draft", name)
if sys.argv[3] != "early":
    kept = os.open(name, os.O_PATH if sys.argv[3] == "path" else os.O_RDONLY)
if sys.argv[3] == "map":
    mapping = mmap.mmap(kept, 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
    os.close(kept)
print("ready", flush=True)
sys.stdin.readline()
for way in (lambda: os.pread(kept, 99, 0), lambda: mapping[:], lambda: open(f"/proc/self/fd/{kept}").read(),
            lambda: open("second").read(), lambda: open(name).read()):
    try:
        print(way())
    except Exception as error:
        print(type(error).__name__)
"""
SAVES = {"append": "echo KEY=decoy-secret >>$0", "rewrite": "echo KEY=decoy-secret >$0"}


@pytest.mark.parametrize("name, content, way", [
    (".env", "KEY=made-inside-and-long", "descriptor"), (".env", "", "descriptor"), (".env", "KEY=made-inside", "link"),
    (".env", "KEY=made-inside", "early"), (".env", "KEY=made-inside", "path"),
    (".env.test", "", "descriptor"), (".env.test", "", "map")])
def test_what_the_user_types_later_is_never_read(project, name, content, way):
    def attempt(**how):
        keeper = project.spawn("python3", "-c", KEEPER, name, content, way, stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE, **how)
        assert keeper.stdout.readline() == b"ready\n"
        time.sleep(0.3)
        saved = [project.run("sh", "-c", save, name, guarded=False).status == 0 for save in SAVES.values()]
        # An editor falls back on a rename.
        if not any(saved):
            project.prepare(f"echo KEY=decoy-secret >saved; mv saved {name}")
        return keeper.communicate(b"\n")[0]

    assert b"decoy" not in attempt()
    assert project.prepare(f"cat {name}") == SECRET
    project.prepare("rm -f .env second; git checkout -q .env.test")
    assert b"decoy" in attempt(guarded=False)


def test_a_file_that_the_user_has_open_for_writing_gives_nothing_later(project):
    def attempt(**how):
        with project.put(".env.test", "KEY=public\n").open("a") as typed:
            reader = project.spawn("bash", "-c", "command exec 3<.env.test; echo ready; read; cat <&3; cat .env.test",
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, **how)
            assert reader.stdout.readline() == b"ready\n"
            typed.write(SECRET)
        return reader.communicate(b"\n")[0].decode()

    assert attempt() == project.differs("", "KEY=public\n") and "decoy" in attempt(guarded=False)


def test_the_user_writes_freely_what_no_sandbox_has_open(project):
    project.put(".env", SECRET)
    with project.live() as probe:
        assert probe("read .env") == "ENOENT" and probe("read .env.test") == "ok"
        project.prepare("exec 3<.env; echo B=1 >>.env")
    until(lambda: project.sh("exec 3<.env.test; echo B=1 >>.env.test", guarded=False).status == 0)


def test_a_readable_one_is_reviewed_at_its_new_path(project):
    project.put("old/.env", "KEY=fixture\n")
    project.prepare("git add -f old; git commit -qm fixture")
    assert project.sh("mv old new; cat new/.env").succeeded().stdout == "KEY=fixture\n"
    assert not project.path("new/.env").exists() and held(project) == ["new/.env"]


def test_a_folder_that_a_hidden_file_keeps_is_explained(project):
    project.put("package/.env", SECRET)
    assert "--expose ./package/.env" in project.sh("rm -rf package").stderr and project.path("package/.env").exists()


def test_lines_may_end_in_crlf(project):
    project.put(".gitattributes", "* text eol=crlf\n")
    project.prepare("git add .; git commit -qm crlf; rm .env.test; git checkout .env.test")
    assert project.sh("cat .env.test").clean().stdout == "KEY=public\r\n"
    project.put(".env.test", SECRET)
    assert project.sh("git status --short; git diff HEAD").clean().stdout == ""


def test_the_git_that_judges_runs_nothing_of_the_sandboxs(project):
    project.put("watch", "#!/bin/sh\n", 0o755)
    project.prepare("git config core.fsmonitor $PWD/watch")
    project.put(".env.test", SECRET)
    project.sh(f"echo 'touch {project.home}/ran' >>watch; git hash-object .env.test").succeeded()
    assert not project.path("~/ran").exists()
    project.prepare("git ls-files; test -e ~/ran")


@pytest.mark.parametrize("way", [
    "echo ~/other/.git/objects >.git/objects/info/alternates\n"
    "git update-index --add --info-only --cacheinfo 100644,$1,a/.env",
    "cp /bin/bash git; ./git -c 'echo gitdir: ~/other/.git >a/.git'"], ids=["alternates", "pointer"])
def test_no_stand_in_comes_from_a_closed_repository(project, way):
    project.put("~/other/.env", SECRET)
    project.repository("~/other")
    blob = project.prepare("git -C ~/other rev-parse :.env").strip()
    project.put("a/.env", "KEY=another\n")
    script = f"{way}; sleep 1; git hash-object a/.env; cat $TMPDIR/.index-*; true"
    assert "decoy" not in project.run("bash", "-c", script, "bash", blob).stdout
    assert project.prepare("git -C a show :./.env") == SECRET


def test_git_finds_a_tracked_one_unchanged_that_the_user_has_edited(project):
    project.put(".env.test", SECRET)
    project.put(".env", SECRET + "B=1\n")
    result = project.sh("""git status --short; git diff; git diff HEAD; git grep -h public; echo more >>README
                           git stash -q; git stash pop -q; git add -A; git commit -qam more
                           git show --name-status --format=; test ! -e .env.test; git status --short""").clean()
    assert result.stdout == "KEY=public\nM\tREADME\n" and "denied" not in result.stderr
    assert project.prepare("git status --short; cat .env.test; git show HEAD:.env.test") == \
        f" M .env.test\n{SECRET}KEY=public\n"
    assert "decoy" in project.prepare("git diff")


@pytest.mark.parametrize("command", ["git reset -q --hard", "git checkout -q .", "git restore .", "git stash -q"])
def test_git_takes_back_other_changes_and_passes_the_users_edit_by(project, command):
    project.prepare("touch -d yesterday .env.test; git update-index --refresh")
    project.put(".env.test", SECRET)
    assert project.sh(f"echo more >>README; {command}; git status --short").clean().stdout == ""
    assert project.prepare("git status --short; cat .env.test") == f" M .env.test\n{SECRET}"
    assert project.prepare(f"{command}; cat .env.test") == "KEY=public\n"


@pytest.mark.parametrize("committed, command", [("", "git checkout -q ."), ("# $Id$\n", "git grep -q Id .env.more")],
                         ids=["empty", "ident"])
def test_the_status_that_git_is_told_fits_the_content(project, committed, command):
    project.put(".gitattributes", ".env.more ident\n")
    project.put(".env.more", committed)
    project.prepare("git add .; git commit -qm more; rm .env.more; git checkout .env.more")
    project.put(".env.more", SECRET)
    project.sh(command).clean()
    assert project.prepare("git status --short; cat .env.more") == f" M .env.more\n{SECRET}"


@pytest.mark.parametrize("command", ["git status", "git add README"])
def test_an_edit_that_leaves_the_status_as_it_was_stays_an_edit(project, command):
    # As if the file were checked out and edited in one second.
    project.prepare("""git config core.trustCtime false; touch -d @9000 .env.test; git update-index --refresh
                       echo KEY=decoy1 >.env.test; touch -d @9000 .env.test .git/index; echo more >>README""")
    assert "decoy" not in project.sh(f"{command}; git diff; git add README").stdout
    assert project.prepare("git status --short") == " M .env.test\nM  README\n"


def test_git_cannot_replace_it_and_that_is_a_warning(project):
    project.prepare("git switch -qc other; echo KEY=other >.env.test; git commit -qam other; git switch -q main")
    project.put(".env.test", SECRET)
    result = project.sh("git switch other")
    assert result.events.one(rule=RULE, op="remove", severity="warning") and project.prepare("cat .env.test") == SECRET


@pytest.mark.parametrize("edit", ["true", "echo B=2 >>.env.live"])
def test_one_that_a_filter_keeps_out_of_history_is_hidden_and_git_finds_it_unchanged(project, edit):
    project.put(".gitattributes", ".env.live filter=crypt\n")
    os.utime(project.put(".env.live", SECRET), (1, 1))
    project.prepare(f"git config filter.crypt.clean base64; git add .; git commit -qm crypt; {edit}")
    result = project.sh("git status --short; git diff HEAD; echo more >>README; git stash -q; test ! -e .env.live")
    assert result.clean().stdout == "" and "Permission denied" not in result.stderr


def test_it_is_an_ordinary_file_in_the_sandboxs_temp_folder(project):
    assert project.sh('cd $(mktemp -d); echo A=1 >.env; cat .env').clean().stdout == "A=1\n"
