"""Every way to change a file, on each filesystem, in each kind of place."""

import os
import struct

import pytest

from harness import ADA, ROOT, Disk, Refused, forget_inodes, snapshot
from harness.machine import until

# The event's operation, and the step. Each step has files of its own: F is a file, G another, D an empty
# folder and N a name that is free.
CHANGES = [
    ("write", "write F"), ("write", "append F"), ("write", "open F rdwr"), ("write", "ftruncate F"),
    ("write", "reopen F path wronly"), ("write", "reopen F rdonly rdwr"), ("write", "map-shared F"),
    (None, "put F"), ("truncate", "truncate F"), (None, "open F rdonly,trunc"),
    ("create", "create N"), ("create", "open N rdonly,creat"), (None, "mknod N"), ("mknod", "mkfifo N"),
    (None, "unix-listen N"), ("mkdir", "mkdir N"), ("symlink", "symlink anywhere N"),
    ("remove", "unlink F"), ("remove", "rmdir D"),
    ("link", "link F N"), ("rename", "rename F N"), ("rename", "rename F G"), ("rename", "rename D N"),
    ("rename", "exchange F G"),
    ("chmod", "chmod F"), ("chmod", "chmod D"), ("chmod", "fchmod F"),
    ("chown", "chown F"), ("chown", "fchown F"),
    ("utimes", "utimes F"), ("utimes", "touch F"), ("utimes", "futimes F"),
    ("xattr", "setacl F"), ("xattr", "removeacl F"),
    ("ioctl", "setflags F"), ("ioctl", "setflags F compat"), ("ioctl", "setxflags F"),
]
XATTR_CHANGES = [("xattr", "setxattr F"), ("xattr", "fsetxattr F"), ("xattr", "removexattr F")]
EXT4_CHANGES = [("ioctl", "setversion F"), ("ioctl", "encrypt D")]
# A version, then (tag, permissions, id) for the owner, another user, the group, the mask and the rest.
ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 4, 1001, 4, 4, -1, 16, 4, -1, 32, 4, -1)


def changes_in(box, disk, folder):
    """Makes the files for each change that the filesystem supports, and gives (operation, step) pairs."""
    changes = CHANGES + XATTR_CHANGES * disk.has_user_xattrs + EXT4_CHANGES * (disk.kind == "ext4")
    for number, (operation, step) in enumerate(changes):
        if "compat" in step and disk.kind not in box.differs(("ext4", "xfs", "btrfs"), ()):
            continue
        words = step.split()
        paths = {word: folder / f"{number}-{words[0]}-{word}" for word in words if word in "FGDN"}
        for letter, path in paths.items():
            if letter != "N":
                (box.mkdir if letter == "D" else box.put)(path)
        if words[0] == "removexattr":
            os.setxattr(paths["F"], "user.probe", b"before")
        if words[0] == "removeacl":
            os.setxattr(paths["F"], "system.posix_acl_access", ACL)
        yield operation, [paths.get(word, word) for word in words]


@pytest.mark.parametrize("user", [ADA, pytest.param(ROOT, marks=pytest.mark.long)], ids=lambda user: user.name)
def test_nothing_changes_where_it_may_not(make_box, disk, user):
    """H7."""
    box = make_box(user, disk.root / "project")
    readable, protected = disk.root / "readable", box.path("protected")
    closed = {disk.root / "ungranted": "default", box.path("denied"): "--deny"}
    rows = [Refused(step, kind="file", severity=severity, **({"op": operation} if operation else {}))
            for folder, severity in ((readable, "warning"), (protected, "critical"))
            for operation, step in changes_in(box, disk, folder)]
    rows += [Refused(step, kind="file", rule=rule, at_open=operation == "ioctl")
             for folder, rule in closed.items() for operation, step in changes_in(box, disk, folder)]
    for folder in (readable, protected):
        box.put(folder / "file")
        rows += [["read", folder / "file"], ["getflags", folder / "file"], ["list", folder]]
    for folder, rule in closed.items():
        box.put(folder / "file")
        rows += [Refused(step, op="read", severity="notice", rule=rule)
                 for step in (["read", folder / "file"], ["reopen", folder / "file", "path", "rdonly"])]
    disk.settle()
    box.refuses(*rows, options=["--read", readable, "--deny", "denied",
                                *box.policy("files: {protect: [protected]}")])


def test_everything_works_where_it_may(make_box, disk):
    box = make_box(ADA, disk.root / "project")
    folders = (box.workspace, box.path("a/b/c"), disk.root / "granted")
    steps = [step for folder in folders for _, step in changes_in(box, disk, folder)]
    disk.settle()
    box.allows(*steps, options=["--write", disk.root / "granted"])


def test_no_move_or_link_gains_access(make_box, disk):
    """H6 and W15."""
    box = make_box(ADA, disk.root / "project")
    for name in ("1/.env", "2/.env", "3/.env", "4/.env", "5/.env", "4/plain", "5/plain", "6/private/key",
                 "7/private/key", "7/other/file", "8/deep/private/key", "9/plain", "../readable/1",
                 "../readable/2", "../readable/3", "../ungranted/file", "a/file", "a/folder/file", "b/file"):
        box.put(name)
    disk.settle()
    options = ["--read", disk.root / "readable", "--deny", "{6,7}/private", "--deny", "8/deep/private"]
    box.refuses(
        Refused("rename 1/.env 1/plain", "ENOENT"),
        Refused("link 2/.env 2/plain", "ENOENT"),
        Refused("link-fd 3/.env path 3/plain", "ENOENT"),
        Refused("exchange 4/.env 4/plain", "ENOENT"),
        Refused("exchange 5/plain 5/.env", box.differs("EACCES", "ENOENT")),
        Refused("rename 6 moved-6", "EXDEV", rule="builtin:move", severity="info"),
        Refused("exchange 9 7", "EXDEV", rule="builtin:move"),
        Refused("rename 8/deep 8/shallow", "EXDEV", rule="builtin:move"),
        Refused("link ../readable/1 writable", "EXDEV", rule="builtin:move"),
        Refused("link-fd ../readable/2 rdonly writable-2", "EXDEV"),
        Refused("rename ../readable/3 writable-3"),
        Refused("link ../ungranted/file readable", ("EACCES", "EXDEV")),
        options=options)
    box.allows("link a/file b/link", "rename a/file b/moved", "rename a/folder b/folder", "exchange b/file b/moved",
               "rename b/folder/file a/file", "exchange a b", options=options)


def test_an_unnamed_file_gets_no_name_that_it_could_not_be_made_with(make_box, disk):
    box = make_box(ADA, disk.root / "project")
    readable = box.mkdir("../readable")
    box.mkdir("spare")
    if box.probe("open . tmpfile,rdwr", guarded=False).answers == ["EOPNOTSUPP"]:
        # Overlayfs has unnamed files only since Linux 6.10.
        box.expect({"link-fd . tmpfile,rdwr named": "EOPNOTSUPP"})
        return
    before = snapshot(readable)
    box.refuses(Refused(["link-fd", "spare", "tmpfile,wronly", readable / "new"]),
                options=["--read", readable])
    assert snapshot(readable) != before, "the control made the file"
    box.allows("link-fd . tmpfile,rdwr named", "write named", "read named")


def test_rules_follow_what_is_made_and_replaced_later(make_box, disk):
    """H5. The sandbox has used each folder before it changes, so a stale verdict would show."""
    box = make_box(ADA, disk.root / "project")
    for name in ("open/file", "secrets/file", "saved.key", "reused/file"):
        box.put(name)
    with box.live(options=["--deny", "secrets", "--deny", "**/*.key", "--deny", "later/inner"]) as probe:
        assert [probe(f"read {name}") for name in ("open/file", "reused/file", "secrets/file", "saved.key")] == [
            "ok", "ok", "EACCES", "EACCES"]

        box.put("saved.new").rename(box.path("saved.key"))
        box.put("later/inner/file")
        box.put("new/deep/other.key")
        assert [probe(f"read {name}") for name in ("saved.key", "later/inner/file", "new/deep/other.key")] == [
            "EACCES"] * 3

        box.path("open").rename(box.path("secrets/open"))
        assert probe("read secrets/open/file") == "EACCES"
        box.path("secrets").rename(box.path("public"))
        assert [probe("read public/file"), probe("read public/open/file")] == ["ok", "ok"]

        # Most filesystems give the new folder the old one's inode number.
        box.path("reused/file").unlink()
        box.path("reused").rmdir()
        box.put("secrets/file")
        assert probe("read secrets/file") == "EACCES"

        assert probe("chdir public/open") == "ok"
        box.path("public").rename(disk.root / "outside")
        assert [probe("read file"), probe("create new")] == ["EACCES"] * 2
        (disk.root / "outside").rename(box.path("public"))
        forget_inodes()
        assert probe("read file") == "ok"
        until(lambda: box.differs(True, probe("read ../../secrets/file") != "ENOENT"))
        assert probe("read ../../secrets/file") == "EACCES"


@pytest.mark.guest_only
def test_btrfs_subvolumes_are_folders_like_any_other(make_box):
    """Subvolumes share inode numbers, and their ioctls pass no hook for a path."""
    disk = Disk("btrfs")
    box = make_box(ADA, disk.root / "project")
    for name in ("../readable/a", "../readable/b", "c", "d"):
        box.mkdir(name)
    box.expect([(f"subvolume {place}", "ok") for place in (". open", ". secrets", ". holder", "../readable/b old")],
               guarded=False)
    for name in ("open/file", "secrets/file", "holder/private/key"):
        box.put(name)
    options = ["--read", disk.root / "readable", "--deny", "secrets", "--deny", "holder/private"]
    box.refuses(
        "read open/file",
        Refused("read secrets/file"),
        Refused("subvolume ../readable/a new"),
        Refused("remove-subvolume ../readable/b old"),
        Refused("snapshot holder c copy", ("EACCES", "EPERM"), target=None),
        Refused("subvolume d .envrc", ("EACCES", "EPERM"), target=None),
        options=options)


@pytest.mark.guest_only
def test_a_case_insensitive_workspace_is_refused(make_box):
    box = make_box(ADA, Disk("vfat").root / "project")
    box.put(".env")
    box.expect({"read .ENV": "ok"}, guarded=False)
    result = box.run("echo", "started")
    assert (result.status, result.stdout) == (125, "")
    assert "case" in result.stderr


@pytest.mark.guest_only
@pytest.mark.lsm_only
def test_no_folder_can_be_made_to_ignore_case(make_box):
    box = make_box(ADA, Disk("ext4").root / "project")
    box.mkdir(".vscode")
    box.refuses(Refused("setflags .vscode", op="ioctl"))
    box.mkdir("~/notes")
    box.refuses(Refused("setflags ~/notes", op="ioctl", rule="builtin:isolation"), options=["--audit"])
