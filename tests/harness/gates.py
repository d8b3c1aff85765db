"""A sandbox whose calls are held, and the person outside who answers."""

import json
import os
import subprocess
import time

from .results import Events, Result


class Gated:
    """A bash script that runs in a named sandbox while the test answers for it."""

    def __init__(self, box, script, options=(), name="gated", **how):
        self.box, self.name, self.seen = box, name, set()
        self.process = box.spawn("bash", "-c", script, options=["--name", name, *options],
                                 **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **how})

    def events(self):
        return Events.read(self.process.events_file, growing=True)

    def question(self):
        """Waits for the next ask event."""
        __tracebackhide__ = True
        while True:
            ended = self.process.poll() is not None
            for event in self.events().where(verdict="ask"):
                if event.request not in self.seen:
                    self.seen.add(event.request)
                    return event
            assert not ended, f"nothing was asked: {self.finish()}"
            time.sleep(0.1)

    def listed(self):
        return [json.loads(line) for line in self.box.agentguard("approve", "--json").stdout.splitlines()]

    def answer(self, command, *options):
        """Waits for the next question, and answers it. Returns its event."""
        __tracebackhide__ = True
        event = self.question()
        self.box.agentguard(command, self.name, event.request, *options).succeeded()
        return event

    def finish(self):
        stdout, stderr = (os.fsdecode(stream or b"") for stream in self.process.communicate())
        return Result(self.process.returncode, stdout, stderr, self.events())
