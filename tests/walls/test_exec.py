"""Which programs are expected, which are flagged, and which do not start."""

import json
import uuid

from harness import Refused

LOADER = "/lib64/ld-linux-x86-64.so.2"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def flags(result):
    return result.events.where(kind="exec", verdict="flag")


def test_system_programs_pass_in_silence(any_box):
    assert not flags(any_box.sh("ls; /usr/bin/env true; git --version").clean())


def test_an_unexpected_program_is_flagged_once_with_its_arguments(any_box):
    built = any_box.program("built", "/usr/bin/true")
    dropped = f"/tmp/{uuid.uuid4().hex}"
    result = any_box.sh(f"./built one 'two words'; ./built again; cp built {dropped}; {dropped} three; "
                        "probe exec-memory /usr/bin/true four; nc -h").succeeded()
    assert [event.argv for event in flags(result).where(target=built)] == [["./built", "one", "two words"]]
    flags(result).one(target=built, severity="info", uid=any_box.user.id)
    flags(result).one(target=dropped, severity="warning", argv=[dropped, "three"])
    flags(result).one(severity="warning", argv=["/usr/bin/true", "four"])
    flags(result).one(severity="warning", argv=["nc", "-h"])
    assert dropped in result.stderr


def test_a_system_folder_that_the_sandbox_can_write_is_not_expected(root_box):
    result = root_box.sh("cp /usr/bin/true /usr/local/sbin/planted; /usr/local/sbin/planted",
                         options=["--write", "/usr/local/sbin"]).succeeded()
    flags(result).one(target="/usr/local/sbin/planted")


def test_a_policy_expects_and_flags(box):
    box.program("~/bin/tool", "/usr/bin/true")
    box.program("node_modules/.bin/tool", "/usr/bin/true")
    box.symlink("/usr/bin/id", "alias")
    options = box.policy("files: {read: [~/bin]}\nexec:\n  expect: [~/bin, node_modules]\n  flag: [id]")
    result = box.sh("~/bin/tool; node_modules/.bin/tool; ./alias", options=options).succeeded()
    assert [(event.target, event.rule) for event in flags(result)] == [("/usr/bin/id", f"{options[1]}:5")]


def test_an_event_names_the_script_and_hides_the_secrets(box):
    """H16."""
    script = box.put("deploy", "#!/bin/sh\n", 0o755)
    result = box.sh(f"./deploy --token {TOKEN} https://ada:hunter2pass@example.com/ --password=opensesame plain")
    event = flags(result.succeeded()).one(target=script)
    assert event.interpreter == "/bin/sh" and event.argv[-1] == "plain"
    told = json.dumps(result.events) + result.stderr
    assert [secret for secret in (TOKEN, "hunter2pass", "opensesame") if secret in told] == []


def test_a_program_that_cannot_be_read_cannot_be_run(box):
    box.program("~/private/tool", "/usr/bin/true")
    box.refuses(Refused("exec ~/private/tool"), Refused("exec-fd ~/private/tool"))
    assert box.run(box.path("~/private/tool")).status == 126


def test_with_unexpected_denied_no_route_runs_its_code(any_box):
    box = any_box
    for name in ("1", "2", "3", "4", "5", "expected/tool"):
        box.program(name, "/usr/bin/true")
    box.put("script", "#!/bin/sh\n", 0o755)
    box.put("expected/script", f"#!{box.workspace}/5\n", 0o755)
    options = box.policy("exec: {unexpected: deny, expect: [expected]}")
    box.refuses("exec /usr/bin/true", "exec expected/tool", "map-anonymous-code", "read 1",
                "protect-code /usr/bin/true", "protect-code expected/tool",
                *(Refused(step, kind="exec") for step in ("exec ./1", "exec-fd 2", "map-code 3", "protect-code 4",
                                                          "exec ./script")),
                Refused("exec expected/script", kind="exec", target=None),
                Refused("exec-memory /usr/bin/true", kind="exec", target=None), options=options)
    through_loader = f"{LOADER} ./1 && echo ran"
    assert box.sh(through_loader, options=options).stdout == ""
    assert box.prepare(through_loader) == "ran\n"


def test_with_unexpected_denied_a_library_cannot_be_preloaded(box):
    library = box.program("library.so", "/usr/lib/x86_64-linux-gnu/libz.so.1")
    script = f"LD_PRELOAD={library} grep -c 'r-x.*library.so' /proc/self/maps"
    result = box.sh(script, options=box.policy("exec: {unexpected: deny}"))
    assert result.stdout == "0\n"
    result.events.one(verdict="deny", target=library)
    assert box.prepare(script) == "1\n"


THREADS_EXEC = """
import os, threading
start = threading.Barrier(4)
def become():
    start.wait()
    os.execv("/bin/echo", ["echo", "one"])
for _ in range(4):
    threading.Thread(target=become).start()
"""


def test_an_exec_is_as_unguarded_from_threads_after_a_failure_and_under_a_debugger(box):
    box.put("threads.py", THREADS_EXEC)
    box.put("text", "grep TracerPid /proc/$$/status\n", 0o755)
    script = "python3 -IS threads.py; env ./text; strace -fo /dev/null sh -c '/bin/echo traced'"
    assert box.sh(script).clean().stdout == box.prepare(script) == "one\nTracerPid:\t0\ntraced\n"


def test_a_program_is_flagged_as_unexpected_after_a_rule_has_named_it(box):
    box.put("tool", "#!/bin/sh\n").chmod(0o755)
    result = box.sh("./tool a; ./tool b; ./tool c", options=box.policy("exec: {flag: [tool a]}")).succeeded()
    assert result.events.one(rule="builtin:unexpected").argv[-1] == "b"


def test_a_script_that_is_held_back_is_judged_by_its_path(box):
    box.put(".husky/a", "#!/bin/sh\n", 0o755)
    script = "printf '#!/bin/bash\\necho $BASH\\n' >.husky/a; cp .husky/a .husky/b; sleep 0.2; .husky/a; .husky/b"
    result = box.sh(script, options=box.policy("exec: {expect: [.husky], unexpected: deny}")).succeeded()
    assert result.stdout == "/bin/bash\n" * 2 and not result.events.denials
