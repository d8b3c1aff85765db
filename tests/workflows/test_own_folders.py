"""Each workspace's temp and cache folders, and the command that shows and frees them."""

import json
import os
import socket
from pathlib import Path

from harness import BOB, Refused

VARIABLES = ("TMPDIR", "TMUX_TMPDIR", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME")


def folders(box, **how):
    return dict(zip(VARIABLES, box.run("printenv", *VARIABLES, **how).clean().stdout.split()))


def spaces(box, *options):
    return [json.loads(line) for line in box.agentguard("cache", "--json", *options).succeeded().stdout.splitlines()]


def test_each_workspace_has_its_own_from_run_to_run(box):
    own, other = folders(box), folders(box, cwd=box.mkdir("~/other"))
    assert own == folders(box) and not {*own.values()} & {*other.values()}
    assert len(own["TMPDIR"]) <= 24 and os.stat(own["XDG_RUNTIME_DIR"]).st_mode & 0o777 == 0o700
    box.allows(f"put {own['TMPDIR']}/file", f"put {own['XDG_CACHE_HOME']}/file")
    box.allows(f"read {own['TMPDIR']}/file", f"read {own['XDG_CACHE_HOME']}/file")
    box.refuses(Refused(f"read {own['TMPDIR']}/file"), Refused(f"put {own['TMPDIR']}/planted"),
                Refused(f"read {own['XDG_CACHE_HOME']}/file"), cwd=box.path("~/other"))


def test_names_that_tools_outside_obey_cannot_be_taken(box):
    names = ["/tmp/agws.0123456789abcd", "/tmp/jest_rs", "/tmp/node-compile-cache", "/tmp/tmux-1000"]
    box.prepare(f"rm -rf {' '.join(names)}")
    box.refuses(*(Refused(f"mkdir {name}", rule="default") for name in names), "put /tmp/jest.log")
    box.prepare(f"rm -rf {' '.join(names)} /tmp/jest.log")


def test_a_workspace_may_lie_under_such_a_name(make_box):
    box = make_box(workspace="/tmp/claude-1000/project")
    box.allows("put file", "mkdir folder")
    box.prepare("rm -r /tmp/claude-1000")


def test_it_lies_in_the_callers_own_temp_folder_but_never_in_the_workspace(box):
    scratch = box.mkdir("~/scratch")
    assert Path(folders(box, env={"TMPDIR": str(scratch)})["TMPDIR"]).parent == scratch
    for unusable in (box.mkdir("tmp"), "/missing", "relative"):
        assert folders(box, env={"TMPDIR": str(unusable)}) == folders(box)
    assert folders(box, env={"TMPDIR": str(scratch)}, options=["--env", "TMPDIR"])["TMPDIR"] == str(scratch)


def test_a_folder_that_another_user_made_is_not_used(box):
    temp = Path(folders(box)["TMPDIR"])
    os.chown(temp, BOB.id, BOB.id)
    result = box.run("true")
    assert result.status == 125 and f"{temp} should be this workspace's temp folder" in result.stderr
    temp.rmdir()
    box.symlink("~", temp)
    assert box.run("true").status == 125
    temp.unlink()
    box.run("true").clean()


def test_a_socket_outside_is_not_reached_through_it(box):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path := f"{folders(box)['TMPDIR']}/outside.sock")
        server.listen()
        box.own(Path(path))
        connect = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex('{path}'))"
        assert box.run("python3", "-c", connect).stdout == "13\n"
        assert box.run("python3", "-c", connect, guarded=False).stdout == "0\n"


def test_the_command_shows_the_space_and_frees_it(box):
    kept = box.put("~/notes/kept")
    box.sh("""head -c 2M /dev/urandom >$TMPDIR/a; ln $TMPDIR/a $TMPDIR/b; cd $XDG_CACHE_HOME; mkdir -p go/mod
              head -c 1M /dev/urandom >go/mod/c; ln -s ~/notes link; chmod 0 go/mod; chmod 500 go""").clean()
    box.sh("touch $TMPDIR/a", cwd=box.mkdir("~/other")).clean()
    space, = spaces(box)
    assert (space["workspace"], space["temp_bytes"] >> 20, space["cache_bytes"] >> 20) == (str(box.workspace), 2, 1)
    assert "2.0 MiB" in box.agentguard("cache").stdout and len(spaces(box, "--all")) == 2
    with box.live():
        refused = box.agentguard("cache", "--clear")
        assert refused.status == 1 and "is running" in refused.stderr and Path(space["temp"], "a").exists()
    assert "only from outside" in box.run("agentguard", "cache", "--clear").stderr
    assert "3.0 MiB freed" in box.agentguard("cache", "--clear").succeeded().stdout
    assert not os.path.lexists(space["temp"]) and not os.path.lexists(space["cache"]) and kept.exists()
    assert [each["workspace"] for each in spaces(box, "--all", "--clear")] == [str(box.path("~/other"))]
    assert list(box.path("~/.cache/agentguard").iterdir()) == []


def test_a_sandbox_cannot_keep_its_settings_for_the_next(box):
    box.put("~/.npmrc", "registry=https://corp.test/\n")
    for script in ['echo planted >"$rc"; chmod 555 "${rc%/*}"', 'rm "$rc"; mkdir -p "$rc/inner"']:
        box.sh(f"rc=$npm_config_userconfig; {script}").succeeded()
        assert box.sh('cat "$npm_config_userconfig"').clean().stdout == "registry=https://corp.test/\n"


def test_a_repository_is_copied_there_by_way_of_temporary_names(box):
    box.repository()
    box.sh("""git clone -q . $TMPDIR/copy; cd $TMPDIR/copy/.git/hooks
              cp update.sample .update.sample.Xa1b2c; mv .update.sample.Xa1b2c update.sample""").clean()
    box.refuses(Refused("put .git/hooks/.helper", rule="builtin:git"))
