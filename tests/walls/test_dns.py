"""The resolver: what it answers, what it sends on, and what it survives."""

import contextlib
import ctypes
import json
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from harness.lab import DNS, DNS6, ECHO, MANY, OTHER, ROTATING_DNS, SHARED, SHARED6, SILENT, run
from harness.machine import PINS, processes
from harness.wire import (AAAA, HTTPS, NXDOMAIN, TXT, UDP4, UDP6, answered, cut, framed, hosts, ok, outcome, query,
                          received, request, send)

SUCCESS, SERVFAIL = (0, 1, False), (2, 0, False)
NOBODY = 65534


def ask(*messages, server=DNS):
    return [row for message in messages for row in ok(UDP4, f"net-send-to {message.hex()} {server} 53", "net-receive")]


def resolvers():
    return processes("-x", "agentguard-reso")


def grants():
    """The kernel's entries, as (key, value) in bytes."""
    entries = json.loads(run("bpftool", "--json", "map", "dump", "pinned", PINS / "net_grants"))
    return [[bytes(int(byte, 16) for byte in entry[part]) for part in ("key", "value")] for entry in entries]


def test_unlisted_names_fail_at_once_and_never_leave(box, lab):
    names = ["secret.other.test", "ok.test.other.test", "data.ok.test", "\x1b[2J.wild.test", "a b.wild.test"]
    rows = ask(*map(query, names), query("other.test", TXT))
    result = box.expect(rows, options=hosts("ok.test", "*.wild.test"))
    assert {outcome(reply) for reply in received(result, rows)} == {(NXDOMAIN, 0, False)}
    assert "query" not in lab.log("dns")
    event = result.events.one(kind="dns", op="resolve", target=names[0], verdict="deny", severity="warning")
    assert (event.exe, event.uid, event.rule) == ("/usr/local/bin/probe", box.user.id, "default")
    assert result.events.where(kind="dns").total == 6 and "--host secret.other.test" in result.stderr
    box.expect(rows, guarded=False)
    assert names[0] in lab.log("dns")


def test_a_query_to_any_server_reaches_the_resolver(box, lab):
    """Only the lab's DNS and DNS6 have a name server, and that one would answer for other.test."""
    listed, unlisted = query("ok.test"), query("other.test")
    rows, expected = [], []
    for server in (DNS, OTHER, "127.0.0.53", DNS6, SHARED6, f"::ffff:{OTHER}"):
        make = UDP6 if ":" in server else UDP4
        for message, reply in ((listed, SUCCESS), (unlisted, (NXDOMAIN, 0, False))):
            rows += [*ok(make, f"net-send-to {message.hex()} {server} 53", "net-receive", "net-peer"),
                     *ok(make, f"net-connect {server} 53"), *answered(message), *ok("net-peer"),
                     *ok(f"net-dial {server} 53"), *answered(framed(message)), *ok("net-peer")]
            expected += [(reply, f"{server} 53")] * 3
    result = box.expect(rows, options=hosts("ok.test"))
    replies = [outcome(reply[reply.index(b"\x12\x34"):]) for reply in received(result, rows)]
    peers = [answer.text for (step, _), answer in zip(rows, result.answers) if step == "net-peer"]
    assert list(zip(replies, peers)) == expected


def test_only_the_name_and_the_type_go_upstream(box, lab):
    lab.use_resolver(f"nameserver {ROTATING_DNS}")
    loaded = query("rOtAtInG.TeSt", edns=b"\xfd\xe9\0\6secret")
    rows = ask(query("rotating.test"), loaded, loaded, loaded)
    replies = received(box.expect(rows, options=hosts("rotating.test")).clean(), rows)
    upstream = [bytes.fromhex(line) for line in lab.log("rotation").split()]
    assert len(upstream) == 4 and len({message[2:] for message in upstream}) == 1
    assert {message[:2] for message in upstream} != {b"\x12\x34"}
    assert replies[1].startswith(b"\x12\x34") and b"rOtAtInG" in replies[1]


def test_record_types_and_long_answers(box, lab):
    rows = ask(query("ok.test", TXT), query("ok.test", AAAA), query("ok.test", HTTPS), query("many.test"),
               query("many.test", edns=b""), query("app.localhost"))
    rows += [*ok(f"net-dial {DNS} 53"), *answered(framed(query("many.test")))]
    rows += ok(*(f"net-dial {address} {ECHO}" for address in (*MANY[::33], SHARED6)))
    *replies, whole = received(box.expect(rows, options=hosts("ok.test:7", "many.test:7")).clean(), rows)
    assert list(map(outcome, replies)) == [SUCCESS, SUCCESS, (0, 0, False), (0, 0, True), (0, 0, True), SUCCESS]
    assert outcome(whole[2:]) == (0, len(MANY), False)


def test_search_domains_raise_no_false_alarm(box, lab):
    lab.use_resolver(f"nameserver {DNS}\nsearch elsewhere.test corp.test\noptions ndots:5")
    rows = [*ok("net-dial ok.test 80", "net-dial wiki 80"), *answered(request("wiki"))]
    box.expect(rows, options=hosts("ok.test", "wiki")).clean()
    assert "ok.test.corp.test" not in lab.log("dns")
    lab.use_resolver(f"nameserver {DNS}\nsearch corp.test")
    rows = [*ok("net-dial wiki 80"), *answered(request("wiki")), ("net-resolve other.test", "ENOENT")]
    alarms = box.expect(rows, options=hosts("wiki.corp.test")).events.alarms
    assert {event.target for event in alarms} == {"other.test"}


def test_resolv_conf_may_change_and_its_server_may_be_dead(box, lab):
    with box.live(options=hosts("ok.test")) as probe:
        def look_up():
            return bytes.fromhex([probe(step) for step, _ in ask(query("ok.test"))][-1].text)

        assert look_up().endswith(socket.inet_aton(SHARED))
        lab.use_resolver(f"nameserver {SILENT}")
        assert outcome(look_up()) == SERVFAIL
        lab.use_resolver(f"nameserver {SILENT}\nnameserver {ROTATING_DNS}")
        assert look_up()[-4:-2] == bytes([198, 18])
    assert "no name server" in probe.result.events.one(kind="dns", target="ok.test", rule="builtin:bound").detail


def test_the_resolver_is_unprivileged_private_and_replaceable(box, lab):
    with box.live(options=hosts("ok.test")) as probe:
        assert probe("net-resolve ok.test") == "ok"
        [pid] = resolvers()
        status = dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        assert status["Uid"].split() == [str(NOBODY)] * 4 and int(status["CapPrm"], 16) == 0
        assert "bpf" not in Path(f"/proc/{pid}/maps").read_text().replace("libbpf", "")

        [line] = [line for line in run("ss", "-Hlunp4").splitlines() if f"pid={pid}," in line]
        with socket.socket(type=socket.SOCK_DGRAM) as outsider:
            outsider.sendto(query("outsider.test"), ("127.0.0.1", int(line.split()[3].split(":")[1])))
        assert probe("net-resolve ok.test") == "ok"

        os.kill(pid, signal.SIGKILL)
        assert probe("net-resolve ok.test") == "ok"
    assert not probe.result.events.where(kind="dns") and not resolvers()


def test_expiry_stops_new_connections_and_cuts_none(box, lab):
    with box.live(options=hosts("ok.test:7")) as probe:
        assert probe("net-dial ok.test 7") == "ok"
        [(key, value)] = grants()
        uptime = float(Path("/proc/uptime").read_text().split()[0])
        assert 3000 < struct.unpack_from("Q", value)[0] / 1e9 - uptime < 3700, "no time to live, and an hour's grace"
        run("bpftool", "map", "update", "pinned", PINS / "net_grants", "key", *key, "value", *bytes(8), *value[8:])
        assert probe(send("x")) == probe("net-receive") == "ok"
        assert probe(f"net-dial {SHARED} 7") == "EACCES"
    assert "look it up again" in probe.result.events.one(kind="net", target=f"{SHARED}:7").detail
    assert not grants()


def test_many_names_at_one_address_push_out_none_that_matters(box, lab):
    crowd = [f"net-resolve {number}.crowd.test" for number in range(20)]
    box.allows("net-resolve ok.test", *crowd, f"net-dial {SHARED} 7", f"net-dial {SHARED} 9",
               options=hosts("ok.test:7", "*.crowd.test:9"))


@pytest.mark.parametrize("rounds", [25, pytest.param(1000, marks=pytest.mark.long)])
def test_rotating_addresses_cause_no_false_denial(box, lab, rounds):
    lab.use_resolver(f"nameserver {ROTATING_DNS}")
    with box.live(options=hosts("rotating.test")) as probe:
        first = probe("net-resolve rotating.test").text
        peers = set()
        for _ in range(rounds):
            answers = [probe(step) for step in ("net-dial rotating.test 80", send(request("rotating.test")),
                                                "net-receive", "net-peer")]
            assert answers == ["ok"] * 4
            peers.add(answers[-1].text)
        assert len(peers) == rounds
        assert probe(f"net-dial {first} 80") == "ok", "a client that keeps an address past its time to live"
    probe.result.clean()


@pytest.mark.long
def test_a_sandbox_that_fills_its_share_of_addresses_loses_only_its_oldest(box, lab):
    lab.use_resolver(f"nameserver {ROTATING_DNS}")
    with box.live(options=hosts("rotating.test")) as neighbour:
        address = neighbour("net-resolve rotating.test").text
        with box.live(options=hosts("rotating.test")) as greedy:
            addresses = [greedy("net-resolve rotating.test").text for _ in range(2100)]
            assert len(grants()) == 1 + 2048
            assert [recent for recent in addresses[-2048::40] if greedy(f"net-dial {recent} 80") != "ok"] == []
            assert greedy(f"net-dial {addresses[0]} 80") == "EACCES"
        assert neighbour(f"net-dial {address} 80") == "ok"


def test_a_change_of_rules_holds_for_open_connections(box, lab):
    with box.live(options=["--name", "changing", *hosts("other.test:7")]) as probe:
        assert probe("net-dial ok.test 7") == "ENOENT"
        assert probe("net-dial other.test 7") == "ok"
        box.agentguard("allow", "changing", "--host", "ok.test:7").succeeded()
        assert probe(send("x")) == probe("net-receive") == "ok"
        assert probe("net-dial ok.test 7") == probe(send("x")) == probe("net-receive") == "ok"
        box.agentguard("revoke", "changing").succeeded()
        assert all(expected == probe(step) for step, expected in cut("x"))
        assert probe(f"net-dial {SHARED} 7") == "EACCES"


def test_connections_and_addresses_outlive_the_daemon(box, lab, daemon):
    with box.live(options=hosts("ok.test:7", "ok.test")) as probe:
        assert probe("net-dial ok.test 7") == "ok"
        daemon.stop(signal.SIGKILL)
        assert probe(send("x")) == probe("net-receive") == "ok"
        assert probe("net-resolve other.test") == "EAGAIN"
        daemon.start()
        assert probe(send("x")) == probe("net-receive") == "ok"
        assert probe(f"net-dial {OTHER} 80") == "EACCES"
        assert probe(f"net-dial {SHARED} 80") == "ok"
        assert all(expected == probe(step) for step, expected in cut(request("tenant.test")))
        assert probe("net-resolve ok.test") == "ok"
        [hooks] = [[program["attach_type"] for program in cgroup["programs"]]
                   for cgroup in json.loads(run("bpftool", "--json", "cgroup", "tree", "/sys/fs/cgroup"))]
        assert len(hooks) == len(set(hooks)), "the old programs were replaced"
    assert "other.test" not in lab.log("dns")


@contextlib.contextmanager
def filled(name):
    """Fills one of the kernel's maps with entries that belong to no sandbox."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    info = json.loads(run("bpftool", "--json", "map", "show", "pinned", PINS / name))
    fd, count = libbpf.bpf_map_get_fd_by_id(info["id"]), ctypes.c_uint32(info["max_entries"])
    keys = b"".join(struct.pack("I", 1 << 31 | number).ljust(info["bytes_key"], b"\xff")
                    for number in range(count.value))
    libbpf.bpf_map_update_batch(fd, keys, bytes(count.value * info["bytes_value"]), ctypes.byref(count), None)
    try:
        yield
    finally:
        libbpf.bpf_map_delete_batch(fd, keys, ctypes.byref(count), None)
        os.close(fd)


@pytest.mark.long
def test_a_full_map_refuses_and_says_why(box, lab):
    lab.use_resolver(f"nameserver {ROTATING_DNS}")
    with box.live(options=hosts("rotating.test")) as early:
        assert early("net-dial rotating.test 80") == "ok"
        with filled("net_grants"):
            assert early("net-dial rotating.test 80") == "ok", "it gives up an address of its own"
            late = box.expect({"net-resolve rotating.test": "EAGAIN"}, options=hosts("rotating.test"))
            assert "is full" in late.events.one(kind="dns", rule="builtin:bound").detail
        with filled("net_rules"):
            late = box.run("true", options=hosts("rotating.test"))
            assert late.status == 125 and "host rules in all" in late.stderr
        assert early("net-dial rotating.test 80") == "ok"
    box.allows("net-dial rotating.test 80", options=hosts("rotating.test"))
