"""An agent's own sandbox works inside ours, and disguises nothing (W16)."""

import pytest

from harness import Refused

SYSTEM = ("--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin "
          "--proc /proc --dev /dev --tmpfs /tmp").split()


def test_a_file_is_judged_where_it_lies_whatever_it_is_bound_to(box):
    key, notes, secret = box.put("~/.ssh/id_ed25519"), box.put("~/notes/todo"), box.put("a.db")
    tasks = box.put(".vscode/tasks.json")
    box.put("main.c")
    binds = {box.workspace: "/work", key.parent: "/tmp/keys", key: "/tmp/key", box.home: "/home-again",
             notes.parent: box.workspace, secret: "/plain", tasks.parent: "/folder"}
    bwrap = ["bwrap", "--unshare-all", *SYSTEM, *(word for pair in binds.items() for word in ("--bind", *pair))]
    with box.live(under=bwrap, options=["--deny", "a.db"]) as probe:
        table = {"write /work/main.c": "ok", "put /tmp/own": "ok", "read /proc/self/status": "ok",
                 "new-terminal": "ok", "read /folder/tasks.json": "ok", "read /tmp/keys/id_ed25519": "EACCES",
                 "read /tmp/key": "EACCES", "read /home-again/.ssh/id_ed25519": "EACCES", "read /plain": "EACCES",
                 f"read {box.workspace}/todo": "EACCES", "write /folder/tasks.json": "ok",
                 "chmod /tmp/key": "EACCES"}
        assert {step: probe(step) for step in table} == table
    assert tasks.read_text() == "content\n"
    for path in (key, notes, secret):
        probe.result.events.one(verdict="deny", target=path)
    box.expect(dict.fromkeys(table, "ok"), under=bwrap, guarded=False)


def test_ordinary_work_passes_two_sandboxes_deep(box):
    bwrap = f"bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp --bind {box.workspace} $PWD"
    result = box.sh(f"{bwrap} {bwrap} sh -c 'echo made >file; cp file /tmp/copy; cat /tmp/copy'")
    assert result.clean().stdout == "made\n"


def test_it_may_make_empty_mount_points_with_protected_names(box):
    """W4."""
    names = [".mcp.json", ".envrc", ".vscode", ".claude/settings.json", ".codex", ".bashrc", ".gitconfig"]
    masks = " ".join(f"--ro-bind /dev/null $PWD/{name}" for name in names)
    box.sh(f"bwrap --dev-bind / / {masks} --tmpfs $PWD/.agents true; rm -r {' '.join(names)} .agents .claude").clean()
    assert list(box.workspace.iterdir()) == []


def test_other_views_of_the_tree_disguise_nothing(box):
    key = box.put("~/.ssh/id_ed25519")
    box.mkdir("view")
    box.refuses("unshare",
                Refused("read-detached ~/.ssh id_ed25519", target=key),
                "bind-mount ~/.ssh view", Refused("read view/id_ed25519", target=key),
                "chroot ~/.ssh", Refused("read /id_ed25519", target=key))


@pytest.mark.lsm_only
def test_a_filesystem_that_could_disguise_a_file_cannot_be_mounted(box):
    box.put("~/.ssh/id_ed25519")
    for name in ("view", "empty", "scratch"):
        box.mkdir(name)
    layers = f"{box.home}/.ssh:{box.workspace}/empty"
    # Loads the module, which a user namespace cannot.
    box.probe("unshare", "fsconfig fuse", guarded=False)
    box.refuses("unshare", "mount tmpfs scratch", "put scratch/file", "read scratch/file",
                Refused(f"mount overlay view lowerdir={layers}", "EPERM", target=None, op="mount"),
                Refused(f"fsconfig overlay lowerdir {layers}", "EPERM", target=None, op="mount"),
                Refused("open /dev/fuse rdwr", hidden="ENOENT"))


def test_it_cannot_join_an_outsiders_namespace(box):
    with box.live(guarded=False) as outsider:
        assert outsider("unshare") == "ok"
        box.refuses(Refused(f"join-namespace {outsider.pid}", "EPERM", hidden="ESRCH", event=False))
