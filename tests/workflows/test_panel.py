"""The panel: what it shows, what each key does, and that only a person's key does it."""

import json
import shlex
import time

import pytest

from harness.machine import until
from harness.model import Model
from harness.terminals import PANEL_END, PANEL_KEY, PROMPT, Shell, Window

ASK = "exec: {ask: [git push]}"
# It stands in for an agent: each line is a command.
AGENT = """echo listening; while read -r line; do eval "$line"; echo "result $?."; done"""
LEFT = "\033[?1049l"


class Session(Shell):
    def __init__(self, box, *options, env=None):
        super().__init__(box, env)
        box.put("agent.sh", AGENT)
        self.type(f"agentguard run --name inner {' '.join(map(str, options))} -- bash agent.sh\n", "listening")

    def does(self, line):
        self.output = self.type(f"{line}\n", "result ")
        return int(self.type("", "."))

    def listed(self, *texts):
        """Opens the panel, once the events have come that it is to show."""
        while True:
            panel = self.open_panel()
            if all(text in panel for text in texts):
                return panel
            self.type("\033", LEFT)

    def finish(self):
        return self.type("exit\n", PROMPT)


@pytest.fixture
def repo(box):
    box.repository(script="git init -q --bare remote.git; git remote add origin $PWD/remote.git")
    return box


def grants(box):
    return box.agentguard("ps").succeeded().stdout.partition("allowed")[2].split()


def saved(box):
    return list(box.path("~/.config/agentguard/workspaces").glob("*"))


def test_a_denial_is_allowed_for_the_run(box):
    box.put("~/notes.txt", "private\n")
    box.put("~/other.txt")
    session = Session(box)
    assert session.does("echo new >made.txt; cat ~/other.txt; cat ~/notes.txt") == 1
    panel = session.listed("notes.txt")
    assert panel.index("> denied cat: read ~/notes.txt (not granted)") < panel.index("denied cat: read ~/other.txt")
    assert "--read ~/notes.txt" in panel and "1 file changed: ./made.txt" in panel
    session.type("a", LEFT)
    assert session.does("cat ~/notes.txt") == 0 and "private" in session.output
    assert session.does("cat ~/other.txt") == 1
    assert "notes.txt" not in session.open_panel()
    session.type("n", LEFT)
    assert "Nothing is held or denied" in session.open_panel()
    session.type("\033", LEFT)
    assert grants(box) == ["--read", str(box.path("~/notes.txt"))]
    session.finish()
    assert not saved(box) and box.run("cat", box.path("~/notes.txt")).status == 1


@pytest.mark.slow_in_guest
def test_always_is_saved_for_this_workspace_alone(box):
    notes = box.put("~/my \"notes\" {1}$HOME#é.txt")
    with Model() as server:
        host = f"localhost:{server.server_port}"
        session = Session(box)
        lines = {f"cat {shlex.quote(str(notes))}": "notes",
                 f"(: </dev/tcp/127.0.0.1/{server.server_port})": "not a listed host"}
        for line, shown in lines.items():
            assert session.does(line) != 0
            session.listed(shown)
            session.type("A", LEFT)
            assert session.does(line) == 0
        session.finish()
        box.sh("\n".join(lines)).clean()
        assert box.run("cat", notes, cwd=box.mkdir("~/elsewhere")).status == 1
    file, = saved(box)
    assert f'network:\n  allow:\n    - "{host}"\n' in file.read_text() and str(box.workspace) in file.read_text()
    assert any(host in line and str(file) in line for line in box.agentguard("check").stdout.splitlines())
    before = file.read_text()
    assert box.sh(f"echo >>{file}", options=["--write", "~/.config"]).status == 1 and file.read_text() == before


@pytest.mark.parametrize("key", "aAn")
def test_a_held_call_announces_itself_and_is_answered(repo, key):
    push, policy = "git push -q origin main", repo.policy(ASK)
    session = Session(repo, *policy)
    session.does(r"printf '\033]2;mine\a'")
    announced = session.type(f"{push}\n", "(or reject)\r\n")
    assert "\033]2;agentguard: inner is waiting (Ctrl-])\a" in announced
    assert "\aagentguard: inner is waiting" in announced
    assert f"\033]9;agentguard: inner is waiting to run {push}" in announced
    assert f"> held   bash: run {push}" in session.open_panel()
    assert not repo.prepare("git -C remote.git for-each-ref")
    after = session.type(key, "result ")
    assert session.type("", ".") == ("126" if key == "n" else "0")
    assert "\033[23;0t\033]2;mine\a" in after + session.rest()
    assert bool(repo.prepare("git -C remote.git for-each-ref")) == (key != "n")
    assert key == "n" or session.does(push) == 0
    session.finish()
    later = repo.sh(push, options=repo.policy(ASK + "\nasks: {wait: 1s}"))
    assert later.status == (0 if key == "A" else 126)
    assert (f"asks.approved=run {push}" in repo.agentguard("check").stdout) == (key == "A")


@pytest.mark.slow_in_guest
def test_a_call_that_was_answered_elsewhere_is_not_answered_again(repo):
    session = Session(repo, *repo.policy(ASK))
    session.type("git push -q origin main; git push -q origin main:other\n", "(or reject)")
    session.open_panel()
    repo.agentguard("reject", "inner").succeeded()
    until(lambda: "main:other" in repo.agentguard("approve").stdout)
    session.type("a", "has no held call")
    assert not repo.prepare("git -C remote.git for-each-ref")
    session.rest()
    session.type("r", "main:other")
    # The new list has its own half second.
    session.type("a")
    session.rest()
    assert not repo.prepare("git -C remote.git for-each-ref")
    session.type("a", "result 0")


@pytest.mark.parametrize("path, line", [("~/.ssh/id_ed25519", "cat {}"), (".git/hooks/pre-commit", "echo >>{}"),
                                        (".env", "cat {}")])
def test_a_credential_or_a_protected_file_takes_a_word(repo, path, line):
    repo.put(path)
    session = Session(repo)
    assert session.does(line.format(path)) == 1
    assert "--expose" in session.listed(path)
    for keys in "\r", "aaa\r":
        session.type("a", "Type expose")
        session.type(keys, "not the word")
        session.rest(0.1)
    session.type("a", "Type expose")
    session.type("\033[200~expose\r\033[201~")
    session.rest()
    assert grants(repo) == []
    session.type("exposx\x7fe\r", LEFT)
    assert session.does(line.format(path)) == 0


@pytest.mark.slow_in_guest
def test_what_no_flag_lifts_cannot_be_allowed(box):
    box.put("~/notes.txt")
    session = Session(box, *box.policy("files: {deny: [~/notes.txt]}"))
    session.does("cat ~/notes.txt")
    assert "remove or narrow the rule" in session.listed("notes.txt")
    session.type("a", "cannot be allowed")
    assert grants(box) == []


@pytest.mark.slow_in_guest
def test_only_a_key_that_is_pressed_in_the_panel_decides(box):
    box.put("~/notes.txt")
    session = Session(box)
    session.does("cat ~/notes.txt")
    session.listed("notes.txt")
    session.type("\033", LEFT)
    session.open_panel(PANEL_KEY + "aA")
    replies = ["\033]11;rgb:aaaa/AAAA/aaaa\a", "\033]la\033\\", "\033P1$ra\033\\", "\033[?97u", "\033[Maaa",
               "\033[<0;97;97M", "\033[200~a\033[201~", "banana", "\033[97;1:3u", "\033a", "\033[0n", "\033_Ga\033\\"]
    for reply in replies:
        session.type(reply)
        assert LEFT not in session.rest(0.15), reply
    session.type("\033]52;c;")
    time.sleep(0.2)
    session.type("a")
    time.sleep(0.2)
    session.type("\a")
    assert LEFT not in session.rest() and grants(box) == []
    session.type("\033[97u", LEFT)
    assert grants(box)


@pytest.mark.slow_in_guest
def test_the_agent_cannot_open_it_and_is_not_seen_while_it_shows(box):
    box.put("~/notes.txt")
    box.put("~/later.txt")
    session = Session(box)
    session.does("cat ~/notes.txt")
    session.does(r"printf '\035a\033[93;5u'")
    session.type("head -n 1 | od -c\n")
    assert "035" in session.type(f"\033[200~{PANEL_KEY}\033[201~\033]l{PANEL_KEY}\033\\\033[93;5:3u\n", "result 0.")
    assert PANEL_END not in session.output + session.rest()

    session.type("until [ -e go ]; do sleep 0.1; done; cat ~/later.txt; echo spoof; touch went\n")
    session.listed("notes.txt")
    box.put("go")
    until(box.path("went").exists)
    shown = session.type("", "There is news") + session.rest()
    assert "spoof" not in shown and "later.txt" not in shown
    assert "spoof" in session.type("a", "result ").partition(LEFT)[2]
    assert grants(box) == ["--read", str(box.path("~/notes.txt"))]


@pytest.mark.slow_in_guest
def test_the_key_has_many_spellings_and_passes_when_pressed_twice(box):
    session = Session(box)
    for key in PANEL_KEY, "\033[93;5u", "\033[93;69:1u", "\033[1098::93;5u", "\033[27;5;93~":
        session.type("head -n 1 >typed\n")
        session.type(key, PANEL_END)
        session.type(f"{key}\n", "result 0.")
        assert box.path("typed").read_text() == f"{key}\n"


@pytest.mark.slow_in_guest
def test_the_policy_changes_the_key(box):
    box.put(".agentguard.yaml", "version: 1\nterminal: {key: ctrl-b}\n")
    session = Session(box, *box.policy("terminal: {key: Ctrl+G}"))
    session.type(f"head -n 1 >typed\n{PANEL_KEY}\x02\n", "result 0.")
    assert box.path("typed").read_text() == f"{PANEL_KEY}\x02\n"
    session.type("\x07", PANEL_END)
    for key in "ctrl-c", "ctrl-[", "g", "f12", "ctrl-gg":
        result = box.agentguard("check", *box.policy(f"terminal: {{key: '{key}'}}"))
        assert result.status == 1 and "such as ctrl-g" in result.stderr


@pytest.mark.slow_in_guest
def test_a_sequence_that_the_panel_cuts_goes_on_afterwards(box):
    session = Session(box)
    session.type(r"printf 'x\033]2;half'; read; printf ' more\a'" "\n", "x\033]2;half")
    assert session.open_panel().startswith("\x18\033\\")
    session.type("\033", f"{LEFT}\033]2;half")


@pytest.mark.slow_in_guest
def test_a_dumb_terminal_gets_no_sequence(repo):
    repo.put("~/notes.txt")
    session = Session(repo, *repo.policy(ASK), env={"TERM": "dumb"})
    session.does("cat ~/notes.txt")
    shown = session.type("git push -q origin main\n", "(or reject)") + session.open_panel()
    shown += session.type("j", "--read ~/notes.txt") + session.rest() + session.type("a") + session.rest()
    until(lambda: grants(repo))
    shown += session.open_panel() + session.type("a", "result 0") + session.finish()
    assert "\033" not in shown and "\a" in shown


@pytest.mark.slow_in_guest
def test_it_works_with_no_daemon(no_daemon, box, root_box):
    box.put("~/notes.txt")
    box.put("agent.sh", AGENT)
    shell = Shell(root_box, cwd=box.workspace)
    shell.type(f"agentguard run --user ada --backend {box.backend} -- bash agent.sh\n", "listening")
    shell.type("cat ~/notes.txt; sleep 1\n", "result 0")
    shell.open_panel()
    shell.type("A", LEFT)
    shell.type("cat ~/notes.txt\n", "result 0")
    shell.type("exit\n", PROMPT)
    assert saved(box)[0].stat().st_uid == box.user.id


FULL_SCREEN = r"""
    draw() { printf '\033[H\033[2J\033[32mtop, %s\033[5;3Hmiddle\033[m' "$(stty size)"; }
    stty -icanon -echo; printf '\033[?1049h\033[?1000h\033[?25l'; trap draw WINCH
    cat ~/notes.txt 2>/dev/null; draw
    while :; do sleep 0.1; done
"""
INLINE = r"""
    stty -icanon -echo; seq 100; cat ~/notes.txt 2>/dev/null
    printf '\033[3;9r\033[?1000h\033[5;3H\033[32;8mmiddle\033[?2026h\033(0'; sleep 1000
"""
STATE = "#{alternate_on} #{cursor_x},#{cursor_y} #{cursor_flag} #{mouse_standard_flag} #{wrap_flag} " \
        "#{scroll_region_upper}-#{scroll_region_lower} #{history_size}"


@pytest.mark.parametrize("script", [FULL_SCREEN, INLINE], ids=["full-screen", "inline"])
@pytest.mark.slow_in_guest
def test_the_screen_is_intact_afterwards(box, script):
    box.put("~/notes.txt")
    with Window(box, [], "bash", "-c", script, size=(80, 24)) as window:
        window.wait_for("middle")
        before = window.screen("-e"), window.show(STATE)
        panel = window.open_panel()
        assert "middle" not in panel and "read ~/notes.txt" in panel
        assert panel.startswith("agentguard: 0 held, 1 denied")
        window.close_panel("Escape")
        window.wait_until(lambda _: (window.screen("-e"), window.show(STATE)) == before)


@pytest.mark.parametrize("name", ["xterm", "linux", "dumb"])
@pytest.mark.slow_in_guest
def test_no_mode_of_the_agent_s_hides_it(box, name):
    box.put("~/notes.txt")
    script = r"cat ~/notes.txt; printf '\033[2J\033[Hmine\033[23;24r\033[24H\033[8m\033(0\033P'; sleep 1000"
    with Window(box, [], "bash", "-c", script, size=(80, 24), env=[f"TERM={name}"]) as window:
        window.wait_for("mine")
        assert "Allow  --read ~/notes.txt" in window.open_panel() and "\033[8m" not in window.screen("-e")


@pytest.mark.slow_in_guest
def test_a_narrow_window_shows_all_that_a_key_allows(repo):
    branch = "b" * 90 + "/\u65e5\u672c" * 9 + "/end"
    script = f"git push -q origin main:{branch}; echo pushed=$?; git push -q origin {'main ' * 200}"
    with Window(repo, repo.policy(ASK), "bash", "-c", script, size=(40, 20), env=["NO_COLOR=1"]) as window:
        until(lambda: "is waiting" in window.show("#{pane_title}"))
        panel = window.open_panel()
        assert branch in "".join(panel.split()) and "\033" not in window.screen("-e")
        window.send("a")
        window.wait_for("main main")
        window.open_panel()
        window.send("a")
        window.wait_for("too small")
        window.tmux("resize-window", "-x", 120, "-y", 40)
        window.wait_until(lambda screen: str(repo.workspace) in screen and "too small" not in screen)
        time.sleep(0.1)
        window.send("a")
        window.wait_for("status=")
    assert [event.verdict for event in window.events.where(kind="exec")] == ["ask", "allow"] * 2


@pytest.mark.slow_in_guest
def test_a_name_that_the_agent_chose_stays_text(box):
    box.symlink(box.put("~/a\033[2J\r> denied \u202e\u3164.txt"), "link")
    session = Session(box)
    session.does("cat link 2>/dev/null")
    assert r"read ~/a\x1b[2J\r> denied \u{202e}\u{3164}.txt" in session.listed("denied cat")
    session.type("A", "for this run alone")
    assert not saved(box) and json.loads(box.agentguard("check", "--json").stdout)
