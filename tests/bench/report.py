"""Turns results, {row: {work: {subject: nanoseconds}}}, into tables and a chart."""

import re
from html import escape

from rig import SUBJECTS

COLOURS = {"Landlock": "#8c96a3", "AppArmor": "#b9c0c9", "bubblewrap": "#8c96a3", "agentguard": "#1f6feb"}
UNITS = ("ms", "KB")
CHARTED = ("warm open, 3", "warm open, 9", "warm open, 30", "first open", "start, empty")


def amount(value):
    return f"{value / 1e6:,.2f} M" if abs(value) >= 1e5 else f"{value:,.0f}"


def cell(times, subject):
    if subject not in times:
        return ""
    if subject in UNITS:
        return f"{times[subject]:,.0f}"
    base = times.get("unguarded")
    if subject == "unguarded" or base is None:
        return amount(times[subject])
    added = times[subject] - base
    return f"{added / base:+.1%}" if base > 1e7 else ("+" if added >= 0 else "") + amount(added)


def table(works):
    subjects = [subject for subject in (*SUBJECTS, *UNITS) if any(subject in times for times in works.values())]
    lines = [["Work", *subjects], ["---", *["---:"] * len(subjects)]]
    lines += ([work, *(cell(times, subject) for subject in subjects)] for work, times in works.items())
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def with_tables(page, machine, results):
    """Replaces the table under each line such as <!-- 6.12: open calls -->, if there are results for it."""
    def replace(match):
        rows = match[2].split()
        if not all(map(results.get, rows)):
            return match[0]
        return match[1] + table({work: times for row in rows for work, times in results[row].items()})

    return re.sub(rf"(<!-- {re.escape(machine)}: (.*) -->\n)(?:\|.*\n)*", replace, page)


def can_chart(results):
    return all(any(work.startswith(charted) for works in results.values() for work in works) for charted in CHARTED)


def chart(results, title):
    """A group of bars for each headline work, on a scale of its own."""
    def text(x, y, words, more=""):
        return f'<text x="{x:.0f}" y="{y}" {more}>{escape(words)}</text>'

    shapes, y = [text(16, 26, title, 'font-weight="bold"')], 36
    for work, times in (pair for works in results.values() for pair in works.items()):
        if not work.startswith(CHARTED) or "unguarded" not in times:
            continue
        added = {subject: times[subject] - times["unguarded"] for subject in COLOURS if subject in times}
        y += 12
        shapes.append(text(16, y + 13, work))
        for subject, value in added.items():
            width = 360 * max(value, 0) / max(added.values())
            shapes += [text(290, y + 13, subject, 'text-anchor="end"'),
                       f'<rect x="298" y="{y}" width="{width:.0f}" height="16" fill="{COLOURS[subject]}"/>',
                       text(304 + width, y + 13, amount(value))]
            y += 19
    return (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 {y + 12}" width="730" '
            'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="white"/>\n'
            + "\n".join(shapes) + "\n</svg>\n")
