"""What the user's own instructions and settings name is readable, and nothing that a sandbox could name."""

import json

from harness import Refused

CLAUDE = ["--profile", "claude"]


def put_all(box, *names):
    for name in names:
        box.put(name)


def test_imports_are_open_but_no_credential(box):
    box.put("~/.claude/CLAUDE.md", "\ufeff@style.md\r\nSee @~/notes/my\\ way.md#top and @~/.ssh/id_rsa or @~/notes\r\n"
                                   "`@~/code.md` me@~/mail.md\n```\n@~/fenced.md\n```\n@CLAUDE.md")
    box.put("~/notes/my way.md", "@more/deep.md @~/far.md @taxes.csv")
    closed = "~/.ssh/id_rsa", "~/code.md", "~/mail.md", "~/fenced.md", "~/far.md", "~/notes/taxes.csv"
    put_all(box, "~/.claude/style.md", "~/notes/more/deep.md", *closed)
    box.refuses("read ~/.claude/style.md", ["read", "~/notes/my way.md"], "read ~/notes/more/deep.md",
                Refused("write ~/.claude/style.md"), *(Refused(f"read {name}") for name in closed), options=CLAUDE)


def test_scripts_run_and_what_they_are_given_stays_closed(box):
    box.put("~/.claude/status", "#!/bin/sh\necho fine\n", 0o755)
    closed = "~/keys/service.json", "~/keys/tokens.sh", "~/keys/denied.sh", "~/keys/theme.sh"
    put_all(box, "~/my hooks/check.py", *closed)
    hook = '. ~/keys/tokens.sh; python3 "$HOME/my hooks/check.py" --key ~/keys/service.json'
    box.put("~/.claude/settings.json", json.dumps({
        "statusLine": {"command": "~/.claude/status"}, "hooks": {"Stop": [{"hooks": [{"command": hook}]}]},
        "permissions": {"deny": ["Read(~/keys/denied.sh)"]}, "theme": {"command": "~/keys/theme.sh"}}))
    assert box.sh("~/.claude/status", options=CLAUDE).clean().stdout == "fine\n"
    box.refuses(["read", "~/my hooks/check.py"], *(Refused(f"read {name}") for name in closed), options=CLAUDE)


def test_codex_s_notifier_is_open(box):
    box.put("~/.codex/config.toml", f'notify = ["python3", "{box.put("~/scripts/notify.py")}"]\n')
    box.allows("read ~/scripts/notify.py", options=["--profile", "codex"])


def test_instructions_in_a_repository_open_only_that_repository_s_files(box):
    box.repository("~/dotfiles")
    box.put("~/dotfiles/CLAUDE.md", "@style.md @~/diary.md @linked.md @~/.claude/own.md")
    box.symlink("~/dotfiles/CLAUDE.md", "~/.claude/CLAUDE.md")
    box.symlink("~/diary.md", "~/dotfiles/linked.md")
    put_all(box, "~/dotfiles/style.md", "~/diary.md", "~/.claude/own.md")
    box.refuses("read ~/dotfiles/style.md", "read ~/.claude/own.md", Refused("read ~/diary.md"), options=CLAUDE)


def test_an_imported_file_that_a_sandbox_may_write_leads_nowhere(box):
    box.put("~/.claude/CLAUDE.md", "@~/notes/a.md @~/notes/b.md")
    put_all(box, "~/notes/a.md", "~/diary.md", "~/letter.md")
    options = [*CLAUDE, "--write", "~/notes"]
    box.sh("echo @~/diary.md > ~/notes/a.md; ln -s ~/letter.md ~/notes/b.md", options=options).succeeded()
    box.refuses(Refused("read ~/diary.md"), Refused("read ~/letter.md"), options=options)


def test_a_denied_file_of_instructions_is_not_copied_into_the_note(box):
    box.put("~/.codex/AGENTS.md", "Likes tea.\n")
    box.put("~/.codex/AGENTS.override.md", "\n")
    for options, copied in ([], True), (["--deny", "~/.codex/AGENTS.md"], False):
        note = box.sh("cat $CODEX_HOME/AGENTS.override.md", options=["--profile", "codex", *options]).clean().stdout
        assert "agentguard why" in note and ("Likes tea." in note) == copied
