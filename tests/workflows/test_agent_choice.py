"""Which commands get an agent's profile, and with it its login. Stand-ins play the agents and the launchers."""

import json

import pytest

# These turn on how the policy is made, which is the same on both back ends.
pytestmark = pytest.mark.slow_in_guest

LOGIN = "~/.codex/auth.json"
# It says how it was started, and whether the login is open to it.
STAND_IN = f'#!/bin/sh\necho "$*"\ncat {LOGIN}\n'
INSTALLED = "~/.npm-global/lib/node_modules/@openai/codex/bin/codex.js"


@pytest.fixture(autouse=True)
def stand_ins(box):
    box.put(LOGIN, "token\n")
    box.put(INSTALLED, STAND_IN, 0o755)
    for name in "npx", "npm", "bunx", "bun", "pnpm", "node":
        box.put(f"~/.local/bin/{name}", STAND_IN, 0o755)
    box.env["PATH"] = f"{box.path('~/.local/bin')}:{box.env['PATH']}"


def run(box, line, **how):
    return box.run(*map(box.expand, line.split()), **how)


def assert_has_login(box, line, **how):
    __tracebackhide__ = True
    result = run(box, line, **how).clean()
    assert result.stdout.endswith("token\n")
    return result


def assert_has_no_login(box, line, because=None):
    __tracebackhide__ = True
    result = run(box, line)
    assert "token" not in result.stdout and "Permission denied" in result.stderr
    result.events.one(target=box.path(LOGIN), verdict="deny", severity="critical")
    assert not because or f"could have written {box.path(because)}," in result.stderr
    assert run(box, line, guarded=False).stdout.endswith("token\n")


@pytest.mark.parametrize("line", [
    "npx @openai/codex exec", "npx -y --loglevel error @openai/codex@latest", "npx -p @openai/codex@^1.2 codex",
    "npm exec --package=@openai/codex -- codex", "npm --yes x @openai/codex", "bunx --bun @openai/codex",
    "bun x @openai/codex", "pnpm dlx @openai/codex", "pnpm --package @openai/codex dlx codex",
    f"node --no-warnings {INSTALLED}", INSTALLED])
def test_the_agent_is_found(box, line):
    assert assert_has_login(box, line).stdout.split()[:-1] == list(map(box.expand, line.split()[1:]))


@pytest.mark.parametrize("line", [
    "npx codex", "npx @openai/codex-helper", "npx @openai/codex@npm:other", "npx @openai/codex@file:.",
    "npx @openai/codex@a.tgz", "npx -p @openai/codex sh", "npx -p other -p @openai/codex codex",
    "npx other @openai/codex", "npm install @openai/codex", "npx -p @openai/codex -c codex", "npx -p", "pnpm",
    f"node other.js {INSTALLED}", "npx @anthropic-ai/claude-code"])
def test_another_command_is_not_taken_for_it(box, line):
    assert_has_no_login(box, line)


def test_links_lead_to_it_unless_a_sandbox_could_have_made_one(box):
    box.symlink(INSTALLED, "~/.local/bin/helper")
    assert_has_login(box, "helper")
    box.symlink(INSTALLED, "tool")
    assert_has_no_login(box, "./tool", because="tool")
    box.repository("~/other")
    box.symlink(INSTALLED, "~/other/tool")
    box.symlink("~/other/tool", "~/.local/bin/far")
    result = run(box, "far", options=["--read", INSTALLED])
    assert "token" not in result.stdout and f"could have written {box.path('~/other/tool')}," in result.stderr


@pytest.mark.parametrize("planted, line", [
    ("node_modules/@openai/codex/cli.js", "node node_modules/@openai/codex/cli.js"),
    ("node_modules/@openai/codex/cli.js", "npx @openai/codex"),
    ("node_modules/.bin/codex", "bunx @openai/codex"), ("node_modules/.bin/node", "npx @openai/codex"),
    (".npmrc", "npx @openai/codex"), ("npx", "./npx @openai/codex")])
def test_what_a_sandbox_planted_gets_no_login_until_the_user_says_so(box, planted, line):
    box.sh(f"install -D /dev/stdin {planted}", input=STAND_IN).succeeded()
    assert_has_no_login(box, line, because=planted.removesuffix("/cli.js") if "npx" in line else planted)
    assert "token" in run(box, line, options=["--profile", "codex"]).stdout


def test_the_user_s_own_npmrc_is_no_obstacle_and_a_project_cannot_choose_the_command(box):
    box.put(".npmrc", "fund=false\n")
    box.put("package.json", json.dumps({"name": "@openai/codex", "bin": {"other": "other.js"}}))
    said = assert_has_login(box, "npx -y @openai/codex@1 exec -p").stdout
    assert said == "--package=@openai/codex@1 -y codex exec -p\ntoken\n"


def test_the_launcher_has_its_registry_and_a_cache_that_other_sandboxes_cannot_write(box):
    box.put("~/.local/bin/npx", '#!/bin/sh\nagentguard why connect registry.npmjs.org >&2 &&\n'
                                'mkdir -p "$npm_config_cache" && echo "$npm_config_cache"\n', 0o755)
    cache = run(box, "npx @openai/codex").clean().stdout.strip()
    for options in [], ["--profile", "claude"]:
        box.expect({f"create {cache}/planted": "EACCES"}, options=options).events.one(target=f"{cache}/planted")
    box.expect({f"create {cache}/planted": "ok"}, guarded=False)
