"""`diff` reads like `git diff`, git applies it, and what the agent wrote stays text."""

import json
import os
import pty

from harness.trees import tree

WORK = r"""
sed -i s/5/five/ lines; printf 'no end' >>open; rm gone empty; : >blank; mv moved 'new name'; chmod +x script
mv edited folder/edited; echo more >>folder/edited; ln -sfn other link; rm typed; ln -s lines typed
mkdir -p deep/er; printf 'a\r\nb\r\n' >deep/er/crlf; echo odd >$'quo"te\n\xff\\'; echo '-- a' >dashes; touch same
"""


def changed(box):
    for name in "lines", "edited":
        box.put(name, "".join(f"{number}\n" for number in range(20)))
    for name in "open", "gone", "moved", "script", "typed", "same", "folder/kept":
        box.put(name, f"{name}\n")
    box.put("dashes", "++ b\ndiff --git a b\n")
    box.put("empty", "")
    box.symlink("lines", "link")
    box.repository(script="cp -a . ../copy")
    box.sh(WORK + "git add lines").succeeded()


def work_tree(path):
    return {name: value[:3] for name, value in tree(path).items() if not name.startswith(".git")}


def test_git_applies_it_both_ways(box):
    changed(box)
    before, after = work_tree(box.path("~/copy")), work_tree(box.workspace)
    patch = box.agentguard("diff").succeeded().stdout
    assert "rename from moved\nrename to new name\n" in patch and "# .git: " in patch and "same" not in patch
    assert "@@ -3,7 +3,7 @@\n 2\n 3\n 4\n-5\n+five\n" in patch
    for arguments, expected in ([], after), (["-R"], before):
        box.run("git", "apply", *arguments, input=patch, cwd=box.path("~/copy"), guarded=False).succeeded()
        applied = work_tree(box.path("~/copy"))
        # Git cannot take a change of type back.
        assert applied == ({**expected, "typed": applied["typed"]} if arguments else expected)


def test_stat_and_json(box):
    changed(box)
    lines = [" ".join(line.split()) for line in box.agentguard("diff", "--stat").succeeded().stdout.splitlines()]
    assert {"lines | 4 ++--", "gone | 1 -", "moved => new name | 0", "edited => folder/edited | 1 +"} <= set(lines)
    assert lines[-1] == "14 files changed, 10 insertions(+), 7 deletions(-)"
    changes = {row["path"]: row for row in json.loads(box.agentguard("diff", "--json").stdout)["changes"]}
    assert changes["new name"]["from"] == "moved" and changes["gone"]["change"] == "removed"
    assert (changes["script"]["old_mode"], changes["script"]["mode"]) == ("0644", "0755") and ".git/index" in changes
    assert box.agentguard("diff", "--stat", "deep").stdout.count("|") == 1


def test_binary_files_go_by_size(box):
    box.put("image", b"\0" * 10)
    box.put("text")
    box.sh("head -c 30 /dev/zero >image; echo >>text; chmod 600 text; mkdir hollow").clean()
    patch = box.agentguard("diff").stdout
    assert "# image: Binary file changed, 10 -> 30 bytes\n" in patch and "\0" not in patch
    assert "# text: mode 0644 -> 0600\n" in patch and "# hollow: folder added\n" in patch
    assert "Bin 10 -> 30 bytes" in box.agentguard("diff", "--stat").stdout


def on_a_terminal(box, *arguments):
    ours, theirs = pty.openpty()
    process = box.spawn("agentguard", *arguments, guarded=False, stdout=theirs, stderr=theirs,
                        env={"TERM": "xterm", "PAGER": "sed s/^/paged:/"})
    os.close(theirs)
    process.wait()
    with os.fdopen(ours, "rb", 0) as terminal:
        return terminal.read(65536).decode()


def test_on_a_terminal(box):
    box.sh(r"printf '\tx\033]0;title\a\r\342\200\256\n' >$'\033[2Jname'").clean()
    shown = on_a_terminal(box, "diff")
    assert "paged:\033[32m+\tx\\x1b]0;title\\x07\\r\\u{202e}\033[m" in shown and r'"b/\033[2Jname"' in shown
    for arguments in ["diff"], ["diff", "--stat"], ["diff", "--json"], ["undo", "--dry-run"]:
        shown = on_a_terminal(box, *arguments)
        assert "2Jname" in shown and "\033[2J" not in shown and "\033]" not in shown


def test_with_no_run(box):
    result = box.agentguard("diff").succeeded()
    assert not result.stdout and "no run has saved changes" in result.stderr
    assert box.agentguard("undo").status == box.agentguard("diff", "--sandbox", "none").status == 1
