"""A clean run prints one line, and what the summary of any other advises works. harness/fixes.py has the rest."""

import json
import socket

import pytest

from harness import Refused, fixes
from harness.fixes import as_typed, follow_fix, printed_fixes

LOGIN = {"OLDPWD": "/", "_": "/usr/bin/agentguard", "SSH_TTY": "/dev/pts/0", "XDG_SESSION_ID": "3",
         "CLOUD_TOKEN": "dummy", "DATABASE_URL": "dummy"}
# As Claude Code's Write and the write-file-atomic package do it.
SAVE = """import os, sys, time
temp = sys.argv[1] % {"pid": os.getpid(), "time": time.time_ns() // 1000000, "hex": os.urandom(6).hex()}
open(temp, "x").write("new")
os.rename(temp, sys.argv[2])"""


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow_in_guest)


def script(box, text):
    """A command whose words say nothing of what it does."""
    return ["bash", "-e", box.put("job.sh", text)]


def test_a_clean_run_prints_one_line(box):
    box.put(".husky/pre-commit", "true\n")
    box.repository(script="git config core.hooksPath .husky/_")
    for name in (".bashrc", ".profile", ".npmrc", ".netrc"):
        box.put(f"~/{name}", "\n")
    outside = box.run("bash", "-lc", "cd /; cd - >/dev/null; agentguard run --name box -- true", env=LOGIN,
                      guarded=False).succeeded()
    assert outside.stderr == f"agentguard: box ({box.backend}): no alarms\n"
    busy = box.run("bash", "-lc", "echo >>README", env=LOGIN).clean()
    assert busy.stderr.endswith("no alarms; 1 file changed (agentguard diff, agentguard undo)\n")
    assert busy.stderr.splitlines()[-1].startswith("agentguard: ")


def test_dropped_variables_are_named_when_they_may_explain_something(box):
    assert box.run("false", env=LOGIN).stderr.endswith("(--env NAME keeps one): CLOUD_TOKEN, DATABASE_URL\n")
    assert box.run("sh", "-c", "echo $DATABASE_URL", env=LOGIN).stderr.endswith("keeps one): DATABASE_URL\n")


@pytest.mark.parametrize("temp, fix", [
    ("~/todo.md.tmp.%(pid)d.%(time)d", "--write ~/todo.md --write ~/'todo.md.tmp*'"),
    slow("~/todo.md.tmp.%(pid)d.%(hex)s", "--write ~/todo.md --write ~/'todo.md.tmp*'"),
    slow("~/todo.md.%(time)d", "--write ~/todo.md --write ~/'todo.md.*'"),
    slow("~/.todo.md.%(hex)s", "--write ~/todo.md --write ~/'.todo.md.*'"),
    slow("~/todo.md.lock", "--write ~/todo.md --write ~/todo.md.lock"),
    slow("~/todo.md~", "--write ~/todo.md --write ~/'todo.md~'")])
def test_a_save_through_a_sibling(box, temp, fix):
    saved = box.put("~/todo.md")
    box.put("save.py", SAVE)
    assert follow_fix(box, *script(box, f"python3 save.py '{box.path(temp)}' {saved}")) == fix
    assert saved.read_text() == "new"


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("line, fix", [
    ("sed -i s/content/new/ ~/notes/a", "--write ~/'notes/sed??????' --write ~/notes/a"),
    ("sed -i s/content/new/ ~/.toolrc", "--write ~/'sed??????' --write ~/.toolrc"),
    ("t=$(mktemp -p ~); echo >$t; mv $t ~/.toolrc", "--write ~/.toolrc --write ~/'tmp.*'"),
    ("t=$(mktemp ~/notes/a.XXXXXX); echo >$t; mv $t ~/notes/a", "--write ~/notes/a --write ~/'notes/a.*'"),
    ("git config --file ~/notes/new a.b c", "--write ~/notes/new --write ~/notes/new.lock"),
    ("mkdir -p ~/deep/er/still; echo >~/deep/er/still/file", "--write ~/deep"),
    ("echo >~/notes/report-20270104.txt", "--write ~/notes/report-20270104.txt"),
    ("echo >>/tmp/leftover.log", "--write /tmp/leftover.log"),
    ("echo >>link", "--write ~/notes/a"),
    ("ln -s a ~/notes/b", "--write ~/notes"),
    ("python3 -c \"import sqlite3; sqlite3.connect('$HOME/notes/x.db').execute('create table t(a)')\"",
     "--write ~/'notes/x.db{,-journal,-wal,-shm}'"),
    ("~/bin/tool", "--read ~/bin/tool"),
    ("~/bin/script", "--read ~/bin/script --read ~/bin/shell"),
    ("cat ~/.aws/config", "--expose ~/.aws/config"),
    ("echo >>~/.bashrc", None),
    ("echo >>~/.aws/config", "--expose ~/.aws/config --write ~/.aws/config")])
def test_everyday_commands(box, line, fix):
    for name in ("~/notes/a", "~/.toolrc", "~/.aws/config", "~/.bashrc", "/tmp/leftover.log"):
        box.path(name).unlink(missing_ok=True)
        box.put(name)
    box.symlink("~/notes/a", "link")
    box.program("~/bin/tool", "/usr/bin/true")
    box.put("~/bin/script", f"#!{box.program('~/bin/shell', '/usr/bin/dash')}\n", 0o755)
    printed = follow_fix(box, "bash", "-ec", line)
    assert printed == (fix or printed)


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("line", ["sed -i s/a/b/ ~/notes/a", "perl -pi -e s/c/b/ ~/notes/a; grep -q bontent ~/notes/a",
                                  "t=$(mktemp -p ~/notes); mv $t ~/notes/a"])
def test_a_temp_name_that_says_nothing_takes_its_folder(box, line):
    box.put("~/notes/a")
    assert follow_fix(box, *script(box, line), options=["--read", "~/notes"]) == "--write ~/notes"


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("name", ["a b", "it's", "**", "{a,b}", "$HOME", "a\\b", "[a]", "-x", "a\nb", "é\x1b[2J",
                                  "\udcff", "a  allow: --read ~", "!!", "a,b", "end ", "#x"])
def test_odd_names(box, name):
    box.put("~/notes/a")
    fix = follow_fix(box, "cat", box.put(f"~/notes/{name}"))
    assert box.run("cat", box.path("~/notes/a"), options=as_typed(box, [fix])).status


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("line, options, reason", [
    ("ls ~", [], "would open your whole home"),
    ("ln -s a ~/b", [], "make it outside"),
    ("echo >~/.netrc.tmp.1234", [], "/.netrc, which is a secret"),
    ("cat ~/.netrc", ["--deny", "~/.netrc"], "remove or narrow the rule --deny"),
    ("echo >.agentguard.yaml", [], "no policy allows this")])
def test_where_no_flag_would_do_none_is_printed(box, line, options, reason):
    box.put("~/.netrc")
    result = box.run(*script(box, line), options=options)
    assert result.status and reason in result.stderr and not printed_fixes(result), result.stderr


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("remote, verb, fix", [
    ("~/remote.git", "fetch", "--read ~/remote.git"), ("~/remote.git", "push", "--write ~/remote.git"),
    ("~/tree", "fetch", "--read ~/tree/.git"), ("~/tree", "push", "--write ~/tree/.git")])
def test_a_remote_on_this_machine(box, remote, verb, fix):
    box.repository(script=f"git clone -q --bare . ~/remote.git; git clone -q . ~/tree; git remote add origin {remote}; "
                          "git commit -q --allow-empty -m more")
    assert follow_fix(box, "git", verb, "origin", "main:other") == fix


@pytest.mark.parametrize("line, fix", [
    ("curl -sf https://ok.test:8443/", "--host ok.test:8443"), slow("curl -sf http://ok.test/8443", "--host ok.test"),
    slow("echo >/dev/tcp/ok.test/7", "--host ok.test:7"), slow("curl -sf $URL", "--host ok.test:8443"),
    slow("curl -sf http://198.51.100.20/", "--host 198.51.100.20:80")])
def test_a_name_comes_with_its_port(box, lab, line, fix):
    env = {**lab.trusted_by(box), **({"URL": "https://ok.test:8443/"} if "$URL" in line else {})}
    assert follow_fix(box, "bash", "-ec", line, env=env, options=["--env", "URL"]) == fix


@pytest.mark.slow_in_guest
def test_ssh_gets_its_own_port(box, lab):
    assert lab.ssh_key
    assert follow_fix(box, "bash", "-ec", "ssh-keyscan -t ed25519 ok.test | grep -q ssh-") == "--host ok.test:22"
    assert printed_fixes(box.run("ssh", "-p", "2222", "ok.test")) == ["--host ok.test:2222"]
    box.repository(script="git remote add origin ssh://git@ok.test:2200/shop")
    assert printed_fixes(box.run("git", "fetch")) == ["--host ok.test:2200"]


@pytest.mark.slow_in_guest
def test_a_socket(box):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(box.path("~/service.sock")))
        server.listen()
        box.own(box.path("~/service.sock"))
        client = "import os, socket; socket.socket(socket.AF_UNIX).connect(os.path.expanduser('~/service.sock'))"
        assert follow_fix(box, "python3", "-c", client) == "--socket ~/service.sock"


def test_a_routine_denial_is_shown_once_the_command_has_failed(box):
    box.put("~/.profile", "greet() { echo hello; }\n")
    result = box.run("bash", "-lc", "greet")
    assert "routine denial" in result.stderr and "no alarms" not in result.stderr
    assert follow_fix(box, "bash", "-lc", "greet") == "--read ~/.profile"


def why(box, *question):
    return json.loads(box.agentguard("why", "--json", *question).stdout)["fix"]


@pytest.mark.parametrize("host, profile", [
    ("registry.npmjs.org", "node"), slow("files.pythonhosted.org", "python"), slow("index.crates.io", "rust"),
    slow("raw.githubusercontent.com", "github"), slow("rubygems.org", "ruby")])
def test_a_missing_profile_is_named_for_its_hosts(box, lab, host, profile):
    assert printed_fixes(box.run("getent", "hosts", host)) == [f"--profile {profile}"]
    assert why(box, "connect", host) == f"--profile {profile}"
    assert not box.run("getent", "hosts", host, options=["--profile", profile]).events.alarms


@pytest.mark.slow_in_guest
def test_a_profile_that_would_not_help_is_not_named(box):
    assert why(box, "connect", "registry.npmjs.org:8443") == "--host registry.npmjs.org:8443"
    assert why(box, "--profile", "reader", "connect", "registry.npmjs.org") == "--host registry.npmjs.org:443"
    assert why(box, "write", "~/new/folder/file") == "--write ~/new"


@pytest.mark.slow_in_guest
def test_a_missing_profile_is_named_for_its_programs(box):
    tool = box.program("node_modules/.bin/tool", "/usr/bin/true")
    strict = box.policy("exec: {unexpected: deny}")
    assert follow_fix(box, "env", tool, options=strict) == "--profile node"
    assert why(box, *strict, "exec", tool) == "--profile node"


@pytest.mark.slow_in_guest
def test_a_profile_with_credentials_is_named_only_for_its_own_program(box, lab):
    login, config = box.put("~/.claude/.credentials.json"), box.put("~/.ssh/config", "\n")
    box.program("ssh", "/usr/bin/cat")
    box.program("tools/claude", "/usr/bin/cat")
    theft = box.run(*script(box, f"cat {login} {config} || ./ssh {config} || tools/claude {login} || "
                                 "getent hosts api.anthropic.com"))
    assert len(printed_fixes(theft)) == 3 and "--profile" not in theft.stderr, theft.stderr
    assert why(box, "read", login) == "--expose ~/.claude/.credentials.json"

    assert printed_fixes(box.run(*script(box, "ssh -G ok.test"))) == ["--profile git-ssh"]
    box.program("~/.local/bin/claude", "/usr/bin/cat")
    path = {"PATH": f"{box.home}/.local/bin:{box.env['PATH']}"}
    assert follow_fix(box, *script(box, f"claude {login}"), env=path) == "--profile claude"


def test_hidden_files_take_one_line_and_are_no_alarm(box):
    for name in (".env", "app/.env.local"):
        box.put(name, "KEY=dummy\n")
    line = "test -f app/.env.local; cat .env app/.env.local"
    assert box.run("sh", "-c", line).stderr.endswith(
        "no alarms\n  hidden: ./app/.env.local, ./.env (--expose ./app/.env.local --expose ./.env)\n")
    follow_fix(box, "sh", "-c", line)


@pytest.mark.slow_in_guest
@pytest.mark.parametrize("target", ["settings", "app/.env", "~/private/app.env", "~/.ssh/id_ed25519"])
def test_a_hidden_link_s_fix_names_its_target_unless_that_is_a_credential(box, target):
    box.symlink(box.put(target), ".env")
    if ".ssh" in target:
        assert "hidden: ./.env\n" in box.run("cat", ".env").stderr
    else:
        assert target in follow_fix(box, "cat", ".env")


@pytest.mark.slow_in_guest
def test_the_hook_s_fix_covers_claude_s_temporary_file(box):
    call = {"tool_name": "Write", "tool_input": {"file_path": str(box.path("~/new.md"))}}
    answer = box.run("agentguard", "why", "--hook", input=json.dumps(call)).succeeded()
    assert "--write ~/new.md --write ~/'new.md.tmp.*'" in answer.stdout


@pytest.mark.slow_in_guest
def test_a_wildcard_takes_in_nothing_that_is_there(box):
    private = box.put("~/tmp/private")
    fix = follow_fix(box, "python3", "-c", f"import tempfile; tempfile.mkstemp(dir='{box.home}')")
    assert fix == "--write ~/'tmp????????'"
    box.refuses(Refused(f"read {private}"), options=as_typed(box, [fix]))


@pytest.mark.slow_in_guest
def test_the_rerun_of_refusals_tells_a_good_fix_from_a_bad_one(box, monkeypatch):
    """With --fixes, this is done for each refusal of each test."""
    box.put("~/notes/a")
    box.repository()
    steps = ["read ~/notes/a", "unlink ~/notes/a", "mkdir ~/new", "create .git/hooks/pre-commit", "chmod ~/.gitconfig"]
    rerun, proved = fixes.Rerun(box, [Refused(step) for step in steps], {}), fixes.Rerun.proved
    assert not any(rerun.faults()) and fixes.Rerun.proved == proved + len(steps)
    monkeypatch.setattr(fixes, "printed_fixes", lambda result: ["--read ~/other"])
    assert all(rerun.faults())


@pytest.mark.slow_in_guest
def test_a_registry_that_the_user_s_settings_name_gets_the_toolchain_s_profile(box, lab):
    box.put("~/.npmrc", "registry=https://ok.test:8443/\n")
    certificate = lab.trusted_by(box)["NODE_EXTRA_CA_CERTS"]
    assert follow_fix(box, "npm", "ping", "--fetch-retries=0", "--cafile", certificate) == "--profile node"
