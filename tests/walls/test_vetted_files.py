"""Who may write a file whose content is checked, and by which calls. test_git.py has what the content may be."""

from harness import Refused

HARMLESS = "[user]\n\tname = a\n"


def test_a_configuration_is_replaced_only_by_a_rename_from_its_own_folder(box):
    for name in ("a.git/config", "a.git/new", "a.git/newer", "far"):
        box.put(name, HARMLESS)
    box.refuses(Refused("exchange a.git/new a.git/config", rule="builtin:git"),
                Refused("rename far a.git/config", rule="builtin:git"))
    box.allows("rename a.git/newer a.git/config")


def test_only_git_makes_an_env_file_but_any_program_replaces_a_tracked_one(box):
    box.put(".env.test", "A=public\n")
    box.repository()
    box.program("uv")
    box.program("git")
    for name in ("1", "2", "3"):
        box.put(name)
    assert box.run("./uv", "put", ".env.uv").answers == ["EACCES"]
    assert box.run("./git", "rename", "1", ".env.git-made").answers == ["ok"]
    box.allows("rename 2 .env.test")
    box.refuses(Refused("rename 3 .env.new"))


def test_where_the_back_ends_differ(box):
    box.put(".env.test", "A=public\n")
    box.repository()
    for name in ("a.git/new", "notes.git"):
        box.put(name, HARMLESS)
    box.expect([("hold notes.git rdwr", box.differs("EACCES", "ok")),
                ("link a.git/new second", "ok"), ("unlink second", "ok"),
                ("rename a.git/new a.git/config", box.differs("EACCES", "ok")),
                ("write .env.test", "ok"), ("read .env.test", box.differs("ok", "EACCES"))])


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
