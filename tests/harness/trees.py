"""Whole trees as values, to compare before a run and after its undo."""

import hashlib
import os
import stat

STORE = "~/.local/state/agentguard/undo"


def describe(path, status):
    kind = stat.S_IFMT(status.st_mode)
    attributes = {name: os.getxattr(path, name, follow_symlinks=False)
                  for name in os.listxattr(path, follow_symlinks=False) if not name.startswith("trusted.")}
    if kind == stat.S_IFDIR:
        return oct(status.st_mode), attributes
    if kind == stat.S_IFREG:
        with open(path, "rb") as file:
            content = file.read()
        content = content if len(content) < 40 else hashlib.sha1(content).hexdigest()
    else:
        content = os.readlink(path) if kind == stat.S_IFLNK else None
    return oct(status.st_mode), attributes, content, status.st_mtime_ns


def tree(root, counts_links=True):
    """Each name with its mode, attributes, content and time, and the other names of its file."""
    found, names = {".": describe(root, os.lstat(root))}, {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in folders + files):
            status, name = os.lstat(path), os.path.relpath(path, root)
            found[name] = describe(path, status)
            if not stat.S_ISDIR(status.st_mode):
                names.setdefault(status.st_ino, []).append((name, counts_links and status.st_nlink))
    for links in names.values():
        for name, _ in links:
            found[name] += (sorted(links),)
    return found


def assert_same(actual, expected, context=""):
    __tracebackhide__ = True
    wrong = [f"{name!r}: {actual.get(name)}, not {expected.get(name)}" for name in sorted({*actual, *expected})
             if actual.get(name) != expected.get(name)]
    assert not wrong, "\n".join([*wrong[:15], str(context)])


def undo(box, *arguments):
    __tracebackhide__ = True
    return box.agentguard("undo", *arguments).succeeded()
