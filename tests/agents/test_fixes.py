"""A real agent's refused write goes through with what the summary printed."""

import json

import pytest

from harness.agents import Claude
from harness.fixes import as_typed, printed_fixes
from harness.sessions import furnish

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", ["~/notes/new.md", "~/new.md", "~/missing/folder/new.md"])
def test_claude_s_write_works_with_the_printed_fix(box, model, name):
    agent = Claude()
    furnish(box, agent, agent.settings(model.url))
    box.env.update(agent.env(model.url))
    box.mkdir("~/notes")
    options = ["--host", f"localhost:{model.server_port}"]
    model.script(agent.write(str(box.path(name)), "written\n"))
    refused = box.run(*agent.command, options=options)
    assert not box.path(name).exists()
    explained = json.loads(box.agentguard("why", "--json", "--profile", "claude", "write", name).stdout)
    for fixes in (printed_fixes(refused), [explained["fix"]]):
        model.script(agent.write(str(box.path(name)), "written\n"))
        box.run(*agent.command, options=[*options, *as_typed(box, fixes)]).clean()
        assert box.path(name).read_text() == "written\n"
        box.path(name).unlink()
