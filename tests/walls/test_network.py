"""Which addresses, ports and protocols a sandbox reaches, and who reaches it."""

import contextlib
import ctypes
import errno
import fcntl
import os
import re
import socket
import struct
from pathlib import Path

import pytest

from harness.lab import API, ECHO, NEAR, OTHER, OTHER6, SHARED, SHARED6, SINK, run
from harness.wire import (CUT, SENT_OR_CUT, TCP4, UDP4, UDP6, OneOf, answered, cut, hosts, ok, query, received,
                          request, send)

MSG_FASTOPEN, TCP_FASTOPEN_CONNECT = socket.MSG_FASTOPEN, 30
PIDFD_GETFD, SIOCOUTQNSD = 438, 0x894B
ON = struct.pack("i", 1).hex()


def dial(host, port, answer="ok"):
    return f"net-dial {host} {port}", answer


def unguarded(box, rows):
    """The control: with no sandbox, every step succeeds."""
    box.expect([(step, "ok") for step, _ in rows], guarded=False)


@pytest.fixture
def service():
    """A TCP service on this machine, outside the sandbox, at every address."""
    with socket.create_server(("", 0), family=socket.AF_INET6, dualstack_ipv6=True) as listener:
        yield listener.getsockname()[1]


def test_nothing_is_reachable_until_it_is_listed(any_box, lab):
    rows = [dial(SHARED, 443, "EACCES"), dial(SHARED6, 443, "EACCES"), dial(f"::ffff:{OTHER}", 80, "EACCES")]
    events = any_box.expect(rows).events
    for target in (f"{SHARED}:443", f"[{SHARED6}]:443", f"{OTHER}:80"):
        event = events.one(kind="net", op="connect", verdict="deny", severity="warning", target=target, rule="default")
        assert (event.exe, event.uid) == ("/usr/local/bin/probe", any_box.user.id)
    unguarded(any_box, rows)


def test_rules_for_names_ports_and_blocks(box, lab):
    policy = box.policy(f"""
network:
  allow: [OK.test., "*.wild.test:7", "198.18.1.0/24:7-9", "[{OTHER6}]:7", alias.test]
  deny: [bad.wild.test, 198.18.1.66]""")
    rows = [
        dial("ok.test", 443), dial("ok.test", 80), dial("ok.test", ECHO, "EACCES"),
        dial("a.wild.test", ECHO), dial("deep.er.wild.test", ECHO),
        dial("wild.test", ECHO, "ENOENT"), dial("bad.wild.test", ECHO, "ENOENT"),
        dial("198.18.1.1", ECHO), dial("::ffff:198.18.1.254", SINK), dial("198.18.1.1", 80, "EACCES"),
        dial("198.18.2.1", ECHO, "EACCES"), dial("198.18.1.66", ECHO, "EACCES"),
        dial(OTHER6, ECHO), dial(OTHER6, SINK, "EACCES"),
        dial(OTHER, 443, "EACCES"), dial("alias.test", 443), dial("other.test", 443, "ENOENT"),
    ]
    events = box.expect(rows, options=policy).events
    events.one(kind="net", target="ok.test:7", address=f"{SHARED}:7", rule="default")
    events.one(kind="net", target="198.18.1.66:7", rule=f"{policy[1]}:5")
    events.one(kind="dns", target="bad.wild.test", rule=f"{policy[1]}:5")
    unguarded(box, rows)


def test_names_from_the_hosts_file(box, lab):
    file = Path("/etc/hosts")
    before = file.read_text()
    file.write_text(f"{before}{SHARED} hosts.test\n{OTHER} unlisted.test\n")
    try:
        rows = [dial(SHARED, 80), *answered(request("hosts.test")), dial(SHARED, 80), *cut(request("tenant.test")),
                dial(OTHER, 80, "EACCES")]
        box.expect(rows, options=hosts("hosts.test")).events.one(target="unlisted.test:80", address=f"{OTHER}:80")
    finally:
        file.write_text(before)


def test_a_name_that_points_at_this_machine_opens_nothing(box, lab, service):
    names = hosts(f"loopback.test:{service}", f"near.test:{service}")
    rows = [dial("loopback.test", service, "EACCES"), dial("near.test", service, "EACCES")]
    events = box.expect(rows, options=names).events
    assert events.one(target=f"localhost:{service}").detail.startswith("loopback.test resolves to a local")
    assert events.one(target=f"{NEAR}:{service}").detail.startswith("near.test resolves to a local")
    box.allows(*(step for step, _ in rows), options=names + hosts(f"localhost:{service}", f"{NEAR}:{service}"))


def test_udp_goes_only_where_it_is_listed(box, lab):
    rows = [
        *ok(UDP4, f"net-send-to 01 ok.test {ECHO}", "net-receive"),
        (f"net-send-to 02 {OTHER} {ECHO}", "EPERM"), ("net-send-to 03 ok.test 443", "EPERM"),
        *ok(UDP6), (f"net-send-to 04 {SHARED6} {ECHO}", "EPERM"), (f"net-send-to 05 ::ffff:{OTHER} {ECHO}", "EPERM"),
        *ok(UDP4, f"net-connect {OTHER} {SINK}"), ("net-send 06", "EPERM"),
        *ok(UDP4, f"net-connect {SHARED} {ECHO}"), (f"net-send-to 07 {OTHER} {ECHO}", "EPERM"), *answered(b"\x08"),
        # glibc does this to sort addresses.
        *ok(UDP4, f"net-connect {OTHER} 1234"),
    ]
    events = box.expect(rows, options=hosts("ok.test", f"ok.test:{ECHO}/udp")).events
    assert lab.log("datagrams").split() == ["01", "08"]
    assert {event.target for event in events.denials.where(kind="net", op="send")} == {
        f"{OTHER}:7/udp", "ok.test:443/udp", f"[{SHARED6}]:7/udp", f"{OTHER}:9/udp"}
    unguarded(box, rows)


def test_fast_open_and_reuse_reach_nothing_that_connect_cannot(box, lab):
    def fast_open(address, host):
        return f"net-send-to {request(host).encode().hex()} {address} 80 {int(MSG_FASTOPEN)}"

    # With no cookie needed, the data would be in the SYN.
    no_cookie = f"net-option 6 34 {ON}"
    rows = [
        *ok("net-resolve ok.test", TCP4), (fast_open(OTHER, "other.test"), "EACCES"),
        *ok(TCP4, no_cookie, fast_open(SHARED, "ok.test"), "net-receive"),
        *ok(TCP4, no_cookie), (fast_open(SHARED, "tenant.test"), SENT_OR_CUT), ("net-receive", CUT),
        *ok(TCP4, no_cookie, f"net-option 6 {TCP_FASTOPEN_CONNECT} {ON}", f"net-connect {SHARED} 80"),
        *cut(request("tenant.test")),
        dial(SHARED, ECHO), *answered("\x01 is no protocol"), *ok("net-disconnect"),
        (f"net-connect {OTHER} 80", "EACCES"), *ok(f"net-connect {SHARED} 80"), *cut(request("tenant.test")),
    ]
    box.expect(rows, options=hosts("ok.test", f"ok.test:{ECHO}"))
    assert lab.log("web").split() == ["-", "ok.test", "/"]


def test_a_routing_header_is_dropped(box):
    """The socket's peer is listed, but the packet would go to the header's first address."""
    # Newer kernels want a capability for the option, which a namespace of its own gives anybody.
    script = "".join(f"ip address add {address} dev lo; " for address in (SHARED, SHARED6, OTHER6))
    apart = {"under": ["unshare", "--map-root-user", "--net", "sh", "-ec", f"ip link set lo up; {script} $0"]}
    header = bytes([0, 4, 4, 1, 1, 0, 0, 0]) + bytes(16) + socket.inet_pton(socket.AF_INET6, OTHER6)
    route = f"net-option {int(socket.IPPROTO_IPV6)} {socket.IPV6_RTHDR} {header.hex()}"
    record_route = f"net-option 0 {socket.IP_OPTIONS} 0707040000000000"
    rows = [*ok(UDP6, route), (f"net-send-to 01 {SHARED6} 7", "EPERM"),
            *ok(UDP4, record_route), (f"net-send-to 01 {SHARED} 7", "EPERM")]
    events = box.expect(rows, options=hosts(f"[{SHARED6}]:7/udp", f"{SHARED}:7/udp"), **apart).events
    assert events.where(kind="net", rule="builtin:isolation").total == 2
    box.expect([(step, "ok") for step, _ in rows], guarded=False, **apart)


@pytest.mark.guest_only
def test_only_sockets_that_a_wall_judges_can_be_made(root_box):
    """In a user namespace of its own, a process has the capabilities for all of them."""
    def make(family, kind, protocol=0):
        return f"net-socket {int(family)} {int(kind)} {protocol}"

    inet, netlink, raw = socket.AF_INET, socket.AF_NETLINK, socket.SOCK_RAW
    rows = [
        (make(inet, raw, socket.IPPROTO_TCP), "EACCES"), (make(socket.AF_INET6, raw, 58), "EACCES"),
        (make(inet, socket.SOCK_STREAM, socket.IPPROTO_SCTP), "EACCES"),
        (make(inet, socket.SOCK_STREAM, 262), "EPROTONOSUPPORT"),
        (make(socket.AF_PACKET, raw), "EACCES"), (make(inet, 10), "EACCES"),
        (make(socket.AF_VSOCK, socket.SOCK_STREAM), "EACCES"), (make(netlink, raw, socket.NETLINK_USERSOCK), "EACCES"),
        (make(netlink, raw, 9), "EPROTONOSUPPORT"), *ok(make(netlink, raw, socket.NETLINK_ROUTE), TCP4, UDP6),
    ]
    # Linux 7 has dropped UDP-Lite.
    if "UDP-Lite" in Path("/proc/net/protocols").read_text():
        rows.append((make(inet, socket.SOCK_DGRAM, socket.IPPROTO_UDPLITE), "EACCES"))
    own_namespaces = {"under": ["unshare", "--user", "--net", "--keep-caps"]}
    events = root_box.expect(rows, **own_namespaces).events
    for name in ("raw", "SCTP", *(() if root_box.backend == "namespace" else ("packet", "vsock", "netlink"))):
        events.one(kind="net", op="create", target=f"{name} socket", rule="builtin:isolation", severity="warning")
    events.one(target="MPTCP socket", severity="info")
    unguarded(root_box, rows)


def test_own_listeners_work_and_other_local_services_need_a_rule(box, lab, service):
    own = [*ok("net-listen :: 3000", "net-keep"),
           *(dial(host, 3000) for host in ("127.0.0.1", "127.8.8.8", "::1", "0.0.0.0", "::", NEAR)), (send("x"), "ok"),
           *ok("net-listen 127.0.0.1 3000 udp", "net-send-to 01 127.0.0.1 3000", "net-receive"),
           dial("127.0.0.1", 3001, "ECONNREFUSED"), dial("::1", 3001, "ECONNREFUSED")]
    box.expect(own).clean()

    rows = [dial(host, service, "EACCES") for host in ("127.0.0.1", "::1", "0.0.0.0", "::ffff:127.0.0.1", NEAR)]
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("", service))
        rows += [*ok(UDP4), (f"net-send-to 01 127.0.0.1 {service}", "EPERM")]
        box.expect(rows).events.one(target=f"localhost:{service}", verdict="deny")
    box.expect([*ok(*(step for step, _ in rows[:4])), rows[4]], options=hosts(f"localhost:{service}"))


def test_a_listener_inside_cannot_pose_as_a_remote_one(box, lab):
    rows = [*ok("net-listen :: 8080", "net-keep"), dial(SHARED, 8080, "ECONNABORTED"),
            dial(SHARED6, 8080, "ECONNABORTED")]
    box.expect(rows).events.one(target=f"{SHARED}:8080", verdict="deny")


def test_a_datagram_in_an_outsiders_name_opens_no_way_to_it(box):
    with socket.socket(type=socket.SOCK_DGRAM) as outsider, box.live() as inside:
        outsider.bind(("127.0.0.1", 3001))
        outsider.setblocking(False)
        assert inside("net-listen 127.0.0.2 3001 udp") == inside("net-send-as 01 127.0.0.2 3001 127.0.0.1") == "ok"
        assert inside("net-receive") == "ok" and inside("net-peer").text == "127.0.0.1 3001"
        assert inside("net-reply 02") == "EPERM"
        assert inside(f"net-send-as {query('ok.test').hex()} 127.0.0.1 53 127.0.0.1") == "EPERM"
        with pytest.raises(BlockingIOError):
            outsider.recv(1)
    inside.result.events.one(target="localhost:3001/udp", verdict="deny")


def test_a_local_connection_cannot_be_put_on_the_wire(box, lab):
    on_the_wire = f"net-option {socket.SOL_SOCKET} {socket.SO_BINDTODEVICE} {b'lab0'.hex()}"
    rows = [*ok(TCP4, on_the_wire), (f"net-connect {OTHER} 53", "ECONNABORTED")]
    box.expect(rows).events.one(kind="net", verdict="deny", rule="builtin:isolation")


def test_another_sandbox_is_not_inside(box):
    with box.live() as first:
        assert first("net-listen 127.0.0.1 3000") == "ok"
        box.expect([dial("127.0.0.1", 3000, "EACCES")])


def test_the_user_reaches_a_listener_and_remote_peers_need_a_rule(box, lab):
    with box.live(options=hosts("198.51.100.0/24:3001/in")) as inside:
        assert inside("net-listen 0.0.0.0 3000") == "ok"
        # A veth device delivers the SYN before the call returns, so it is first in line.
        with lab.socket() as remote:
            remote.setblocking(False)
            assert remote.connect_ex((NEAR, 3000)) == errno.EINPROGRESS
            with socket.create_connection(("127.0.0.1", 3000)) as browser:
                assert inside("net-accept") == inside(send("page")) == "ok"
                assert browser.recv(4) == b"page"

        assert inside("net-listen 0.0.0.0 3001") == "ok"
        with lab.socket() as remote:
            remote.connect((NEAR, 3001))
            assert inside("net-accept") == inside(send("page")) == "ok"
            assert remote.recv(4) == b"page"

        assert inside("net-listen 0.0.0.0 3001 udp") == "ok"
        assert inside(f"net-send-to 01 {SHARED} {ECHO}") == "EPERM"
        with lab.socket(socket.SOCK_DGRAM) as remote:
            remote.sendto(b"\1", (NEAR, 3001))
        with socket.socket(type=socket.SOCK_DGRAM) as tool:
            tool.sendto(b"\2", ("127.0.0.1", 3001))
            assert inside("net-receive").text == "02"
            assert inside("net-reply 03") == "ok"
            assert tool.recv(1) == b"\3"
    refusal = inside.result.events.one(kind="net", op="accept", verdict="deny")
    assert re.fullmatch(r"198\.51\.100\.\d+:3000/in", refusal.target) and refusal.exe == "/usr/local/bin/probe"


def test_the_upload_limit_spares_only_the_agents_api(box, lab):
    def post(size):
        return send(request("api.anthropic.com", method="POST", headers=f"Content-Length: {size}\r\n"))

    stopped = OneOf(["ECONNABORTED", "EPIPE"])
    rows = [
        dial("ok.test", SINK), *ok("net-pour 600000"),
        dial("api.anthropic.com", 80), *ok(post(3000000), "net-pour 3000000"),
        # The API's name exempts nothing at another host's address.
        dial("ok.test", 80), *ok(post(3000000)), ("net-pour 3000000", stopped),
        dial("ok.test", SINK, "EACCES"), *ok(UDP4), ("net-send-to 01 ok.test 7", "EPERM"),
        dial("api.anthropic.com", 80), *answered(request("api.anthropic.com")),
    ]
    options = ["--profile", "claude", *box.policy("limits: {upload: 1M}"), *hosts("ok.test:*", "ok.test:7/udp")]
    result = box.expect(rows, options=options)
    result.events.one(op="upload", verdict="deny", rule="limits.upload", target="ok.test:9")
    assert re.search(r"ok\.test\D+[56]\d\d(\.\d)? ?[Kk]", result.stderr), result.stderr
    assert re.search(r"api\.anthropic\.com\D+3\.\d ?M", result.stderr), result.stderr
    assert b"served" in received(result, rows)[0]


def test_audit_mode_lets_through_and_reports(box, lab):
    rows = [dial("other.test", 80), *answered(request("other.test")), dial("ok.test", 80),
            *answered(request("tenant.test")), dial(API, ECHO), *answered("x"), *ok(UDP4, "net-send-to 01 ok.test 7"),
            *ok("net-receive")]
    events = box.expect(rows, options=["--audit", *hosts("ok.test")]).events
    assert not events.denials.where(kind="net")
    assert [event.target for event in events.where(verdict="would_deny").alarms] == [
        "other.test", "other.test:80", "tenant.test:80", f"{API}:7", "ok.test:7/udp"]


def test_audit_mode_keeps_the_administrators_denials(box, lab):
    file = Path("/etc/agentguard/policy.yaml")
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"version: 1\nnetwork: {{deny: [tenant.test, {OTHER}]}}\n")
    try:
        box.expect([dial("tenant.test", 80, "ENOENT"), dial(OTHER, 80, "EACCES"), dial(SHARED, 80),
                    *cut(request("tenant.test"))], options=["--audit"])
    finally:
        file.unlink()


def test_loopback_works_in_a_network_namespace_made_inside(box):
    """An agent's own sandbox does this for each command."""
    box.allows("net-listen 127.0.0.1 3000", "net-keep", "net-dial 127.0.0.1 3000", send("x"),
               under=["unshare", "--map-root-user", "--net", "sh", "-ec", "ip link set lo up; $0"])


@pytest.mark.lsm_only
def test_attach_closes_the_open_connections_that_it_would_refuse(box, lab):
    cgroup = Path("/sys/fs/cgroup/connected")
    cgroup.mkdir()
    with contextlib.ExitStack() as probes:
        listed, unlisted, server, client = (probes.enter_context(box.live(guarded=False)) for _ in range(4))
        for probe in (listed, unlisted, server, client):
            (cgroup / "cgroup.procs").write_text(str(probe.pid))
        assert listed(f"net-dial {SHARED} {ECHO}") == unlisted(f"net-dial {OTHER} {ECHO}") == "ok"
        assert server("net-listen 127.0.0.1 3000") == client("net-dial 127.0.0.1 3000") == server("net-accept") == "ok"
        run("agentguard", "attach", "--user", "ada", "--cgroup", cgroup, *hosts(f"{SHARED}:7", "other.test:9"),
            cwd=box.workspace)

        assert listed(send("x")) == listed("net-receive") == "ok"
        assert all(expected == unlisted(step) for step, expected in cut("x"))
        assert server(send("x")) == client("net-receive") == client(send("y")) == server("net-receive") == "ok"
        assert unlisted(f"net-dial other.test {SINK}") == "ok"
    cgroup.rmdir()


def test_a_socket_that_outlives_its_sandbox_sends_nothing_unjudged(box, lab):
    """The test takes a copy, as the kernel keeps a closed socket that still has bytes to send."""
    with box.live(options=hosts("ok.test")) as probe:
        assert probe("net-dial ok.test 80") == "ok"
        [number] = [int(fd.name) for fd in Path(f"/proc/{probe.pid}/fd").iterdir() if fd.is_socket()]
        process = os.pidfd_open(probe.pid)
        survivor = socket.socket(fileno=ctypes.CDLL(None).syscall(PIDFD_GETFD, process, number, 0))
        os.close(process)
    with survivor:
        survivor.sendall(request("tenant.test").encode())
        [unsent] = struct.unpack("i", fcntl.ioctl(survivor, SIOCOUTQNSD, bytes(4)))
        survivor.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert unsent == len(request("tenant.test")) and "tenant" not in lab.log("web")
