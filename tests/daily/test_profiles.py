"""What the tools' profiles open, and what stays closed beside it."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from harness import Refused

CARDS = ["/dev/nvidiactl", "/dev/nvidia0", "/dev/nvidia12", "/dev/nvidia-uvm", "/dev/kfd", "/dev/dri/renderD128"]
DISPLAYS = ["/dev/dri/card0", "/dev/nvidia-modeset"]


@pytest.fixture
def cards(machine):
    """The test machine has no GPU, so these have the names of one and the numbers of /dev/null."""
    Path("/dev/dri").mkdir()
    for path in CARDS + DISPLAYS:
        os.mknod(path, stat.S_IFCHR, os.makedev(1, 3))
        os.chmod(path, 0o666)
    yield
    for path in CARDS + DISPLAYS:
        os.unlink(path)
    shutil.rmtree("/dev/dri")


def test_gpu_opens_the_cards_and_not_the_display(box, cards):
    # CUDA names its threads, and does not start if it cannot.
    script = f"""for card in {" ".join(CARDS)}; do echo a 1<>$card; done; ls /dev/dri >/dev/null
        echo cuda >/proc/self/task/$$/comm; echo $CUDA_VISIBLE_DEVICES"""
    assert box.sh(script, options=["--profile=gpu"], env={"CUDA_VISIBLE_DEVICES": "1"}).clean().stdout == "1\n"
    box.refuses(*(Refused(f"read {path}", hidden="EACCES") for path in DISPLAYS), options=["--profile=gpu"])
    box.refuses(*(Refused(f"read {path}", hidden="EACCES") for path in CARDS))


# A profile, a program that its tool has downloaded, and where that tool looks inside
LOANS = [
    ("playwright", "~/.cache/ms-playwright", "chromium-1200/chrome-linux/chrome", "$XDG_CACHE_HOME/ms-playwright"),
    ("java", "~/.gradle/jdks", "temurin-21/bin/java", "$GRADLE_USER_HOME/jdks"),
    ("java", "~/.gradle/wrapper/dists", "gradle-9-bin/a1/gradle-9/bin/gradle", "$GRADLE_USER_HOME/wrapper/dists"),
    ("java", "~/.m2/wrapper/dists", "apache-maven-3/a1/bin/mvn", "$MAVEN_USER_HOME/wrapper/dists"),
    ("node", "~/.cache/node/corepack/v1", "pnpm/10.0.0/bin/pnpm.cjs", "$COREPACK_HOME/v1"),
    ("python", "~/.local/share/uv/tools", "ruff/bin/ruff", "$UV_TOOL_DIR"),
]


@pytest.mark.parametrize("profile, folder, program, inside", LOANS, ids=[row[1] for row in LOANS])
def test_a_downloaded_program_is_lent_and_cannot_be_changed(box, profile, folder, program, inside):
    options = [f"--profile={profile}"]
    box.put(f"{folder}/{program}", "#!/bin/sh\necho greetings\n", 0o755)
    result = box.sh(f"{inside}/{program}; mkdir {inside}/own-1; echo {inside}", options=options).clean()
    said, own = result.stdout.splitlines()
    assert said == "greetings" and not box.path(f"{folder}/own-1").exists()
    box.refuses(Refused(f"put {own}/{program}", target=f"{folder}/{program}"), options=options)


def test_a_loan_ends_with_its_program_and_replaces_nothing(box):
    def listed(script=""):
        script = f"cd $XDG_CACHE_HOME/ms-playwright; {script}\nls -F"
        return box.sh(script, options=["--profile=playwright"]).clean().stdout.split()

    first = box.mkdir("~/.cache/ms-playwright/firefox-1")
    assert listed("touch firefox-2") == ["firefox-1@", "firefox-2"]
    first.rename(first.with_name("firefox-2"))
    assert listed() == ["firefox-2"]


def test_a_loan_follows_no_link_that_the_sandbox_made(box):
    target = box.mkdir("~/elsewhere")
    box.sh(f"ln -s {target} $XDG_CACHE_HOME/ms-playwright").clean()
    box.mkdir("~/.cache/ms-playwright/firefox-1")
    box.sh("true", options=["--profile=playwright"]).clean()
    assert not list(target.iterdir())


def test_what_lies_beside_a_toolchain_stays_closed(box):
    closed = ["~/.cache/ms-playwright/mcp-chromium-a1/Cookies", "~/.dotnet/corefx/cryptography/x509stores/my/a.pfx",
              "~/.gradle/caches/modules-2/a.jar", "~/.m2/repository/a.jar", "~/.gem/credentials", "~/.vimrc"]
    granted = ["~/.dotnet/sdk/a", "~/.gem/ruby/3.1.0/gems/a", "~/.rvm/rubies/a", "~/.sqliterc"]
    for path in closed + granted:
        box.put(path)
    box.refuses(*(f"read {path}" for path in granted), *(Refused(f"read {path}") for path in closed),
                options=[f"--profile={name}" for name in ("playwright", "dotnet", "java", "ruby")])


def test_a_sandbox_cannot_take_the_folder_where_java_outside_leaves_its_command_line(box):
    shutil.rmtree("/tmp/hsperfdata_ada", ignore_errors=True)
    box.refuses(Refused("mkdir /tmp/hsperfdata_ada", severity="info"))
    os.rmdir("/tmp/hsperfdata_ada")
