"""
usage: vandal.py SEED STEPS [build]

Changes the current folder at random, by every route that there is. Many of its calls fail, as an agent's do.
It prints each step.
"""

import ctypes
import errno
import mmap
import os
import random
import stat
import sys

NAMES = ["a", "b", "c", "d", "e", "sp ace", "new\nline", "\udcff\udcfe", "-rf", "%+", "é\x1b[31m", "x" * 255]
MODES = [0o644, 0o600, 0o755, 0o444, 0o700, 0o555, 0o000, 0o200, 0o2750]
RENAME_EXCHANGE = 2
libc = ctypes.CDLL(None)
dice = random.Random(int(sys.argv[1]))
held = []


def entries():
    return sorted(os.path.join(folder, name) for folder, folders, files in os.walk(".") for name in folders + files)


def told(path):
    print("", ascii(path.replace(NAMES[-1], "LONG")), end="")
    return path


def pick(test):
    return told(dice.choice([path for path in known if test(path)] or ["missing"]))


def has_type(test):
    return lambda path: os.path.lexists(path) and test(os.lstat(path).st_mode)


def anything():
    return pick(bool)


def file():
    return pick(has_type(stat.S_ISREG))


def place():
    folders = ["."] + ([path for path in known if os.path.isdir(path)] if dice.random() < 0.8 else [])
    return told(os.path.join(dice.choice(folders), dice.choice(NAMES)))


def data():
    return dice.randbytes(dice.choice([0, 5, 5, 5, 5000]))


def with_file(path, flags, act):
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)
    try:
        act(fd)
    finally:
        os.close(fd)


def create():
    with_file(place(), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, lambda fd: os.write(fd, data()))


def append():
    with_file(file(), os.O_WRONLY | os.O_APPEND, lambda fd: os.write(fd, data()))


def overwrite_and_hide():
    path = file()
    before = os.stat(path)
    with_file(path, os.O_WRONLY, lambda fd: os.write(fd, dice.randbytes(before.st_size)))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate():
    os.truncate(file(), dice.randrange(9))


def truncate_for_reading():
    with_file(file(), os.O_RDONLY | os.O_TRUNC, lambda fd: None)


def write_by_mapping():
    def act(fd):
        if os.fstat(fd).st_size:
            with mmap.mmap(fd, 0) as mapping:
                mapping[0] ^= 1
    with_file(file(), os.O_RDWR, act)


def allocate():
    with_file(file(), os.O_WRONLY,
              lambda fd: libc.fallocate(fd, dice.choice([0, 3]), ctypes.c_long(0), ctypes.c_long(9)))


def copy_range():
    with_file(file(), os.O_RDONLY, lambda source: with_file(file(), os.O_WRONLY,
                                                            lambda fd: os.copy_file_range(source, fd, 100)))


def save_by_rename():
    path = file()
    with_file("draft", os.O_WRONLY | os.O_CREAT | os.O_EXCL, lambda fd: os.write(fd, data()))
    os.rename("draft", path)


def name_a_nameless_file():
    def act(fd):
        os.write(fd, data())
        libc.linkat(-100, f"/proc/self/fd/{fd}".encode(), -100, os.fsencode(place()), 0x400)
        os.write(fd, data())
    with_file(".", os.O_WRONLY | os.O_TMPFILE, act)


def write_after_removal():
    path = file()

    def act(fd):
        os.unlink(path)
        os.close(os.open(f"/proc/self/fd/{fd}", os.O_WRONLY | os.O_TRUNC))
    with_file(path, os.O_RDONLY, act)


def hold():
    held.append(os.open(file(), os.O_WRONLY | os.O_NOFOLLOW))


def write_to_held():
    if held:
        os.write(dice.choice(held), data())


def rename():
    os.rename(anything(), dice.choice([place, anything])())


def exchange():
    libc.renameat2(-100, os.fsencode(anything()), -100, os.fsencode(anything()), RENAME_EXCHANGE)


def link():
    os.link(anything(), place(), follow_symlinks=False)


def symlink():
    os.symlink(dice.choice(["nowhere", "no/where", "\udcff"]), place())


def make_folder():
    os.mkdir(place())


def make_node():
    os.mknod(place(), dice.choice([stat.S_IFIFO, stat.S_IFREG]) | 0o640)


def remove():
    path = anything()
    (os.rmdir if os.path.isdir(path) else os.unlink)(path)


def remove_tree():
    top = pick(has_type(stat.S_ISDIR))
    for path in reversed([path for path in known if (path + "/").startswith(top + "/")]):
        (os.rmdir if os.path.isdir(path) else os.unlink)(path)


def change_mode():
    os.chmod(anything(), dice.choice(MODES))


def change_time():
    os.utime(anything(), (1, dice.randrange(10 ** 9)), follow_symlinks=False)


def set_attribute():
    os.setxattr(anything(), f"user.{dice.choice('ab')}", data()[:20])


def remove_attribute():
    os.removexattr(anything(), f"user.{dice.choice('ab')}")


BUILDING = [create] * 8 + [make_folder] * 4 + [symlink, link, link, set_attribute, set_attribute, make_node]
CHANGING = [append, overwrite_and_hide, truncate, truncate_for_reading, write_by_mapping, allocate, copy_range,
            save_by_rename, name_a_nameless_file, write_after_removal, hold, write_to_held, *[rename] * 5, exchange,
            exchange, link, remove, remove, remove_tree, change_mode, change_mode, change_time, set_attribute,
            remove_attribute, create, create, create, make_folder, make_folder, symlink, make_node]

for number in range(int(sys.argv[2])):
    known = entries()
    building = sys.argv[3:] == ["build"]
    locks_up = building and number > int(sys.argv[2]) - 3
    step = change_mode if locks_up else dice.choice(BUILDING if building else CHANGING)
    print(f"\n{step.__name__}", end="")
    try:
        step()
    except OSError as error:
        print("", errno.errorcode[error.errno], end="")
        if error.errno == errno.ENOSPC:
            raise
