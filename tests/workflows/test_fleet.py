"""Two machines, each with its own name, network, journald and rsyslog, report to a third rsyslog."""

import json
import subprocess
import time
from pathlib import Path

import pytest

CONFIGS = Path(__file__).parent.parent.parent / "packaging/rsyslog"
COLLECTED = Path("/var/log/fleet")

MACHINE = """
hostname $NAME
mkdir -p /run/systemd /run/log /run/agentguard
for folder in /run/systemd /run/log /run/agentguard /var/log; do mount -t tmpfs -o mode=755 own $folder; done
printf '%s\\n' "10.9.$NUMBER.1 collector" "127.0.0.1 $NAME" >/var/log/hosts
mount --bind /var/log/hosts /etc/hosts
tr -d - </proc/sys/kernel/random/uuid >/var/log/id
touch /etc/machine-id
mount --bind /var/log/id /etc/machine-id
ip link add uplink type veth peer name to-$NAME netns $PPID
ip address add 10.9.$NUMBER.2/24 dev uplink
ip link set uplink up
ip link set lo up
nsenter -t $PPID -n sh -c "ip address add 10.9.$NUMBER.1/24 dev to-$NAME; ip link set to-$NAME up"

trap 'kill $(jobs -p)' EXIT
/usr/lib/systemd/systemd-journald &
until journalctl -q 2>/dev/null | grep -q .; do sleep 0.2; done
(cd /var/log && exec rsyslogd -n -iNONE -f $CONFIG) &
printf 'MESSAGE=forged\\nAGENTGUARD_JSON={}\\n' | setpriv --reuid 1000 logger --journald
agentguard run --user ada --name on-$NAME --quiet -- cat /home/ada/.ssh/id_ed25519 2>/dev/null || true
until journalctl -o json AGENTGUARD_SEVERITY=critical AGENTGUARD_SANDBOX=on-$NAME | grep .; do sleep 0.2; done
read -r
"""


@pytest.mark.long
def test_two_machines_report_to_one_rsyslog(no_daemon, root_box, box):
    key = box.put("~/.ssh/id_ed25519")
    names = ["north", "south"]
    root_box.spawn("rsyslogd", "-n", "-iNONE", "-f", CONFIGS / "collect.conf", guarded=False)
    machines = [root_box.spawn("unshare", "--uts", "--net", "--mount", "bash", "-euc", MACHINE, guarded=False,
                               env={"NAME": name, "NUMBER": str(number), "CONFIG": str(CONFIGS / "forward.conf")},
                               cwd=box.workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                for number, name in enumerate(names)]
    for machine in machines:
        entry = json.loads(machine.stdout.readline())
        assert (entry["PRIORITY"], entry["AGENTGUARD_TARGET"]) == ("2", str(key))

    files = [COLLECTED / f"{name}.jsonl" for name in names]
    while not all(file.exists() and '"op":"exit"' in file.read_text() for file in files):
        time.sleep(0.3)
    for machine in machines:
        machine.communicate(b"\n")
    merged = root_box.agentguard("log", "--json", "--severity", "critical", *files).succeeded()
    assert sorted(json.loads(line)["sandbox"] for line in merged.stdout.splitlines()) == ["on-north", "on-south"]
    assert merged.stderr == "", "the forged entry was forwarded"
