"""
What undo costs, with the store on the workspace's filesystem. Each figure is a whole run with its summing up, less a
run of `true`. The snapshots are what a user would do before the work instead, and are added to it.
"""

import contextlib
import subprocess
import time

from guest_files import copying_what_is_opened
from rig import IN_GUEST, INPUTS, TOP

SUBJECTS = ["unguarded", "cp -a", "git stash -u", "namespace, no undo", "namespace", "no undo", "agentguard"]
DEBIAN = ["linux-libc-dev", "perl-modules-5.36", "zlib1g-dev"]
DISKS = {"ext4": TOP / "ext4", "tmpfs": TOP / "tmpfs"}
REMOVED, EDITED = 50_000, 5_000
PROGRAMS = "zpipe gzjoin fitblk gznorm"
SNAPSHOTS = {"cp -a": "cp -a . ../snapshot", "git stash -u": "git stash -qu; git stash pop -q 2>/dev/null || true"}
COMMIT = "git -c core.compression=0 add .; git -c gc.auto=0 commit -qm a"
# Each has its folder, what readies that, the work, and how often it is measured.
LIGHT = {
    "C build": ("examples", f"rm -f {PROGRAMS}", f"make LDLIBS=-lz {PROGRAMS}", 3),
    "git status": ("tree", "git status", "git status", 5),
    "tar x": ("unpacked", "rm -rf tree", "tar xf tree.tar", 3),
}
HEAVY = {
    f"sed -i, {EDITED:,} files": ("edited", "git reset -q --hard",
                                  "find . -name .git -prune -o -type f -exec sed -i s/e/E/ {} +", 1),
    f"rm -rf, {REMOVED:,} files": ("removed", "test -e many || tar xf ../many.tar", "rm -rf many", 1),
}


def shell(rig, script, folder, under=()):
    """Gives the time that it took."""
    started = time.monotonic_ns()
    rig.run(*under, "sh", "-ec", script, cwd=folder, env={**rig.env, "HOME": str(folder.parent / "home")})
    return time.monotonic_ns() - started


def prepare(rig):
    image = TOP / "ext4.img"
    subprocess.run(["mkfs.ext4", "-q", "-N", "400000", "-E", "lazy_itable_init=0", image, "2G"], check=True,
                   stdout=subprocess.DEVNULL)
    subprocess.run(["mount", "--mkdir", "-o", "loop", image, DISKS["ext4"]], check=True)
    rig.cleanup.callback(subprocess.run, ["umount", "--lazy", DISKS["ext4"]])
    rig.folder(DISKS["ext4"])
    shell(rig, f"""
        git config --global user.name a; git config --global user.email a@example.com; cd ..
        mkdir tree examples unpacked edited removed removed/many
        cp -r {INPUTS}/linux-libc-dev/usr/include {INPUTS}/perl-modules-5.36/usr/share/perl tree
        tar cf unpacked/tree.tar tree; cp {INPUTS}/zlib1g-dev/usr/share/doc/zlib1g-dev/examples/* examples
        for copy in 1 2 3; do cp -r tree edited/$copy; done
        find edited ! -type f ! -type d -delete; find edited -type f | sort | tail -n +{EDITED + 1} | xargs rm
        for folder in $(seq {REMOVED // 50}); do
            mkdir removed/many/$folder; for file in $(seq 50); do echo $file >removed/many/$folder/$file.js; done
        done
        tar cf many.tar -C removed many; echo many >removed/README
        for folder in tree examples unpacked edited; do (cd $folder; git init -q; {COMMIT}); done
        (cd removed; git init -q; git add README; git commit -qm a)
        cp -a home tree examples unpacked edited removed many.tar {DISKS["ext4"]}; sleep 2
    """, rig.folder(rig.folder(DISKS["tmpfs"]) / "home"))


def settled(rig, script, folder, under=()):
    """So that the work does not pay for writing out what came before it."""
    shell(rig, "sync", folder)
    return shell(rig, f"{script} >/dev/null", folder, under)


def measure_once(rig, subject, folder, ready, work):
    under = rig.wrapper(subject, workspace=folder)
    shell(rig, f"rm -rf ~/.local/state/agentguard/undo ../snapshot; {ready}", folder)
    snapshot = settled(rig, SNAPSHOTS[subject], folder) if subject in SNAPSHOTS else 0
    return snapshot + settled(rig, work, folder, under)


def measure_work(rig, subject, disk, folder, ready, work, rounds):
    folder = DISKS[disk] / folder
    idle = min(settled(rig, "true", folder, rig.wrapper(subject, workspace=folder)) for _ in range(3))
    return min(measure_once(rig, subject, folder, ready, work) for _ in range(rounds)) - idle


def measure(rig, subject):
    examples = DISKS["ext4"] / "examples"
    with copying_what_is_opened() if IN_GUEST else contextlib.nullcontext():
        shell(rig, "rm -f zpipe; make LDLIBS=-lz zpipe; git status; tar cf z zpipe; tar xf z; sed -i s/a/b/ z; "
                   "find -quit; cp -a z y; git stash -u; git stash clear; sync",
              examples, rig.wrapper(subject, workspace=examples))
    for name, work in LIGHT.items():
        yield f"{name}, ext4", measure_work(rig, subject, "ext4", *work)
    for name, work in HEAVY.items():
        for disk in DISKS:
            yield f"{name}, {disk}", measure_work(rig, subject, disk, *work)
            for command in ("diff --stat", "undo") if subject == "agentguard" and disk == "ext4" else ():
                yield f"{command} after {name}", settled(rig, f"agentguard {command}", DISKS[disk] / work[0])
