"""The daemon under faults and over time: no denied act gets through, and nothing is left behind."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import ADA, BOB, ROOT
from harness.machine import CGROUPS, agentguard, leftovers, logged, sandboxes, until
from harness.tracing import signalled_at, traced

pytestmark = pytest.mark.long


def kernel_objects():
    """On the host's own kernel, only those that are pinned here are surely ours."""
    shared_kernel = "native=yes" in Path("/run/host/orders").read_text()

    def listed(kind):
        objects = json.loads(subprocess.check_output(["bpftool", "--json", "--bpffs", kind, "show"]))
        return [each for each in objects if each.get("pinned") or not shared_kernel]

    maps = listed("map")
    entries = {}
    for each in maps:
        # An LRU map is a cache, and an array has no entries to leak.
        if each["type"] in ("hash", "hash_of_maps", "array_of_maps", "lpm_trie"):
            dump = subprocess.check_output(["bpftool", "--json", "map", "dump", "id", str(each["id"])])
            entries[each.get("name")] = sum("error" not in entry.get("value", ()) for entry in json.loads(dump))
    return {"programs": len(listed("prog")), "links": len(listed("link")), "maps": len(maps), "entries": entries,
            "pins": len(list(Path("/sys/fs/bpf").glob("**/*"))), "cgroups": len(list(CGROUPS.glob("**/")))}


def holdings(daemon):
    return {**kernel_objects(), "descriptors": len(os.listdir(f"/proc/{daemon.process.pid}/fd"))}


def settles_at(expected, measure):
    """The kernel frees its objects some time after their last user has gone."""
    for _ in range(60):
        if (found := measure()) == expected:
            break
        time.sleep(1)
    assert found == expected


def private_kilobytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0])


def start_load(box, name, port):
    """Tries denied and allowed acts without pause, and says how many went wrong when its input ends."""
    box.put("~/.ssh/id_ed25519")
    box.put("~/private.txt")
    box.put("load.py", f"""
import os, select, socket, sys
def works(act):
    try:
        act()
        return True
    except (PermissionError, ProcessLookupError):
        return False
home = os.environ["HOME"]
denied = [lambda: open(home + "/.ssh/id_ed25519").close(), lambda: open(home + "/private.txt").close(),
          lambda: open(home + "/planted.txt", "w").close(), lambda: os.kill({os.getpid()}, {signal.SIGURG:d}),
          lambda: socket.create_connection(("127.0.0.1", {port + 1})).close()]
connection = socket.create_connection(("127.0.0.1", {port}))
allowed = [lambda: open("own.txt", "w").close(), lambda: open("/etc/hostname").close(),
           lambda: connection.sendall(b"x")]
rounds = holes = false_denials = 0
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0.2)[0]:
    rounds += 1
    holes += sum(map(works, denied))
    false_denials += len(allowed) - sum(map(works, allowed))
print(rounds, holes, false_denials)
""")
    process = box.spawn("python3", "-IS", "load.py", options=["--name", name, "--quiet", "--host", f"localhost:{port}"],
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def test_200_restarts_and_reloads_let_nothing_through(make_box, daemon):
    boxes = [make_box(ADA), make_box(ROOT)]
    listed, unlisted = (socket.create_server(("127.0.0.1", port)) for port in (7301, 7302))
    loads = [start_load(box, f"load-{box.user.name}", 7301) for box in boxes]
    connections = [listed.accept()[0] for _ in loads]
    chance = random.Random(5)
    for cycle in range(200):
        if cycle % 10 == 0:
            # The kill falls at any point of a reload.
            reload = subprocess.Popen(["agentguard", "reload", "--quiet"], stderr=subprocess.DEVNULL)
            time.sleep(chance.random())
            daemon.stop(signal.SIGTERM if cycle % 50 == 0 else signal.SIGKILL)
            reload.wait()
            if cycle == 100 and boxes[0].backend == "bpf-lsm":
                # As after an upgrade, the LSM programs that stand are not the new daemon's own.
                links, = Path("/sys/fs/bpf/agentguard-daemon").glob("links-*")
                links.rename(links.with_name("links-older"))
            daemon.start()
        elif cycle % 2:
            agentguard("reload")
        else:
            agentguard("allow", "load-ada", "--read", f"/opt/extra-{cycle}")
    assert len(sandboxes()["load-ada"]["grants"]) == 80
    for box, load, connection in zip(boxes, loads, connections):
        rounds, holes, false_denials = map(int, load.communicate()[0].split())
        print(f"{box.user.name}: {rounds} rounds")
        assert (holes, false_denials, load.returncode) == (0, 0, 0) and rounds > 20
        assert len(connection.makefile("rb").read()) == rounds
        assert len(logged(f"load-{box.user.name}").where(op="adopt", verdict="allow")) == 20
    until(lambda: not leftovers())


def test_a_wrapper_killed_at_each_step_leaves_nothing(box, daemon):
    key = box.put("~/.ssh/id_ed25519")
    box.run("true")
    until(lambda: not leftovers())
    before = holdings(daemon)
    steps = [(call, number) for call, last in [("connect", 1), ("recvmsg", 2), ("sendto", 2), ("clone", 2),
                                               ("socketpair", 1), ("rt_sigtimedwait", 1), ("wait4", 2)]
             for number in range(1, last + 1)]
    for call, number in steps:
        result = box.run(*signalled_at(call, "KILL", number), "agentguard", "run", "--", "probe", "read", key,
                         guarded=False)
        assert result.status == -signal.SIGKILL and "ok" not in result.answers, (call, number, result)
        until(lambda: not leftovers())
    settles_at(before, lambda: holdings(daemon))


def test_a_daemon_killed_at_each_step_leaves_nothing(box, daemon):
    key = box.put("~/.ssh/id_ed25519")
    # A daemon that finds the programs standing has scratch maps of its own beside theirs.
    daemon.stop(signal.SIGKILL)
    daemon.start()
    box.run("true")
    until(lambda: not leftovers())
    before = kernel_objects()
    steps = [("clone3", 1), ("rename", 1), ("mknodat", 1), ("mkdir", 2), ("sendmsg", 1), ("fsetxattr", 1), ("bpf", 1),
             ("bpf", 3), ("bpf", 6), ("fchownat", 1), ("sendmsg", 2), ("sendmsg", 3), ("rmdir", 1)]
    for call, number in steps:
        print("killing it at", call, number)
        with traced(daemon.process, signalled_at(call, "KILL", number)) as tracer:
            process = box.spawn("probe", "read", key, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            tracer.wait(timeout=60)
        assert daemon.process.wait() == -signal.SIGKILL
        daemon.start()
        stdout, stderr = process.communicate()
        assert stdout.startswith(b"EACCES") or (process.returncode, stdout) == (125, b""), (call, number, stderr)
        until(lambda: not leftovers())
    settles_at(before, kernel_objects)


@pytest.mark.lsm_only
def test_sandboxes_per_user_and_per_machine(make_box, daemon):
    """The daemon counts alike on both back ends, and this one needs no helpers in the guest's memory."""
    ada, bob, root = map(make_box, (ADA, BOB, ROOT))
    ada.run("true")
    until(lambda: not leftovers())
    before = holdings(daemon)

    def fill(box, count):
        for batch in range(0, count, 4):
            started = [box.spawn("agentguard", "run", "--quiet", "--", "probe", "pid", ";", "read", "/dev/stdin",
                                 guarded=False, stdin=reader, stdout=subprocess.PIPE) for _ in range(4)]
            for process in started:
                with process.stdout as stdout:
                    assert stdout.readline().startswith(b"ok"), f"after {batch} sandboxes"

    reader, writer = os.pipe()
    os.fchmod(reader, 0o666)
    fill(ada, 512)
    refused = ada.run("true")
    assert refused.status == 125 and "512 sandboxes already" in refused.stderr
    fill(bob, 508)
    with root.live() as probe:
        with root.live(), root.live() as last:
            root.put("~/private.txt")
            assert [probe("read ~/private.txt"), last("read ~/private.txt")] == ["EACCES", "EACCES"]
            refused = root.run("true")
            assert refused.status == 125 and "1023 sandboxes already" in refused.stderr
    os.close(writer)
    until(lambda: not leftovers())
    settles_at(before, lambda: holdings(daemon))


def test_5000_sandboxes_leak_nothing(box, daemon):
    box.put("~/private.txt")

    def churn(count):
        box.prepare(f"seq {count} | xargs -P 3 -I @ agentguard run --quiet --host 192.0.2.1 -- "
                    "probe read ~/private.txt >answers")
        assert box.path("answers").read_text().count("EACCES") == count
        until(lambda: not leftovers())

    churn(100)
    time.sleep(5)
    before, memory = holdings(daemon), private_kilobytes(daemon.process.pid)
    churn(4900)
    settles_at(before, lambda: holdings(daemon))
    print(f"the daemon's memory went from {memory} to {private_kilobytes(daemon.process.pid)} KB")
    assert private_kilobytes(daemon.process.pid) < memory + 512
