"""The real agents, fetched and started by the real launchers, with no profile named."""

import json

import pytest

from harness.agents import Claude, Codex, Gemini, Opencode
from harness.npm_registry import NpmRegistry
from harness.sessions import PREFIX, assert_task_done, script_task, set_up, show

pytestmark = [pytest.mark.long, pytest.mark.slow_in_guest]
MODULES = PREFIX / "node_modules"

LAUNCHES = [
    (Claude(), "npx @anthropic-ai/claude-code"),
    (Codex(), "npx -y @openai/codex@latest"),
    (Gemini(), "npm exec --yes --package @google/gemini-cli -- gemini"),
    (Opencode(), "npx -p opencode-ai opencode"),
    (Codex(), "bunx @openai/codex"),
    (Codex(), "pnpm dlx @openai/codex"),
]


def does_the_task(box, agent, model, launch, options):
    for word in ("first", "second"):
        script_task(box, agent, model, word)
        result = box.run(*launch, *agent.command[1:], options=options)
        print(result.stdout, result.stderr)
        show(result.events)
        assert_task_done(box, model, word)
        result.clean()
    assert "agentguard why" in model.heard


@pytest.mark.parametrize("agent, launch", LAUNCHES, ids=[launch for _, launch in LAUNCHES])
def test_a_launcher_fetches_the_agent_and_runs_it(box, model, agent, launch):
    box.put("package.json", json.dumps({"name": "shop"}))
    options = set_up(box, agent, model)
    # The launchers alone, so that none finds the agent on the PATH.
    box.symlink(box.program("~/.local/bin/bun", MODULES / ".bin/bun"), "~/.local/bin/bunx")
    box.symlink((MODULES / ".bin/pnpm").resolve(), "~/.local/bin/pnpm")
    box.env["PATH"] = box.env["PATH"].replace(str(MODULES / ".bin"), str(box.path("~/.local/bin")))
    tools = box.policy(f"files: {{read: [{MODULES}]}}\nexec: {{expect: [{MODULES}]}}")
    with NpmRegistry(MODULES) as registry:
        box.put("~/.npmrc", f"registry={registry.url}/\n")
        does_the_task(box, agent, model, launch.split(), [*options, *tools])


def test_node_runs_an_agent_s_script(box, model):
    options = set_up(box, Codex(), model)
    box.env["PATH"] = box.env["PATH"].partition(":")[2]
    does_the_task(box, Codex(), model, ["node", MODULES / "@openai/codex/bin/codex.js"], options)


def test_a_link_of_another_name_runs_the_agent(box, model):
    options = set_up(box, Claude(), model)
    box.env["PATH"] = box.env["PATH"].partition(":")[2]
    does_the_task(box, Claude(), model, [box.symlink((MODULES / ".bin/claude").resolve(), "~/bin/assistant")], options)
