"""Every fix that a summary prints must work. These take it as a user does: pasted into a shell."""

import re
import subprocess

from .results import Answer

TEMP_FOLDERS = ("/tmp/", "/var/tmp/", "/dev/shm/")
# A descriptor or a callback would not outlive the test.
LASTING = {"options", "env", "under", "by_root", "cwd"}


def printed_fixes(result):
    """The text of each, once."""
    found = re.findall(r"^  (?:\w+ .*?  allow: (--.*)|hidden: .*? \((--expose .*)\))$", result.stderr, re.M)
    return list(dict.fromkeys(row or hidden for row, hidden in found))


def as_typed(box, fixes):
    """The words that a shell in the workspace makes of them."""
    return box.prepare("printf '%s\\0' " + " ".join(fixes)).split("\0")[:-1]


def follow_fix(box, *command, options=(), **how):
    """The command must fail, and then succeed with exactly what the summary printed. Gives that text."""
    __tracebackhide__ = True
    first = box.run(*command, options=options, **how)
    fixes = printed_fixes(first)
    assert first.status and fixes, f"status {first.status}\n{first.stderr}"
    second = box.run(*command, options=[*options, *as_typed(box, fixes)], **how)
    assert second.status == 0, f"{first.stderr}\nand with that fix:\n{second.stderr}"
    assert not second.events.alarms.denials, second.stderr
    return " ".join(fixes)


class Rerun:
    """
    One call of `refuses`, with the files as they were before it. It is checked once its test has passed, so that
    what a fix lets through cannot disturb that test.
    """

    enabled = False
    waiting = []
    proved = 0

    def __init__(self, box, rows, how):
        self.box, self.rows, self.how, self.workspace = box, rows, dict(how), box.workspace
        named = {path for row in rows if hasattr(row, "step") for path in row.paths(box)}
        self.roots = sorted({str(box.home), str(box.workspace), *(p for p in named if p.startswith(TEMP_FOLDERS))})
        self.archive = subprocess.run(["tar", "-cP", "--xattrs", "--ignore-failed-read", *self.roots],
                                      capture_output=True).stdout

    @classmethod
    def note(cls, box, rows, how):
        if cls.enabled and set(how) <= LASTING:
            cls.waiting.append(cls(box, rows, how))

    def attempt(self, steps, fixes=(), **more):
        """The last step's answer, from the files as they were. A socket stays, since its server may still run."""
        subprocess.run(["find", *self.roots, "-xdev", "!", "-type", "s", "-delete"], capture_output=True)
        subprocess.run(["tar", "-xP", "--xattrs"], input=self.archive, capture_output=True)
        options = [*self.how.get("options", ()), *(as_typed(self.box, fixes) if fixes else ())]
        how = {**self.how, "options": options, **more}
        result = self.box.run(*how.pop("under", ()), "probe", input=b"".join(map(self.box.encode, steps)), **how)
        return (result.answers[len(steps) - 1:] or [Answer("no answer")])[0], result

    def fault(self, steps):
        answer, refused = self.attempt(steps)
        fixes = printed_fixes(refused)
        if answer == "ok" or not fixes:
            return None
        answer, result = self.attempt(steps, fixes)
        # A move is stopped at its first name, so the second is not known until then.
        if answer != "ok" and self.box.words(steps[-1])[0] in ("rename", "link", "exchange"):
            fixes += printed_fixes(result)
            answer, result = self.attempt(steps, fixes)
        # Whoever moves a file is to copy it after EXDEV.
        if answer in ("ok", "EXDEV"):
            Rerun.proved += 1
        elif self.attempt(steps, guarded=False)[0] == "ok":
            return f"{str(steps[-1])[:200]}: {answer} with {' '.join(fixes)[:400]}\n{result.stderr[:600]}"
        return None

    def faults(self):
        self.box.workspace, before = self.workspace, []
        for row in self.rows:
            if not hasattr(row, "step"):
                before.append(row)
            elif row.event and row.control == "ok":
                yield self.fault([*before, row.step])

    @classmethod
    def check_all(cls):
        __tracebackhide__ = True
        faults = [fault for rerun in cls.waiting for fault in rerun.faults() if fault]
        assert not faults, "a printed fix does not work:\n" + "\n".join(faults)
