"""The manual names only things that exist. Its policies are tried in test_policy.py."""

import functools
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]}


def anchors(text):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


@functools.cache
def help_of(command):
    return subprocess.run(["agentguard", "help", command], capture_output=True, text=True).stdout


def test_links_lead_somewhere():
    broken = []
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / name).resolve() if name else page
            if not target.exists() or (anchor and anchor not in anchors(PAGES[target])):
                broken.append((page.name, name, anchor))
    assert broken == []


def test_the_source_files_that_are_named_exist():
    named = {name for text in PAGES.values() for name in re.findall(r"`(?!include/uapi)((?:\w+/)+[\w.]+\.[ch])`", text)}
    assert len(named) > 15
    assert {name for name in named if not any((CHECKOUT / top / name).exists() for top in (".", "userspace"))} == set()


def test_the_count_of_roots_lines_is_current():
    counted = subprocess.check_output([CHECKOUT / "scripts/root-lines"], cwd=CHECKOUT, text=True).split()[-2:]
    text = PAGES[CHECKOUT / "docs/architecture.md"]
    stated = re.search(r"About (\S+) lines can run as root.*?have about (\S+) lines", text, re.S).groups()
    for said, real in zip(stated, counted):
        assert abs(int(said.replace(",", "")) - int(real.replace(",", ""))) <= 100, counted


def test_the_tests_that_back_a_claim_exist():
    defined = {name for path in CHECKOUT.glob("tests/*/test_*.py")
               for name in re.findall(r"^def (test_\w+)", path.read_text(), re.M)}
    named = {name for text in PAGES.values() for name in re.findall(r"`(test_\w+)`", text)}
    assert len(named) > 30 and named - defined == set()


def test_examples_use_real_commands_and_options(machine):
    example = re.compile(r"(?:^    |^\$ |^    \$ |^|`)(?:sudo )?agentguard ([a-z]+)((?: (?!-- )[^\s`|]+)*)", re.M)
    code = "\n".join(part for text in PAGES.values()
                     for part in re.findall(r"^```.*?^```|^    [^\n]*|`[^`\n]+`", text, re.M | re.S))
    examples = example.findall(code)
    wrong = [(command, word) for command, rest in examples for word in ["Usage", *re.findall(r" (--[a-z-]+)", rest)]
             if word not in help_of(command)]
    assert len(examples) > 30 and wrong == []
