"""The real agents, as `make test-agents` installs them."""

import socketserver
import subprocess
import threading
from pathlib import Path

import pytest

from harness.model import Model
from harness.service import Service
from harness.sessions import CHECKOUT, PREFIX

NEWER_NODE = Path("/var/cache/agentguard-vm/node")


@pytest.fixture(scope="module")
def installed(machine):
    subprocess.run(["mount", "--mkdir", "--bind", CHECKOUT / "build/agents", PREFIX], check=True)
    # Where the system's own Node is too old for some agents, a newer one lies with the guest's other files.
    if NEWER_NODE.exists():
        subprocess.run(["mount", "--mkdir", "--bind", NEWER_NODE, "/opt/node"], check=True)
    yield
    subprocess.run(["umount", "--lazy", PREFIX, *(["/opt/node"] if NEWER_NODE.exists() else [])], check=True)


class NoSuchName(socketserver.BaseRequestHandler):
    def handle(self):
        query, channel = self.request
        channel.sendto(query[:2] + b"\x81\x83" + query[4:], self.client_address)


@pytest.fixture(scope="module")
def name_server(machine):
    """The agents also look up their makers' hosts, and a look-up that nobody answers is an event."""
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\n")
    with socketserver.UDPServer(("127.0.0.1", 53), NoSuchName) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


@pytest.fixture
def model(installed, name_server):
    with Model() as server:
        yield server


@pytest.fixture
def service(installed, name_server, tmp_path):
    with Service(tmp_path) as server:
        yield server
