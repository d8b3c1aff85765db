"""The namespace back end on whole commands, with a repository of 10,000 files: real headers and Perl modules."""

import subprocess

import row_trees
from rig import INPUTS, TOP

SUBJECTS = ["unguarded", "bare FUSE", "namespace, no undo", "namespace"]
DEBIAN = row_trees.DEBIAN
FILES = 10_000


def prepare(rig):
    rig.run("sh", "-ec", f"""
        mkdir -p large/tree large/examples; cd large
        cp {INPUTS}/zlib1g-dev/usr/share/doc/zlib1g-dev/examples/* examples
        for copy in 1 2 3 4 5; do
            mkdir tree/$copy
            cp -r {INPUTS}/linux-libc-dev/usr/include {INPUTS}/perl-modules-5.36/usr/share/perl tree/$copy
        done
        find tree ! -type d | sort | tail -n +{FILES + 1} | xargs rm; find tree -empty -type d -delete
        test $(find tree ! -type d | wc -l) = {FILES}; tar cf tree.tar tree
        cd tree; git init -q; git -c core.compression=0 add .
        git -c gc.auto=0 -c user.name=a -c user.email=a@example.com commit -qm a; sleep 2; git status >/dev/null
    """)


def measure_bare(rig, work, mode):
    """A read-only mount spares the kernel asking for a file's time of access after each read."""
    point = rig.folder(TOP / "bare")
    with rig.spawn("bench-fuse", "large", point, mode, as_root=True, stdout=subprocess.PIPE) as server:
        server.stdout.read()
        try:
            yield from row_trees.measure(rig, "bare FUSE", point, {work: 3}, only=[work])
        finally:
            subprocess.run(["umount", point], check=True)


def measure(rig, subject):
    if subject == "bare FUSE":
        yield from measure_bare(rig, "grep -r", "ro")
        yield from measure_bare(rig, "tar x", "rw")
        rig.run("rm", "-r", "large/unpacked", as_root=True)
        return
    yield from row_trees.measure(rig, subject, rig.workspace / "large", {"C build": 5, "git status": 15})
    yield "start", rig.time("unguarded", "command", 9, "", *rig.wrapper(subject), "true")
