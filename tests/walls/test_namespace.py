"""What only the namespace back end does, and each way in which it differs. The guest has no BPF-LSM."""

import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import Hidden, Refused

pytestmark = pytest.mark.namespace_only


def boot_setting():
    return "lsm=" + Path("/sys/kernel/security/lsm").read_text().replace("capability,", "") + ",bpf"


@pytest.mark.guest_only
def test_it_is_chosen_by_itself_and_says_so(no_daemon, box):
    box.put("~/.ssh/id_ed25519")
    box.backend = None
    result = box.refuses("put file", Refused("read ~/.ssh/id_ed25519", severity="critical"), by_root=True)
    assert "(namespace)" in result.stderr and "namespace back end" in result.events.one(op="start").detail
    result = box.run("true", options=["--backend", "bpf-lsm"], by_root=True)
    assert result.status == 125 and boot_setting() in result.stderr


@pytest.mark.guest_only
def test_doctor_tries_it_and_prints_the_boot_setting(box):
    report = json.loads(box.agentguard("doctor", "--json").succeeded().stdout)
    assert [backend["works"] for backend in report["backends"]] == [False, True]
    assert (report["backend"], report["boot_setting"]) == ("namespace", boot_setting())


def test_it_refuses_what_it_cannot_do(box):
    demanding = box.run("true", options=box.policy("backend: bpf-lsm"))
    assert demanding.status == 125 and "backend: bpf-lsm" in demanding.stderr
    folder = os.open(box.home, os.O_RDONLY)
    result = box.run("true", stdin=folder)
    os.close(folder)
    assert result.status == 125 and "descriptor 0 is a folder" in result.stderr

    cgroup = Path("/sys/fs/cgroup", uuid.uuid4().hex)
    cgroup.mkdir()
    attach = subprocess.run(["agentguard", "attach", "--user", "ada", "--cgroup", cgroup], cwd=box.workspace,
                            capture_output=True, text=True)
    cgroup.rmdir()
    assert attach.returncode != 0 and "attach needs the bpf-lsm back end" in attach.stderr


def test_an_inherited_file_gives_only_what_its_descriptor_does(box):
    source, log = box.put("~/source", "given\n"), box.put("~/log", "private\n")
    script = "cat; echo more >/dev/stdout; for act in 'cat /dev/stdout' 'tee /dev/stdin' 'chmod 0 /dev/stdin'; do " \
             "$act 2>/dev/null && echo $act; done; true"
    with source.open() as stdin, log.open("a") as stdout:
        box.run("sh", "-c", script, stdin=stdin, stdout=stdout).succeeded()
    assert (source.read_text(), log.read_text()) == ("given\n", "private\ngiven\nmore\n")


def test_uid_0_cannot_change_a_device_through_an_inherited_descriptor(root_box):
    script = "chmod 666 /dev/stdin"
    assert "Read-only" in root_box.run("sh", "-c", script, stdin=subprocess.DEVNULL).stderr
    root_box.run("sh", "-c", script, stdin=subprocess.DEVNULL, guarded=False).succeeded()


def test_a_folder_takes_any_flag_but_the_one_that_ignores_case(box):
    box.mkdir(".vscode")
    box.sh("chattr +d .vscode").clean()
    result = box.run("chattr", "+F", ".vscode")
    assert result.status == 1 and "Permission denied" in result.stderr
    result.events.one(op="ioctl", verdict="deny", severity="critical")


def test_a_signal_to_its_group_reaches_only_insiders(box):
    inner = "trap 'echo inside' USR1; kill -USR1 0"
    script = f"trap 'echo outside' USR1; agentguard run --quiet -- sh -c \"{inner}\"; true"
    assert box.run("sh", "-c", script, guarded=False, start_new_session=True).stdout == "inside\n"


def test_what_is_missing_or_answers_differently(box):
    shared = box.put(f"/dev/shm/{uuid.uuid4().hex}")
    name = f"@{uuid.uuid4().hex}"
    with box.live(guarded=False) as outsider, box.live(options=["--socket", name]) as probe:
        assert outsider(f"unix-listen {name}") == "ok"
        assert probe("unix-listen inside") == "ok" and outsider("unix-connect inside") == "ECONNREFUSED"
        table = {"open /usr/bin/yes wronly": "EACCES", "mkdir /usr/lib/new": "EROFS", f"read {shared}": "ENOENT",
                 "open /dev/fuse rdwr": "EACCES", f"unix-connect {name}": "ECONNREFUSED", "read /proc/cmdline": "ok"}
        assert {step: probe(step) for step in table} == table


def test_its_terminal_keeps_its_name_and_a_32_bit_call_ends_the_caller(box):
    spare = os.openpty()
    master, slave = os.openpty()
    name = box.own(os.ttyname(slave))
    result = box.run("setsid", "--ctty", "agentguard", "run", "--", "sh", "-c", "tty; probe inject compat; echo $?",
                     guarded=False, stdin=slave)
    for fd in (*spare, master, slave):
        os.close(fd)
    assert result.stdout.split() == [name, str(128 + signal.SIGSYS)]


def test_a_denial_in_a_mounted_folder_holds_and_cannot_come_later(box):
    box.refuses("read /usr/bin/yes", Refused("read /usr/bin/tac"), Refused("read /proc/uptime", event=False),
                options=["--deny", "/usr/bin/tac", "--deny", "/proc/uptime"])
    with box.live(options=["--name", "fixed"]):
        result = box.agentguard("allow", "fixed", "--write", "/usr/lib")
    assert result.status != 0 and "start it again" in result.stderr


def test_a_link_with_a_closed_name_is_shown_and_not_followed(box):
    box.put("plain")
    box.symlink("plain", ".env")
    box.symlink("plain", "x.sqlite")
    box.refuses(Hidden("read .env"), Refused("read x.sqlite"), options=["--deny", "**/*.sqlite"])
    box.expect([("readlink .env", "ok"), ("read .env", "ENOENT")])


def test_a_filesystem_mounted_inside_disguises_nothing(box):
    key = box.put("~/.ssh/id_ed25519")
    box.put("open/file")
    box.mkdir("view")
    box.refuses("unshare", f"mount overlay view lowerdir={key.parent}:{box.workspace}/open", "read view/file",
                Refused("read view/id_ed25519", target=key))
