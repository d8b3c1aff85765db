"""A small internet in a network namespace of its own, joined to the guest by a pair of veth devices."""

import concurrent.futures
import ctypes
import functools
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from .machine import cache

FOLDER = Path("/run/lab")
NEAR, NEAR6 = "198.51.100.1", "2001:db8::1"  # the guest itself
DNS, DNS6, ROTATING_DNS, SILENT = "198.51.100.2", "2001:db8::2", "198.51.100.3", "198.51.100.4"
SHARED, SHARED6 = "198.51.100.10", "2001:db8::10"  # ok.test, and tenants that are not listed
OTHER, OTHER6 = "198.51.100.20", "2001:db8::20"
PROXY, API = "198.51.100.30", "198.51.100.40"
ECHO, SINK, WEBSOCKET = 7, 9, 8080
MANY = [f"198.18.255.{last}" for last in range(1, 101)]

NAMES = {
    **dict.fromkeys(["ok.test", "tenant.test", "a.wild.test", "deep.er.wild.test", "bad.wild.test", "wild.test",
                     "wiki.corp.test"], [SHARED, SHARED6]),
    "other.test": [OTHER, OTHER6], "proxy.test": [PROXY], "api.anthropic.com": [API], "many.test": MANY,
    "loopback.test": ["127.0.0.1"], "near.test": [NEAR],
}

LINKS = f"""
    netns add lab
    link add lab0 type veth peer name lab1 netns lab
    address add {NEAR}/24 dev lab0
    address add {NEAR6}/64 dev lab0 nodad
    link set lab0 up
    route add 198.18.0.0/16 via {DNS}
"""
FAR_LINKS = "\n".join([
    *(f"address add {address}/24 dev lab1" for address in (DNS, ROTATING_DNS, SILENT, SHARED, OTHER, PROXY, API)),
    *(f"address add {address}/64 dev lab1 nodad" for address in (DNS6, SHARED6, OTHER6)),
    "link set lo up", "link set lab1 up", "route add local 198.18.0.0/16 dev lo", ""])

NGINX = f"""
    daemon off; master_process off; pid {FOLDER}/nginx.pid; events {{}}
    http {{
        log_format hosts '$ssl_server_name $host $request_uri';
        access_log {FOLDER}/web.log hosts;
        client_body_temp_path {FOLDER}; proxy_temp_path {FOLDER}; fastcgi_temp_path {FOLDER};
        uwsgi_temp_path {FOLDER}; scgi_temp_path {FOLDER}; client_max_body_size 0;
        server {{
            listen [::]:80 ipv6only=off fastopen=16; listen [::]:443 ipv6only=off ssl http2;
            listen [::]:8443 ipv6only=off ssl;
            ssl_certificate {FOLDER}/certificate; ssl_certificate_key {FOLDER}/key;
            location /files/ {{ root {FOLDER}; }}
            location / {{ return 200 "served $host\\n"; }}
        }}
    }}
"""


def unpacked(path):
    """A file from scripts/guest/unpack-servers."""
    return next((cache() / "servers").glob(path))


def run(*command, **how):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **how).stdout


class Lab:
    """One web server answers for every name at every address, as a CDN does."""

    folder, certificate = FOLDER, FOLDER / "certificate"

    def __init__(self):
        self.servers = []
        (FOLDER / "files").mkdir(parents=True)
        run("ip", "-batch", "-", input=LINKS)
        run("ip", "-n", "lab", "-batch", "-", input=FAR_LINKS)
        self.use_resolver()
        self.write("hosts", "".join(f"{one} {name}\n" for name, several in NAMES.items() for one in several))
        self.start(sys.executable, "-S", Path(__file__).with_name("lab_servers.py"), FOLDER)
        self.start("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/",
                   f"--addn-hosts={FOLDER}/hosts", "--bind-interfaces", f"--listen-address={DNS},{DNS6}",
                   "--cname=alias.test,middle.test", "--cname=middle.test,other.test", "--txt-record=ok.test,text",
                   "--dns-rr=ok.test,65,000100", f"--address=/crowd.test/{SHARED}",
                   f"--server=/rotating.test/{ROTATING_DNS}", "--log-queries",
                   f"--log-facility={FOLDER}/dns.log")
        names = ",".join(f"DNS:{name}" for name in [*NAMES, "alias.test", "wiki", "hosts.test", "rotating.test"])
        run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
            "/CN=lab", "-addext", f"subjectAltName={names}", "-keyout", FOLDER / "key", "-out", self.certificate)
        self.start(unpacked("usr/sbin/nginx"), "-e", "stderr", "-c", self.write("nginx.conf", NGINX))
        self.start("tinyproxy", "-d", "-c", self.write("proxy.conf", f'Port 3128\nListen {PROXY}\nLogLevel Connect\n'
                                                                     f'LogFile "{FOLDER}/proxy.log"\n'))
        self.wait_for(f"{ROTATING_DNS}:53", f"{DNS}:53", "*:8443", f"{PROXY}:3128")

    def write(self, name, text):
        (FOLDER / name).write_text(text)
        return FOLDER / name

    def start(self, *command):
        with (FOLDER / "errors.log").open("a") as errors:
            self.servers.append(subprocess.Popen(["nsenter", "--net=/run/netns/lab", *map(str, command)],
                                                 stdin=subprocess.DEVNULL, stdout=errors, stderr=errors))

    def wait_for(self, *listeners):
        while not {*listeners} <= {*run("ss", "-N", "lab", "-Hltun").split()}:
            assert all(server.poll() is None for server in self.servers), self.log("errors")
            time.sleep(0.2)

    @staticmethod
    def use_resolver(text=f"nameserver {DNS}"):
        Path("/etc/resolv.conf").write_text(text + "\n")

    @staticmethod
    def log(name):
        path = FOLDER / f"{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def reset(self):
        self.use_resolver()
        for path in FOLDER.glob("*.log"):
            os.truncate(path, 0)

    def trusted_by(self, box):
        """The variables that make clients trust the lab's certificate."""
        path = str(box.put("lab.pem", self.certificate.read_text()))
        return dict.fromkeys(["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"], path)

    @functools.cached_property
    def ssh_key(self):
        """Starts sshd, at which this key logs bob in."""
        Path("/run/sshd").mkdir(exist_ok=True)
        with open("/etc/passwd", "a") as users:
            users.write("sshd:x:991:991::/run/sshd:/bin/false\n")
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", FOLDER / "ssh")
        self.start(unpacked("usr/sbin/sshd"), "-D", "-e", "-f", "/dev/null", "-h", FOLDER / "ssh",
                   "-o", "StrictModes=no", "-o", f"AuthorizedKeysFile={FOLDER}/ssh.pub",
                   "-o", "KexAlgorithms=curve25519-sha256")
        self.wait_for("0.0.0.0:22")
        return FOLDER / "ssh"

    @staticmethod
    def socket(kind=socket.SOCK_STREAM):
        """A socket on the remote machine."""
        def make():
            with open("/run/netns/lab") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return socket.socket(type=kind)

        with concurrent.futures.ThreadPoolExecutor() as thread:
            return thread.submit(make).result()

    def close(self):
        for server in self.servers:
            server.kill()
            server.wait()
        run("ip", "netns", "delete", "lab")
