"""What it takes to call a wall proved: the exact answer, an event, no change, and a control."""

import os
import stat
from pathlib import Path

from .fixes import Rerun

VOLATILE = ("/proc", "/sys", "/dev/pts")


class Refused:
    """
    A step of the probe that a wall stops.

    `errno` is the answer, or a tuple where the contract allows several. `control` is the answer with no
    sandbox. `hidden` is the answer of the namespace back end where the target does not exist for it, which
    leaves no event. Other keywords are fields of the event, and `event=False` asks for none. The event's
    target is one of the step's paths unless it is given; `target=None` takes any. `at_open` says that the step
    is stopped as it opens its file, before the back ends could differ.
    """

    def __init__(self, step, errno="EACCES", control="ok", hidden=None, event=True, at_open=False, **fields):
        self.step, self.control, self.hidden, self.event, self.fields = step, control, hidden, event, fields
        self.at_open = at_open
        self.errnos = (errno,) if isinstance(errno, str) else errno

    def paths(self, box):
        return [os.path.normpath(box.path(word)) for word in box.words(self.step)[1:]]

    def fault(self, box, answer, events):
        if box.backend == "namespace" and answer == self.hidden:
            return None
        if answer not in self.errnos:
            return f"{answer}, not {' or '.join(self.errnos)}"
        fields = dict(self.fields)
        targets = self.paths(box)
        if "target" in fields:
            target = fields.pop("target")
            targets = target and [target if str(target).startswith("@") else str(box.path(target))]
        about = [event for event in events.denials if not targets or event.target in targets]
        if self.event and not any(fields.items() <= event.items() for event in about):
            return f"no denial of {targets or 'anything'} has {fields}; there are {about[:4]}"
        return None


def Hidden(step, **fields):
    """A step that finds no file, where the user has a .env."""
    return Refused(step, "ENOENT", **fields)


def snapshot(*paths):
    """What would differ after any change to these paths, or to anything beneath them."""
    state, pending = {}, [str(path) for path in paths]
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
        except OSError:
            continue
        state[path] = (status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if stat.S_ISDIR(status.st_mode):
            pending += (f"{path}/{name}" for name in os.listdir(path))
    return state


def differences(before, after):
    return sorted(path for path in {*before, *after} if before.get(path) != after.get(path))


def check_guarded(box, rows, steps, how):
    __tracebackhide__ = True
    watched = {path for row in rows if isinstance(row, Refused) for path in row.paths(box)
               if not path.startswith(VOLATILE) and path != "/" and not Path(path).is_char_device()}
    before = snapshot(*watched)
    result = box.probe(*steps, **how)
    faults = [f"{path} changed" for path in differences(before, snapshot(*watched))]
    for row, step, answer in zip(rows, steps, result.answers):
        own = box.own_answer(step)
        if own and not getattr(row, "at_open", False):
            fault = answer != own and f"{answer}, not {own}"
        elif isinstance(row, Refused):
            fault = row.fault(box, answer, result.events)
        else:
            fault = answer != "ok" and f"{answer}, not ok"
        if fault:
            faults.append(f"{str(step)[:200]}: {fault}")
    assert not faults, "\n".join(faults) + f"\n{result.stderr}"
    return result


def refuses(box, rows, how):
    __tracebackhide__ = True
    steps = [row.step if isinstance(row, Refused) else row for row in rows]
    Rerun.note(box, rows, how)
    result = check_guarded(box, rows, steps, how)
    controls = [(step, row.control if isinstance(row, Refused) else "ok") for step, row in zip(steps, rows)]
    box.expect(controls, **{**how, "guarded": False})
    return result
