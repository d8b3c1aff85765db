"""Memory, in kilobytes: of an idle daemon, and of each of many sandboxes. Run it first, or alone."""

import json
import subprocess
import time
from pathlib import Path

SUBJECTS = ["agentguard"]
SANDBOXES = 500
WRAPPED = 50
SLEEPER = ["sh", "-c", "echo; exec sleep infinity"]


def fields(path):
    rows = (line.split() for line in Path(path).read_text().splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if row[-1] == "kB"}


def in_use():
    """All that the machine cannot give back: processes' own pages, tmpfs, and the kernel's."""
    time.sleep(3)
    Path("/proc/sys/vm/drop_caches").write_text("2")
    memory = fields("/proc/meminfo")
    waiting = sum(int(line.split()[1]) for line in Path("/proc/zoneinfo").read_text().splitlines() if "count:" in line)
    return memory["MemTotal"] - memory["MemFree"] - memory["Active(file)"] - memory["Inactive(file)"] - 4 * waiting


def start(rig, command):
    process = rig.spawn(*command, stdout=subprocess.PIPE)
    with process.stdout as output:
        assert output.readline(), f"{command} did not start"
    return process


def end(processes):
    for process in processes:
        process.terminate()
        process.wait()


def measure(rig, subject):
    daemon = int(subprocess.check_output(["pgrep", "--oldest", "--full", "^agentguard-daemon"]))
    maps = json.loads(subprocess.check_output(["bpftool", "--json", "map", "show"]))
    memory = fields(f"/proc/{daemon}/status")
    yield "KB, idle daemon (resident, less its view of the maps)", memory["VmRSS"] - mapped(daemon)
    yield "KB, idle daemon's maps", sum(max(each["bytes_memlock"], ring(each)) for each in maps) / 1024

    before = in_use()
    crowd = [start(rig, SLEEPER) for _ in range(SANDBOXES)]
    bare = in_use() - before
    cgroups = [Path(f"/sys/fs/cgroup/agentguard-bench-{number}") for number in range(SANDBOXES)]
    for cgroup, process in zip(cgroups, crowd):
        cgroup.mkdir()
        (cgroup / "cgroup.procs").write_text(str(process.pid))
        rig.run("agentguard", "attach", "--quiet", "--profile", "claude", "--cgroup", cgroup, as_root=True)
    yield f"KB, each of {SANDBOXES} sandboxes (daemon and kernel)", (in_use() - before - bare) / SANDBOXES

    before = in_use()
    crowd += [start(rig, [*rig.wrapper(subject), *SLEEPER]) for _ in range(WRAPPED)]
    yield f"KB, each of {WRAPPED} more (with `run`'s two processes)", (in_use() - before) / WRAPPED - bare / SANDBOXES
    end(crowd)
    for cgroup in cgroups:
        cgroup.rmdir()


def ring(described):
    """Older kernels leave a ring out of the figure that they report."""
    return described["max_entries"] if described["type"] == "ringbuf" else 0


def mapped(pid):
    regions = Path(f"/proc/{pid}/smaps").read_text().split("anon_inode:bpf-map")[1:]
    return sum(int(region.partition("Rss:")[2].split()[0]) for region in regions)
