"""Who may write a file whose content is checked, and by which calls. test_git.py has what the content may be."""

from harness import Refused

HARMLESS = "[user]\n\tname = a\n"


def test_a_configuration_is_replaced_only_by_a_rename_from_its_own_folder(box):
    for name in ("a.git/config", "a.git/new", "a.git/newer", "far"):
        box.put(name, HARMLESS)
    box.refuses(Refused("exchange a.git/new a.git/config", rule="builtin:git"),
                Refused("rename far a.git/config", rule="builtin:git"))
    box.allows("rename a.git/newer a.git/config")


def test_where_the_back_ends_differ(box):
    for name in ("a.git/new", "notes.git"):
        box.put(name, HARMLESS)
    box.expect([("hold notes.git rdwr", box.differs("EACCES", "ok")),
                ("link a.git/new second", "ok"), ("unlink second", "ok"),
                ("rename a.git/new a.git/config", box.differs("EACCES", "ok"))])


def test_audit_mode_reports_a_bad_pointer_and_leaves_it(box):
    box.prepare("cp /bin/bash git")
    result = box.run("./git", "-c", "echo 'gitdir: store' >.git", options=["--audit"]).succeeded()
    assert "gitdir" in result.events.one(verdict="would_deny", target=box.path(".git")).detail
    assert box.path(".git").read_text() == "gitdir: store\n"


def test_in_audit_mode_a_rename_that_fails_leaves_its_file_writable(box):
    box.mkdir("a.git/config")
    box.put("a.git/new")
    box.expect([("rename a.git/new a.git/config", "EISDIR"), ("write a.git/new", "ok")], options=["--audit"])


def test_why_knows_that_any_program_may_write_a_file_named_like_a_repository(box):
    box.allows("put notes.git")
    assert "vetted" in box.agentguard("why", "write", "notes.git").succeeded().stdout


def test_a_dotenv_that_is_a_pipe_cannot_be_replaced(box):
    box.sh("git init -q && touch empty && git add empty && mkfifo .env", guarded=False).succeeded()
    box.put("new", "")
    assert box.probe("rename new .env").answers == ["EACCES"] and box.path(".env").is_fifo()
