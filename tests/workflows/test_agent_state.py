"""What an agent saves inside stays in its workspace's own folder. Only its logins are shared."""

import json

import pytest

from harness import Refused

CLAUDE, CODEX = ["--profile", "claude"], ["--profile", "codex"]

ORDERS = {
    "claude": ["~/.claude/history.jsonl", "~/.claude/tasks/a/1.json", "~/.claude/plans/a.md", "~/.claude/todos/a.json",
               "~/.claude/paste-cache/a.txt", "~/.claude/file-history/a/b", "~/.claude/projects/{dashed}/memory/a.md"],
    "codex": ["~/.codex/state_5.sqlite", "~/.codex/queue_1.sqlite-wal", "~/.codex/sessions/2030/a.jsonl",
              "~/.codex/history.jsonl", "~/.codex/memories/a.md", "~/.codex/models_cache.json"],
    "gemini": ["~/.gemini/trustedFolders.json", "~/.gemini/tmp/{name}/memory/a.md"],
    "opencode": ["~/.local/share/opencode/opencode.db"],
    "pi": [f"~/.pi/agent/{name}" for name in ("settings.json", "trust.json", "models.json", "mcp.json", "AGENTS.md",
                                              "extensions/a.ts", "bin/rg", "sessions/a/b.jsonl")],
    "copilot": ["~/.cache/copilot/pkg/a/index.js", *(f"~/.copilot/{name}" for name in (
        "config.json", "settings.json", "mcp-config.json", "permissions-config.json", "copilot-instructions.md",
        "hooks/a.json", "session-state/a/events.jsonl"))],
    "qwen": [f"~/.qwen/{name}" for name in ("settings.json", "trustedFolders.json", "QWEN.md", "output-language.md",
                                            "memories/MEMORY.md", "extensions/a/b.json", "projects/{dashed}/chats/a",
                                            "extension-store/transactions/a.json", "updates/npm/a/active.json")],
    "aider": ["~/.aider.conf.yml", "~/.aider.model.settings.yml", "~/.aider/oauth-keys.env", "~/.aider/caches/a.json"],
}


@pytest.mark.parametrize("profile", ORDERS)
def test_nothing_that_a_session_outside_obeys_can_be_written(box, profile):
    paths = [box.put(name.format(dashed=str(box.workspace).replace("/", "-"), name=box.workspace.name))
             for name in ORDERS[profile]]
    box.refuses(*(Refused(f"write {path}") for path in paths), options=["--profile", profile])


LOGINS = {"pi": "~/.pi/agent/auth.json", "copilot": "~/.copilot/config.json", "qwen": "~/.qwen/oauth_creds.json",
          "aider": "~/.aider/oauth-keys.env", "gemini": "~/moved/.gemini/oauth_creds.json"}


@pytest.mark.parametrize("profile", LOGINS)
def test_a_login_is_open_to_its_agent_alone(box, profile):
    box.env["GEMINI_CLI_HOME"] = str(box.path("~/moved"))
    for name in LOGINS.values():
        box.put(name, "{}")
    box.refuses(*(f"read {name}" if owner == profile else Refused(f"read {name}") for owner, name in LOGINS.items()),
                options=["--profile", profile, "--read", "~"])


def test_qwen_reads_the_keys_in_its_own_env_file(box):
    keys = box.put("~/.qwen/.env")
    box.refuses(f"read {keys}", Refused(f"write {keys}"), options=["--profile", "qwen"])


def test_pi_renews_its_login_and_cannot_make_a_command_of_it(box):
    def save(login):
        box.sh("cat > $PI_CODING_AGENT_DIR/auth.json", input=json.dumps({"a": login}), options=["--profile", "pi"])
        return json.loads(users.read_text())["a"]

    users = box.put("~/.pi/agent/auth.json", json.dumps({"a": {"type": "oauth", "access": "old"}}))
    renewed = {"type": "oauth", "access": "new"}
    assert save(renewed) == renewed
    assert save({"type": "api_key", "key": "!touch ran"}) == renewed


def test_claude_keeps_its_choices_and_follows_the_user_s(box):
    def own():
        return json.loads(box.sh("cat $CLAUDE_CONFIG_DIR/.claude.json", options=CLAUDE).clean().stdout)

    first = {"numStartups": 1, "mcpServers": {"old": {}}, "projects": {"/a": {"lastCost": 1}}}
    users = box.put("~/.claude.json", json.dumps(first))
    assert own() == first
    trust = {"hasTrustDialogAccepted": True}
    inside = {**first, "projects": {**first["projects"], "/b": trust}}
    box.sh("cat > $CLAUDE_CONFIG_DIR/.claude.json", input=json.dumps(inside), options=CLAUDE).clean()
    assert own() == inside and json.loads(users.read_text()) == first
    users.write_text(json.dumps({"numStartups": 2, "mcpServers": {}, "projects": {"/a": {"lastCost": 2}}}))
    assert own() == {"numStartups": 2, "mcpServers": {}, "projects": {"/a": {"lastCost": 2}, "/b": trust}}


def test_claude_keeps_what_it_learnt_inside(box):
    name = f"projects/{str(box.workspace).replace('/', '-')}/memory/MEMORY.md"
    users = box.put(f"~/.claude/{name}", "kept\ndropped\n")
    box.sh(f"echo inside >> $CLAUDE_CODE_REMOTE_MEMORY_DIR/{name}", options=CLAUDE).clean()
    users.write_text("kept\noutside")
    assert box.sh(f"cat $CLAUDE_CODE_REMOTE_MEMORY_DIR/{name}", options=CLAUDE).stdout == "kept\noutside\ninside\n"


def test_codex_keeps_its_approvals_until_the_user_s_change(box):
    def own():
        return box.sh("cd $CODEX_HOME/rules; grep -r . || true", options=CODEX).clean().stdout

    rules = box.put("~/.codex/rules/default.rules", "first\n")
    box.sh("echo inside >> $CODEX_HOME/rules/default.rules", options=CODEX).clean()
    assert own() == "default.rules:first\ndefault.rules:inside\n" and rules.read_text() == "first\n"
    rules.write_text("second\n")
    assert own() == "default.rules:second\n"
    rules.unlink()
    assert own() == ""


def test_the_folder_follows_the_agent_s_home_and_is_one_workspace_s(box):
    how = {"options": [*CODEX, "--env", "CODEX_HOME"], "env": {"CODEX_HOME": str(box.mkdir("~/elsewhere"))}}
    script = "echo orders > $CODEX_SQLITE_HOME/queue; echo $CODEX_HOME"
    own = box.path(box.sh(script, **how).clean().stdout.strip())
    assert own.parent == box.path("~/elsewhere/sandboxes")
    box.refuses(Refused(f"read {own}/queue", severity="critical"), cwd=box.mkdir("~/other"), **how)


def test_every_session_renews_one_login_under_one_lock(box):
    logins = [box.put(f"~/.codex/{name}", "old\n", 0o600) for name in ("auth.json", ".credentials.json")]
    box.sh("""cd $CODEX_HOME; touch mcp-oauth-locks/a ~/.codex/auth.json.lock
              flock auth.lock tee auth.json .credentials.json <<< new""", options=CODEX).clean()
    assert [login.read_text() for login in logins] == ["new\n"] * 2
    assert box.path("~/.codex/auth.lock").exists() and box.path("~/.codex/mcp-oauth-locks/a").exists()
    box.sh("""cd $CLAUDE_SECURESTORAGE_CONFIG_DIR; mkdir .storage-write.lock .oauth_refresh.lock
              touch .oauth_refresh.lock.owner""", options=CLAUDE).clean()
    assert box.path("~/.claude/.oauth_refresh.lock.owner").exists()


def test_a_first_login_inside_lasts_and_a_logout_outside_arrives(box):
    def own():
        return box.sh("cat $CODEX_HOME/.credentials.json || true", options=CODEX).clean().stdout

    box.sh("echo inside > $CODEX_HOME/.credentials.json", options=CODEX).clean()
    assert own() == "inside\n"
    users = box.put("~/.codex/.credentials.json", "outside\n", 0o600)
    assert own() == "outside\n"
    users.unlink()
    assert own() == ""


def test_a_denied_file_is_not_copied(box):
    box.put("~/.codex/config.toml")
    for denial, copied in (([], True), (["--deny", "~/.codex/config.toml"], False)):
        assert ("config.toml" in box.sh("ls $CODEX_HOME", options=CODEX + denial).succeeded().stdout) == copied


def test_a_planted_link_turns_no_copy_aside(box):
    """The folder is filled outside the walls, with the user's rights."""
    key, folder = box.put("~/.ssh/id_ed25519", '{"key": "secret"}'), box.mkdir("~/private")
    box.put("~/.codex/rules/a")
    settings = box.put("~/.codex/config.toml", "{}")
    box.sh(f"cd $CODEX_HOME; rm -r rules; ln -s {folder} rules; ln -sf {key} config.toml", options=CODEX).succeeded()
    settings.write_text('{"a": 1}')
    assert box.sh("cat $CODEX_HOME/config.toml", options=CODEX).clean().stdout == '{"a": 1}'
    assert key.read_text() == '{"key": "secret"}' and not any(folder.iterdir())


def test_codex_keeps_the_temp_folder_in_which_its_sessions_count_each_other(box):
    script = 'echo "${TMPDIR-none}"; test "$TMP" = "$XDG_RUNTIME_DIR"'
    assert box.sh(script, options=CODEX).clean().stdout == "none\n"
    assert box.sh(script, options=CODEX, env={"TMPDIR": "/var/tmp"}).clean().stdout == "/var/tmp\n"


def test_gemini_trusts_the_note_s_folder_and_keeps_its_other_trust(box):
    box.put("~/.gemini/trustedFolders.json", '{"/a": "TRUST_FOLDER"}')
    trust = """f=$GEMINI_CLI_TRUSTED_FOLDERS_PATH; now=$(cat $f); echo "$now"
               jq '."/b" = "TRUST_FOLDER"' <<<"$now" > $f"""
    first, second = (json.loads(box.sh(trust, options=["--profile", "gemini"]).clean().stdout) for _ in range(2))
    assert sorted(name.rpartition("/")[2] for name in first) == ["a", "note"]
    assert second == {**first, "/b": "TRUST_FOLDER"}


def test_only_qwen_s_first_process_looks_for_the_user_s_env_file_as_a_routine(box):
    box.put("~/.env")
    box.put("look.js", "try { require('fs').readFileSync(process.env.HOME + '/.env') } catch {}\n"
                       "setTimeout(() => {}, 1500)")
    tool = "require('child_process').spawnSync('node', ['look.js'])"
    for words, severity in (["look.js"], "info"), (["-e", tool], "critical"):
        events = box.run("node", *words, options=["--profile", "qwen"]).succeeded().events
        assert events.one(target=box.path("~/.env")).severity == severity
