"""An agent saves its token and its settings as the real one does, and cannot slip a program into them."""

import json

import pytest

from harness import Refused
from harness.review import holds_back

SAVES = [
    ("claude", "~/.claude.json", "~/.claude.json.tmp.1.a",
     '{"numStartups": 2}', '{"mcpServers": {"a": 1}}', "mcpServers"),
    ("claude", "~/.claude/settings.json", "~/.claude/settings.json.tmp.1.a",
     '{"model": "a"}', '{"env": {"A": "1"}}', "env"),
    ("codex", "~/.codex/config.toml", "~/.codex/.tmpA1b2C3", 'model = "a"', 'notify = ["a"]', "notify"),
    ("gemini", "~/.gemini/settings.json", "~/.gemini/.settings.json.1.tmp", '{"ui": {"theme": "a"}}',
     '{"hooks": {"a": 1}}', "hooks"),
    ("qwen", "~/.qwen/oauth_creds.json", "~/.qwen/oauth_creds.json.a1.tmp", '{"access_token": "a"}',
     '{"resource_url": "a.test"}', "resource_url"),
    ("qwen", "~/.qwen/extension-store/state.json", "~/.qwen/extension-store/state.json.a1.tmp", '{"extensions": {}}',
     '{"extensions": {"a": 1}}', "extensions"),
]


@pytest.mark.parametrize("profile, name, sibling, harmless, harmful, key", SAVES, ids=[save[1] for save in SAVES])
def test_only_a_harmless_save_lands(box, profile, name, sibling, harmless, harmful, key):
    result = box.expect([
        (["put", sibling, harmless], "ok"), (["rename", sibling, name], "ok"),
        (["put", sibling, harmful], "ok"), (["rename", sibling, name], "EACCES"),
        (["put", name, harmful], "EACCES"), (["unlink", name], "EACCES"), (["read", name], "ok"),
    ], options=["--profile", profile])
    assert box.path(name).read_text() == harmless
    assert key in result.events.one(op="rename", target=box.path(name), verdict="deny", severity="critical").detail


def test_a_token_is_refreshed_again_and_again(box):
    token = box.put("~/.claude/.credentials.json", "{}", 0o600)
    steps = []
    for number in range(3):
        sibling = f"{token}.tmp.1.{number}"
        steps += ["mkdir ~/.claude.lock", "mkdir ~/.claude.json.lock", ["put", sibling, json.dumps(number)],
                  ["chmod", sibling], ["rename", sibling, token], ["read", token], "rmdir ~/.claude.json.lock",
                  "rmdir ~/.claude.lock"]
    box.allows(*steps, options=["--profile", "claude"])
    assert token.read_text() == "2"
    box.expect({f"read {token}": "EACCES"}, options=["--profile", "codex"])


def test_another_session_s_snapshot_and_another_project_s_transcript_stay_closed(box):
    box.put("~/.claude/shell-snapshots/outside.sh")
    box.put("~/.claude/projects/-other/a.jsonl")
    own = "~/.claude/projects/" + str(box.workspace).replace("/", "-")
    box.expect({"write ~/.claude/shell-snapshots/outside.sh": "EACCES",
                "create ~/.claude/shell-snapshots/own.sh": "ok",
                "read ~/.claude/projects/-other/a.jsonl": "EACCES",
                f"mkdir {own}": "ok", f"create {own}/a.jsonl": "ok"},
               options=["--profile", "claude"])


def test_a_save_that_is_still_open_lands_and_cannot_be_changed_afterwards(box):
    sibling, name = "~/.codex/.tmpA1b2C3", "~/.codex/config.toml"
    script = f"exec 3> {sibling}; echo 'model = 1' >&3; mv {sibling} {name}; echo 'notify = 1' >&3"
    box.sh(script, options=["--profile", "codex"]).clean()
    assert box.path(name).read_text() == "model = 1\n"
    assert box.sh(script.replace("model", "notify"), options=["--profile", "codex"]).status == 1
    assert box.path(name).read_text() == "model = 1\n"


def test_a_linked_settings_file_cannot_be_replaced(box):
    box.put("~/.claude/CLAUDE.md")
    link = box.path("~/.claude/settings.json")
    box.symlink(box.put("~/dotfiles/claude.json", '{"permissions": {"deny": ["Bash"]}}'), link)
    box.expect([(["put", f"{link}.tmp.1", "{}"], "ok"), (["rename", f"{link}.tmp.1", link], "EACCES")],
               options=["--profile", "claude"])
    assert link.is_symlink()


def test_no_write_grant_opens_another_agent_s_settings(box):
    names = ["~/.codex/config.toml", "~/.gemini/settings.json", "~/.config/opencode/plugin/a.js"]
    for name in names:
        box.put(name)
    grants = [word for name in ("~/.codex", "~/.gemini", "~/.config") for word in ("--write", name)]
    holds_back(box, *names[:2], options=grants)
    box.refuses("put ~/.config/other", Refused(f"write {names[2]}", severity="critical"), options=grants)


def test_opencode_renews_its_logins_and_adds_none(box):
    logins = box.put("~/.local/share/opencode/auth.json", '{"a": {"type": "oauth", "refresh": "old"}}', 0o600)
    database = box.put("~/.local/share/opencode/opencode.db")
    options = ["--profile", "opencode"]
    renewed = '{"a": {"type": "oauth", "refresh": "new"}}'
    box.allows(["put", logins, renewed], f"read {logins}", options=options)
    assert logins.read_text() == renewed
    result = box.probe(["put", logins, '{"https://a.test": {"type": "wellknown"}}'], options=options)
    assert logins.read_text() == renewed
    assert "type" in result.events.one(target=logins, verdict="deny", severity="critical").detail
    box.refuses(Refused(f"write {database}"), options=options)


def test_gemini_s_checkpoints_gain_no_program(box):
    history = f"~/.gemini/history/{box.workspace.name}"
    settings, harmless = box.mkdir(history) / ".gitconfig", "[user]\nname = a\n[commit]\ngpgsign = false\n"
    box.allows(["put", settings, harmless], options=["--profile", "gemini"])
    result = box.probe(["put", settings, "[core]\nfsmonitor = evil\n"], options=["--profile", "gemini"])
    assert settings.read_text() == harmless
    assert "core.fsmonitor" in result.events.one(target=settings, verdict="deny").detail
    box.mkdir(f"{history}/.git/hooks")
    box.refuses(Refused(f"create {history}/.git/hooks/pre-commit"), options=["--profile", "gemini"])


def test_what_codex_s_sessions_share_in_tmp_leads_nowhere(box):
    counts = f"/tmp/codex-bwrap-synthetic-mount-targets-{box.user.id}"
    box.mkdir(f"{counts}/a")
    box.mkdir("/tmp/.agents")
    box.put("/tmp/.aws/credentials")
    try:
        box.refuses(f"put {counts}/a/1", Refused(f"symlink ~/.bashrc {counts}/a/2", target=f"{counts}/a/2"),
                    Refused("read /tmp/.aws/credentials"), Refused("put /tmp/.agents/planted"),
                    options=["--profile", "codex"])
    finally:
        box.prepare(f"rm -r {counts} /tmp/.agents /tmp/.aws")
