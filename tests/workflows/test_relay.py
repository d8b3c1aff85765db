"""On a terminal `run` relays, and nobody can tell: keys, bytes, sizes, job control, and the terminal afterwards."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT
from harness.machine import children_of, leftovers, outer_pid, state_of, until
from harness.results import Events
from harness.terminals import PROMPT, Shell

RUN = "agentguard run --quiet --"
AGENT = """
    trap 'echo interrupted' INT
    trap 'stty size' WINCH
    echo "started $$."
    while [ "$line" != quit ]; do read -r line && echo "got $line"; done
    exit 3
"""
MODES = r"\033[?1049h\033[?1002;1006h\033[?2004h\033[?25l\033[>1u\033[>4;2m\033[31m"
RESETS = ["\033[<1u", "\033[?1049l", "\033[?25h", "\033[?1002l", "\033[?1006l", "\033[?2004l", "\033[>4m", "\033[m"]


def started(shell, line):
    shell.type(f"{line}\n", "started ")
    return outer_pid(shell.shell.pid, int(shell.type("", ".")))


@pytest.mark.parametrize("redirection", ["", "2> >(cat)"], ids=["relayed", "in-a-pipeline"])
def test_job_control(box, redirection):
    box.put("agent.sh", AGENT)
    shell = Shell(box)
    agent = started(shell, f"{RUN} sh agent.sh {redirection}")
    until(lambda: state_of(agent) == "S")
    shell.type("\x03", "interrupted")
    assert "interrupted" not in shell.type("one\n", "got one")
    until(lambda: state_of(agent) == "S")
    shell.resize(31, 101)
    shell.type("", "31 101")
    assert "Stopped" in shell.type("\x1a", PROMPT)
    assert state_of(agent) == "T"
    shell.type("fg\n", "agent.sh")
    shell.type("two\n", "got two")

    # In the background, it is stopped as it reads, and takes none of the shell's keys.
    shell.type("\x1a", PROMPT)
    shell.type("bg; wait %1; echo waited $?\n", f"waited {128 + signal.SIGTTIN}")
    shell.type("fg\n", "agent.sh")
    shell.type("three\n", "got three")
    shell.type("quit\n", PROMPT)
    shell.type("echo status $?\n", "status 3")

    # A call that is held for a decision stops the command for a moment, and the shell must not notice.
    assert "Stopped" not in shell.type(f"{RUN} git init -q {redirection}; echo status $?\n", "status 0")

    shell.type(f"{RUN} sh -c 'kill -STOP $$; echo resumed' {redirection}\n", "Stopped")
    shell.type("fg >/dev/null\n", "resumed\r\n")
    shell.type("", PROMPT)

    agent = started(shell, f"{RUN} sh -c 'echo started $$.; sleep 1000' {redirection}")
    os.close(shell.master)
    until(lambda: not state_of(agent) and not leftovers())


@pytest.mark.slow_in_guest
def test_a_job_that_runs_in_the_background_gets_the_keys_again_with_fg(box):
    shell = Shell(box)
    usual = shell.modes()
    started(shell, f"{RUN} bash -c 'echo started $$.; until read -t 0; do sleep 0.1; done; read a; echo got $a'")
    shell.type("\x1a", PROMPT)
    shell.type("bg >/dev/null; echo in $((1 + 1))\n", "in 2")
    assert shell.modes() == usual
    shell.type("fg >/dev/null\n")
    until(lambda: shell.modes() != usual)
    shell.type("word\r", "got word")


@pytest.mark.slow_in_guest
def test_a_script_is_interrupted_and_stopped_with_its_command(box):
    box.put("loop.sh", f"for round in 1 2; do {RUN} sh -c 'echo started $$.; exec sleep 1000'; done; echo finished")
    shell = Shell(box)
    started(shell, "bash loop.sh")
    assert "Stopped" in shell.type("\x1a", PROMPT)
    usual = shell.modes()
    shell.type("fg >/dev/null\n")
    until(lambda: shell.modes() != usual)
    assert "started" not in shell.type("\x03", PROMPT) + shell.type("echo status $?\n", "status 130")


def test_every_byte_passes_both_ways(box):
    """But for the panel's key, which passes when it is pressed twice."""
    data = bytes(byte for byte in range(256) if byte != 0x1d) * 300
    box.put("data", data + b"\x18")
    shell = Shell(box)
    script = f"stty raw -echo; printf begin; head -c {len(data)} >typed; cat data; printf end"
    shell.type(f"{RUN} sh -c '{script}'\n", "begin")
    for at in range(0, len(data), 1000):
        shell.type(data[at:at + 1000])
    assert shell.type("", "end").encode("latin-1") == data + b"\x18"
    assert box.path("typed").read_bytes() == data


@pytest.mark.slow_in_guest
def test_descriptors_and_statuses_are_the_command_s_own(box):
    box.put("which.sh", "for fd in 0 1 2; do [ -t $fd ] && kinds=$kinds$fd; done; echo \"[$kinds]\" >/dev/tty")
    shell = Shell(box)
    for redirection, terminals in [("", "012"), (">out", "02"), ("2>errors", "01"), (">out 2>&1", "0"), ("<&-", "12"),
                                   ("</dev/null", "12"), ("| cat", "02"), ("</dev/tty", "012"), (">&-", "02")]:
        assert shell.type(f"{RUN} sh which.sh {redirection}\n", PROMPT) == f"[{terminals}]\r\n", redirection
    shell.type(f"{RUN} sh -c 'echo out; echo error >&2' >out 2>errors\n", PROMPT)
    assert (box.path("out").read_text(), box.path("errors").read_text()) == ("out\n", "error\n")
    shell.type(f"{RUN} sh -c 'kill -TERM $$'; echo status $?\n", "status 143")
    assert "not found" in shell.type(f"{RUN} no-such-program; echo status $?\n", "status 127")
    # What is typed while it starts reaches it, the end of input too.
    shell.type(f"{RUN} wc -l; echo status $?\none\ntwo\n\x04", "2\r\nstatus 0")


@pytest.mark.slow_in_guest
def test_there_is_a_relay_only_where_the_terminal_is_the_command_s_alone(box):
    shell = Shell(box)
    outer = os.ttyname(shell.slave)
    for line, relayed in [("{}", True), ("{} >/dev/tty", True), ("{} | cat", False), ("true | {}", False),
                          ("{} </dev/null", False), ("{} & wait", False)]:
        shown = shell.type(line.format(f"{RUN} sh -c 'readlink /proc/self/fd/2'") + "\n", PROMPT)
        assert "/dev/pts/" in shown and (outer not in shown.split()) == relayed, line
    process = box.spawn("sh", "-c", "echo $$; cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert outer_pid(process.pid, int(process.stdout.readline())) in children_of(process.pid)


@pytest.mark.parametrize("options", ["", "--audit", "--write /dev/pts"])
def test_the_command_cannot_open_the_outer_terminal(box, options):
    shell = Shell(box)
    outer, events = os.ttyname(shell.slave), box.path("~/events.jsonl")
    assert shell.type(f"echo drawn >{outer}\n", PROMPT).endswith("drawn\r\n")
    shown = shell.type(f"agentguard run --quiet --events {events} {options} -- sh -c 'echo drawn >{outer}'\n", PROMPT)
    assert "drawn" not in shown
    if box.backend != "namespace":
        assert "Permission denied" in shown
        assert Events.read(events).one(target=outer, verdict="deny").rule == "builtin:agentguard"


@pytest.mark.parametrize("victim", ["command", "wrapper", "job", "wrapper-in-panel"])
@pytest.mark.slow_in_guest
def test_the_terminal_is_restored_after_a_kill(box, victim):
    """The shell is kept out of it: a script stands between, and bash restores only after its own jobs."""
    box.put("agent.sh", f"stty raw; printf '{MODES}'; echo started $$.; printf '\\033]0;cut off'; exec sleep 1000")
    shell = Shell(box)
    usual = shell.modes()
    agent = started(shell, f"sh -c '{RUN} sh agent.sh; echo ended; read line'")
    shell.type("", "cut off")
    assert shell.modes() != usual
    wrapper, = children_of(*children_of(shell.shell.pid))
    if victim == "wrapper-in-panel":
        shell.open_panel()
    os.kill({"command": agent, "job": -os.getpgid(wrapper)}.get(victim, wrapper), signal.SIGKILL)
    shown = shell.type("", RESETS[-1] if victim != "wrapper-in-panel" else RESETS[-2]) + RESETS[-2] + RESETS[-1]
    assert [reset for reset in RESETS if reset not in shown] == [] and "\x18\033\\" in shown
    until(lambda: shell.modes() == usual and not state_of(agent) and not leftovers())


@pytest.mark.slow_in_guest
def test_the_summary_follows_the_output_on_a_restored_screen(box):
    shell = Shell(box)
    shown = shell.type(f"agentguard run -- sh -c \"stty raw; printf '{MODES}'; seq 20000\"\n", PROMPT)
    assert shown.index("20000") < shown.index("\033[?1049l") < shown.index("agentguard: ")
    assert shown.endswith("no alarms\r\n")


@pytest.mark.slow_in_guest
def test_an_idle_relay_never_wakes(box):
    shell = Shell(box)
    started(shell, f"{RUN} sh -c 'echo started $$.; exec sleep 1000'")
    status = Path(f"/proc/{children_of(shell.shell.pid)[0]}/status")
    shell.rest()
    before = status.read_text().partition("voluntary_ctxt_switches")[2]
    shell.rest(1.5)
    assert status.read_text().partition("voluntary_ctxt_switches")[2] == before


@pytest.mark.slow_in_guest
def test_under_sudo_the_terminal_is_the_user_s(make_box):
    box = make_box()
    shell = Shell(make_box(ROOT), cwd=box.workspace)
    script = "echo again >/dev/stderr; stat -Lc %U $(tty)"
    shown = shell.type(f"agentguard run --quiet --user ada -- sh -c '{script}'\n", PROMPT)
    assert shown.split() == ["again", "ada"]


@pytest.mark.parametrize("way", ["hang-up", "kill"])
@pytest.mark.slow_in_guest
def test_what_ends_a_job_reaches_all_of_it(box, way):
    box.put("job.sh", "trap 'touch cleaned; exit' HUP TERM; sh -c 'echo started $$.; exec sleep 1000'")
    shell = Shell(box)
    started(shell, f"{RUN} bash job.sh")
    if way == "kill":
        shell.type("\x1a", PROMPT)
        shell.type("kill %1\n")
    else:
        os.close(shell.master)
    until(lambda: box.path("cleaned").exists() and not leftovers())


@pytest.mark.slow_in_guest
def test_a_disowned_job_outlives_its_terminal(box):
    shell = Shell(box)
    started(shell, f"{RUN} sh -c 'echo started $$.; until [ -e go ]; do sleep 0.1; done; seq 100000; touch finished'")
    shell.type("\x1a", PROMPT)
    shell.type("bg; disown; echo $((1 + 1))nd\n", "2nd")
    os.close(shell.master)
    shell.shell.wait()
    box.put("go")
    until(lambda: box.path("finished").exists() and not leftovers())


@pytest.mark.slow_in_guest
def test_a_shell_inside_has_its_own_jobs_and_interrupts(box):
    shell = Shell(box)
    shell.type(f"sh -c '{RUN} env PS1=inner: bash --norc -i; echo after $?'\n", "inner:")
    shell.rest()
    shell.type("\x03", "inner:")
    shell.type("sh -c 'echo $((1 + 1))nd; exec sleep 1000'\r", "2nd")
    assert "Stopped" in shell.type("\x1a", "inner:")
    shell.type("kill -9 %1; disown; exit 4\r", "after 4")
