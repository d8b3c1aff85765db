"""What earlier releases wrote or accepted still opens, whole. See tests/samples/README.md."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

RELEASES = sorted(path for path in (Path(__file__).parents[1] / "samples").iterdir() if path.is_dir())
LOG = Path("/var/log/agentguard")

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def shop(make_box, release):
    box = make_box(workspace="/home/ada/shop")
    box.put("extended.yaml", (release / "extended.yaml").read_bytes())
    return box


def restore(box, release, records):
    for path in (release / "state" / records).rglob("*"):
        if path.is_file():
            box.put(box.home / ".local/state/agentguard" / path.relative_to(release / "state"), path.read_bytes())


@pytest.mark.parametrize("name", ["policy.yaml", "policy-windows.yaml"])
def test_a_policy_means_what_it_did(shop, release, name):
    shop.put("policy.yaml", (release / name).read_bytes())
    expected = json.loads((release / "check.json").read_bytes())
    shown = json.loads(shop.agentguard("check", "--json", "--policy", "policy.yaml").succeeded().stdout)
    shown["rules"] = [rule for rule in shown["rules"] if not rule["origin"].startswith("builtin:")]
    assert {key: shown[key] for key in expected} == expected


def test_trust_and_an_approval_still_hold(shop, release):
    shop.put(".agentguard.yaml", (release / "workspace.yaml").read_bytes())
    shop.put("~/notes/a")
    shop.put("~/more/a")
    shop.expect({"read ~/notes/a": "EACCES", "read ~/more/a": "EACCES"})
    restore(shop, release, "trusted")
    shop.allows("read ~/notes/a", "read ~/more/a")

    hurried = shop.policy("asks: {wait: 1s}")
    assert shop.sh("touch released", options=hurried).status == 126
    restore(shop, release, "approved")
    result = shop.sh("touch released", options=hurried).succeeded()
    assert "approved earlier" in [event.detail for event in result.events.where(kind="exec")]


@pytest.fixture
def stored_log(no_daemon, release):
    """The sample in the place of the machine's log, as files from the oldest to the newest."""
    LOG.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "log", LOG], check=True)
    yield [Path(shutil.copy(path, LOG)) for path in sorted((release / "log").iterdir(), reverse=True)]
    subprocess.run(["umount", LOG], check=True)


def test_every_stored_event_is_shown(stored_log, box):
    stored = [json.loads(line) for path in stored_log for line in path.read_bytes().splitlines()]
    assert len(stored_log) == 10 and any(event["op"] == "expire" for event in stored)

    def by_time(events):
        return sorted(events, key=lambda event: (event["time"], event["seq"]))

    for files in [], stored_log:
        result = box.agentguard("log", "--json", *files).succeeded()
        assert by_time(map(json.loads, result.stdout.splitlines())) == by_time(stored) and not result.stderr
    for form in "text", "ocsf":
        assert len(box.agentguard("log", "--format", form).succeeded().stdout.splitlines()) == len(stored)
