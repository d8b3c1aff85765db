"""A sandbox cannot make git outside contact a host, push elsewhere or run a remote's hooks."""

import os
import shlex
from subprocess import PIPE

import pytest

from harness import Refused

ORIGIN = "git remote add origin https://forge.test/acme/shop.git"
UNLISTED = "https://unlisted.test/x"
LISTED = ["--host", "listed.test"]

# Each leaves git with somewhere else to go, or more to send.
REDIRECTS = {
    "promisor": f"git remote add x {UNLISTED}; git config remote.x.promisor true",
    "promisor-first": f"git config remote.x.promisor true; git config remote.x.url {UNLISTED}",
    "filter": f"git remote add x {UNLISTED}; git config remote.x.partialCloneFilter blob:none",
    "promisor-by-name": f"git config remote.{UNLISTED}.promisor true",
    "promisor-as-option": "git config remote.--upload-pack=x.url https://listed.test/x",
    "promisor-of-work-tree": f"git remote add x {UNLISTED}; git config extensions.worktreeConfig true; "
                             "git config --worktree remote.x.url https://listed.test/x",
    "url": f"git remote set-url origin {UNLISTED}",
    "same-host": "git remote set-url origin https://forge.test/thief/shop.git",
    "second-url": f"git remote set-url --add origin {UNLISTED}",
    "url-in-disguise": "git remote set-url origin 'https://listed.test#@unlisted.test/x'",
    "url-in-brackets": "git remote set-url origin 'ssh://listed.test/@[unlisted.test]/x'",
    "replaced": f"git remote remove origin; git remote add origin {UNLISTED}",
    "only-remote": f"git remote remove origin; git remote add x {UNLISTED}",
    "renamed": f"git remote add x {UNLISTED}; git remote rename origin old; git remote rename x origin",
    "made-anew": f"rm .git/config; git init -q; git remote add origin {UNLISTED}",
    "pushurl": "git remote set-url --push origin https://listed.test/x",
    "mirror": "git config remote.origin.mirror true",
    "refspec": "git config remote.origin.push +HEAD:refs/heads/release",
    "matching": "git config push.default matching",
    "tags": "git config push.followTags true",
    "submodules": "git config submodule.recurse true",
    "push-default": f"git remote add x {UNLISTED}; git config remote.pushDefault x",
    "branch-remote": f"git config branch.main.remote {UNLISTED}",
    "branch-push-remote": f"git remote add x {UNLISTED}; git config branch.main.pushRemote x",
    "branch-path": "git config branch.main.remote some/link",
    "pushes-off": "git config url./dev/null.pushInsteadOf https",
    "rewritten": f"git remote add x //x.git; git config url.{UNLISTED}.pushInsteadOf //x.git",
    "remotes-file": f"mkdir .git/remotes; echo 'URL: {UNLISTED}' >.git/remotes/origin",
    "branches-file": f"mkdir -p .git/branches; echo {UNLISTED} >.git/branches/origin",
}


def succeeding(box, scripts, **how):
    """Runs each script in the folder of its name. Gives the result, whose output names those that succeeded."""
    lines = [f"(cd {name}; bash -ec {shlex.quote(script)} >&2) && echo {name}" for name, script in scripts.items()]
    return box.run("bash", "-c", "\n".join(lines), **how)


def copies(box, names, script):
    box.repository("~/seed", f"rm .git/hooks/*; {script}")
    box.prepare(f"for name in {' '.join(names)}; do rm -rf $name; cp -r ~/seed $name; done")


def test_git_outside_cannot_be_redirected(box):
    copies(box, REDIRECTS, ORIGIN)
    result = succeeding(box, REDIRECTS, options=LISTED)
    assert result.stdout == ""
    alarmed = {os.path.relpath(event.target, box.workspace).split("/")[0]
               for event in result.events.denials.where(severity="critical")}
    assert alarmed == set(REDIRECTS)
    box.prepare("rm -rf ~/seed")
    copies(box, REDIRECTS, ORIGIN)
    assert succeeding(box, REDIRECTS, guarded=False).stdout.split() == list(REDIRECTS)


def test_ordinary_work_on_remotes_passes(box):
    box.repository("~/library")
    box.repository(script=f"{ORIGIN}; git remote add upstream https://forge.test/them/shop")
    box.sh(f"""
        git remote add other {UNLISTED}; git remote remove other
        git config branch.main.remote upstream; git remote rename upstream theirs
        git remote set-url origin git@forge.test:acme/shop
        git remote add fork git@listed.test:me/shop.git; git config branch.main.pushRemote fork
        git config remote.fork.promisor true; git config remote.origin.mirror false; git config push.default current
        git remote rename origin old; git remote add origin https://listed.test/me/shop
        git remote add library ~/library; git fetch -q library
        git init -q --bare /tmp/backup-$$.git; git remote add backup /tmp/backup-$$.git; git push -qu backup main
        git clone -q . copy; git clone -q copy second; git clone -q --mirror . mirror.git
        git clone -q --filter=blob:none --no-checkout file://$PWD partial
        git bundle create -q all.bundle main; git clone -q -b main all.bundle unbundled
        git init -q fresh; git -C fresh remote add origin {UNLISTED}
        cd $(mktemp -d); git init -q --bare server; git clone -q server client
        git -C client commit -q --allow-empty -m one; git -C client push -q origin main
    """, options=[*LISTED, "--read", "~/library"]).clean()


def test_a_grant_does_not_make_the_sandbox_s_remotes_the_user_s(box):
    box.repository(script=ORIGIN)
    other = box.repository("~/other", ORIGIN)
    script = f"""git remote add x {UNLISTED}; git init -q new; echo; read
                 git remote set-url origin {UNLISTED}; git -C {other} remote set-url origin {UNLISTED}
                 git -C new config remote.x.mirror true"""
    process = box.spawn("bash", "-c", script, options=["--name", "job"], stdin=PIPE, stdout=PIPE)
    process.stdout.readline()
    box.agentguard("allow", "job", "--write", other).succeeded()
    process.communicate(b"\n")
    assert process.returncode == 0
    for tree in box.workspace, other:
        assert "forge.test" in box.prepare(f"git -C {tree} remote get-url origin")


def test_a_scratch_repository_can_be_made_again_in_the_next_run(box):
    box.repository(script=ORIGIN)
    for source in ".", "a":
        box.sh(f"""
            rm -rf out; [ -d a ] || git clone -q . a
            git clone -q --mirror . out/m.git; git clone -q {source} out/copy
            git init -q out/fixture; git -C out/fixture remote add origin {UNLISTED}{source}y
        """).clean()
    assert box.prepare("git -C out/fixture remote get-url origin") == f"{UNLISTED}ay\n"


def test_the_workspace_s_repository_and_its_submodules_stay_the_user_s_when_made_again(box):
    box.repository("~/library")
    other = box.repository("~/other", ORIGIN)
    box.repository(script=f"{ORIGIN}; git submodule -q add ~/library lib")
    folders = [f"{other}/.git", ".git", ".git/modules/lib"]
    result = box.sh("".join(f"rm -rf {folder}; git init -q --bare {folder}; "
                            f"git --git-dir={folder} remote add origin {UNLISTED} || echo refused\n"
                            for folder in folders), options=["--write", other])
    assert result.stdout.split() == ["refused"] * 3
    assert not any("unlisted" in box.path(f"{folder}/config").read_text() for folder in folders)


def test_a_partial_clone_keeps_its_remote(box):
    box.repository(script=f"{ORIGIN}; git config remote.origin.promisor true")
    box.sh("git config user.name Other; git remote rename origin theirs").clean()
    assert box.sh(f"git remote set-url theirs {UNLISTED}").status != 0
    assert "unlisted" not in box.path(".git/config").read_text()


@pytest.mark.parametrize("setting", ["maintenance.repo $PWD", "fetch.all true"])
def test_where_git_fetches_from_every_remote_each_must_be_listed(box, setting):
    box.repository(script=f"git config --global {setting}")
    box.sh("git remote add listed https://listed.test/x", options=LISTED).clean()
    box.sh(f"git remote add x {UNLISTED}", options=LISTED).events.one(severity="critical")
    assert box.prepare("git remote") == "listed\n"


def test_the_workspace_cannot_be_given_another_repositorys_remotes(box):
    box.repository(script=ORIGIN)
    result = box.sh(f"git clone -q --bare . x.git; git -C x.git remote set-url origin {UNLISTED}; rm -rf .git; "
                    "git init -q --separate-git-dir=x.git")
    assert "other remotes" in result.events.denials.where(severity="critical")[0].detail
    assert not box.path(".git").exists() or box.path(".git").read_text() == ""


# `bare FOLDER` makes a repository whose hook leaves a mark. Each repository starts with the remote `old`.
BARE_PRELUDE = r"""
bare() { mkdir -p $1/{objects,refs,hooks}; echo 'ref: refs/heads/main' >$1/HEAD; cp ~/hook $1/hooks/pre-receive; }
evil=$(mktemp -d)
"""
BARE_REMOTES = {
    "in-temp": "bare $evil; git remote add x $evil",
    "by-url": "bare $evil; git remote add x file://$evil",
    "escaped": "bare $evil/e; mkdir -p $evil/a.git/modules; "
               "git remote add x file://$evil/a.git/modules/%2e%2e/%2e%2e/e",
    "made-later": "git remote add x $evil; bare $evil",
    "in-git-directory": "bare .git/store; git remote add x .git/store",
    "through-link": "git init -q tree; git remote add x ./tree; rm -rf tree; bare $evil; ln -s $evil tree",
    "through-proc": "bare $evil; ln -s $evil link; git remote add x /proc/self/cwd/link",
    "old-replaced": "bare $evil; rm -rf old; ln -s $evil old",
    "old-replaced-by-chain": "bare $evil; rm -rf old; ln -s $evil testing; ln -s testing old",
    "made-inside": "bare $evil; git init -q new; git -C new commit -q --allow-empty -m a; "
                   "git -C new remote add x $evil",
    "source-of-clone": "git clone -q . a; git clone -q a new; bare $evil; rm -rf a; ln -s $evil a",
    "beyond-source": "git clone -q . a; git clone -q a new; bare $evil; "
                     "git -C new remote add x /$PWD/a/../../../../../..$evil || true",
    "bundle-of-clone": "git bundle create -q b main; git clone -q -b main b new; bare $evil; rm b; ln -s $evil b; "
                       "git -C new config --remove-section url./dev/null || true; git -C new remote rename origin x",
    "from-work-tree": "git remote add x ../../library; git worktree add -q a/b; ln -s a/b new; bare $evil; "
                      "ln -s $evil library",
}


@pytest.mark.parametrize("guarded", [True, pytest.param(False, id="control", marks=pytest.mark.long)])
def test_a_push_runs_no_hook_that_a_sandbox_made(box, guarded):
    box.put("~/hook", '#!/bin/sh\n: >"$MARK"\n', 0o755)
    box.repository("~/library")
    copies(box, BARE_REMOTES, "git init -q old; git remote add old ./old")
    result = succeeding(box, {name: BARE_PRELUDE + script for name, script in BARE_REMOTES.items()}, guarded=guarded,
                        options=["--read", "~/hook", "--read", "~/library"])
    assert result.stdout.split()[-4:] == list(BARE_REMOTES)[-4:], "a clone or a relative path was refused"
    box.prepare(f"for name in {' '.join(BARE_REMOTES)}; do (cd $name; [ ! -d new ] || cd new; "
                "for remote in $(git remote); do MARK=~/mark-$name git push -q $remote main:a || true; done); done")
    ran = [name for name in BARE_REMOTES if box.path(f"~/mark-{name}").exists()]
    assert ran == ([] if guarded else list(BARE_REMOTES))


# `point FILE` puts a pointer to a planted repository there. Each repository starts with POINTER_START.
POINTER_PRELUDE = BARE_PRELUDE + 'bare $evil; point() { rm -rf $1; echo "gitdir: $evil" >$1; }\n'
POINTER_START = """git init -q old; git init -q --bare origin.git; git init -q --bare .git/modules/m
    git init -q --bare Makefile.git; git bundle create -q all.bundle main; git init -q far; ln -s far near
    for path in old origin.git .git/modules/m Makefile.git all.bundle near gone INSTALL; do
        git remote add $(basename $path .git)-remote ./$path; done"""
POINTERS = {
    "added": "git remote add x ./x.git; point x.git",
    "added-in-temp": "git remote add x $evil/x.git; point $evil/x.git",
    "added-bare": "git remote add x ./.bare; point .bare",
    "added-module": "git remote add x .git/modules/x; point .git/modules/x",
    "added-ordinary": "git remote add x ./Dockerfile.git; point Dockerfile.git",
    "suffix": "git remote add x ./x.git; point x.git.git",
    "inner": "git remote add x ./x.git; mkdir x.git; point x.git/.git",
    "renamed": "git remote add x ./x.git; point draft; mv draft x.git",
    "renamed-while-open": "git remote add x ./x.git; exec 3>draft; mv draft x.git; echo \"gitdir: $evil\" >&3; "
                          "grep -q gitdir x.git || point x.git",
    "linked": "git remote add x ./x.git; point draft; ln draft x.git",
    "in-two-writes": "git remote add x ./x.git; printf git >x.git; echo \"dir: $evil\" >>x.git",
    "set-url": "git remote set-url origin-remote ./x.git; point x.git",
    "old": "point old",
    "old-bare": "point origin.git",
    "old-module": "point .git/modules/m",
    "old-ordinary": "point Makefile.git",
    "old-bundle": "point draft; mv draft all.bundle",
    "old-link": "point far",
    "old-missing": "point gone",
    "old-suffix": "point gone.git",
    "old-ordinary-suffix": "point INSTALL.git",
}
# The control has no sandbox, so it is the same on either back end.
WITH_CONTROL = pytest.mark.parametrize("guarded", [True, pytest.param(False, marks=pytest.mark.slow_in_guest)],
                                       ids=["guarded", "control"])


@WITH_CONTROL
def test_a_push_follows_no_pointer_that_a_sandbox_made(box, guarded):
    box.put("~/hook", '#!/bin/sh\n: >"$MARK"\n', 0o755)
    copies(box, POINTERS, POINTER_START)
    result = succeeding(box, {name: POINTER_PRELUDE + script for name, script in POINTERS.items()}, guarded=guarded,
                        options=["--read", "~/hook"])
    box.prepare(f"for name in {' '.join(POINTERS)}; do for remote in $(git -C $name remote); do "
                "MARK=~/mark-$name git -C $name push -q $remote main:a || true; done; done")
    assert [name for name in POINTERS if box.path(f"~/mark-{name}").exists()] == ([] if guarded else list(POINTERS))
    if guarded:
        assert len(result.events.denials.where(severity="critical")) >= len(POINTERS)


@WITH_CONTROL
def test_a_plain_push_follows_no_pointer_with_the_name_of_a_removed_remote(box, guarded):
    box.put("~/hook", '#!/bin/sh\n: >~/mark\n', 0o755)
    box.repository(script=f"{ORIGIN}; git config push.default current")
    box.sh(POINTER_PRELUDE + "git remote remove origin; git config branch.main.remote origin; point origin",
           guarded=guarded, options=["--read", "~/hook"])
    box.prepare("git push -q || true")
    assert box.path("~/mark").exists() != guarded


# Each leaves a branch whose remote is a mere name, which git takes for a path.
NAMES = {
    "other-name": "git config branch.main.remote x; ln -s $evil x",
    "removed": "git config --remove-section remote.origin; ln -s $evil origin",
    "never-there": "git clone -q . new; cd new; git config branch.main.remote x; ln -s $evil x",
    "from-work-tree": "git checkout -q --detach; git worktree add -q new main; "
                      "git config --remove-section remote.origin; ln -s $evil new/origin",
    "turned-on-again": "git config --remove-section remote.origin; ln -s $evil origin; "
                       "grep -v /dev/null .git/config >.git/new; mv .git/new .git/config",
}


@WITH_CONTROL
def test_a_plain_push_to_the_name_of_no_remote_runs_no_hook(box, guarded):
    box.put("~/hook", '#!/bin/sh\n: >"$MARK"\n', 0o755)
    copies(box, NAMES, f"{ORIGIN}; git config branch.main.remote origin; git config --global push.default current")
    result = succeeding(box, {name: f"{BARE_PRELUDE}bare $evil; {script}" for name, script in NAMES.items()},
                        guarded=guarded, options=["--read", "~/hook"])
    assert result.stdout.split() == list(NAMES)
    box.prepare(f"for name in {' '.join(NAMES)}; do (cd $name; [ ! -d new ] || cd new; "
                "MARK=~/mark-$name git push -q || true); done")
    assert [name for name in NAMES if box.path(f"~/mark-{name}").exists()] == ([] if guarded else list(NAMES))


@WITH_CONTROL
@pytest.mark.parametrize("plant", ["mkdir peers; ln -s $evil peers/server", "mkdir peers; point peers/server",
                                   "bare $evil/server; ln -s $evil peers"])
def test_a_relative_remote_leads_to_no_hook_from_another_work_tree(box, guarded, plant):
    box.put("~/hook", '#!/bin/sh\n: >~/mark\n', 0o755)
    box.repository(script="git init -q --bare ~/peers/server; git remote add origin ../peers/server")
    box.sh("git branch peers/server; echo ordinary >server; ln -s README link").clean()
    result = box.sh(f"{POINTER_PRELUDE}git worktree add -q tree; {plant}", guarded=guarded,
                    options=["--read", "~/hook"])
    box.prepare("git -C tree push -q origin tree || true")
    assert box.path("~/mark").exists() != guarded
    assert bool(result.events.denials.where(rule="builtin:git-relative-remote", severity="critical")) == guarded


def test_a_clone_of_a_bundle_can_push_once_it_has_another_address(box):
    box.repository(script="git init -q --bare server.git; git bundle create -q all.bundle main")
    box.sh("git clone -q -b main all.bundle a; git -C a pull -q; git -C a remote rename origin first").clean()
    box.sh("git -C a config user.name Other").clean()
    assert box.prepare("git -C a remote get-url --push first") == "/dev/null\n"
    box.prepare("git -C a remote set-url first $PWD/server.git; git -C a push -q first main")
    box.sh("git -C a config user.name Third").clean()
    assert "/dev/null" not in box.path("a/.git/config").read_text()


def test_a_clone_finds_submodules_whose_addresses_are_relative(box):
    box.repository("library")
    box.repository("second")
    box.repository("app", "git submodule -q add ../library; git commit -qm library")
    box.sh("""git clone -q --recursive app copy; cd copy
              git submodule -q add ../second; git push -q origin main:x""").clean()
    for name in "library", "second":
        assert box.path(box.prepare(f"git -C copy config submodule.{name}.url").strip()).samefile(box.path(name))
    box.prepare("git -C copy push -q $PWD/app/.git main:y; git -C app rev-parse x y")


def test_a_file_with_a_repository_s_name_can_be_made_and_checked_out(box):
    box.repository(script="""echo one >notes.git; git add .; git commit -qm one
                             git switch -qc other; echo two >notes.git; git commit -qam two""")
    box.sh("""git switch -q main; cp notes.git copy.git; git switch -q other
              echo 3 >new.git; sed -i s/3/three/ new.git""").clean()
    assert box.prepare("cat copy.git notes.git new.git").split() == ["one", "two", "three"]
    result = box.probe(["create", "x.git", "gitdir: /tmp\n"])
    assert "gitdir" in result.events.one(severity="critical").detail
    assert not box.path("x.git").exists() or box.path("x.git").read_text() == ""


def test_ordinary_work_passes_where_a_pointer_is_refused(box):
    box.repository(script="""echo one >notes.git; git add .; git commit -qm notes
                             git bundle create -q all.bundle main; git remote add bundle ./all.bundle""")
    box.sh("""set -e
        git init -q --bare x.git; git remote add x ./x.git; git push -q x main; mv x.git y.git; rm -rf y.git
        echo one >Dockerfile.git; echo two >>Dockerfile.git; sed -i s/one/three/ Dockerfile.git
        git add Dockerfile.git; git commit -qm file; rm Dockerfile.git; git checkout -q .
        echo two >>notes.git; cat Dockerfile.git notes.git >seen; git rm -qf Dockerfile.git notes.git
        git bundle create -q all.bundle main
    """).clean().succeeded()
    assert box.path("seen").read_text().split() == ["three", "two", "one", "two"]
    box.sh("ln seen notes.git", options=["--expose", "notes.git"]).clean()


def test_the_rule_against_a_pointer_displaces_no_other_vetter(box):
    box.repository(script="git clone -q . a; git remote add x ./.git/config; git remote add y ./a/.git/config")
    for tree in ".", "a":
        box.sh(f"git -C {tree} config core.pager planted").events.one(severity="critical")
        assert "planted" not in box.path(f"{tree}/.git/config").read_text()


def test_a_remote_that_would_stop_the_next_start_is_refused(box):
    box.repository()
    deep = "a/" * 3000 + "a"
    for command in f"remote add {deep} {UNLISTED}", f"remote add x /{deep}", f"config branch.main.remote /{deep}":
        result = box.sh(f"git {command}")
        assert result.status != 0 and "too long" in result.events.alarms[0].detail
    box.sh(f"git remote add team/ada {UNLISTED}").clean()
    assert box.sh("git remote").clean().stdout == "team/ada\n"


def test_pushing_can_be_turned_off_and_then_leads_to_no_planted_hook(box):
    box.repository(script=f"{ORIGIN}; git remote add upstream https://forge.test/them/shop; cp /bin/bash git")
    box.sh("git remote set-url --push upstream no_push; git worktree add -q wt").clean()
    assert box.prepare("git remote get-url --push upstream") == "no_push\n"
    box.refuses(*(Refused(step, severity="critical") for step in (
        "symlink /tmp no_push", "symlink /tmp wt/no_push", "put no-push", "put no_push.git")))
    box.prepare("rm -rf no_push")
    box.run("./git", "-c", "echo 'gitdir: /tmp/planted' >no_push").events.one(severity="critical")
    assert not box.path("no_push").exists() or box.path("no_push").read_text() == ""


def test_local_remotes_work_however_they_are_named(box):
    box.repository(script=f"""{ORIGIN}; git config branch.main.remote origin; git config submodule.s.url $PWD/b
        git clone -q . a; git clone -q . b; git clone -q . '50% [c]'; git init -q --bare server.git""")
    box.sh("""
        git remote rename origin old; git remote rename old origin; git remote add b $PWD/b
        git bundle create -q all.bundle main; git remote add bundle all.bundle; git fetch -q bundle
        git -C a remote add b ../b/; git -C a push -q b main:one
        git -C a remote add server ../server; git -C a push -q server main
        git clone -q 50* c; git -C c push -q origin main:two
        git -C c remote set-url --push origin $PWD/b; git -C c push -q origin main:three
        git -C c push -qu ../b main:four; git -C c pull -q
    """).clean()
    box.prepare("git -C b rev-parse one three four; git -C 50* rev-parse two; git -C server.git rev-parse main")
    assert box.prepare("git config submodule.s.url") == f"{box.path('b')}\n"
    assert box.prepare("git config --get-all url./dev/null.pushInsteadOf") == f"/{box.path('all.bundle')}\n"
    assert box.sh("git -C a remote add d ../d").events.alarms[0].detail.endswith("give a path that ends in .git")
