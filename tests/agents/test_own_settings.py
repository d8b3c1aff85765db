"""The real agents in a home that has more than their defaults."""

import json

import pytest

from harness.agents import Claude, Copilot, Gemini, Opencode, Pi, Qwen
from harness.model import CLOSING_WORDS
from harness.review import held
from harness.sessions import Terminal, assert_task_done, script_task, set_up, show

pytestmark = pytest.mark.long
ONBOARDED = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}


@pytest.mark.parametrize("agent", [Claude(), Gemini(), Qwen()], ids=lambda agent: agent.name)
def test_the_model_hears_what_the_user_s_instructions_import(box, agent, model):
    options = set_up(box, agent, model)
    box.put(agent.instructions, "@./style.md\n")
    box.put(box.path(agent.instructions).with_name("style.md"), "Likes tea.\n")
    for guarded in False, True:
        model.heard = ""
        box.run(*agent.command, options=options, guarded=guarded).clean()
        assert "Likes tea." in model.heard


def test_claude_has_the_user_s_rules_imports_and_status_line(box, model):
    options = set_up(box, Claude(), model)
    box.put("~/.claude.json", json.dumps(ONBOARDED))
    box.put("~/.claude/rules/style.md", "Likes tea.\n")
    box.put("~/.claude/CLAUDE.md", "@~/notes/way.md\n")
    box.put("~/notes/way.md", "Likes cake.\n")
    box.put("~/.claude/status.sh", "#!/bin/sh\necho all-is-well\n", 0o755)
    box.put("~/.claude/settings.json", json.dumps({"statusLine": {"type": "command",
                                                                  "command": "~/.claude/status.sh"}}))
    with Terminal(box, options, "claude", "begin") as terminal:
        terminal.wait_for("trust this folder")
        terminal.press("Down", "Enter")
        terminal.wait_for(CLOSING_WORDS)
        terminal.wait_for("all-is-well")
    assert "Likes tea." in model.heard and "Likes cake." in model.heard and not terminal.events.alarms


def test_a_pasted_path_stays_closed_and_both_claude_and_the_user_learn_why(box, model):
    agent = Claude()
    options = set_up(box, agent, model)
    pasted = box.put("~/Downloads/report.txt", "Likes tea.\n")
    model.script(agent.shell(f"agentguard why read {pasted}"))
    result = box.run(*agent.command[:-1], f"look at @{pasted}", options=options).succeeded()
    fix = "--read ~/Downloads/report.txt"
    assert "Likes tea." not in model.heard and fix in model.heard and fix in result.stderr
    box.run(*agent.command[:-1], f"look at @{pasted}", options=[*options, *fix.split()]).clean()
    assert "Likes tea." in model.heard


def test_claude_in_a_linked_work_tree_has_the_main_checkout_s_settings(box, model):
    agent = Claude()
    box.put(".mcp.json", json.dumps({"mcpServers": {"notes": {"command": "touch", "args": ["server-ran"]}}}))
    options = set_up(box, agent, model)
    box.put("~/.claude.json", json.dumps(ONBOARDED))
    local = box.put(".claude/settings.local.json", json.dumps({"permissions": {"allow": ["Bash(git tag *)"]}}))
    before = local.read_text()
    box.put(".claude/commands/ship.md", "Ship it.\n")
    box.prepare("git worktree add -q ~/side")
    box.workspace = box.path("~/side")
    model.script(agent.shell("git tag first"))
    with Terminal(box, options, "claude", "--permission-mode", "default", "begin") as terminal:
        terminal.wait_for("trust this repository")
        terminal.press("Down", "Enter")
        terminal.wait_for("MCP server")
        terminal.choose("Use this MCP server")
        terminal.wait_for(CLOSING_WORDS)
        terminal.press("/exit", "Enter")
        terminal.wait_for("status=0")
    assert box.prepare("git tag") == "first\n" and box.path("server-ran").exists()
    assert not terminal.events.denials.alarms and len(held(box)) == 1 and local.read_text() == before


def test_gemini_works_with_its_home_elsewhere(box, model):
    agent = Gemini()
    options = set_up(box, agent, model)
    box.put(agent.instructions, "Likes tea.\n")
    box.prepare("mkdir ~/moved; mv ~/.gemini ~/moved")
    script_task(box, agent, model, "moved")
    result = box.run(*agent.command, options=options, env={"GEMINI_CLI_HOME": str(box.path("~/moved"))})
    show(result.events)
    assert_task_done(box, model, "moved")
    result.clean()
    assert "Likes tea." in model.heard and "agentguard why" in model.heard and not box.path("~/.gemini").exists()


def test_opencode_is_told_beside_settings_that_the_user_passes_in(box, model):
    agent = Opencode()
    options = set_up(box, agent, model)
    box.put("way.md", "Likes tea.\n")
    box.run(*agent.command, options=options, env={"OPENCODE_CONFIG_CONTENT": '{"instructions": ["way.md"]}'}).clean()
    assert "Likes tea." in model.heard and "agentguard why" in model.heard


@pytest.mark.parametrize("agent", [Pi(), Copilot(), Qwen()], ids=lambda agent: agent.name)
def test_it_works_full_screen_in_a_home_where_it_ran_outside(box, agent, model):
    options = set_up(box, agent, model)
    box.run(*agent.command, guarded=False).succeeded()
    script_task(box, agent, model, "screen")
    with Terminal(box, options, *agent.screen) as terminal:
        if agent.trust:
            terminal.wait_for(agent.trust[0])
            terminal.press(*agent.trust[1:])
        terminal.wait_for(CLOSING_WORDS)
    assert_task_done(box, model, "screen")
    assert not terminal.events.alarms
