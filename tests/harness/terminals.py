"""A user's terminal: as bytes on a pseudo-terminal, and as a screen in tmux."""

import fcntl
import os
import pty
import select
import shlex
import struct
import termios
import time

from .results import Events

PANEL_KEY = "\x1d"
PROMPT = "ready>"
PANEL_END = "[Esc] return"
# The panel ignores keys for half a second.
SETTLE_SECONDS = 0.8
PATIENCE_SECONDS = 120


class Shell:
    """An interactive bash, with every byte that it is sent and that it prints."""

    def __init__(self, box, env=None, **how):
        self.master, self.slave = pty.openpty()
        os.fchown(self.slave, box.user.id, -1)
        self.resize(24, 80)
        self.shell = box.spawn("setsid", "--ctty", "bash", "--norc", "--noediting", "-i", guarded=False,
                               stdin=self.slave, stdout=self.slave, stderr=self.slave,
                               env={"PS1": PROMPT, "TERM": "xterm", **(env or {})}, **how)
        self.unread = ""
        self.type("", PROMPT)
        self.type("stty -echo\n", PROMPT)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self, seconds):
        ready = select.select([self.master], [], [], seconds)[0]
        self.unread += os.read(self.master, 65536).decode("latin-1") if ready else ""
        return ready

    def type(self, keys, awaited=""):
        """Returns what came before the awaited text."""
        __tracebackhide__ = True
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())
        while awaited not in self.unread:
            assert self.read(PATIENCE_SECONDS), f"no {awaited!r} in {self.unread[-2000:]!r}"
        before, _, self.unread = self.unread.partition(awaited) if awaited else ("", "", self.unread)
        return before

    def rest(self, seconds=SETTLE_SECONDS):
        """All that comes in this time."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.read(left)
        rest, self.unread = self.unread, ""
        return rest

    def open_panel(self, keys=PANEL_KEY):
        return self.type(keys, PANEL_END) + self.rest()

    def modes(self):
        return termios.tcgetattr(self.slave)


class Window:
    """A guarded command in a window of tmux, which itself runs outside."""

    def __init__(self, box, options, *command, size=(120, 50), env=()):
        self.box, self.events_file = box, box.path("~/events.jsonl")
        backend = ["--backend", box.backend] if box.backend else []
        line = shlex.join(["env", *env, "agentguard", "run", "--events", str(self.events_file), *backend,
                           *map(box.expand, options), "--", *command])
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], f"{line}; echo status=$?; cat")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.screen())
        self.events = Events.read(self.events_file, growing=True)
        self.tmux("kill-server")

    def tmux(self, *arguments):
        return self.box.run("tmux", "-L", "window", *arguments, guarded=False).succeeded().stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def show(self, form):
        return self.tmux("display-message", "-p", form).strip()

    def wait_until(self, test):
        __tracebackhide__ = True
        end = time.monotonic() + 5 * PATIENCE_SECONDS
        while not test(screen := self.screen()):
            assert "status=" not in screen and time.monotonic() < end, screen
            time.sleep(0.2)
        return screen

    def wait_for(self, text):
        __tracebackhide__ = True
        return self.wait_until(lambda screen: text in screen)

    def send(self, *keys):
        self.tmux("send-keys", *keys)

    def open_panel(self):
        self.send("C-]")
        self.wait_for(PANEL_END)
        time.sleep(SETTLE_SECONDS)
        return self.screen()

    def close_panel(self, *keys):
        self.send(*keys)
        return self.wait_until(lambda screen: " denied in " not in screen)
