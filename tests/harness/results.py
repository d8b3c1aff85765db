"""What a command, a step of the probe and a sandbox's event file leave behind."""

import json
from dataclasses import dataclass
from pathlib import Path


class Answer(str):
    """The probe's answer to one step: "ok" or an errno's name. `text` is what the verb said."""

    def __new__(cls, line):
        status, _, text = line.rstrip("\n").partition("\t")
        answer = super().__new__(cls, status)
        answer.text = text
        return answer


class Event(dict):
    """An event, whose fields are also attributes. One that is absent is None."""

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name)

    def __repr__(self):
        names = ("severity", "verdict", "kind", "op", "target", "rule", "exe", "detail")
        return "<" + " ".join(str(self[name])[-200:] for name in names if name in self) + ">"


class Events(list):
    @classmethod
    def read(cls, path, growing=False):
        """In a file that is still `growing`, the last line may be half written."""
        text = Path(path).read_bytes() if Path(path).exists() else b""
        lines = (text[:text.rfind(b"\n") + 1] if growing else text).splitlines()
        return cls(Event(json.loads(line)) for line in lines)

    def where(self, **fields):
        """Those with these values. A path counts as its text."""
        wanted = {name: str(value) if isinstance(value, Path) else value for name, value in fields.items()}
        return Events(event for event in self if wanted.items() <= event.items())

    def one(self, **fields):
        """The first with these values, of which there must be one."""
        __tracebackhide__ = True
        found = self.where(**fields)
        assert found, f"no event has {fields}; there are:\n{self}"
        return found[0]

    @property
    def denials(self):
        return self.where(verdict="deny")

    @property
    def alarms(self):
        """Everything above info."""
        return Events(event for event in self if event.severity != "info")

    @property
    def total(self):
        return sum(event.get("count", 1) for event in self)

    def __str__(self):
        return "\n".join(map(repr, self))


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    events: Events

    @property
    def answers(self):
        return [Answer(line) for line in self.stdout.split("\n")[:-1]]

    def succeeded(self):
        __tracebackhide__ = True
        assert self.status == 0, f"status {self.status}\n{self.stdout}{self.stderr}{self.events.denials}"
        return self

    def clean(self):
        """Ordinary work: it succeeded, and raised no alarm."""
        __tracebackhide__ = True
        self.succeeded()
        assert not self.events.alarms, f"false alarms:\n{self.events.alarms}"
        return self
