"""Help, the parser, the completions and the manual page agree with each other."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.shells import COMPLETERS, completions

CHECKOUT = Path(__file__).parents[2]
OPTION = "--[a-z][a-z-]*"
# learn refuses this one in words of its own, and the other two take it as short for --format.
EXCEPTIONS = {("learn", "--events"), ("tail", "--for"), ("log", "--for")}


def agentguard(*words, **arguments):
    return subprocess.run(["agentguard", *words], capture_output=True, text=True, **arguments)


def offered(*words):
    return [line.split("\t")[0] for line in agentguard("--complete", *words).stdout.splitlines()]


@pytest.fixture(scope="module")
def listed(machine):
    """For each command, the options in its help, with the name of the value that each takes."""
    return {command: dict(re.findall(rf"^  ({OPTION}) (\S*)", agentguard("help", command).stdout, re.M))
            for command in re.findall(r"^  ([a-z]+) ", agentguard("help").stdout, re.M)}


@pytest.mark.slow_in_guest
def test_a_command_takes_exactly_what_its_help_lists(listed):
    values = {option: value for options in listed.values() for option, value in options.items()}
    assert len(listed) > 15 and len(values) > 30
    for command, options in listed.items():
        for option, value in values.items():
            # With --help after it, the option is read and the command does not run.
            given = [(offered(command, option, "") or ["10m"])[0]] if value and option != "--sandbox" else []
            result = agentguard(command, option + "=x" * (option == "--sandbox"), *given, "--help")
            if option in options:
                assert result.returncode == 0 and result.stdout == agentguard("help", command).stdout
            elif (command, option) not in EXCEPTIONS:
                assert result.returncode == (125 if command in ("run", "learn", "with") else 2)
                assert f"{command} takes no {option}" in result.stderr


def test_the_manual_page_has_exactly_the_commands_and_options(listed):
    manual = (CHECKOUT / "docs/man/agentguard.1.scd").read_text()
    commands = manual.split("# COMMANDS")[1].split("# OPTIONS")[0]
    assert re.findall(r"^\*([a-z-]+)\*", commands, re.M) == list(listed)
    assert set(re.findall(OPTION, manual)) == {"--help"}.union(*listed.values())


def test_completion_offers_what_help_lists(listed):
    assert offered("") == offered("help", "") == list(listed)
    for command, options in listed.items():
        assert offered(command, "-") == list(options)
    for option in ("--kind", "--verdict", "--severity", "--format"):
        refusal = agentguard("log", option, "wrong").stderr
        assert sorted(offered("log", option, "")) == sorted(refusal.split("one of ")[1].strip().split(", "))


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("shell", COMPLETERS)
def test_a_shell_completes(box, shell):
    box.put("notes.yaml")
    # zsh finds it by this name.
    script = box.put("~/shell/_agentguard", (CHECKOUT / f"packaging/completions/agentguard.{shell}").read_text())
    expected = {"att": "attach", "help doc": "doctor", "run --works": "--workspace", "allow x --f": "--for",
                "run --backend n": "namespace", "why --profile node con": "connect", "stop ": "builder",
                "log --sandbox b": "builder"}
    if shell != "bash":  # There, readline itself falls back on file names.
        expected["check --policy no"] = "notes.yaml"
    with box.live(options=["--name", "builder"]):
        for line, word in expected.items():
            words = completions(shell, script, f"agentguard {line}", box.env, cwd=box.workspace)
            assert words[-1:] == [word] and (shell == "zsh" or len(words) == 1), line


@pytest.mark.parametrize("words, status, message", [
    ("", 2, "Usage"), ("zebra", 2, "no command 'zebra'"), ("run", 125, "give a command"),
    ("run --w . true", 125, "did you mean --workspace or --write?"),
    ("learn --events x true", 125, "learn reads the events itself"), ("with token --", 125, "use: agentguard with"),
    ("why read", 2, "use: agentguard why"), ("check --policy missing", 1, "missing"),
    ("why --policy missing read x", 2, "missing"), ("verify claude", 2, "--profile"),
    ("tail x", 2, "use --sandbox x"), ("log --summary --format ocsf", 2, "OCSF has no form"),
    ("allow x", 2, "say what to allow"), ("approve --always", 2, "use: agentguard approve"),
    ("approve x y", 2, "the number of a held call"), ("attach", 2, "give one of"),
    ("attach --unit *", 1, "is not running"),
])
def test_a_mistake_has_its_status(machine, words, status, message):
    result = agentguard(*words.split(), cwd="/usr/share/doc")
    assert result.returncode == status and message in result.stderr and not result.stdout


def test_a_command_with_no_workspace_needs_no_current_directory(daemon, tmp_path):
    gone = tmp_path / "gone"
    gone.mkdir()
    folder = os.open(gone, os.O_PATH)
    gone.rmdir()
    assert agentguard("ps", preexec_fn=lambda: os.fchdir(folder)).returncode == 0
    assert "current directory is gone" in agentguard("check", preexec_fn=lambda: os.fchdir(folder)).stderr
    os.close(folder)
