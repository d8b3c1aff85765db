"""Under random host rules, real look-ups and connections meet the verdict that `why` gives."""

import json
import random
from pathlib import Path

import pytest

from harness.lab import ROTATING_DNS
from harness.wire import UDP4

SYSTEM_POLICY = Path("/etc/agentguard/policy.yaml")
NAMES = ["a.test", "x.a.test", "y.x.a.test", "b.test", "x.b.test"]
# The rotating name server gives each name an address of its own, and none of these.
ADDRESSES = ["198.18.254.1", "198.18.254.130"]
HOSTS = [*NAMES, *ADDRESSES, "*.a.test", "*.b.test", "*.test", "*", "198.18.254.0/24", "198.18.254.128/25"]
RULE_PORTS = ["", "", ":7", ":7-9", ":443", ":*", ":*", ":7/udp", ":*/udp"]
PORTS = ["7", "9", "443", "7/udp"]
GRAVITY = ["allow", "would_deny", "deny"]


def rules(dice, **counts):
    """One to a line, so that each has its own origin."""
    return "network:\n" + "".join(
        f"  {kind}:\n" + "".join(f'    - "{dice.choice(HOSTS)}{dice.choice(RULE_PORTS)}"\n' for _ in range(count))
        for kind, count in counts.items())


def reach(probe, host, ports):
    """For each port, whether the client got through, or None if the look-up failed."""
    if host in NAMES:
        found = probe(f"net-resolve {host}")
        if found != "ok":
            assert found == "ENOENT"
            return dict.fromkeys(ports)
        host = found.text
    answers = {}
    for port in ports:
        assert probe(UDP4) == "ok"
        answer = probe(f"net-send-to 00 {host} 7" if port.endswith("/udp") else f"net-dial {host} {port}")
        assert answer in ("ok", "EPERM" if port.endswith("/udp") else "EACCES")
        answers[port] = answer == "ok"
    return answers


def compare(box, seed, audit):
    """Gives the verdicts that it saw."""
    dice = random.Random(seed)
    SYSTEM_POLICY.write_text("version: 1\n" + rules(dice, deny=1))
    options = [*box.policy(rules(dice, allow=9, ask=2, deny=2) + "asks: {refuse: true}"), *["--audit"] * audit]
    with box.live(options=options) as probe:
        reached = {host: reach(probe, host, dice.sample(PORTS, 2)) for host in NAMES + ADDRESSES}
    for host, ports in reached.items():
        for port, passed in ports.items():
            target = f"{host}:{port}"
            why = json.loads(box.agentguard("why", "--json", *options, "connect", target).stdout)
            events = [event for event in probe.result.events if event.target in (host, target)]
            story = (seed, why, events, SYSTEM_POLICY.read_text(), options[1].read_text())
            assert why["allowed"] == bool(passed), story
            assert why["verdict"] == max((event.verdict for event in events), key=GRAVITY.index, default="allow"), story
            assert all(event.severity == "warning" for event in events), story
            # After a refused look-up no connection is tried, and `why` names the rule that would refuse that.
            if events and passed is not None:
                assert (why["verdict"], why["rule"]) in [(event.verdict, event.rule) for event in events], story
            yield why["verdict"]


@pytest.mark.parametrize("audit", [False, True], ids=["enforcing", "audit"])
@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 60), marks=pytest.mark.long)], ids=["few", "many"])
def test_the_wall_agrees_with_why(box, lab, seeds, audit):
    lab.use_resolver(f"nameserver {ROTATING_DNS}")
    SYSTEM_POLICY.parent.mkdir(exist_ok=True)
    try:
        verdicts = {verdict for seed in seeds for verdict in compare(box, seed, audit)}
    finally:
        SYSTEM_POLICY.unlink()
    assert verdicts == {"allow", "deny", *["would_deny"] * audit}
