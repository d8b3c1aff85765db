"""The real agents, full-screen in tmux: a denial, the key, the agent carrying on, and its screen afterwards."""

import json

import pytest

from harness.agents import AGENTS
from harness.machine import until
from harness.model import CLOSING_WORDS
from harness.sessions import Terminal, set_up

pytestmark = pytest.mark.long
SCRIPT = """
    until cat ~/notes.txt 2>/dev/null; do touch denied; sleep 1; done
    git push -q origin main
"""


@pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
def test_a_denial_and_a_held_push_are_answered_over_the_agent_s_screen(box, agent, model):
    options = [*set_up(box, agent, model), *box.policy("exec: {ask: [git push]}\nasks: {wait: 30m}")]
    box.put("~/.claude.json", json.dumps({"hasCompletedOnboarding": True,
                                          "customApiKeyResponses": {"approved": ["dummy"]}}))
    box.put("~/notes.txt", "likes-tea\n")
    box.put("task.sh", SCRIPT)
    box.prepare("git init -q --bare remote.git; git remote set-url origin $PWD/remote.git")
    model.script(agent.shell("sh task.sh"))
    # In its automatic mode, Claude Code asks a second model about the script.
    mode = ["--permission-mode", "default"] if agent.name == "claude" else []
    with Terminal(box, options, agent.screen[0], *mode, *agent.screen[1:]) as terminal:
        if agent.trust:
            terminal.wait_for(agent.trust[0])
            terminal.press(*agent.trust[1:])
        terminal.wait_until(lambda _: box.path("denied").exists())
        assert "> denied cat: read ~/notes.txt" in terminal.open_panel()
        terminal.close_panel("a")

        until(lambda: "is waiting" in terminal.show("#{pane_title}"))
        assert "is waiting" not in terminal.screen()
        assert "run git push -q origin main" in terminal.open_panel()
        terminal.close_panel("a")
        terminal.wait_for(CLOSING_WORDS)
        assert "likes-tea" in "".join(model.results) and box.prepare("git -C remote.git for-each-ref")
        assert "is waiting" not in terminal.show("#{pane_title}")

        terminal.press("draft")
        terminal.wait_for("draft")
        before = terminal.settled()
        print(terminal.show("alternate screen: #{alternate_on}"))
        assert CLOSING_WORDS not in terminal.open_panel()
        terminal.close_panel("Escape")
        terminal.wait_until(lambda screen: screen == before)
        terminal.press("ed")
        terminal.wait_for("drafted")
