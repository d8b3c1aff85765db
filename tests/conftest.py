"""Fixtures and options of the tests that scripts/test-guest and scripts/test-native start."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import ADA, ROOT, Box, Daemon
from harness.box import SCRATCH
from harness.fixes import Rerun
from harness.lab import Lab
from harness.machine import BUILD, RUN, install_programs, saved_state
from harness.disks import FILESYSTEMS, Disk

WITHOUT_BPF_LSM = ["--append", "lsm=landlock,lockdown,yama"]
SECONDS_PER_TEST = 300
SECONDS_PER_LONG_TEST = 3600
SECONDS_TO_CLEAN_UP = 30


def pytest_addoption(parser):
    parser.addoption("--backend", choices=["bpf-lsm", "namespace"], default="bpf-lsm",
                     help="the back end under test, named so that the other cannot stand in for it")
    parser.addoption("--boot", default="", help="the options that scripts/vm was given for this guest")
    parser.addoption("--native", action="store_true", help="leave out the tests that need a kernel of their own")
    parser.addoption("--fixes", action="store_true", help="rerun each refusal with the fix that was printed for it")
    parser.addoption("--list-boots", metavar="FILE", help="write the boots that the chosen tests need")


def backend_of(item):
    return "namespace" if item.get_closest_marker("namespace_only") else item.config.option.backend


def applies(item):
    marker = item.get_closest_marker("lsm_only")
    return not marker or backend_of(item) != "namespace" or not all(word in item.name for word in marker.args)


def boot_of(item):
    if item.config.option.native:
        return ""
    marker = item.get_closest_marker("boot")
    options = list(marker.args) if marker else []
    if backend_of(item) == "namespace":
        options += WITHOUT_BPF_LSM
    return shlex.join(options)


def pytest_itemcollected(item):
    boot = item.get_closest_marker("boot")
    if (boot and boot.args != ("--cpus", "2")) or {"sysctl", "disk"} & set(item.fixturenames):
        item.add_marker("guest_only")
    if item.get_closest_marker("slow_in_guest") and not item.config.option.native:
        item.add_marker("long")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if applies(item)]
    if config.option.native:
        items[:] = [item for item in items if not item.get_closest_marker("guest_only")]
    if config.option.list_boots:
        Path(config.option.list_boots).write_text("".join(f"{b}\n" for b in sorted({*map(boot_of, items)})))
        return
    items[:] = [item for item in items if boot_of(item) == config.option.boot]
    # Those that need no daemon come first, so that it starts only once.
    items.sort(key=lambda item: "no_daemon" not in item.fixturenames)


@pytest.fixture(scope="session")
def machine():
    """Installs agentguard and the probe as system programs."""
    if not Path("/run/host/orders").exists():
        pytest.exit("these tests change the machine, so they run only in a throwaway one: use scripts/test-guest")
    install_programs()
    shutil.copy(BUILD / "probe", "/usr/local/bin")
    os.environ["PATH"] = "/usr/local/bin:/usr/bin:/usr/sbin"
    ROOT.home.mkdir()
    passwd = Path("/etc/passwd")
    passwd.write_text(passwd.read_text().replace(":/root:", f":{ROOT.home}:"))
    SCRATCH.mkdir(exist_ok=True)
    SCRATCH.chmod(0o1777)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """A test that hangs ends the run, since it may have left the daemon unable to serve the next one."""
    seconds = SECONDS_PER_LONG_TEST if item.get_closest_marker("long") else SECONDS_PER_TEST

    def give_up(*_):
        item.session.shouldfail = f"{item.nodeid} hung"
        processes = subprocess.getoutput("ps -U ada,bob,65533 -C agentguard,agentguard-daem "
                                         "-o pid,ppid,stat,wchan:20,comm")
        pytest.fail(f"still running after {seconds} seconds\n{processes}")

    signal.signal(signal.SIGALRM, give_up)
    # It repeats, because cleaning up may hang too.
    signal.setitimer(signal.ITIMER_REAL, seconds, SECONDS_TO_CLEAN_UP)
    yield
    if not item.session.shouldfail:
        signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item):
    """This follows the test itself, if it passed, while its fixtures still stand."""
    Rerun.check_all()


def pytest_runtest_setup(item):
    Rerun.enabled, Rerun.waiting = item.config.option.fixes, []


def pytest_terminal_summary(terminalreporter):
    if Rerun.proved:
        terminalreporter.write_line(f"{Rerun.proved} printed fixes worked")


@pytest.fixture(scope="session")
def backend(request):
    return "namespace" if WITHOUT_BPF_LSM[1] in request.config.option.boot else request.config.option.backend


@pytest.fixture(scope="session")
def shared_daemon(machine, backend):
    daemon = Daemon(backend)
    yield daemon
    daemon.stop()


@pytest.fixture
def daemon(shared_daemon):
    """The running daemon. A test may stop and start it, and the next one finds it running."""
    shared_daemon.start()
    # The last test's sandboxes may still be ending, and have their names until then.
    for _ in range(200):
        if not any(RUN.glob(saved_state("*"))):
            break
        time.sleep(0.05)
    return shared_daemon


@pytest.fixture
def no_daemon(shared_daemon):
    shared_daemon.stop()


@pytest.fixture
def make_box(request, machine, backend):
    """Makes a Box, emptying its user's home. The daemon runs unless the test also takes `no_daemon`."""
    if "no_daemon" not in request.fixturenames:
        request.getfixturevalue("daemon")

    def make(user=ADA, workspace=None):
        box = Box(user, backend, workspace)
        request.addfinalizer(box.close)
        return box

    return make


@pytest.fixture
def box(make_box):
    """An ordinary user."""
    return make_box(ADA)


@pytest.fixture
def root_box(make_box):
    """The same for a command that runs as uid 0."""
    return make_box(ROOT)


@pytest.fixture(params=[ADA, ROOT], ids=lambda user: user.name)
def any_box(request, make_box):
    """Runs the test with each of the two."""
    return make_box(request.param)


@pytest.fixture(params=FILESYSTEMS)
def disk(request, machine):
    """Runs the test on each filesystem."""
    return Disk(request.param)


@pytest.fixture
def sysctl(machine):
    """Changes a setting of the guest's kernel until the test ends."""
    previous = {}

    def change(name, value):
        path = Path("/proc/sys", name.replace(".", "/"))
        previous.setdefault(path, path.read_text())
        path.write_text(f"{value}\n")

    yield change
    for path, value in previous.items():
        path.write_text(value)


@pytest.fixture(scope="session")
def shared_lab(machine):
    lab = Lab()
    yield lab
    lab.close()


@pytest.fixture
def lab(shared_lab):
    """Remote servers, with empty logs. /etc/resolv.conf names their name server."""
    shared_lab.reset()
    return shared_lab


def pytest_runtest_logreport(report):
    """A guest that is ended early prints no closing report."""
    if report.failed:
        print(f"\n{report.nodeid}\n{report.longreprtext[-3000:]}", flush=True)
