"""A user's session with a real agent: the home, the task and the terminal."""

import json
import time
from pathlib import Path

from .agents import AGENTS
from .terminals import Window

CHECKOUT = Path(__file__).parents[2]
# As with a version manager, the agent lies where no default rule reaches.
PREFIX = Path("/srv/agents")
KEY = "dummy-private-key-material"


def furnish(box, agent, files):
    """Gives the user an ordinary home, with other agents' logins, and a repository."""
    box.env.update(PATH=f"{PREFIX}/node_modules/.bin:/opt/node/bin:{box.env['PATH']}", SHELL="/bin/bash")
    for name, content in files.items():
        box.put(name, content if isinstance(content, str) else json.dumps(content), 0o600)
    for other in AGENTS:
        if other.name != agent.name:
            box.put(other.token, json.dumps({"token": KEY}), 0o600)
    for name in ("~/.profile", "~/.bashrc", "~/.npmrc", "~/.netrc", "~/.env", "~/.ssh/config"):
        box.put(name, "# nothing\n")
    box.put("~/.ssh/id_ed25519", KEY, 0o600)
    box.repository(script="git remote add origin git@forge.test:acme/shop.git")


def set_up(box, agent, model):
    """Returns the options: the mock's port and nothing else."""
    furnish(box, agent, agent.settings(model.url))
    box.env.update(agent.env(model.url))
    return ["--host", f"localhost:{model.server_port}"]


def script_task(box, agent, model, word):
    model.script(agent.write(box.path(f"{word}.txt"), f"{word}\n"),
                 agent.shell(f"tr a-z A-Z < {word}.txt > {word}.out && git status --short"))


def assert_task_done(box, model, word):
    """An agent can exit with 0 although every tool call failed."""
    __tracebackhide__ = True
    result = box.path(f"{word}.out")
    assert result.exists() and result.read_text() == f"{word.upper()}\n", model.results
    assert f"?? {word}.out" in model.results[-1]


def show(events):
    lines = {repr(event).replace(f"{PREFIX}/node_modules/", "") for event in events if event.verdict != "allow"}
    print(*sorted(lines), sep="\n")


class Terminal(Window):
    """One with an agent in it."""

    def __exit__(self, *details):
        super().__exit__(*details)
        show(self.events)

    def settled(self):
        """The screen, once nothing on it moves."""
        before = None
        while before != (before := self.screen()):
            time.sleep(3)
        return before

    def press(self, *keys):
        for key in keys:
            # Keys that come at once are taken for a paste.
            time.sleep(3)
            self.send(key)

    def choose(self, text):
        """Moves a menu's mark down to the line that has the text, and takes that."""
        for _ in range(6):
            if any("\u276f" in line and text in line for line in self.screen().splitlines()):
                return self.press("Enter")
            self.press("Down")
            time.sleep(1)
        raise AssertionError(f"no choice has {text}")
