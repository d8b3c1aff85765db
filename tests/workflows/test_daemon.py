"""Who may ask the daemon for what, changes to running sandboxes, and a daemon that dies."""

import array
import contextlib
import ctypes
import errno
import json
import os
import signal
import socket
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from harness import ADA, BOB
from harness.machine import (RUN, Connection, agentguard, as_user, children_of, event_reader_of, leftovers, logged,
                             sandboxes, saved_state, state_of, until)
from harness.outages import stopped
from harness.tracing import signalled_at, traced

SYSTEM_POLICY = Path("/etc/agentguard/policy.yaml")


@pytest.fixture
def system_policy():
    SYSTEM_POLICY.parent.mkdir(exist_ok=True)
    yield lambda text: SYSTEM_POLICY.write_text(f"version: 1\n{text}\n")
    SYSTEM_POLICY.unlink(missing_ok=True)


def test_ps_and_stop(make_box):
    ada, bob = make_box(ADA), make_box(BOB)
    with ada.live(options=["--name", "job"]) as probe:
        assert probe("spawn") == "ok"
        child, = children_of(probe.pid)
        row = json.loads(ada.agentguard("ps", "--json").stdout)
        assert (row["name"], row["pid"], row["processes"], row["workspace"]) == \
            ("job", probe.pid, 2, str(ada.workspace))
        assert ada.agentguard("ps").stdout.splitlines()[1].split()[:3] == ["job", row["id"], "ada"]
        assert "running already" in ada.run("true", options=["--name", "job"]).stderr

        assert bob.agentguard("ps", "--json").succeeded().stdout == ""
        for request in ["stop", "job"], ["stop", row["id"]], ["allow", "job", "--read", "/"], ["reload", "job"]:
            refused = bob.agentguard(*request)
            assert refused.status == 1 and "no sandbox named" in refused.stderr

        # A job that its shell has stopped ends too.
        probe.process.send_signal(signal.SIGSTOP)
        ada.agentguard("stop", "job").succeeded()
        assert not state_of(probe.pid) and not state_of(child) and not sandboxes()
        probe.process.send_signal(signal.SIGCONT)
    assert probe.result.status == -signal.SIGKILL
    assert probe.result.events.one(op="stop").uid == ADA.id


def test_nothing_can_be_changed_from_inside(any_box):
    script = """
        agentguard run -- true; echo $?
        env -u AGENTGUARD_SANDBOX agentguard allow self --read /; echo $?
        agentguard stop self; echo $?
    """
    result = any_box.run("sh", "-c", script, options=["--name", "self"])
    assert result.stdout.split() == ["125", "1", "1"]
    assert "a sandbox already" in result.stderr and result.stderr.count("from inside a sandbox") == 2


def test_the_daemon_reads_and_writes_only_as_the_caller(box):
    secret = Path("/run/tests/root-only.yaml")
    secret.write_text("dummy-secret: 1\n")
    secret.chmod(0o600)
    result = box.run("true", options=["--policy", secret])
    assert result.status == 125 and "Permission denied" in result.stderr and "dummy" not in result.stderr
    assert box.run("true", options=["--events", secret]).status == 125
    assert secret.read_text() == "dummy-secret: 1\n"

    answers = as_user(ADA, lambda: [Connection().ask(do="start", command="true", user=[0, 0]),
                                    Connection().ask(do="attach", command="x", cgroup="/x", viewer=1)])
    assert [answer["code"] for answer in answers] == [errno.EPERM] * 2


def send_start(box, connection):
    request = json.dumps({"workspace": str(box.workspace), "home": str(box.home), "files": [], "profiles": [],
                          "environment": [], "rules": [], "streams": [[None, False, False, False]] * 3}).encode()
    connection.socket.sendall(connection.line(do="start", command="true", attached=len(request)) + request)


def test_a_caller_that_enters_a_user_namespace_in_mid_request_is_refused(box, daemon):
    pid = daemon.process.pid
    paused, resumed = os.pipe(), os.pipe()

    def start_and_unshare():
        starter = Connection()
        send_start(box, starter)
        os.read(paused[0], 1)
        new_users_and_mounts = 0x10020000
        assert ctypes.CDLL(None).unshare(new_users_and_mounts) == 0
        os.write(resumed[1], b"x")
        return starter.receive()

    def interpose():
        until(lambda: "stopped by SIGSTOP" in trace.read_text())
        os.write(paused[1], b"x")
        os.read(resumed[0], 1)
        os.kill(pid, signal.SIGCONT)

    # The second number that it draws is the sandbox's id, just before it opens the caller's namespaces.
    trace = box.put("~/trace", "")
    with traced(daemon.process, [*signalled_at("getrandom", "STOP", 2), "-o", trace]):
        threading.Thread(target=interpose, daemon=True).start()
        assert "inside a user namespace" in as_user(ADA, start_and_unshare)["error"]
    for fd in (*paused, *resumed):
        os.close(fd)
    until(lambda: not leftovers())


@pytest.mark.guest_only
def test_a_process_that_got_the_pid_of_a_dead_run_gets_none_of_its_signals(box):
    with box.live(options=["--name", "bereft"]) as probe:
        wrapper = probe.process.pid
        assert probe("spawn") == "ok"
        # The reader of events would end the sandbox.
        reader = event_reader_of(wrapper)
        os.kill(reader, signal.SIGSTOP)
        probe.process.kill()
        probe.process.wait()
        for _ in range(100):
            Path("/proc/sys/kernel/ns_last_pid").write_text(str(wrapper - 1))
            heir = subprocess.Popen(["sleep", "1000"])
            box.processes.append(heir)
            if heir.pid == wrapper:
                break
        assert heir.pid == wrapper
        heir.send_signal(signal.SIGSTOP)
        until(lambda: state_of(heir.pid) == "T")
        agentguard("stop", "bereft")
        assert state_of(heir.pid) == "T"
        os.kill(reader, signal.SIGCONT)
    until(lambda: not leftovers())


def test_a_process_that_could_gain_privilege_may_not_enter(box):
    def start_and_enter():
        starter = Connection()
        send_start(box, starter)
        answer, events, _, _ = socket.recv_fds(starter.socket, 1 << 20, 1)
        return Connection().ask(do="enter", name=json.loads(answer)["id"])

    assert "can gain no privilege" in as_user(ADA, start_and_enter)["error"]
    until(lambda: not leftovers())


def test_each_user_follows_only_their_own_events(make_box):
    ada, bob = make_box(ADA), make_box(BOB)
    groups = Path("/etc/group")
    if "agentguard:" not in groups.read_text():
        groups.write_text(groups.read_text() + "agentguard:x:990:\n")
    group = int(groups.read_text().partition("agentguard:x:")[2].partition(":")[0])

    def subscribe(uid, groups):
        os.setgroups(groups)
        os.seteuid(uid)
        try:
            connection = Connection()
            assert connection.ask(do="subscribe") == {}
        finally:
            os.seteuid(0)
            os.setgroups([])
        return connection

    readers = [subscribe(BOB.id, []), subscribe(BOB.id, [group]), subscribe(0, [])]
    ada.run("true", options=["--name", "hers"])
    bob.run("true", options=["--name", "his"])
    assert [reader.receive()["sandbox"] for reader in readers] == ["his", "hers", "hers"]
    until(lambda: "agentguard_sandboxes 0" in (RUN / "metrics.prom").read_text())


def test_allow_and_revoke(box, system_policy):
    system_policy("files: {deny: [~/forbidden]}")
    notes = box.put("~/notes/a.txt")
    box.put("~/forbidden/a.txt")
    box.put("~/.ssh/id_ed25519")
    with box.live(options=["--name", "job"]) as probe:
        assert probe("read ~/notes/a.txt") == "EACCES"
        box.agentguard("allow", "job", "--read", "~", "--expose", "~/forbidden")
        box.agentguard("allow", "job", "--read", "~/notes", "--read", "~/forbidden").succeeded()
        assert [probe("read ~/notes/a.txt"), probe("write ~/notes/a.txt"), probe("read ~/forbidden/a.txt"),
                probe("read ~/.ssh/id_ed25519")] == ["ok", "EACCES", "EACCES", "EACCES"]
        assert {"read": str(notes.parent)} in sandboxes()["job"]["grants"]
        assert "not granted" in box.agentguard("revoke", "job", "--write", "~/notes").stderr
        assert box.agentguard("allow", "job", "--host", "no such host").status == 1
        box.agentguard("revoke", "job").succeeded()
        assert probe("read ~/notes/a.txt") == "EACCES"

        box.agentguard("allow", "job", "--write", "~/notes", "--for", "1s").succeeded()
        until(lambda: not sandboxes()["job"]["grants"])
        assert probe("write ~/notes/a.txt") == "EACCES"
    changes = probe.result.events.where(kind="policy", verdict="allow")
    assert [event.op for event in changes][-4:] == ["allow", "revoke", "allow", "expire"]
    assert changes[-1].target == f"--write {notes.parent}"


def test_reload_and_trust(box):
    box.put("~/notes/a.txt")
    box.put("secrets/a.txt")
    options = box.policy("")
    box.put(".agentguard.yaml", "version: 1\nfiles: {read: [~/notes], deny: [secrets]}\n")
    with box.live(options=[*options, "--name", "job"]) as probe:
        assert [probe("read ~/notes/a.txt"), probe("read secrets/a.txt")] == ["EACCES", "EACCES"]
        box.agentguard("trust").succeeded()
        assert box.agentguard("reload").succeeded().stdout == "reloaded job\n"
        assert probe("read ~/notes/a.txt") == "ok"

        options[1].write_text("version: 1\nfiles: {dney: [~/notes]}\n")
        bad = box.agentguard("reload")
        assert bad.status == 1 and "keeps its old policy" in bad.stderr and f"{options[1]}:2:" in bad.stderr
        assert [probe("read ~/notes/a.txt"), probe("read secrets/a.txt")] == ["ok", "EACCES"]

        options[1].write_text("version: 1\nfiles: {deny: [~/notes]}\n")
        box.agentguard("reload", "job").succeeded()
        assert probe("read ~/notes/a.txt") == "EACCES"
    assert "not trusted" in probe.result.stderr
    assert [event.verdict for event in probe.result.events.where(op="reload")] == ["allow", "deny", "allow"]


def test_a_grant_does_not_outlast_a_deleted_workspace(box):
    box.put("~/notes/a.txt")
    with box.live(options=["--name", "job"]) as probe:
        box.workspace.rmdir()
        assert "cannot use the workspace" in subprocess.run(["agentguard", "reload"], capture_output=True,
                                                            text=True).stderr
        assert probe("read ~/notes/a.txt") == "EACCES"
        box.mkdir(".")
        agentguard("allow", "job", "--read", box.path("~/notes"), "--for", "2s")
        box.workspace.rmdir()
        probe.process.wait()
    assert "could not be taken back" in probe.result.events.one(op="exit").detail


@contextlib.contextmanager
def mounted(place):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "uid=1000", "disk", place], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)


def test_a_new_mount_gets_its_rules(box):
    with box.live() as probe, mounted(box.mkdir("disk")):
        box.put("disk/a.txt")
        box.put("disk/.env")
        until(lambda: probe("read disk/a.txt") == "ok")
        assert probe("read disk/.env") == "ENOENT"
    probe.result.events.one(op="remount", severity="info")


def test_a_file_on_a_new_mount_is_logged_by_its_true_path(box, daemon):
    with box.live(options=["--name", "mounting"]) as probe, contextlib.ExitStack() as mounts:
        # So that the read comes before the policy is compiled again.
        with stopped(daemon):
            mounts.enter_context(mounted(box.mkdir("~/disk")))
            letter = box.put("~/disk/letter")
            assert probe(["read", letter]) == "EACCES"
        assert {event.target for event in until(lambda: logged("mounting").where(op="read"))} == {str(letter)}


def test_only_reload_applies_an_edit(box, daemon):
    for name in ("~/first", "~/edited", "~/added", "~/trusted", "~/granted"):
        box.put(name)
    extended = box.put("~/extended.yaml", "files: {read: [~/first]}\n")
    options = box.policy("extends: [./extended.yaml]")
    box.put(".agentguard.yaml", "files: {read: [~/trusted]}\n")
    with box.live(options=[*options, "--name", "edited"]) as probe:
        def readable():
            return [name for name in ("first", "edited", "added", "trusted") if probe(f"read ~/{name}") == "ok"]

        extended.write_text("files: {read: [~/edited]}\n")
        box.put("~/.config/agentguard/policy.yaml", "files: {read: [~/added]}\n")
        box.agentguard("trust").succeeded()
        with mounted(box.mkdir("disk")):
            box.put("disk/file")
            until(lambda: probe("read disk/file") == "ok")
        assert readable() == ["first"]

        # Nor does a file that is gone get in the way of a grant, or of the next daemon.
        aside = options[1].rename(box.path("~/aside"))
        box.agentguard("allow", "edited", "--read", "~/granted").succeeded()
        state_file = RUN / saved_state(sandboxes()["edited"]["id"])
        daemon.stop()
        state_file.write_bytes(state_file.read_bytes() + b"another version's")
        daemon.start()
        box.agentguard("revoke", "edited").succeeded()
        assert readable() == ["first"]

        aside.rename(options[1])
        box.agentguard("reload").succeeded()
        box.agentguard("allow", "edited", "--read", "~/granted").succeeded()
        assert readable() == ["edited", "added", "trusted"]


def test_the_next_daemon_adopts_sandboxes(make_box, daemon):
    box, other = make_box(ADA), make_box(BOB)
    notes, key = box.put("~/notes.txt"), box.put("~/.ssh/id_ed25519")
    with box.live(options=["--name", "survivor"]) as probe, other.live(options=["--name", "orphan"]) as orphan:
        box.agentguard("allow", "survivor", "--read", notes, "--for", "1h").succeeded()
        assert orphan("spawn") == "ok"
        detached, = children_of(orphan.pid)
        state_file = RUN / saved_state(sandboxes()["survivor"]["id"])
        daemon.stop(signal.SIGKILL)
        assert [probe(["read", key]), probe(["read", notes]), probe("create new.txt")] == ["EACCES", "ok", "ok"]
        orphan.process.kill()
        until(lambda: not state_of(detached))

        # As after an upgrade, the compiled policy is of a kind that the new daemon cannot read.
        state_file.write_bytes(state_file.read_bytes() + b"another version's")
        daemon.start()
        assert sandboxes()["survivor"]["grants"][0]["read"] == str(notes)
        box.agentguard("revoke", "survivor").succeeded()
        assert probe(["read", notes]) == "EACCES"
    events = probe.result.succeeded().events
    assert events.one(target=key).severity == "critical" and events.one(op="adopt")
    logged("survivor").one(target=key)
    until(lambda: logged("orphan").where(op="exit"))
    until(lambda: not leftovers())


def test_bad_requests_are_refused(daemon):
    descriptors = Path(f"/proc/{daemon.process.pid}/fd")
    before = len(os.listdir(descriptors))

    def refusal(make):
        connection = Connection()
        try:
            return errno.errorcode[connection.send(make(connection))["code"]]
        finally:
            connection.close()

    assert refusal(lambda _: b"{]\n") == "EBADMSG"
    assert refusal(lambda _: b"[" * 60000 + b"\n") == "EBADMSG"
    assert refusal(lambda _: b"x" * (64 << 10)) == "EMSGSIZE"
    assert refusal(lambda c: c.line(do="list", nonce=1)) == "EBADMSG"
    assert refusal(lambda c: c.line(do="start", attached=(1 << 20) + 1)) == "EMSGSIZE"
    assert refusal(lambda c: c.line(do="start", command="x", attached=3) + b"bad") == "EBADMSG"
    assert refusal(lambda c: c.line(do="start", command="x", user=[2**32 - 1, 0])) == "EBADMSG"
    assert refusal(lambda c: c.line(do="dance")) == "ENOTSUP"

    connection = Connection()
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0, 1, 2]))
    connection.socket.sendmsg([connection.line(do="list")], [rights])
    assert connection.receive() == {"sandboxes": []}
    connection.close()

    connection = Connection()
    assert "the process that connected" in as_user(ADA, lambda: connection.ask(do="list"))["error"]
    connection.close()
    until(lambda: len(os.listdir(descriptors)) <= before)


def test_a_lingering_socket_does_not_hold_the_daemon(daemon):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        lingering = socket.create_connection(deaf.getsockname())
        lingering.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                lingering.send(bytes(1 << 20))
        lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
        connection = Connection()
        # So that the daemon is the last to close it.
        daemon.process.send_signal(signal.SIGSTOP)
        until(lambda: state_of(daemon.process.pid) == "T")
        socket.send_fds(connection.socket, [connection.line(do="list")], [lingering.fileno()])
        lingering.close()
        daemon.process.send_signal(signal.SIGCONT)
        assert connection.receive() == {"sandboxes": []}
        connection.close()


def test_callers_share_one_sealed_copy_of_a_policy(box):
    def ask():
        connection = Connection()
        connection.socket.sendall(connection.line(do="image", name="job"))
        return open(socket.recv_fds(connection.socket, 100, 1)[1][0], "r+b", buffering=0)

    with box.live(options=["--name", "job"]), ask() as first, ask() as second:
        assert os.path.sameopenfile(first.fileno(), second.fileno())
        with pytest.raises(PermissionError):
            first.write(b"x")
        box.agentguard("allow", "job", "--host", "ok.test").succeeded()
        with ask() as third:
            assert not os.path.sameopenfile(first.fileno(), third.fileno())


def test_one_user_cannot_take_all_connections(daemon):
    def crowd():
        connections = [Connection() for _ in range(257)]
        return [connection.greeting.get("code") for connection in connections]

    assert as_user(ADA, crowd) == [None] * 256 + [errno.EUSERS]


def test_a_second_daemon_is_refused(daemon):
    second = subprocess.run(["agentguard", "daemon"], capture_output=True, text=True)
    assert second.returncode == 1 and "running already" in second.stderr
    assert daemon.answers()
