"""Whole commands on real trees: the C library's headers, Perl's library, and zlib's example programs."""

from rig import INPUTS, WORKSPACE

SUBJECTS = ["unguarded", "Landlock", "bubblewrap", "no undo", "agentguard"]
DEBIAN = ["linux-libc-dev", "perl-modules-5.36", "zlib1g-dev"]
SOURCES = ["zpipe.c", "gzjoin.c", "fitblk.c", "gznorm.c"]


def prepare(rig):
    rig.run("sh", "-ec", f"""
        mkdir tree examples; cp -r {INPUTS}/linux-libc-dev/usr/include {INPUTS}/perl-modules-5.36/usr/share/perl tree
        cp {INPUTS}/zlib1g-dev/usr/share/doc/zlib1g-dev/examples/* examples; tar cf tree.tar tree
        cd tree; git init -q; git -c core.compression=0 add .
        git -c user.name=a -c user.email=a@example.com commit -qm a; sleep 1; git status >/dev/null
    """)


def measure(rig, subject, folder=WORKSPACE, rounds={"C build": 1}, only=None):
    programs = [name.removesuffix(".c") for name in SOURCES]
    works = {
        "C build": (f"cd examples; rm -f {' '.join(programs)}", "make", "-C", "examples", "LDLIBS=-lz", *programs),
        "git status": ("", "git", "-C", "tree", "status"),
        "grep -r": ("", "grep", "-r", "--exclude-dir=.git", "EINVAL", "tree"),
        "tar x": ("rm -rf unpacked; mkdir unpacked", "tar", "xf", "tree.tar", "-C", "unpacked"),
    }
    for name in only or works:
        yield name, rig.time(subject, "command", rounds.get(name, 5), *works[name], cwd=folder)
