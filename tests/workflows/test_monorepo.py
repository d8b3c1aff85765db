"""A run that starts in a package's folder gets the whole repository, and never more."""

import json
import os
import re
import subprocess

import pytest

from harness import BOB, Refused
from harness.gates import Gated
from harness.machine import CGROUPS, sandboxes, until

# These turn on how the policy is made, which is the same on both back ends.
pytestmark = pytest.mark.slow_in_guest

PACKAGE = "packages/app"
POLICY = ".agentguard.yaml"


@pytest.fixture
def mono(box):
    """A box whose workspace is a repository with two packages."""
    for name in ["CLAUDE.md", "secrets/key", "packages/secrets/key", f"{PACKAGE}/secrets/key", f"{PACKAGE}/src/a",
                 "packages/lib/a"]:
        box.put(name)
    box.put(".gitignore", "scratch\n")
    box.repository()
    return box


def at(box, folder=PACKAGE):
    return {"cwd": box.mkdir(folder)}


def check(box, folder=PACKAGE, *options, **how):
    return json.loads(box.agentguard("check", "--json", *options, **at(box, folder), **how).succeeded().stdout)


def chosen(box, folder=PACKAGE, *options, **how):
    """The workspace, from the box's own."""
    return os.path.relpath(check(box, folder, *options, **how)["workspace"], box.workspace)


def read(box, name):
    return f"read {box.path(name)}"


def closed(box, name):
    return Refused(read(box, name), hidden="ENOENT")


def test_git_works_and_the_start_says_what_it_opened(mono):
    result = mono.sh("cat ../../CLAUDE.md; echo new >src/a; git commit -qam second; pwd", **at(mono)).clean()
    assert result.stdout == f"content\n{mono.path(PACKAGE)}\n"
    assert result.stderr.splitlines()[0] == \
        f"agentguard: the workspace is all of {mono.workspace} (--workspace . keeps to this folder)"
    assert mono.run("true", options=["--quiet"], **at(mono)).stderr == ""
    assert "workspace is" not in mono.run("true").stderr


def test_a_named_workspace_is_never_widened(mono):
    mono.refuses(closed(mono, "CLAUDE.md"), "read src/a", options=["--workspace", "."], **at(mono))


def test_root_chooses_as_the_user(mono):
    mono.allows(read(mono, "CLAUDE.md"), by_root=True, **at(mono))


def test_the_top_of_a_linked_work_tree_or_a_submodule_is_the_workspace(mono):
    mono.put("~/library/src/a")
    mono.repository("~/library")
    mono.prepare("git worktree add -q scratch/tree; git submodule add -q ~/library module")
    for top, folder in [("scratch/tree", PACKAGE), ("module", "src")]:
        assert chosen(mono, f"{top}/{folder}") == top
        mono.sh("touch new; git add new; git commit -qm new", **at(mono, f"{top}/{folder}")).clean()


@pytest.mark.parametrize("top", ["~", "~/.config"])
def test_a_repository_of_settings_does_not_count(box, top):
    folder = box.put(f"{top}/nvim/init.lua").parent
    box.repository(top)
    assert check(box, folder)["workspace"] == str(folder)


def test_a_repository_above_the_home_does_not_count(mono):
    assert chosen(mono, env={"HOME": str(mono.path("packages/lib"))}) == PACKAGE


@pytest.mark.parametrize("name", [".", ".git"])
def test_a_repository_of_another_user_does_not_count(mono, name):
    os.chown(mono.path(name), BOB.id, BOB.id)
    assert chosen(mono) == PACKAGE


def test_a_repository_at_a_temp_folder_does_not_count(mono):
    assert chosen(mono, env={"TMPDIR": str(mono.workspace)}) == PACKAGE
    mono.workspace.chmod(0o1777)
    assert chosen(mono) == PACKAGE


def test_a_folder_that_git_does_not_track_counts_only_as_a_new_package(mono):
    mono.put("scratch/deep/a")
    assert chosen(mono, "packages/new") == "packages/new"
    mono.put("package.json", "{}")
    assert [chosen(mono, name) for name in ["packages/new", "other/new/deep"]] == [".", "."]
    apart = ["scratch", "scratch/deep", ".git/hooks"]
    assert [chosen(mono, name) for name in apart] == apart


def test_a_folder_name_is_no_pattern_or_option(mono):
    assert [chosen(mono, name) for name in ["*", ":(top)", "--others"]] == ["*", ":(top)", "--others"]


def test_choosing_runs_nothing_that_the_repository_names(mono):
    mono.put("monitor", f"#!/bin/sh\ntouch {mono.home}/ran\n", 0o755)
    mono.prepare("git config core.fsmonitor $PWD/monitor")
    assert chosen(mono) == "." and not mono.path("~/ran").exists()


def test_removing_a_repository_does_not_widen_a_later_run(mono):
    mono.repository(PACKAGE)
    mono.sh("rm -rf .git", **at(mono)).succeeded()
    assert [chosen(mono), chosen(mono, f"{PACKAGE}/src")] == [PACKAGE, f"{PACKAGE}/src"]
    assert "agentguard trust --repository" in mono.refuses(closed(mono, "CLAUDE.md"), **at(mono)).stderr
    assert mono.run("agentguard", "trust", "--repository", **at(mono)).status == 1
    mono.agentguard("trust", "--repository", **at(mono)).succeeded()
    assert chosen(mono) == "."


@pytest.mark.parametrize("top, granted", [(".", False), ("group", False), (".", True)])
def test_making_a_repository_does_not_widen_a_later_run(box, top, granted):
    box.put("group/project/a")
    box.put("earlier/src/a")
    box.repository("earlier")
    how = {"options": ["--write", box.workspace], **at(box, "~/elsewhere")} if granted else {}
    box.sh(f"cd {box.path(top)}; git init -q; git add '*project*'", **how).succeeded()
    box.run("true").succeeded()
    assert [chosen(box, "group/project"), chosen(box, "earlier/src")] == ["group/project", "earlier"]
    box.agentguard("trust", "--repository", **at(box, "group/project")).succeeded()
    assert chosen(box, "group/project") == top


def test_each_policy_on_the_way_applies_from_its_own_folder(mono):
    mono.put(POLICY, "files: {deny: [secrets]}")
    mono.put(f"packages/{POLICY}", "files: {deny: [./lib]}")
    mono.put(f"{PACKAGE}/{POLICY}", "files: {deny: [$WORKSPACE/src]}")
    mono.refuses(*(Refused(read(mono, name)) for name in ["secrets/key", "packages/lib/a", f"{PACKAGE}/src/a"]),
                 "read secrets/key", "read ../secrets/key", **at(mono))


def test_every_policy_file_stays_protected(mono):
    mono.put(f"packages/lib/{POLICY}", "version: 1")
    mono.put(f"{PACKAGE}/{POLICY}", "version: 1")
    steps = [("write", f"packages/lib/{POLICY}"), ("write", f"{PACKAGE}/{POLICY}"), ("create", POLICY),
             ("create", f"packages/{POLICY}"), ("create", f"{PACKAGE}/.agentguard.yml")]
    mono.refuses(*(Refused([verb, mono.path(name)]) for verb, name in steps), **at(mono))


def test_a_misnamed_policy_in_the_current_folder_stops_the_start(mono):
    mono.put(f"{PACKAGE}/.agentguard.yml", "version: 1")
    result = mono.run("true", **at(mono))
    assert result.status == 125 and f"only {mono.path(PACKAGE)}/{POLICY} is read" in result.stderr


@pytest.mark.parametrize("script", [f"git init -q {PACKAGE}", f"git rm -rq --cached {PACKAGE}", "rm -rf .git"])
def test_a_sandbox_cannot_shake_off_the_policy_at_the_top(mono, script):
    mono.put(POLICY, f"files: {{deny: [{PACKAGE}/secrets]}}")
    mono.sh(script).succeeded()
    assert chosen(mono) == PACKAGE
    mono.refuses(Refused(read(mono, f"{PACKAGE}/secrets/key")), **at(mono))


def test_an_inner_repository_gets_no_grant_from_above_and_stays_usable(mono):
    mono.put("~/notes")
    mono.put(POLICY, "files: {read: [~/notes], protect: [scratch]}\nnetwork: {ask: [a.test], deny: [b.test]}")
    mono.agentguard("trust").succeeded()
    mono.repository("scratch/inner")
    result = mono.refuses(closed(mono, "~/notes"), "write README", **at(mono, "scratch/inner"))
    assert "trust" not in result.stderr
    rules = {(rule["key"], rule["value"]) for rule in check(mono, "scratch/inner")["rules"]}
    assert {("network.ask", "a.test"), ("network.deny", "b.test")} <= rules and ("network.deny", "a.test") not in rules


@pytest.mark.parametrize("given", ["flag", "file", "user"])
def test_other_relative_rules_count_from_the_current_folder(mono, given):
    text = "files: {deny: [secrets, '**/*.pem']}"
    mono.put("packages/lib/a.pem")
    options = {"flag": ["--deny", "secrets", "--deny", "**/*.pem"], "file": mono.policy(text), "user": []}[given]
    if given == "user":
        mono.put("~/.config/agentguard/policy.yaml", text)
    top = read(mono, "secrets/key")
    mono.refuses(Refused(read(mono, f"{PACKAGE}/secrets/key")), Refused(read(mono, "packages/lib/a.pem")),
                 Refused(top) if given == "user" else top, "read ../secrets/key", options=options, **at(mono))


def test_each_policy_is_trusted_as_a_workspace_of_its_own(mono):
    for folder, name in [(".", "first"), (PACKAGE, "second")]:
        mono.put(f"~/{name}")
        mono.put(f"{folder}/{POLICY}", f"extends: [~/shared.yaml]\nfiles: {{read: [~/{name}]}}")
    mono.put("~/shared.yaml", "network: {allow: [a.test]}")
    mono.agentguard("trust", "--workspace", PACKAGE).succeeded()
    result = mono.refuses(closed(mono, "~/first"), "read ~/second", **at(mono))
    assert f"run `agentguard trust --workspace {mono.workspace}`" in result.stderr
    assert "run `agentguard trust`" not in result.stderr
    mono.agentguard("trust", **at(mono, "packages/lib")).succeeded()
    mono.allows("read ~/first", "read ~/second", **at(mono))
    mono.agentguard("trust", "--forget", **at(mono)).succeeded()
    mono.refuses("read ~/first", closed(mono, "~/second"), **at(mono))


def test_a_running_sandbox_keeps_its_folders(mono):
    mono.put(f"{PACKAGE}/{POLICY}", "files: {deny: [secrets]}")
    with mono.live(options=["--name", "app"], **at(mono)) as probe:
        mono.agentguard("allow", "app", "--deny", "src").succeeded()
        steps = ["read secrets/key", "read src/a", "read ../../secrets/key"]
        assert list(map(probe, steps)) == ["EACCES", "EACCES", "ok"]
        mono.agentguard("reload", "app").succeeded()
        assert list(map(probe, steps)) == ["EACCES", "EACCES", "ok"]
        assert json.loads(mono.agentguard("ps", "--json").stdout.splitlines()[0])["workspace"] == str(mono.workspace)


def test_an_approval_from_when_the_folder_was_the_workspace_holds(mono):
    options = mono.policy("exec: {ask: [id]}\nasks: {wait: 30s}")
    gated = Gated(mono, "id -un", ["--workspace", ".", *options], **at(mono))
    gated.answer("approve", "--always")
    gated.finish().succeeded()
    assert mono.run("bash", "-c", "id -un", options=options, **at(mono)).succeeded().stdout == "ada\n"


def test_why_verify_and_learn_agree_with_run(mono):
    mono.put(POLICY, "files: {deny: [secrets]}\ntests: {deny: [read secrets/key]}")
    mono.put(f"{PACKAGE}/{POLICY}", "files: {deny: [src]}\ntests: {deny: [read src/a], allow: [read secrets/key]}")
    assert [mono.agentguard("why", "read", name, **at(mono)).status
            for name in ["../../CLAUDE.md", "../../secrets/key", "src/a"]] == [0, 1, 1]
    mono.run("agentguard", "why", "read", "../../CLAUDE.md", **at(mono)).clean()
    mono.agentguard("verify", **at(mono)).succeeded()
    notes = mono.put("~/notes")
    learned = mono.agentguard("learn", "--", "cat", "../../CLAUDE.md", notes, **at(mono)).succeeded().stdout
    assert "~/notes" in learned and "CLAUDE" not in learned


@pytest.mark.parametrize("options", [[], ["--workspace", "."]])
def test_diff_review_and_undo_find_the_run(mono, options):
    mono.sh("echo new >src/a; echo new >.envrc", options=options, **at(mono)).succeeded()
    assert "+new" in mono.agentguard("diff", "src/a", **at(mono)).stdout
    mono.agentguard("review", "--accept", ".envrc", **at(mono)).succeeded()
    mono.agentguard("undo", "src/a", **at(mono)).succeeded()
    assert [mono.path(f"{PACKAGE}/{name}").read_text() for name in ["src/a", ".envrc"]] == ["content\n", "new\n"]


def test_a_printed_fix_works_in_the_same_folder(mono):
    for name in [".env", f"{PACKAGE}/.env"]:
        path = mono.put(name, "TOKEN=decoy\n")
        fixes = [json.loads(mono.agentguard("why", "--json", "read", path, **at(mono)).stdout)["fix"],
                 re.search(r"--expose [^\s)]+", mono.run("cat", path, **at(mono)).stderr)[0]]
        for fix in fixes:
            mono.sh(f"agentguard run {fix} -- cat {path}", guarded=False, **at(mono)).succeeded()


def test_the_fix_for_a_running_sandbox_works(mono):
    path = mono.put(".env", "TOKEN=decoy\n")
    with mono.live(options=["--name", "app"], **at(mono)) as probe:
        fix = json.loads(mono.agentguard("why", "--json", "--name", "app", "read", path, **at(mono)).stdout)["fix"]
        mono.sh(f"agentguard allow app {fix}", guarded=False, **at(mono)).succeeded()
        assert probe(["read", path]) == "ok", fix


@pytest.mark.lsm_only
def test_attach_is_not_widened(mono):
    cgroup = CGROUPS / "package"
    cgroup.mkdir()
    sleeper = mono.spawn("sleep", "300", guarded=False)
    try:
        (cgroup / "cgroup.procs").write_text(str(sleeper.pid))
        subprocess.run(["agentguard", "attach", "--cgroup", cgroup], check=True, **at(mono))
        assert str(mono.path(PACKAGE)) in subprocess.check_output(["agentguard", "ps"], text=True)
    finally:
        mono.close()
        cgroup.rmdir()
        until(lambda: not sandboxes())


NPM = {
    "package.json": '{"private": true, "workspaces": ["packages/*"]}',
    "packages/lib/package.json": '{"name": "lib", "version": "1.0.0"}',
    "packages/lib/index.js": 'module.exports = "hello"',
    f"{PACKAGE}/package.json": '{"name": "app", "dependencies": {"lib": "1.0.0"}}',
    f"{PACKAGE}/index.js": 'console.log(require("lib"))',
}
CARGO = {
    "Cargo.toml": '[workspace]\nmembers = ["packages/app", "packages/lib"]\nresolver = "2"',
    "packages/lib/Cargo.toml": '[package]\nname = "words"\nversion = "1.0.0"\nedition = "2021"',
    "packages/lib/src/lib.rs": 'pub const WORD: &str = "hello";',
    f"{PACKAGE}/Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
                             '[dependencies]\nwords = {path = "../lib"}',
    f"{PACKAGE}/src/main.rs": 'fn main() { println!("{}", words::WORD); }',
}
GO = {
    "go.work": "go 1.18\nuse ./packages/app\nuse ./packages/lib\n",
    "packages/lib/go.mod": "module example.test/lib\ngo 1.18\n",
    "packages/lib/lib.go": 'package lib\nconst Word = "hello"\n',
    f"{PACKAGE}/go.mod": "module example.test/app\ngo 1.18\n",
    f"{PACKAGE}/main.go": 'package main\nimport ("fmt"; "example.test/lib")\nfunc main() { fmt.Println(Word) }\n'
                          "const Word = lib.Word\n",
}


@pytest.mark.long
@pytest.mark.parametrize("profile, files, script", [
    ("node", NPM, "npm install --offline --silent --no-audit; test -f ../../package-lock.json; node ."),
    ("rust", CARGO, "cargo run -q --offline; test -f ../../Cargo.lock"),
    ("go", GO, "go build -o app .; ./app"),
], ids=["npm", "cargo", "go"])
def test_the_package_manager_finds_its_workspace(mono, profile, files, script):
    for name, text in files.items():
        mono.put(name, text)
    assert mono.sh(script, options=["--profile", profile], **at(mono)).clean().stdout == "hello\n"
