"""One side of a shared folder. It takes a JSON list on each line, does that step, and prints the result."""

import ctypes
import errno
import fcntl
import json
import mmap
import os
import select
import sqlite3
import stat
import struct
import subprocess
import sys
import time
import zlib
from contextlib import closing, contextmanager
from pathlib import Path

IN_CLOSE_WRITE, IN_MOVED_TO = 0x8, 0x80


@contextmanager
def opened(path, flags):
    fd = os.open(path, flags, 0o644)
    try:
        yield fd
    finally:
        os.close(fd)


def shown(status):
    return [status.st_mode, *([] if stat.S_ISDIR(status.st_mode) else [status.st_size, status.st_nlink])]


def seen(fd):
    return [zlib.crc32(os.pread(fd, 1 << 20, 0)), *shown(os.fstat(fd))]


class Steps:
    """Up to `count`, each changes a file by one call at most, so that a kill leaves it done or not done."""

    def __init__(self, top):
        self.top, self.held, self.maps = Path(top), {}, {}

    def __call__(self, verb, *arguments):
        try:
            return getattr(self, verb)(*arguments)
        except OSError as error:
            return errno.errorcode[error.errno]
        except sqlite3.Error as error:
            return error.sqlite_errorname

    def create(self, name):
        os.close(os.open(self.top / name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o644))

    def write(self, name, at, text, times=1):
        with opened(self.top / name, os.O_WRONLY) as fd:
            return os.pwrite(fd, text.encode() * times, at)

    def append(self, name, text):
        with opened(self.top / name, os.O_WRONLY | os.O_APPEND) as fd:
            return os.write(fd, text.encode())

    def map_and_write(self, name, at, byte):
        with opened(self.top / name, os.O_RDWR) as fd:
            if size := os.fstat(fd).st_size:
                with mmap.mmap(fd, size) as pages:
                    pages[at % size] = byte

    def read(self, name):
        with opened(self.top / name, os.O_RDONLY) as fd:
            return seen(fd)

    def enter(self, name):
        os.chdir(self.top / name)

    def place(self):
        return os.getcwd()

    def status(self, name):
        return shown(os.lstat(self.top / name))

    def listing(self, folder, prefix):
        return sorted(name for name in os.listdir(self.top / folder) if name.startswith(prefix))

    def truncate(self, name, size):
        os.truncate(self.top / name, size)

    def chmod(self, name, mode):
        os.chmod(self.top / name, mode)

    def rename(self, name, new):
        os.rename(self.top / name, self.top / new)

    def link(self, name, new):
        os.link(self.top / name, self.top / new, follow_symlinks=False)

    def symlink(self, name, target):
        os.symlink(target, self.top / name)

    def unlink(self, name):
        os.unlink(self.top / name)

    def mkdir(self, name):
        os.mkdir(self.top / name, 0o755)

    def rmdir(self, name):
        os.rmdir(self.top / name)

    def hold(self, key, name, flags=os.O_RDWR):
        self.let_go(key)
        self.held[key] = os.open(self.top / name, flags)

    def let_go(self, key):
        if key in self.held:
            os.close(self.held.pop(key))

    def read_held(self, key):
        return seen(self.held[key]) if key in self.held else None

    def write_held(self, key, at, text):
        return os.pwrite(self.held[key], text.encode(), at) if key in self.held else None

    def count(self, name, lock="flock", times=1):
        with opened(self.top / name, os.O_RDWR) as fd:
            for _ in range(times):
                getattr(fcntl, lock)(fd, fcntl.LOCK_EX)
                os.pwrite(fd, b"%10d" % (int(os.pread(fd, 10, 0)) + 1), 0)
                getattr(fcntl, lock)(fd, fcntl.LOCK_UN)

    def copy(self, name, new):
        """As Go does, with no look at the size."""
        with opened(self.top / name, os.O_RDONLY) as source, opened(self.top / new, os.O_CREAT | os.O_WRONLY) as fd:
            while os.copy_file_range(source, fd, 1 << 20):
                pass

    def use_held(self, key):
        os.utime(self.held[key])
        os.fstatvfs(self.held[key])
        return Path(f"/proc/self/fd/{self.held[key]}").read_text()

    def try_lock(self, key, lock, how):
        getattr(fcntl, lock)(self.held[key], how if how == fcntl.LOCK_UN else how | fcntl.LOCK_NB)

    def map_held(self, key, access=mmap.ACCESS_WRITE):
        self.maps[key] = mmap.mmap(self.held[key], 0, access=access)

    def swap_mapped(self, key, byte):
        old, self.maps[key][0] = self.maps[key][0], byte
        return old

    def replace_often(self, name, times):
        for number in range(times):
            (self.top / "next").write_text(f"{number:8}")
            self.rename("next", name)

    def sizes_until(self, name, last):
        sizes = set()
        while (text := (self.top / name).read_text()) != f"{last:8}":
            sizes.add(len(text))
        return sorted(sizes)

    def insert(self, name, rows):
        """Gives how many were committed, and the errors that kept the others out."""
        errors = []
        with closing(sqlite3.connect(self.top / name, timeout=200, isolation_level=None)) as database:
            for row in range(rows):
                try:
                    database.execute("pragma synchronous = off")
                    database.execute("insert into rows values (?)", (f"{row:200}",))
                except sqlite3.OperationalError as error:
                    errors.append(error.sqlite_errorname)
                time.sleep(0.0005)
        return [rows - len(errors), sorted(set(errors))]

    def watch(self, name):
        libc = ctypes.CDLL(None)
        self.inotify = libc.inotify_init1(0)
        return libc.inotify_add_watch(self.inotify, bytes(self.top / name), IN_CLOSE_WRITE | IN_MOVED_TO)

    def await_change(self, name):
        """Gives the size that the file has as soon as its event has come."""
        while select.select([self.inotify], [], []):
            events = os.read(self.inotify, 4096)
            while events:
                end = 16 + struct.unpack_from("12xI", events)[0]
                if events[16:end].rstrip(b"\0") == name.encode():
                    return os.stat(self.top / "site" / name).st_size
                events = events[end:]


class Sharer:
    """The test's end of such a process."""

    def __init__(self, box, **how):
        self.process = box.spawn("python3", "-S", "-c", Path(__file__).read_text(), stdin=subprocess.PIPE,
                                 stdout=subprocess.PIPE, **how)

    def send(self, *steps):
        self.process.stdin.write("".join(f"{json.dumps(step)}\n" for step in steps).encode())
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, *step):
        self.send(step)
        return self.receive()


if __name__ == "__main__":
    steps = Steps(".")
    for line in sys.stdin:
        print(json.dumps(steps(*json.loads(line))), flush=True)
