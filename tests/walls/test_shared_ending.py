"""What a process wrote through a shared mapping is kept, however its sandbox ends."""

import subprocess

import pytest

from harness.machine import sandbox_cgroup, until

SIZE = 8 << 20
# With its descriptor closed, nothing but the end of the mapping writes the pages back.
MAPPER = f"""
import ctypes, mmap, os, signal, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
fd = os.open("data", os.O_RDWR)
pages = libc.mmap(None, ctypes.c_size_t({SIZE}), mmap.PROT_WRITE, mmap.MAP_SHARED, fd, ctypes.c_long(0))
os.close(fd)
ctypes.memset(pages, ord("x"), {SIZE})
print("written", flush=True)
signal.pause()
"""
ENDINGS = {
    "exit": lambda box, run: run.stdin.close(),
    "stop": lambda box, run: box.agentguard("stop", "mapper").succeeded(),
    "kill": lambda box, run: run.kill(),
}


def end_a_mapper(box, ending, **how):
    data = box.put("data", bytes(SIZE))
    run = box.spawn("sh", "-c", 'python3 -c "$0" & read line', MAPPER, options=["--name", "mapper"],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, **how)
    assert run.stdout.readline() == b"written\n"
    cgroup = sandbox_cgroup(run.pid)
    ENDINGS[ending](box, run)
    run.wait()
    until(lambda: not cgroup.exists())
    kept = data.read_bytes().count(b"x")
    assert kept == SIZE
    until(lambda: b'"op":"exit"' in run.events_file.read_bytes())
    assert b'"op":"fail"' not in run.events_file.read_bytes()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_mapped_write_outlasts_the_sandbox(box, ending):
    end_a_mapper(box, ending)


@pytest.mark.namespace_only
def test_a_mapped_write_outlasts_a_killed_run_that_had_no_daemon(no_daemon, box):
    end_a_mapper(box, "kill", by_root=True)
