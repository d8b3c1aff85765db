"""`enable` and `disable`, with real shells and a stand-in for the agent."""

import json
import os

import pytest

SHELLS = [["bash", "-ic"], ["bash", "-lic"], ["zsh", "-ic"], ["fish", "-c"]]
AGENT = '#!/bin/sh\necho "{} in [$AGENTGUARD_SANDBOX] with $#: $*"\n[ "$1" != do ] || eval "$2"\n'
LAUNCHER = "~/.config/agentguard/enabled/bin/claude"


@pytest.fixture
def home(box):
    box.put("~/.local/bin/claude", AGENT.format("first"), 0o755)
    box.env["PATH"] = f"{box.home}/.local/bin:{box.env['PATH']}"
    box.put("~/.bashrc", "# mine\nalias ll='ls -l'")
    box.put("~/.bash_profile", "# not ~/.bashrc\nPATH=~/.local/bin:$PATH\n")
    box.put("~/dotfiles/zshrc", "# mine\r\n", 0o600)
    box.symlink("~/dotfiles/zshrc", "~/.zshrc")
    return box


def tree(box):
    return {path: (path.lstat().st_mode, path.lstat().st_ino, path.is_file() and path.read_bytes())
            for path in box.home.rglob("*")}


def typed(box, shell, line, **how):
    return box.run("setsid", "--wait", *shell, line, guarded=False, **how)


def status_of(box, name):
    agents = json.loads(box.agentguard("doctor", "--json").stdout)["agents"]
    return next(agent for agent in agents if agent["name"] == name)


@pytest.mark.parametrize("shell", SHELLS, ids=" ".join)
@pytest.mark.slow_in_guest
def test_the_plain_command_runs_guarded(home, shell):
    notes, other = home.put("~/it's notes", "granted\n"), home.put("~/other", "closed\n")
    home.put("~/.nvm/versions/node/v9/bin/claude", AGENT.format("second"), 0o755)
    assert "first in []" in typed(home, shell, "claude").stdout
    home.agentguard("enable", "claude", "--read", notes).succeeded()
    switch = ("set PATH {} $PATH" if shell[0] == "fish" else "PATH={}:$PATH").format("~/.nvm/versions/node/v9/bin")
    home.put("read.sh", f'cat "{notes}" {other}')
    lines = typed(home, shell, f"claude do 'sh read.sh' ''; env claude; {switch}; claude").stdout.splitlines()
    assert [line.partition("-")[0] for line in lines] == [
        "first in [claude", "granted", "first in [claude", "second in [claude"]
    assert lines[0].endswith("with 3: do sh read.sh ")


@pytest.mark.slow_in_guest
def test_it_says_what_it_changed_and_disable_leaves_no_trace(home):
    before = tree(home)
    said = home.agentguard("enable", "claude", "codex").succeeded()
    assert "codex is not on the PATH" in said.stderr and str(home.path(LAUNCHER)) in said.stdout
    changed = {path for path, facts in tree(home).items() if facts != before.get(path) and path.is_file()}
    assert {path.name for path in changed if str(path) not in said.stdout} == {"zshrc", "made.json"}
    assert home.path("~/.bashrc").read_text().count("\n") == 3
    enabled = tree(home)
    assert "Nothing had to be changed" in home.agentguard("enable", "claude").succeeded().stdout
    assert tree(home) == enabled
    home.agentguard("disable", "claude").succeeded()
    assert not home.path(LAUNCHER).exists() and "agentguard" in home.path("~/.bashrc").read_text()
    home.agentguard("disable", "codex").succeeded()
    assert tree(home) == before
    assert "was not enabled" in home.agentguard("disable", "codex").succeeded().stderr and tree(home) == before


@pytest.mark.slow_in_guest
def test_in_an_empty_home_and_after_the_user_s_own_edits(box):
    before = tree(box)
    box.agentguard("enable", "true").succeeded()
    box.agentguard("disable", "true").succeeded()
    assert tree(box) == before
    box.agentguard("enable", "true").succeeded()
    box.prepare("echo 'echo later' >>~/.bashrc; echo 'version: 1' >~/.config/agentguard/policy.yaml")
    box.agentguard("disable", "true").succeeded()
    assert box.path("~/.bashrc").read_text() == "echo later\n" and not box.path("~/.zshrc").exists()
    assert os.listdir(box.path("~/.config/agentguard")) == ["policy.yaml"]


@pytest.mark.slow_in_guest
def test_an_editor_s_path_follows_an_update(home):
    for version in "12":
        home.put(f"~/.local/share/claude/versions/{version}", AGENT.format(version), 0o755)
    home.prepare("ln -sf ~/.local/share/claude/versions/1 ~/.local/bin/claude")
    launcher = json.loads(home.agentguard("enable", "claude", "--json").succeeded().stdout)["launchers"]["claude"]
    home.prepare("ln -sf ~/.local/share/claude/versions/2 ~/.local/bin/claude; rm ~/.local/share/claude/versions/1")
    assert home.run(launcher, guarded=False, env={"PATH": "/usr/bin"}).succeeded().stdout.startswith("2 in [claude-")


def test_it_does_not_wrap_again_inside_and_a_stray_variable_does_not_unwrap(home):
    home.agentguard("enable", "claude").succeeded()
    outer, *inner = typed(home, SHELLS[0], f"claude do 'claude; {LAUNCHER}'").succeeded().stdout.splitlines()
    assert inner == [outer.partition(" with")[0] + " with 0: "] * 2
    home.run(home.path(LAUNCHER)).clean()
    stray = typed(home, SHELLS[0], f"claude do 'cat {home.put('~/other')}'", env={"AGENTGUARD_SANDBOX": "stray"})
    assert "Permission denied" in stray.stderr
    for command in "enable", "disable":
        assert "only from outside" in home.run("agentguard", command, "claude").stderr
    before = home.path(LAUNCHER).read_text()
    assert home.sh(f"echo >{LAUNCHER}", options=["--write", "~/.config"]).status == 1
    assert home.path(LAUNCHER).read_text() == before


@pytest.mark.slow_in_guest
def test_with_no_daemon_the_agent_does_not_start(no_daemon, home):
    home.agentguard("enable", "claude").succeeded()
    result = typed(home, SHELLS[0], "claude")
    assert (result.status, result.stdout) == (125, "")
    assert "systemctl start agentguard" in result.stderr and "agentguard disable claude" in result.stderr


@pytest.mark.parametrize("alias", ["claude", "~/own/claude", '"$HOME/own/claude"'])
@pytest.mark.slow_in_guest
def test_an_alias_keeps_its_options_and_its_path(home, alias):
    home.put("~/own/claude", AGENT.format("own"), 0o755)
    for name in "~/.bashrc", "~/.zshrc":
        home.put(name, f"alias claude='{alias} --add-dir /src/claude'\n")
    home.agentguard("enable", "claude").succeeded()
    for shell in SHELLS[0], SHELLS[2]:
        said = typed(home, shell, "claude more").stdout
        assert said.startswith("first in [claude-" if alias == "claude" else "own in [claude-")
        assert said.endswith("3: --add-dir /src/claude more\n")


@pytest.mark.slow_in_guest
def test_start_up_files_that_move_or_change_the_path_later(home):
    home.prepare("rm ~/.bash_profile; cp /etc/skel/.bashrc /etc/skel/.profile ~")
    home.put("~/.zshenv", "echo noise; ZDOTDIR=~/zsh\n")
    home.put("~/zsh/.zshrc", "# mine\n")
    settings = {"XDG_CONFIG_HOME": str(home.mkdir("~/settings"))}
    home.put("~/settings/fish/config.fish", "set -gx PATH ~/.local/bin $PATH; alias claude 'claude --fast'\n")
    home.agentguard("enable", "claude", env=settings).succeeded()
    for shell in [*SHELLS, ["bash", "-lc"]]:
        assert typed(home, shell, "claude; timeout 100 claude", env=settings).stdout.count("in [claude-") == 2, shell
    home.agentguard("disable", "claude").succeeded()
    assert home.path("~/zsh/.zshrc").read_text() == "# mine\n" and not list(home.home.rglob("agentguard.fish"))


@pytest.mark.slow_in_guest
def test_a_link_to_the_launcher_does_not_start_itself(home):
    home.agentguard("enable", "claude").succeeded()
    home.symlink(LAUNCHER, "~/bin/claude")
    path = {"PATH": f"{home.home}/bin:{home.env['PATH']}"}
    assert "first in [claude-" in home.run("claude", guarded=False, env=path).succeeded().stdout
    home.path("~/.local/bin/claude").unlink()
    assert home.run("claude", guarded=False, env=path).status == 127


@pytest.mark.slow_in_guest
def test_a_mistake_changes_nothing(home):
    before = tree(home)
    for words, reason in [(["claud"], "neither on the PATH"), (["/usr/bin/true"], "no folder"), (["a;b"], "no folder"),
                          (["claude", "--profile", "nodee"], '"node"'), (["claude", "--host", "a b"], "--host"),
                          (["claude", "--policy", "missing.yaml"], "missing.yaml"), (["bash"], "cannot be enabled")]:
        result = home.agentguard("enable", *words)
        assert result.status == 1 and reason in result.stderr and tree(home) == before, result
    home.path("~/.bashrc").chmod(0o444)
    before = tree(home)
    result = home.agentguard("enable", "claude")
    assert result.status == 1 and "put this line at its end" in result.stderr and "runs guarded" not in result.stdout
    home.agentguard("disable", "claude").succeeded()
    assert tree(home) == before


@pytest.mark.slow_in_guest
def test_doctor_asks_the_shells(home):
    assert status_of(home, "claude") == {"name": "claude", "program": str(home.path("~/.local/bin/claude")),
                                         "enabled": False, "guarded": False, "unguarded_in": []}
    home.agentguard("enable", "claude").succeeded()
    assert status_of(home, "claude")["guarded"]
    home.prepare("echo 'alias claude=~/.local/bin/claude' >>~/.zshrc")
    assert "claude     NOT guarded in zsh (" in home.agentguard("doctor").stdout
