"""From a denial in the kernel to tail, the stored log and the metrics, with every event accounted for."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import BOB, Event, Events

KEY = "~/.ssh/id_ed25519"


def parse(text):
    return Events(Event(json.loads(line)) for line in text.splitlines())


def name_of(result):
    return result.events[0].sandbox


def stored(box, result, *filters):
    return parse(box.agentguard("log", "--json", "--sandbox", name_of(result), *filters).succeeded().stdout)


def test_tail_and_log_show_a_denial_to_its_owner_alone(box, make_box):
    bob = make_box(BOB)
    hostile = box.put("~/\033[2J\nname")
    tail = box.spawn("agentguard", "tail", "--since", "1m", "--sandbox", "watched", "--severity", "notice",
                     guarded=False, stdout=subprocess.PIPE, text=True)
    result = box.expect([(["read", hostile], "EACCES")], options=["--name", "watched"])
    row = tail.stdout.readline()
    assert row.split()[1:7] == ["watched", "notice", "deny", "file", "read", "/home/ada/\\x1b[2J\\nname"]
    assert stored(box, result) == result.events
    assert stored(bob, result) == []
    assert bob.run("cat", "/var/log/agentguard/user-1000.jsonl", guarded=False).status != 0
    finding = json.loads(box.agentguard("log", "--format", "ocsf", "--sandbox", "watched", "--severity", "notice",
                                        "--kind", "file").stdout)
    assert finding["evidences"][0]["file"]["path"] == str(hostile)


def test_the_summary_has_the_last_denial_and_no_ordinary_error(box):
    """H15."""
    box.put("unreadable", mode=0)
    box.put(KEY)
    result = box.sh(f"cat unreadable || true; exec cat {KEY} 2>/dev/null")
    summary = result.stderr[result.stderr.index("agentguard: "):]
    assert "1 denied" in summary and KEY in summary and "unreadable" not in summary


def flood(box, probe, files, repeats):
    """Denials of many different files, which cannot all be merged. Returns how many there were."""
    box.prepare(f"mkdir -p ~/flood; cd ~/flood; seq -f %0200.0f {files} | xargs touch")
    assert probe(["repeat", repeats, "read-each", "~/flood", files]).text == "0"
    return files * repeats


def accounted(events):
    return events.where(kind="file", verdict="deny", severity="notice").total + events.where(kind="lost").total


def test_a_flood_while_the_daemon_is_stalled_hides_nothing_rare(box, make_box, daemon):
    """H14, for the sandbox that floods and for another."""
    bob = make_box(BOB)
    for each in (box, bob):
        each.put(KEY)
    box.put("~/notes")
    bob.put("~/notes")
    box.program("dropper", "/usr/bin/true")
    with box.live() as noisy, bob.live() as quiet:
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            made = flood(box, noisy, files=3000, repeats=1)
            assert noisy("repeat 5000 read ~/notes").text == "0"
            assert (noisy(f"read {KEY}"), noisy("exec ./dropper"), quiet("read ~/notes")) == (
                "EACCES", "ok", "EACCES")
        finally:
            daemon.process.send_signal(signal.SIGCONT)
    for events in (noisy.result.events, stored(box, noisy.result)):
        events.one(severity="critical", target=box.path(KEY))
        events.one(verdict="flag", target=box.path("dropper"))
        assert accounted(events) == made + 5000
    assert KEY in noisy.result.stderr
    quiet.result.events.one(target=bob.path("~/notes"))
    assert not quiet.result.events.where(kind="lost")


def test_repeats_are_merged(box):
    box.put("~/notes")
    events = box.probe("repeat 5000 read ~/notes").events.where(target=box.path("~/notes"))
    assert events.total == 5000 and len(events) < 500


def metric(name, **labels):
    families = text_string_to_metric_families(Path("/run/agentguard/metrics.prom").read_text())
    return sum(sample.value for family in families for sample in family.samples
               if sample.name == name and labels.items() <= sample.labels.items())


def test_prometheus_can_read_the_metrics(box):
    box.put(KEY)
    labels = {"kind": "file", "verdict": "deny", "severity": "critical"}
    before = metric("agentguard_events_total", **labels)
    with box.live() as probe:
        probe(f"repeat 7 read {KEY}")
        while metric("agentguard_events_total", **labels) < before + 7 or not metric("agentguard_sandboxes"):
            time.sleep(0.2)


@pytest.mark.long
def test_a_million_denials_are_accounted_for_exactly(box, daemon):
    box.put("~/notes")
    stalled = box.spawn("agentguard", "tail", "--json", guarded=False, stdout=subprocess.PIPE)
    with box.live() as probe:
        for _ in range(3):
            assert probe("in-background repeat 250000 read ~/notes") == "ok"
        made = 750000 + flood(box, probe, files=2500, repeats=40)
        daemon.process.send_signal(signal.SIGSTOP)
        made += flood(box, probe, files=2500, repeats=60)
        daemon.process.send_signal(signal.SIGCONT)
        assert probe("wait-for-all") == "ok"
    assert made == 1000000 and stalled.poll() is None
    assert accounted(probe.result.events) == made
    assert accounted(stored(box, probe.result, "--summary")) == made


@pytest.mark.long
def test_a_full_disk_stops_no_wall_and_the_log_says_what_it_lost(no_daemon, box):
    box.put("~/notes")
    log = Path("/var/log/agentguard")
    log.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "log", log], check=True)
    try:
        (log / "ballast").write_bytes(bytes(240 << 10))
        with box.live(by_root=True) as probe:
            made = flood(box, probe, files=2000, repeats=1)
            while accounted(Events.read(probe.process.events_file, growing=True)) < made:
                time.sleep(0.1)
            subprocess.run(["mount", "-o", "remount,size=8m", log], check=True)
        events = stored(box, probe.result)
    finally:
        subprocess.run(["umount", log], check=True)
    assert events.where(kind="lost", op="store") and events.total == probe.result.events.total
