"""exec.ask and exec.deny, with real git, and each way to answer."""

import json
import os
import pty
import signal
import time
from pathlib import Path

import pytest

from harness import BOB, Refused
from harness.gates import Gated

ASK = "exec: {ask: [git push]}"


@pytest.fixture
def repo(box):
    box.repository(script="git init -q --bare remote.git; git remote add origin $PWD/remote.git")
    return box


def branches(box):
    return box.prepare("git -C remote.git for-each-ref --format='%(refname:short)'").split()


def push(branch):
    return f"git push -q origin main:{branch}"


def test_a_denied_command_runs_by_no_route_and_others_pass(repo):
    repo.put("script", f"#!/bin/sh\n{push('script')}\n", 0o755)
    repo.symlink("/usr/bin/git", "innocent")
    routes = [push("plain"), "/usr/bin/git -C . -c a.b=c push -q origin main:options", "./script", f"env {push('env')}",
              "echo push -q origin main:xargs | xargs git", "./innocent push -q origin main:link",
              "/usr/lib/git-core/git-push -q origin main:dashed", "git -c alias.p=push p -q origin main:alias"]
    script = "".join(f"{route} 2>/dev/null && echo ran; " for route in routes)
    ordinary = "git commit -q --allow-empty -m push; git --no-pager stash push -q; echo git push"
    options = repo.policy("exec: {deny: [git push]}")
    result = repo.sh(script + ordinary, options=options).succeeded()
    assert (result.stdout, branches(repo)) == ("git push\n", [])
    assert result.events.where(kind="exec", verdict="deny", rule=f"{options[1]}:2").total >= len(routes)
    assert not result.events.alarms.where(kind="file")
    repo.prepare(script)
    assert len(branches(repo)) == len(routes)


def test_rules_name_paths_scripts_and_options(box):
    box.put("deploy", "#!/bin/sh\n", 0o755)
    box.put("other/deploy", "#!/bin/sh\n", 0o755)
    box.program("tools/any", "/usr/bin/true")
    options = box.policy("exec: {deny: [./deploy production, tools/*, ls -lR], flag: [id -u]}")
    table = {"exec ./deploy production": "EACCES", "exec ./deploy staging": "ok", "exec other/deploy production": "ok",
             "exec /bin/sh deploy production": "EACCES", "exec other/deploy deploy production": "ok",
             "exec tools/any": "EACCES",
             "exec /bin/ls -R . -l": "EACCES", "exec /bin/ls -l": "ok",
             "exec /bin/id -g": "ok", "exec /bin/id -u": "ok"}
    events = box.expect(table, options=options).events
    assert [event.argv[1] for event in events.where(verdict="flag", target="/usr/bin/id")] == ["-u"]
    audited = box.expect({"exec /bin/ls -lR": "ok"}, options=[*options, "--audit"])
    audited.events.one(verdict="would_deny", target="/usr/bin/ls")


def test_any_number_of_words_is_read(repo):
    options = repo.policy("exec: {ask: [git push], deny: [git tag --force]}\nasks: {refuse: true}")
    settings = ["-c", "a.b=c"] * 300 + ["-c", "a.b=" + "c" * 20000]
    table = [([*settings, "status", "push"], "ok"), ([*settings[:96], "status"], "ok"),
             ([*settings[:96], "push"], "EACCES"), ([*settings, "push"], "EACCES"),
             (["tag", "-l", *["a"] * 3000], "ok"), (["tag", "-l", *["a"] * 3000, "--force"], "EACCES")]
    result = repo.expect([(["exec", "/usr/bin/git", *words], answer) for words, answer in table], options=options)
    assert [answer.text for answer in result.answers if answer == "ok"] == ["0"] * 3
    assert result.events.denials.where(kind="exec").total == 3
    for words, answer in table:
        assert repo.agentguard("why", *options, "--", "exec", "git", *words).status == (answer != "ok")


def test_a_multi_call_program_is_matched_and_logged_as_its_applet(box):
    box.symlink("/usr/bin/busybox", "dd")
    box.symlink("/usr/bin/busybox", "ls")
    box.symlink("/usr/bin/busybox", "nc")
    options = box.policy("exec: {deny: [dd]}")
    routes = ["/usr/bin/busybox dd", "./dd", "/usr/bin/busybox busybox dd", "/lib64/ld-linux-x86-64.so.2 /bin/dd"]
    result = box.refuses(*(Refused(f"exec {route}", target=None) for route in routes), "exec ./ls dd",
                         "exec /usr/bin/busybox ls dd", options=options)
    assert [event.target for event in result.events.denials.where(kind="exec")] == ["dd"] * len(routes)
    result.events.one(target="dd", interpreter="/usr/bin/busybox", rule=f"{options[1]}:2")
    assert box.agentguard("why", *options, "exec", "busybox", "dd").status == 1
    flagged = box.sh("busybox true; ./ls; busybox nc --help; ./nc --help").events.where(kind="exec")
    assert [(event.target, event.rule) for event in flagged] == [("nc", "builtin:tools")] * 2


@pytest.mark.parametrize("policy", [ASK, ASK + "\nasks: {refuse: true}", "exec: {deny: [git push]}",
                                    "exec: {unexpected: ask}"])
def test_why_agrees_with_the_wall_in_audit_mode(box, policy):
    box.program("git", "/usr/bin/true")
    options = [*box.policy(policy), "--audit"]
    event = box.run("./git", "push", options=options).succeeded().events.one(kind="exec", verdict="would_deny")
    told = json.loads(box.agentguard("why", "--json", *options, "exec", "./git", "push").succeeded().stdout)
    assert (told["verdict"], told["rule"]) == (event.verdict, event.rule)


def test_once_for_the_run_always_and_no(repo):
    script = "; ".join(f"{push(name)}; echo $?" for name in ("once", "once", "run", "run", "always"))
    gated = Gated(repo, script, repo.policy(ASK))
    question = gated.question()
    assert (question.argv, question.cwd) == (push("once").split(), str(repo.workspace))
    assert gated.listed()[0]["act"] == f"run {push('once')} (/usr/bin/git) in {repo.workspace}"
    assert branches(repo) == []
    repo.agentguard("approve", "gated").succeeded()
    gated.answer("reject")
    gated.answer("approve", "--run")
    gated.answer("approve", "--always")
    result = gated.finish()
    assert (result.stdout.split(), branches(repo)) == (["0", "126", "0", "0", "0"], ["always", "once", "run"])
    assert "agentguard approve gated" in result.stderr and "rejected by user 1000" in result.stderr

    later = repo.sh(f"{push('always')}; {push('run')}", options=repo.policy(ASK + "\nasks: {wait: 1s}"))
    assert [event.detail for event in later.events.where(kind="exec") if event.verdict != "ask"] == [
        "approved earlier", "nobody answered within 1 s, which means no"]
    assert later.status == 126 and "nobody answered" in later.stderr


def test_the_command_of_run_itself_can_be_held(repo):
    gated = Gated(repo, f"exec {push('first')}", repo.policy(ASK))
    gated.answer("approve")
    assert (gated.finish().status, branches(repo)) == (0, ["first"])


@pytest.mark.guest_only
def test_unattended_refuses_every_ask(repo):
    result = repo.sh(push("a"), options=[*repo.policy(ASK), "--profile", "unattended"])
    assert (result.status, branches(repo)) == (126, [])
    assert not result.events.where(verdict="ask")


def processor_time(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def test_nobody_else_can_answer_or_hurry_and_waiting_is_free(repo, make_box):
    script = f"""{push('a')} & read -r
        agentguard approve gated || echo refused
        for _ in 1 2 3; do kill -CONT $!; sleep 0.1; done; echo hurried
        until wait $!; (($? != 147)); do :; done"""
    read, write = os.pipe()
    gated = Gated(repo, script, repo.policy(ASK), stdin=read)
    held = gated.question()
    os.write(write, b"\n")
    assert [gated.process.stdout.readline() for _ in range(2)] == [b"refused\n", b"hurried\n"]
    assert make_box(BOB).agentguard("approve", "gated").status == 1
    assert (len(gated.listed()), branches(repo)) == (1, [])
    before = processor_time(held.pid)
    time.sleep(1)
    assert processor_time(held.pid) == before
    repo.agentguard("reject", "gated").succeeded()
    gated.finish()
    assert branches(repo) == []


def test_an_approval_covers_only_what_was_shown(box):
    box.put("deploy", "#!/bin/sh\necho shown\n", 0o755)
    gated = Gated(box, "./deploy", box.policy("exec: {ask: [./deploy]}"))
    first = gated.question()
    box.put("deploy", "#!/bin/sh\necho changed\n", 0o755)
    box.agentguard("approve", "gated", first.request).succeeded()
    gated.answer("reject")
    assert gated.finish().stdout == ""


def test_a_command_whose_folder_changes_while_it_is_held_is_asked_about_again(box):
    other = box.mkdir("other")
    read, write = os.pipe()
    gated = Gated(box, "exec probe", box.policy("exec: {ask: [touch]}"), stdin=read)
    os.write(write, box.encode("exec-sharing-folder /usr/bin/touch made"))
    first = gated.question()
    os.write(write, box.encode("chdir other"))
    assert [gated.process.stdout.readline().split()[0] for _ in range(2)] == [b"ok", b"ok"]
    box.agentguard("approve", "gated", first.request).succeeded()
    assert (first.cwd, gated.answer("reject").cwd) == (str(box.workspace), str(other))
    os.write(write, box.encode("wait-for-all"))
    os.close(write)
    gated.finish()
    assert list(box.workspace.glob("**/made")) == []


@pytest.mark.boot("--cpus", "2")
@pytest.mark.parametrize("policy", ["exec: {deny: [touch bad, ./deploy bad]}",
                                    "exec: {ask: [touch bad, ./deploy bad]}\nasks: {refuse: true}"],
                         ids=["deny", "ask"])
def test_arguments_that_change_during_the_call_do_not_run(box, policy):
    box.put("deploy", '#!/bin/sh -e\n: >"$1"\n', 0o755)
    options = box.policy(policy)
    result = box.probe("exec-changing 3 fun bad /usr/bin/touch fun", "exec-changing 3 fun bad ./deploy fun",
                       options=options)
    assert not box.path("bad").exists()
    result.events.one(kind="exec", verdict="deny", rule=f"{options[1]}:2", argv=["/usr/bin/touch", "bad"])


@pytest.mark.boot("--cpus", "2")
@pytest.mark.namespace_only
def test_a_path_that_changes_during_the_call_does_not_run(box):
    """On BPF-LSM the hook is given the open file."""
    box.symlink("/usr/bin/true", "fun")
    box.symlink("/usr/bin/touch", "bad")
    result = box.probe("exec-changing 3 ./fun ./bad ./fun made", options=box.policy("exec: {deny: [touch]}"))
    assert not box.path("made").exists()
    result.events.one(kind="exec", verdict="deny", target="/usr/bin/touch")


@pytest.mark.lsm_only
@pytest.mark.long
def test_an_exec_whose_words_are_swapped_out_is_tried_again_but_not_for_ever(box, sysctl):
    sysctl("vm.unprivileged_userfaultfd", 1)
    options = box.policy("exec: {deny: [touch bad]}")
    box.expect({"exec-swapped 20 /usr/bin/touch bad": "EACCES", "exec-swapped 0x7fffffff /usr/bin/touch bad": "ENOMEM"},
               options=options)
    box.run("probe", input=box.encode("exec-swapped 20 /usr/bin/touch good"), options=options).clean()
    assert box.path("good").exists() and not box.path("bad").exists()


def test_an_approved_script_runs_however_it_names_its_interpreter(box):
    box.put("inner", "#!  /bin/sh\t-e  \necho ran\n", 0o755)
    box.put("deploy", f"#!{box.workspace}/inner two words\n", 0o755)
    gated = Gated(box, "exec -a other ./deploy '' now", box.policy("exec: {ask: [./deploy]}"))
    gated.answer("approve")
    assert gated.finish().stdout == "ran\n"


def test_a_command_too_long_to_show_is_refused_unasked(repo):
    result = repo.sh(f"git push origin {'a' * 5000}", options=repo.policy(ASK))
    assert result.status == 126 and not result.events.where(verdict="ask")
    result.events.one(kind="exec", verdict="deny", rule="builtin:bound")


def test_a_search_of_path_is_asked_about_once(repo):
    gated = Gated(repo, f"env PATH=/usr/bin:/bin {push('a')}; true", repo.policy(ASK))
    gated.answer("reject")
    assert (len(gated.finish().events.where(verdict="ask")), branches(repo)) == (1, [])


def test_a_wrapper_that_becomes_the_real_program_is_asked_about_once(repo):
    repo.put("bin/git", '#!/bin/sh\nexec /usr/bin/git "$@"\n', 0o755)
    gated = Gated(repo, f"bin/{push('a')}; true", repo.policy(ASK))
    gated.answer("approve")
    assert (len(gated.finish().events.where(verdict="ask")), branches(repo)) == (1, ["a"])


def test_an_unexpected_program_can_be_asked_about(box):
    box.program("built", "/usr/bin/echo")
    gated = Gated(box, "./built one; ./built two; true", box.policy("exec: {unexpected: ask}"))
    gated.answer("approve")
    gated.answer("reject")
    assert gated.finish().stdout == "one\n"


def test_a_held_call_outlasts_a_killed_daemon_and_is_asked_again(repo, daemon):
    gated = Gated(repo, f"{push('a')}; echo $?", repo.policy(ASK))
    first = gated.question()
    daemon.stop(signal.SIGKILL)
    os.kill(first.pid, signal.SIGCONT)
    assert branches(repo) == []
    daemon.start()
    second = gated.question()
    assert repo.agentguard("approve", "gated", first.request).status == 1 and branches(repo) == []
    repo.agentguard("approve", "gated", second.request).succeeded()
    assert (gated.finish().stdout, branches(repo)) == ("0\n", ["a"])


def test_a_run_with_no_daemon_takes_answers(no_daemon, repo):
    gated = Gated(repo, f"{push('a')}; {push('b')}; true", repo.policy(ASK), by_root=True)
    gated.answer("approve")
    gated.answer("reject")
    gated.finish()
    assert branches(repo) == ["a"]


@pytest.mark.long
def test_the_notify_command_gets_data_and_the_sandbox_cannot_plant_it(repo):
    recorder = '#!/bin/sh\n{ printf "%s\\n" "$@"; cat; } >~/draft; mv ~/draft ~/notified\n'
    repo.put("~/bin/notify-send", recorder, 0o755)
    repo.put("~/bin/hook", recorder, 0o755)
    repo.put("notify-send", "#!/bin/sh\ntouch ~/planted\n", 0o755)
    path = {"PATH": f"{repo.workspace}:{repo.home}/bin:{repo.env['PATH']}"}

    def notified(settings):
        gated = Gated(repo, "git push '$(id)<b>\033' --token=hunter2", repo.policy(ASK + settings), env=path)
        while not repo.path("~/notified").exists():
            time.sleep(0.1)
        gated.answer("reject")
        gated.finish()
        *words, line = repo.path("~/notified").read_text().splitlines()
        repo.path("~/notified").unlink()
        assert json.loads(line)["argv"] == ["git", "push", "$(id)<b>\033", "--token=***"]
        return words

    assert "$(id)&#60;b&#62;&#92;033" in notified("")[-1]
    assert notified("\nasks: {notify: [~/bin/hook, a b, $MESSAGE]}")[0] == "a b"
    assert not repo.path("~/planted").exists()


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 4096)
    return seen


def test_the_bell_rings_and_tail_answers_with_one_key(repo):
    agent_side, agent_terminal = pty.openpty()
    user_side, user_terminal = pty.openpty()
    repo.spawn("agentguard", "tail", "--interactive", guarded=False, stdin=user_terminal, stdout=user_terminal)
    os.write(user_side, b"yyy")
    gated = Gated(repo, f"{push('a')}; {push('b')}; true", repo.policy(ASK), stderr=agent_terminal)
    read_until(agent_side, b"\a")
    for branch, key in (("a", b"n"), ("b", b"y")):
        assert push(branch).encode() in read_until(user_side, b"[n] no")
        os.write(user_side, key)
    gated.finish()
    assert branches(repo) == ["b"]


@pytest.mark.long
def test_an_interactive_shell_keeps_a_held_command_in_the_foreground(repo):
    side, terminal = pty.openpty()
    gated = Gated(repo, "exec setsid -cw bash --norc -i", repo.policy(ASK), stdin=terminal, stdout=terminal,
                  stderr=terminal)
    os.write(side, f"{push('a')}; echo status=$?.\n".encode())
    gated.answer("approve")
    shown = read_until(side, b"status=0.")
    assert b"Stopped" not in shown and branches(repo) == ["a"]


@pytest.mark.long
def test_a_look_up_leaves_only_once_it_is_approved(box, lab):
    script = "for host in ok.test other.test; do probe net-resolve $host | cut -f1; done"
    gated = Gated(box, script, box.policy("network: {ask: [ok.test, other.test]}"))
    question = gated.question()
    # Longer than glibc waits unless it is told otherwise.
    time.sleep(11)
    assert (question.kind, question.target) == ("dns", "ok.test") and "ok.test" not in lab.log("dns")
    box.agentguard("approve", "gated").succeeded()
    gated.answer("reject")
    answers = gated.finish().stdout.split()
    assert answers[0] == "ok" != answers[1]
    assert "ok.test" in lab.log("dns") and "other.test" not in lab.log("dns")
