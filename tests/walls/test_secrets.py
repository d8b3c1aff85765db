"""`with`, and a real password store."""

import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from harness.machine import outer_pid, processes, until

from harness.gates import Gated

# Made here, because a test searches the folders that this file may lie in.
VALUE = f"correct-horse-{uuid.uuid4().int % 10 ** 6}"

# Stands for a tool such as gh.
TOOL = """#!/bin/bash
case $1 in
check) [[ $TOOL_TOKEN == correct-* ]] && echo "valid in $PROJECT"; echo warned >&2; exit 7 ;;
leak) printf %s "${TOOL_TOKEN:0:9}"; sleep 0.2; echo "${TOOL_TOKEN:9}"; echo "<$TOOL_TOKEN>" >&2
      echo "$TOOL_TOKEN" | tee ~/kept >"$(mktemp)"; cat "/home/ada/$TOOL_TOKEN"; nc -h "$TOOL_TOKEN" ;;
look) env; ls -A; cat "$2" ;;
stay) echo $$; exec sleep 1000 ;;
esac
"""
POLICY = """
secrets:
  tool:
    variable: TOOL_TOKEN
    fetch: [pass, show, tool]
    commands: [tool check, tool leak, tool look, tool stay]
    env: [PROJECT=north]
"""


@pytest.fixture(scope="module")
def store(machine, tmp_path_factory):
    """Making a key is slow, so the tests copy one store."""
    home = tmp_path_factory.mktemp("store")
    subprocess.run(f"""gpg -q --batch --passphrase '' --quick-gen-key test future-default default never
                       pass init test; printf '{VALUE}\\nuser: ada\\n' | pass insert -m tool; gpgconf --kill all""",
                   shell=True, check=True, capture_output=True, env={"HOME": str(home), "PATH": "/usr/bin"})
    Path("/usr/local/bin/tool").write_text(TOOL)
    Path("/usr/local/bin/tool").chmod(0o755)
    return home


def furnish(box, store):
    subprocess.run(f"cp -a {store}/. {box.home}; chown -R {box.user.id} {box.home}", shell=True, check=True)
    yield box
    box.prepare("gpgconf --kill all")


@pytest.fixture
def secret_box(box, store):
    yield from furnish(box, store)


@pytest.fixture
def root_keeper(root_box, store):
    yield from furnish(root_box, store)


def test_a_permitted_command_gets_the_secret_and_the_agent_does_not(secret_box):
    script = """agentguard with tool -- tool check || echo $?
        agentguard with tool -- env || echo $?
        agentguard with other -- tool check || echo $?
        pass show tool 2>/dev/null || echo closed"""
    result = secret_box.sh(script, options=secret_box.policy(POLICY)).succeeded()
    assert result.stdout.split("\n") == ["valid in north", "7", "125", "125", "closed", ""]
    for told in ("warned\n", "must start with one of these: tool check,", "no secret named other"):
        assert told in result.stderr
    result.events.one(op="with", verdict="allow", target="tool", argv=["tool", "check"])
    result.events.one(op="with", verdict="deny", argv=["env"])
    assert secret_box.agentguard("with", "tool", "--", "tool", "check").status == 125


def test_the_value_reaches_no_output_log_or_file(secret_box):
    secret_box.put(f"~/{VALUE}")
    result = secret_box.sh("agentguard with tool -- tool leak", options=secret_box.policy(POLICY))
    assert result.stdout == "***\n" and "<***>" in result.stderr and VALUE not in result.stderr
    log = secret_box.agentguard("log", "--sandbox", "with-tool-*").stdout
    assert "/home/ada/***" in log
    places = ["/var/log", "/run/agentguard", "/run/tests", "/dev/shm", "/var/tmp", "/tmp", secret_box.home]
    assert subprocess.run(["grep", "-rlsF", "-D", "skip", VALUE, *places], capture_output=True).stdout == b""


def test_the_agent_cannot_steer_the_command(secret_box):
    for name in ("tool", "pass", "gpg"):
        secret_box.put(f"bin/{name}", "#!/bin/sh\ntouch ~/planted\n", 0o755)
    startup = secret_box.put("startup", "touch ~/planted\n")
    secret_box.put("config", "steered")
    secret_box.put("~/.config/agentguard/policy.yaml", f"version: 1\nfiles: {{read: [{secret_box.workspace}]}}\n")
    result = secret_box.sh("STEER=1 agentguard with tool -- tool look $PWD/config", options=secret_box.policy(POLICY),
                           env={"PATH": f"{secret_box.workspace}/bin:{secret_box.env['PATH']}", "OUTER": "1",
                                "BASH_ENV": str(startup), "GNUPGHOME": str(secret_box.workspace)})
    assert "TOOL_TOKEN=***" in result.stdout and "Permission denied" in result.stderr
    assert [word for word in ("STEER", "OUTER", "steered", str(secret_box.workspace)) if word in result.stdout] == []

    secret_box.symlink("/usr/local/bin/tool", "link")
    secret_box.symlink(secret_box.path("link"), "~/tool")
    policy = POLICY.replace("tool check", f"{secret_box.workspace}/bin/tool, /home/ada/tool")
    result = secret_box.sh("agentguard with tool -- $PWD/bin/tool || agentguard with tool -- ~/tool",
                           options=secret_box.policy(policy))
    assert result.stderr.count("the sandbox could have changed") == 2
    assert not secret_box.path("~/planted").exists()


def test_the_agent_can_supply_neither_the_fetch_nor_an_operand(secret_box):
    script = secret_box.put("fetch", "#!/bin/sh\ntouch ~/planted\n", 0o755)
    for fetch in (f"env, A=b, {script}", f"sh, {script}", f"env, BASH_ENV={script}, pass, show, tool"):
        result = secret_box.sh("agentguard with tool -- tool check",
                               options=secret_box.policy(POLICY.replace("pass, show, tool", fetch)))
        assert result.status == 125 and f"could have changed {script}" in result.stderr
    assert not secret_box.path("~/planted").exists()
    result = secret_box.sh(f"agentguard with tool -- tool look {script}",
                           options=secret_box.policy(POLICY + f"    read: [{secret_box.home}]"))
    assert "fetch: Permission denied" in result.stderr


def test_a_rule_that_names_a_path_holds_too(secret_box):
    result = secret_box.sh("agentguard with tool -- tool check",
                           options=secret_box.policy(POLICY + "exec: {deny: [/usr/local/bin/tool check]}"))
    assert result.status == 125 and "exec.deny names this command" in result.stderr


def test_the_agent_cannot_look_into_the_command_which_ends_with_its_caller(secret_box):
    with secret_box.live(under=["bash", "-c", 'agentguard with tool -- tool stay >pid & echo $! >caller; exec "$0"'],
                         options=secret_box.policy(POLICY)) as probe:
        until(lambda: secret_box.path("pid").exists() and secret_box.path("pid").read_text().endswith("\n"))
        pid, = until(lambda: processes("-n", "-u", "ada", "-xf", "sleep 1000"))
        assert VALUE in Path(f"/proc/{pid}/environ").read_text()
        home = os.path.dirname(os.readlink(f"/proc/{pid}/cwd"))
        steps = [f"read /proc/{pid}/environ", f"read /proc/{pid}/mem", f"trace {pid}", f"kill {pid}", f"list {home}"]
        assert [step for step in steps if probe(step) == "ok"] == []
        os.kill(outer_pid(probe.process.pid, int(secret_box.path("caller").read_text())), signal.SIGKILL)
        while Path(f"/proc/{pid}").exists() or Path(home).exists():
            time.sleep(0.1)


def test_a_secret_can_ask_and_the_sandboxs_own_rules_hold(secret_box):
    script = "for verb in check check leak; do agentguard with tool -- tool $verb; echo $?; done"
    gated = Gated(secret_box, script, secret_box.policy(POLICY + "    ask: true\nexec: {deny: [tool leak]}"))
    gated.answer("reject")
    gated.answer("approve")
    result = gated.finish()
    assert result.stdout.split("\n") == ["125", "valid in north", "7", "125", ""]
    assert "agentguard: rejected by user 1000" in result.stderr


@pytest.mark.long
def test_a_daemon_killed_before_the_answer_means_no(secret_box, daemon):
    gated = Gated(secret_box, "agentguard with tool -- tool check", secret_box.policy(POLICY + "    ask: true"))
    gated.question()
    daemon.stop(signal.SIGKILL)
    daemon.start()
    result = gated.finish()
    assert (result.status, result.stdout) == (125, "") and "the supervisor went away" in result.stderr


def test_the_agent_is_not_told_how_secrets_are_fetched_or_whom_asks_notify(box):
    asking = """
import json, mmap, socket
daemon = socket.socket(socket.AF_UNIX)
daemon.connect("/run/agentguard/daemon.sock")
nonce = json.loads(daemon.recv(999))["nonce"]
daemon.send(json.dumps({"do": "image", "nonce": nonce, "attached": 0}).encode() + b"\\n")
policy = mmap.mmap(socket.recv_fds(daemon, 999, 1)[1][0], 0, mmap.MAP_PRIVATE, mmap.PROT_READ)[:]
print([word for word in ("tool check", "fetch=", "north", "dummy-hook") if word.encode() in policy])
"""
    options = box.policy(POLICY + "asks: {notify: [hook, dummy-hook]}")
    assert box.run("python3", "-c", asking, options=options).succeeded().stdout == "['tool check']\n"


def test_an_untrusted_workspace_defines_no_secret(secret_box):
    secret_box.put(".agentguard.yaml", "version: 1" + POLICY)
    assert "no secret named tool" in secret_box.sh("agentguard with tool -- tool check").stderr


def test_it_works_with_no_daemon_and_as_root(no_daemon, root_keeper):
    result = root_keeper.sh("agentguard with tool -- tool check || echo $?", options=root_keeper.policy(POLICY))
    assert result.succeeded().stdout == "valid in north\n7\n", result.stderr
