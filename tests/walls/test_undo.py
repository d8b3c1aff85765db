"""Each file is saved before it changes, or the change is refused. The store is out of the sandbox's reach."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import BOB, Disk
from harness.box import serial
from harness.disks import PowerCut
from harness.machine import processes, until
from harness.trees import STORE, assert_same, tree, undo

ROUTES = {
    "write": "echo new >file",
    "append": "echo new >>file",
    "truncate": "perl -e 'truncate(q(file), 2) or die'",
    "fallocate": "fallocate -p -o 0 -l 3 file",
    "copy_file_range": "cp other file",
    "rename over": "mv other file",
    "exchange": "printf '%s\\0' exchange file folder ';' | probe",
    "unlink": "rm file",
    "chmod": "chmod 700 file folder",
    "folder moved": "mv folder moved; echo new >moved/inner",
    "folder removed": "rm -r folder",
    "new link": "ln file link; rm file; echo new >link",
    "link in a skipped folder": "ln file node_modules/link; echo new >node_modules/link; rm node_modules/link",
    "old link in a skipped folder": "echo new >node_modules/old",
    "old link, then removed": "echo new >twin; rm twin",
    "by way of a temp folder": "mv file /tmp/$$; echo new >/tmp/$$; rm /tmp/$$",
    "into a skipped folder": "mv folder file node_modules; echo new >node_modules/file; rm -r node_modules/f*",
    "under a skipped name": "mv folder __pycache__; rm -r __pycache__",
    "after a marker": "touch folder/CACHEDIR.TAG; sleep 0.2; rm folder/inner; echo new >folder/made",
    "into a marked folder": "mkdir cache; mv file cache; touch cache/CACHEDIR.TAG; rm -r cache",
    "mapping after the close": """python3 -IS -c '
import mmap, os, time
fd = os.open("file", os.O_RDWR); mapping = mmap.mmap(fd, 0); os.closerange(3, 99)
time.sleep(0.1); mapping[0] = 33; mapping.flush(); open("file", "a").write("x"); os._exit(0)'""",
}


@pytest.fixture
def files(box):
    for name in "file", "other", "folder/inner", "linked":
        box.put(name, f"{name}\n")
    box.mkdir("node_modules")
    os.link(box.path("linked"), box.path("node_modules/old"))
    os.link(box.path("linked"), box.path("twin"))
    return tree(box.workspace)


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_is_saved_first(box, files, route):
    box.sh(ROUTES[route]).succeeded()
    assert tree(box.workspace) != files
    undo(box)
    assert_same(tree(box.workspace), files)


def test_a_marker_of_an_earlier_run_uncovers_nothing(box, files):
    box.sh("touch folder/pyvenv.cfg").clean()
    before = tree(box.workspace)
    box.sh("rm folder/inner").clean()
    undo(box)
    assert_same(tree(box.workspace), before)


def test_caches_and_temp_folders_are_left_out(box):
    for name in "node_modules/a/b", "src/__pycache__/c", "target/CACHEDIR.TAG", "target/d", "env/pyvenv.cfg", "env/e/f":
        box.put(name)
    time.sleep(0.02)
    result = box.sh("""rm -r node_modules/a src/__pycache__/c target/d env/e; echo >/tmp/$$; rm /tmp/$$
                       mkdir -p $npm_config_cache; echo >$npm_config_cache/x; echo >>$npm_config_cache/x""").clean()
    assert "agentguard undo" not in result.stderr
    assert {path.name for path in box.path(STORE).rglob("*")} <= {"held.1", "locks"}


def test_a_new_cache_stays_whole(box):
    box.put("source")
    box.sh("""mkdir building; echo >building/early; touch building/CACHEDIR.TAG; mv building target
              mkdir target/debug; echo >target/debug/late; echo new >source""").clean()
    before = tree(box.path("target"))
    assert "also changed target" in undo(box).stdout
    assert box.path("source").read_text() == "content\n"
    assert_same(tree(box.path("target")), before)


def test_grants_are_covered(box):
    notes, one, later = box.put("~/notes/a.md"), box.put("~/single.txt"), box.put("~/later/b.md")
    with box.live(options=["--write", "~/notes", "--write", one, "--name", "grants"]) as probe:
        assert [probe(["unlink", notes]), probe(["append", one])] == ["ok"] * 2
        box.agentguard("allow", "grants", "--write", later.parent).succeeded()
        assert probe(["unlink", later]) == "ok"
    undo(box)
    assert [path.read_text() for path in (notes, one, later)] == ["content\n"] * 3


def test_a_workspace_in_a_temp_folder(make_box):
    box = make_box(workspace=f"/tmp/project-{next(serial)}")
    file = box.put("file")
    box.sh("rm file").clean()
    undo(box)
    assert file.read_text() == "content\n"


@pytest.mark.parametrize("script", ["exec >>log; guard echo new", "guard sh -c 'echo new >&0' 0<>log",
                                    "exec 7<>log; guard sh -c 'echo new >&7' /dev/fd/7"])
def test_an_inherited_descriptor(box, script):
    log = box.put("log")
    box.prepare(f'guard() {{ agentguard run -- "$@"; }}; {script}')
    assert "new" in log.read_text()
    undo(box)
    assert log.read_text() == "content\n"


@pytest.mark.lsm_only
@pytest.mark.boot("--cpus", "2")
def test_a_received_descriptor(box):
    file, place = box.put("file"), box.mkdir("~/sockets") / "socket"
    script = f"""import os, socket
peer = socket.socket(socket.AF_UNIX); peer.connect("{place}"); os.write(socket.recv_fds(peer, 1, 1)[1][0], b"new")"""
    with socket.socket(socket.AF_UNIX) as server, file.open("r+") as opened:
        server.bind(str(place))
        box.own(place)
        server.listen()
        process = box.spawn("python3", "-IS", "-c", script, options=["--socket", place])
        socket.send_fds(server.accept()[0], [b"x"], [opened.fileno()])
        assert process.wait() == 0 and file.read_text() == "newtent\n"
    undo(box)
    assert file.read_text() == "content\n"


def test_the_store_is_private(any_box, make_box):
    box = any_box
    box.put("file")
    box.sh("rm file; touch new").clean()
    store = box.path(STORE)
    saved, = store.glob("*/files/*")
    assert store.stat().st_mode & 0o777 == 0o700
    before = tree(store)
    steps = [["read", saved], ["append", saved], ["unlink", saved], ["list", store], ["link", saved, "again"]]
    for options in ["--write", "~/.local"], ["--audit"], ["--expose", store, "--write", store]:
        result = box.probe(*steps, ["rename", store.parent, store.parent.with_name("moved")], options=options)
        assert "ok" not in result.answers
        result.events.one(rule="builtin:agentguard", target=saved, verdict="deny")
    assert_same(tree(store), before)
    assert make_box(BOB).run("cat", saved, guarded=False).status == 1
    inside = box.run("agentguard", "undo")
    assert inside.status == 1 and "only from outside a sandbox" in inside.stderr


@pytest.mark.parametrize("home", ["missing", "in the workspace"])
def test_a_home_that_cannot_hold_the_store(box, home):
    file = box.put("file")
    if home == "missing":
        box.env["HOME"] = "/nonexistent"
    else:
        box.symlink(box.mkdir("state"), "~/.local/state")
        box.run("true")
    before = tree(box.workspace)
    spare = Path("/var/tmp/agentguard-undo-1000")
    try:
        assert box.sh(f"rm file; ls {spare}").status == 2 and not file.exists()
        undo(box)
        assert_same(tree(box.workspace), before)
    finally:
        subprocess.run(["rm", "-rf", spare])


@pytest.mark.parametrize("mode", [[], ["--audit"]])
def test_past_the_allowance(box, mode):
    box.put("small")
    box.put("large", "x" * 20000)
    box.put("folder/large", "x" * 20000)
    before = tree(box.workspace)
    refused = ["unlink large", "append large", "truncate large", "rename small large", "rename folder __pycache__"]
    result = box.expect([*((step, "ENOSPC") for step in refused), ("unlink small", "ok"), ("create new", "ok"),
                         ("rename large moved", "ok")], options=[*box.policy("undo: {size: 10K}"), *mode])
    event = result.events.one(rule="undo.size", op="remove", verdict="deny", target=box.path("large"))
    assert "raise it" in event.detail and "raise it" in result.stderr
    undo(box)
    assert_same(tree(box.workspace), before)
    box.allows("unlink large", options=box.policy("undo: false"))


@pytest.fixture
def small_store(box):
    store = box.mkdir(STORE)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m,uid=1000,mode=700", "store", store], check=True)
    yield store
    subprocess.run(["umount", "--lazy", store], check=True)


def test_a_full_disk_prunes_the_oldest_and_then_refuses(box, small_store):
    for number in range(4):
        box.put(f"file{number}", str(number) * 300_000)
    box.put("large", "x" * 800_000)
    for number in range(4):
        box.allows(f"unlink file{number}", options=["--name", f"run{number}"])
    listed = undo(box, "--list").stdout
    assert "run0" not in listed and "run2" in listed and "run3" in listed
    result = box.expect({"create new": "ok", "unlink large": "ENOSPC", "append large": "ENOSPC", "unlink new": "ok"})
    assert "free some space" in result.events.one(rule="builtin:undo-disk").detail
    assert box.path("large").stat().st_size == 800_000
    undo(box, "--sandbox", "run3")
    assert box.path("file3").read_text() == "3" * 300_000


def test_a_killed_daemon(box, daemon, files):
    with box.live() as probe:
        assert probe("unlink file") == "ok"
        daemon.stop(signal.SIGKILL)
        assert probe("create made") == "ok"
        # The namespace back end's file server saves by itself.
        assert probe("unlink other") == box.differs("ENOSPC", "ok")
        assert box.path("other").exists() == box.differs(True, False)
        daemon.start()
        assert [probe("append folder/inner"), probe("append made")] == ["ok"] * 2
    assert bool(probe.result.events.where(rule="builtin:undo-failed")) == box.differs(True, False)
    undo(box)
    assert_same(tree(box.workspace), files)


@pytest.mark.lsm_only
def test_a_killed_saver(box, files):
    with box.live() as probe:
        for step in "append file", "create made", "append file", "rename folder moved", "unlink moved/inner":
            assert probe(step) == "ok"
            for pid in processes("-f", "agentguard-worker save"):
                os.kill(pid, signal.SIGKILL)
    undo(box)
    assert_same(tree(box.workspace), files)


def test_a_killed_run(box, files):
    with box.live() as probe:
        assert [probe("append file"), probe("unlink other"), probe("create made")] == ["ok"] * 3
        probe.process.kill()
    undo(box)
    assert_same(tree(box.workspace), files)


def test_with_no_daemon(box, no_daemon, files):
    assert "1 file changed, 1 removed" in box.sh("echo >>file; rm other", by_root=True).clean().stderr
    undo(box)
    assert_same(tree(box.workspace), files)


def test_a_held_call_can_be_stopped_and_continued(box):
    for number in range(400):
        box.put(f"many/{number}")
    process = box.spawn("rm", "-r", "many", preexec_fn=os.setpgrp)
    until(lambda: len(os.listdir(box.path("many"))) < 400 if box.path("many").exists() else True)
    while process.poll() is None:
        os.killpg(process.pid, signal.SIGTSTP)
        status = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if status.si_code == os.CLD_STOPPED:
            os.killpg(process.pid, signal.SIGCONT)
        time.sleep(0.05)
    assert process.returncode == 0 and not box.path("many").exists()


@pytest.mark.guest_only
@pytest.mark.parametrize("store", ["same", "other"])
def test_a_power_cut(box, store):
    """The filesystems lose all that is not on the disk, and `undo` then runs as after a new boot."""
    power = PowerCut(1 + (store == "other"))
    box.workspace = power.places[0] / "project"
    box.symlink(box.mkdir(power.places[-1] / "store"), STORE)
    for name in "written", "removed", "replaced", "folder/inner":
        box.put(name, name * 1000)
    before = tree(box.workspace)
    os.sync()
    with box.live() as probe:
        steps = "rename folder/inner replaced", "append written", "unlink removed", "rmdir folder"
        assert [probe(step) for step in steps] == ["ok"] * 4
        # The change is on the disk, and the journal's records are not.
        with box.path("written").open() as written:
            os.fsync(written.fileno())
        power.cut()
    power.restore()
    assert not box.path("removed").exists()
    time.sleep(1.1)
    boot = box.put("~/boot_id", "another\n")
    uptime = int(time.clock_gettime(time.CLOCK_BOOTTIME))
    subprocess.run(["unshare", "--mount", "--time", "--fork", f"--boottime=-{uptime}",
                    "sh", "-c", f"mount --bind {boot} /proc/sys/kernel/random/boot_id; "
                    "agentguard undo --user ada"], cwd=box.workspace, check=True)
    assert_same(tree(box.workspace), before)


def test_holes_cost_nothing(box):
    box.prepare("truncate -s 20G written removed; echo end >>written")
    box.sh("echo more >>written; rm removed").clean()
    undo(box)
    assert [box.path(name).stat().st_size - (20 << 30) for name in ("written", "removed")] == [4, 0]


def test_an_open_file_loses_its_last_link(box):
    with box.put("file").open("r+") as opened:
        box.allows("unlink file")
        assert os.fstat(opened.fileno()).st_nlink == 0
        opened.write("later")
    undo(box)
    assert box.path("file").read_text() == "content\n"


def test_a_folder_that_is_removed_in_part(box):
    """The saver guesses that the rest will follow, and must leave no trace on those that stay."""
    for number in range(300):
        box.put(f"many/{number}", str(number))
    before, names = tree(box.workspace), os.listdir(box.path("many"))
    result = box.sh(f"cd many; rm {' '.join(names[:100])}; echo >>{names[101]}; sleep 0.5; stat -c %h * | sort -u")
    assert result.stdout == "1\n" and "1 file changed, 100 removed" in result.stderr
    undo(box)
    assert_same(tree(box.workspace), before)


def test_old_runs_go_when_the_disk_runs_short(box, small_store):
    for name in "first", "second", "third":
        box.put(name)
    box.allows("unlink first", options=["--name", "first"])
    box.allows("unlink second", options=["--name", "second"])
    room = os.statvfs(small_store)
    box.put(small_store / "filler", b"x" * (room.f_bavail - 8) * room.f_bsize)
    box.allows("unlink third", options=["--name", "third"])
    assert [line.split()[2] for line in undo(box, "--list").stdout.splitlines()] == ["third", "second"]


@pytest.mark.parametrize("last", ["times", "write", "truncate", "write by another descriptor"])
def test_new_files_are_known_as_their_last_call_left_them(box, last):
    before = tree(box.workspace)
    box.run("python3", "-IS", "-c", """
import os, sys
for name in "abcdef":
    fd = os.open(name, os.O_WRONLY | os.O_CREAT)
    other = os.open(name, os.O_WRONLY | os.O_APPEND) if "another" in sys.argv[1] else fd
    os.write(fd, b"first")
    os.utime(fd, (1, 1))
    if sys.argv[1] == "truncate":
        os.ftruncate(fd, 1)
    elif sys.argv[1] != "times":
        os.write(other, b"second")
    os.closerange(fd, other + 1)
""", last).succeeded()
    undo(box)
    assert_same(tree(box.workspace), before)


@pytest.mark.guest_only
def test_a_store_that_holds_no_attributes(box):
    store = Disk.new_folder(Path("/mnt"))
    subprocess.run(["mount", "-t", "ramfs", "-o", "mode=777", "store", store], check=True)
    box.symlink(box.mkdir(store / "store"), STORE)
    box.workspace = Disk("ext4").root / "project"
    os.setxattr(box.put("file", "text"), "user.note", b"kept")
    before = tree(box.workspace)
    box.sh("rm file").succeeded()
    undo(box)
    assert_same(tree(box.workspace), before)
