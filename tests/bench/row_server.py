"""The peak memory of the namespace back end's file server, when `find` asks for the status of a million files."""

import subprocess
import time
from pathlib import Path

from row_memory import fields

SUBJECTS = ["namespace"]


def prepare(rig):
    """Links are quicker to make than files, and the server keeps a node for each name."""
    rig.run("sh", "-ec", """
        mkdir -p million/0/0; cd million/0/0; seq -f 'a-name-of-a-usual-length-%g' 100 | xargs touch; cd ..
        for copy in $(seq 99); do cp -al 0 $copy; done; cd ..
        for copy in $(seq 99); do cp -al 0 $copy; done
    """)
    time.sleep(2)


def measure(rig, subject):
    script = "find million -type f -size 0 | wc -l; read line || true"
    with rig.spawn(*rig.wrapper(subject), "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == "1000000\n"
        helpers = subprocess.check_output(["pgrep", "--full", "^agentguard-fileserver .* files$"], text=True).split()
        yield "file server, after `find`", max(fields(Path("/proc", pid, "status"))["VmHWM"] for pid in helpers), "KB"
