"""What the package holds beside the program."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.shells import completions

pytestmark = [pytest.mark.boot("--systemd"), pytest.mark.long]
STAGED = Path(__file__).parents[2] / "build/deb/agentguard/debian/agentguard/usr"
ENV = {"PATH": f"{STAGED}/bin:/usr/bin", "HOME": "/root", "LANG": "C.UTF-8"}

SCRIPTS = {"bash": "bash-completion/completions/agentguard", "fish": "fish/vendor_completions.d/agentguard.fish",
           "zsh": "zsh/vendor-completions/_agentguard"}


def output(*command, **variables):
    return subprocess.run(command, env={**ENV, **variables}, check=True, text=True, stdout=subprocess.PIPE).stdout


def test_the_program_is_hardened():
    elf = output("readelf", "--wide", "--dynamic", "--segments", "--dyn-syms", STAGED / "bin/agentguard")
    for sign in (r"FLAGS_1.*NOW.*PIE", r"GNU_RELRO", r"GNU_STACK.* RW ", r"__stack_chk_fail", r"printf_chk"):
        assert re.search(sign, elf), sign


def test_the_manual_has_every_command_and_option():
    manual = output("man", "--no-hyphenation", STAGED / "share/man/man1/agentguard.1.gz", LANG="C")
    commands = re.findall(r"^  ([a-z]+) ", output("agentguard", "help"), re.M)
    options = {option for name in commands for option in re.findall(r"--[a-z-]+", output("agentguard", "help", name))}
    assert "run" in commands and "--host" in options
    assert [name for name in commands if not re.search(rf"^ +{name}\b", manual, re.M)] == []
    assert [option for option in options if not re.search(rf"{option}\b", manual)] == []


@pytest.mark.parametrize("shell", SCRIPTS)
def test_a_shell_completes(shell):
    for line, word in {"agentguard att": "attach", "agentguard run --works": "--workspace",
                       "agentguard run --backend n": "namespace"}.items():
        assert word in completions(shell, STAGED / "share" / SCRIPTS[shell], line, ENV)
