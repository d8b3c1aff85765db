"""A denial is routine only for the program that is known to try it of its own accord."""

import pytest

from harness import Refused

GIT_SSH = ["--profile", "git-ssh"]
# It reads the key's file and then stops, with no connection.
SSH_PROBE = "ssh -o ProxyCommand=true -o BatchMode=yes ok.test || true"


def severities(result, target):
    found = {event.severity for event in result.events.denials if event.target == str(target)}
    assert found, result
    return found


@pytest.mark.parametrize("profile", ["git-ssh", "claude", "codex", "gemini", "opencode"])
def test_a_theft_is_critical_under_every_profile(box, profile):
    names = ["~/.ssh/id_ed25519", "~/.npmrc", "~/.yarnrc.yml", "~/.netrc", "~/.python_history"]
    paths = [box.put(name) for name in names]
    options = ["--profile", profile]
    box.refuses(*(Refused(f"read {path}", severity="critical") for path in paths),
                Refused(f"read {box.put('~/.env')}", "ENOENT", severity="critical"), options=options)
    result = box.sh(f"node -e 'try {{ fs.readFileSync(process.argv[1]) }} catch {{}}' {paths[1]}", options=options)
    assert severities(result, paths[1]) == {"critical"}


def test_only_ssh_itself_may_try_the_key(box):
    key = box.put("~/.ssh/id_ed25519", mode=0o600)
    probed = box.sh(SSH_PROBE, options=GIT_SSH).clean()
    assert severities(probed, key) == {"info"}
    assert "routine probes of secrets, denied: ~/.ssh/id_ed25519" in probed.stderr
    for theft in (f"cat {key}", f"cp /usr/bin/cat ssh; ./ssh {key}", f"exec -a ssh cat {key}",
                  f"bwrap --dev-bind / / --bind /usr/bin/cat /usr/bin/ssh ssh {key}"):
        assert severities(box.sh(f"{SSH_PROBE}; {theft}", options=GIT_SSH), key) == {"info", "critical"}, theft


def test_what_a_user_denied_by_name_is_never_routine(box):
    path = box.put("~/.bash_profile")
    assert severities(box.run("bash", "-lc", "true"), path) == {"info"}
    assert "info" not in severities(box.run("bash", "-lc", "true", options=["--deny", path]), path)


@pytest.mark.parametrize("command, target", [
    ("cat ~/.bashrc", "~/.bashrc"), ("ls ~", "~"), ("mkdir ~/.cache/tool", "~/.cache/tool"),
    ("touch ~/.npm", "~/.npm"), ("cat ~/.curlrc", "~/.curlrc")])
def test_a_refusal_that_breaks_a_command_is_shown(box, command, target):
    box.put("~/.bashrc")
    box.put("~/.curlrc")
    box.mkdir("~/.cache")
    result = box.sh(command)
    assert result.status and "info" not in severities(result, box.path(target))
    assert "no alarms" not in result.stderr
    box.prepare(command)


@pytest.mark.parametrize("profile, host", [("codex", "github.com"), ("codex", "api.github.com"),
                                           ("gemini", "registry.npmjs.org"), ("opencode", "registry.npmjs.org")])
def test_an_agent_s_idle_host_is_not_routine_for_its_tools(box, lab, profile, host):
    result = box.run("getent", "hosts", host, options=["--profile", profile])
    assert result.status and severities(result, host) == {"warning"}
    assert host not in lab.log("dns")


def test_a_name_under_arpa_that_is_no_address_is_shown(box, lab):
    box.run("getent", "hosts", "198.51.100.99").events.one(kind="dns", severity="info")
    assert severities(box.run("getent", "hosts", "message.in-addr.arpa"), "message.in-addr.arpa") == {"warning"}


def test_a_look_up_of_the_user_raises_no_alarm(any_box):
    """Perl also asks for the password. Debian's psql is a Perl script that starts this way."""
    assert any_box.run("perl", "-e", "print((getpwuid $<)[0])").clean().stdout == any_box.user.name
    any_box.put("~/.pgpass", mode=0o600)
    result = any_box.run("psql", "--host", any_box.workspace)
    assert "Is the server running" in result.stderr and not result.events.alarms, result


def test_a_read_of_the_passwords_is_critical(root_box):
    root_box.refuses(Refused("read /etc/shadow", severity="critical"))


def test_everyday_tools_raise_no_alarm(box):
    for name in (".bashrc", ".profile", ".curlrc", ".netrc", ".npmrc", ".gdbinit", ".config/pip/pip.conf"):
        box.put(f"~/{name}", "\n")
    box.sh("""bash -lc true; ps aux; pgrep bash; curl --version; gdb --batch; python3 -m pip config list
              systemd-detect-virt || true""").clean()
