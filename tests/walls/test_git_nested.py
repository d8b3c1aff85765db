"""What repositories and links deep in the workspace lead to is guarded like what the workspace's own do."""

import os
import time

import pytest

from harness import Hidden, Refused
from harness.review import holds_back


def test_what_a_nested_configuration_names_is_protected(box):
    box.repository("~/library")
    box.repository(script="git submodule -q add ~/library lib; git -C lib config core.hooksPath checks")
    box.repository("a/b/c", "git config core.hooksPath tools/hooks; git config includeIf.onbranch:x.path ../shared; "
                            "git worktree add -q ../linked")
    box.put("a/b/c/shared", "[include]\npath = more\n")
    box.prepare("git init -q --bare server.git; git -C server.git config core.hooksPath ../deploy; "
                "git init -q --separate-git-dir=store apart; mkdir -p {a/b/{c,linked}/tools/hooks,lib/checks,deploy}")
    box.mkdir("later/tools/hooks")
    box.mkdir("node_modules/a/tools/hooks")
    holds_back(box, "a/b/c/tools/hooks/pre-commit", "a/b/c/tools/hooks/helper", "a/b/linked/tools/hooks/helper",
               "lib/checks/pre-commit", "later/tools/hooks/pre-commit")
    box.mkdir("later/tools/hooks")
    box.mkdir("a/b/c/tools")
    closed = ["a/b/c/more", "deploy/post-receive", "store/hooks/pre-commit"]
    box.refuses(*(Refused(f"put {name}", severity="critical") for name in closed),
                Refused("write a/b/c/shared", severity="critical"),
                "put later/tools/hooks/use-state.js", "put node_modules/a/tools/hooks/pre-commit")
    box.allows("put a/b/c/tools/build")
    box.refuses(Refused("rename a/b/c/.git later/.git", "EXDEV"), Refused("rename a/b a/moved", "EXDEV"))


def test_a_relative_hooks_path_of_the_users_own_holds_in_a_new_repository(box):
    box.repository(script="git config --global core.hooksPath .githooks")
    box.sh("git init -q new; mkdir new/.githooks").clean()
    holds_back(box, "new/.githooks/pre-commit")


def test_the_target_of_a_link_is_guarded_at_any_depth(box):
    box.repository("vendor/lib")
    links = {"apps/web/.env": "../../config/web", "apps/api/.env.local": "next", "apps/api/next": "../../config/api",
             "apps/web/.env.example": "../../config/example", "apps/web/.envrc": "../../config/direnv",
             "apps/web/.vscode": "../../config/editor", "vendor/lib/.git/hooks/pre-commit": "../../check"}
    for name, target in links.items():
        box.symlink(target, name)
    for name in ("web", "api", "example", "direnv", "editor/tasks.json", "editor/notes", "../vendor/lib/check"):
        box.put(f"config/{name}", f"{name}\n")
    holds_back(box, "config/direnv", "config/editor/tasks.json")
    box.refuses(Hidden("read config/web"), Hidden("read config/api"),
                Refused("write vendor/lib/check"), "read apps/web/.env.example", "write config/editor/notes",
                Refused("rename apps/web apps/site", "EXDEV"))


def test_a_large_workspace_hides_no_link(box):
    for number in range(2500):
        box.put(f"many/{number}", "")
    box.put("first", "A=1\n")
    box.put("second", "A=2\n")
    box.symlink("../first", "many/.env")
    # Only the listing of a folder that has been still for a moment is saved.
    while time.time() < box.path("many").stat().st_ctime + 4:
        time.sleep(0.1)
    for _ in range(2):
        box.refuses(Hidden("read first"), "read second")
    saved, = box.path("~/.local/state/agentguard/listings").iterdir()
    # W18: a folder that has not changed is not read again, so what was saved for it counts.
    listings = saved.read_bytes()
    saved.write_bytes(listings.replace(b"l.env\0", b"l.any\0"))
    box.allows("read first")
    saved.write_bytes(listings)
    before = box.path("many").stat()
    box.symlink("../second", "many/.env.local")
    os.utime(box.path("many"), ns=(before.st_atime_ns, before.st_mtime_ns))
    box.refuses(Hidden("read first"), Hidden("read second"))
    saved.write_bytes(saved.read_bytes()[:30])
    box.refuses(Hidden("read first"), Hidden("read second"))


def test_closing_a_folder_hides_no_repository_from_the_next_run(box):
    box.repository("a/b", "git config core.hooksPath /dev/null; git config include.path ../shared")
    box.sh("chmod 111 a").clean()
    box.refuses(Refused("put a/b/shared"))


def test_the_summary_says_why_a_closed_folder_stays_closed(box):
    box.prepare("mkdir -p build/t; chmod 0 build/t")
    result = box.sh("chmod -R u+rwx build")
    assert {event.severity for event in result.events.alarms} == {"warning"}
    assert "could not be listed at the start; run chmod u+rwx on it outside" in result.stderr
    box.prepare("chmod u+rwx build/t")
    box.sh("rm -rf build").clean()


# Each starts with the submodule deps/lib, and tries to make a checkout in `other` write to ~/victim.
POINT = "mkdir other; echo 'gitdir: ../.git/modules/deps/lib' | ~/git -c 'cat >other/.git'"
SUBMODULE_LINKS = {
    "replaced": "mv deps/lib deps/other; ln -s deps/other other; ln -s ~/victim deps/lib",
    "chained": f"{POINT}; rm -rf deps/lib; ln -s ~/victim deps/testing; ln -s testing deps/lib",
    "parent-replaced": f"{POINT}; rm -rf deps; mkdir x; ln -s ~/victim x/lib; ln -s x deps",
    "parent-moved-in": f"{POINT}; rm -rf deps; mkdir x; ln -s ~/victim x/lib; mv x deps",
    "renamed-first": "git mv deps/lib new; mv new other; ln -s ~/victim new",
    "added-inside": "git submodule -q add ~/library new; mv new other; ln -s ~/victim new",
}


@pytest.mark.parametrize("guarded", [True, pytest.param(False, id="control", marks=pytest.mark.long)])
def test_a_checkout_in_a_submodule_writes_through_no_link(box, guarded):
    box.repository("~/library", "cp /bin/bash ~/git")
    box.repository("~/seed", "git submodule -q add ~/library deps/lib; git commit -qm lib")
    box.prepare(f"for name in {' '.join(SUBMODULE_LINKS)}; do cp -r ~/seed $name; done")
    box.run("bash", "-c", "".join(f"(cd {name}; {plant})\n" for name, plant in SUBMODULE_LINKS.items()),
            guarded=guarded, options=["--read", "~/library", "--read", "~/git"])
    written = box.prepare(f"for name in {' '.join(SUBMODULE_LINKS)}; do rm -rf ~/victim; mkdir ~/victim; "
                          "git -C $name/other checkout -qf || true; [ ! -e ~/victim/README ] || echo $name; done")
    assert written.split() == ([] if guarded else list(SUBMODULE_LINKS))


def test_submodules_work_inside_and_afterwards(box):
    box.repository("~/library")
    box.repository(script="git submodule -q add ~/library old; git commit -qm old")
    box.sh("""
        git submodule -q add ~/library deps/new; git commit -qm new
        git mv deps/new deps/newer; git mv old older; git commit -qm moved
        git submodule -q deinit older; git submodule -q update --init
        git -C deps/newer commit -q --allow-empty -m more; git commit -qam more
    """, options=["--read", "~/library"]).clean()
    assert box.prepare("git status -s; git submodule -q foreach 'git rev-parse --show-toplevel'").split() == [
        str(box.path("deps/newer")), str(box.path("older"))]
    box.workspace = box.path("deps/newer")
    box.sh("git commit -q --allow-empty -m inside").clean()


def leave_remotes(box):
    box.repository("left/over")
    box.put("left/over/.git/config", "".join(f'[remote "{n}"]\nurl = ./{n}{f"/{n:060}" * 60}\n' for n in range(100)))
    return "left/over/.git/config"


def leave_links(box):
    for number in range(300):
        box.symlink(f"{number}/" + "a/" * 2000, f"left/over/.env.{number}")
    return "left/over"


@pytest.mark.parametrize("leave", [leave_remotes, leave_links])
def test_a_start_that_finds_too_much_to_guard_names_the_place(box, leave):
    box.repository()
    place = box.path(leave(box))
    result = box.sh("true")
    assert result.status == 125 and f"most of them in {place}" in result.stderr, result.stderr
    box.prepare("rm -rf left")
    box.sh("true").clean()


def test_the_summary_names_a_folder_that_git_could_not_move(box):
    box.repository("~/library")
    box.symlink("../../.env.example", "apps/web/.env")
    box.put("node_modules/a/index.js")
    box.repository(script="git submodule -q add ~/library deps/lib; git commit -qm lib")
    result = box.sh("mv node_modules/a copied; git mv deps vendor || git mv apps/web apps/site")
    line, = (line for line in result.stderr.splitlines() if "renames denied" in line)
    assert result.status != 0 and line.endswith(": ./deps, ./apps/web")
    assert "): 2 not renamed\n" in result.stderr
    box.sh("mkdir vendor; git mv deps/lib vendor/lib").clean()


def test_a_work_tree_with_tracked_hooks_can_be_made(box):
    box.put("checks/pre-commit", "#!/bin/sh\n", 0o755)
    box.repository(script="git config core.hooksPath checks")
    box.sh("git worktree add -q $(mktemp -d)/far; git clone -q . $(mktemp -d)/copy; git worktree add -q wt").clean()
    assert box.path("wt/checks/pre-commit").read_text() == "#!/bin/sh\n"
