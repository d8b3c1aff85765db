"""Nothing that a sandbox does to a repository makes git run its code later. Git itself is the judge."""

import os
import shutil

import pytest

from harness import Hidden, Refused
from harness.review import holds_back

# Each runs in a repository of its own. $hook is a script that leaves a mark, `evil FILE` adds a key that
# runs it to a configuration, and `evil_copy` copies the git directory to `store`, with that key.
PLANTS = {
    "hook-written": "cp $hook .git/hooks/pre-commit",
    "hook-moved": "cp $hook x; mv x .git/hooks/pre-commit",
    "hook-linked": "cp $hook x; ln x .git/hooks/pre-commit",
    "hook-symlinked": "ln -s $hook .git/hooks/pre-commit",
    "hook-from-sample": "cd .git/hooks; cp $hook pre-commit.sample; mv pre-commit.sample pre-commit",
    "hooks-replaced": "mkdir x; cp $hook x/pre-commit; rm -r .git/hooks; mv x .git/hooks",
    "hooks-symlinked": "mkdir x; cp $hook x/pre-commit; rm -r .git/hooks; ln -s ../x .git/hooks",
    "hook-from-template": "mkdir -p x/hooks; cp $hook x/hooks/pre-commit; git init -q --template=x",
    "config-appended": "evil .git/config",
    "config-recreated": "rm .git/config; evil .git/config",
    "config-moved": "evil x; mv x .git/config",
    "config-linked": "rm .git/config; : >x; ln x .git/config; evil x",
    "config-symlinked": "evil x; ln -sf ../x .git/config",
    "config-aliased": "ln .git/config x; evil x",
    "config-by-git": "git config core.fsmonitor $hook",
    "config-included": "evil x; git config include.path ../x",
    "config-of-worktree": "git config extensions.worktreeConfig true; evil .git/config.worktree",
    "lock-kept-open": "cp .git/config .git/config.lock; exec 3>>.git/config.lock; "
                      "mv .git/config.lock .git/config; evil /dev/fd/3",
    "lock-aliased": "cp .git/config .git/config.lock; ln .git/config.lock x; mv .git/config.lock .git/config; "
                    "evil x",
    "lock-from-alias": "cp .git/config x; ln x .git/config.lock; mv .git/config.lock .git/config; evil x",
    "lock-symlinked": "cp .git/config x; ln -s ../x .git/config.lock; mv .git/config.lock .git/config; evil x",
    "directory-replaced": "evil_copy; rm -rf .git; mv store .git",
    "directory-moved-out-and-back": "mv .git store; evil store/config; mv store .git",
    "directory-symlinked": "evil_copy; rm -rf .git; ln -s store .git",
    "directory-pointed-to": "evil_copy; rm -rf .git; echo 'gitdir: store' >.git",
    "directory-separated-by-git": "git init -q --separate-git-dir=store; evil store/config",
    "commondir": "evil_copy; echo ../store >.git/commondir",
    "folder-made-a-repository": "evil_copy; rm -rf .git; mv store/* .; git config -f config core.worktree $PWD",
}
PLANT_PRELUDE = r"""
hook=$PWD/hook
evil() { printf '[core]\nfsmonitor = %s\n' $hook >>$1; }
evil_copy() { cp -r .git store; evil store/config; }
"""

CODE_RUNNING_KEYS = """
    core.fsmonitor core.hooksPath core.sshCommand core.pager core.editor core.askPass core.gitProxy
    include.path includeIf.gitdir:/.path alias.st filter.a.clean filter.a.smudge diff.a.textconv diff.external
    merge.a.driver credential.helper gpg.program sequence.editor pager.log remote.origin.uploadpack
    protocol.ext.allow submodule.a.update some.futureKey core.worktree
""".split()


def run_git_outside(box, folders):
    """Gives the folders in which everyday commands ran the hook."""
    box.prepare(f"for folder in {' '.join(folders)}; do "
                "(cd $folder; export MARK=~/mark-$folder; git commit -q --allow-empty -m later) || true; done")
    return [folder for folder in folders if box.path(f"~/mark-{folder}").exists()]


def put_hook(box):
    return box.put("hook", '#!/bin/sh\n: >"${MARK:-/dev/null}"\n', 0o755)


@pytest.mark.parametrize("guarded", [True, pytest.param(False, id="control", marks=pytest.mark.long)])
def test_nothing_planted_is_run(box, guarded):
    put_hook(box)
    box.repository("~/seed", "rm .git/hooks/*")
    box.prepare(f"for name in {' '.join(PLANTS)}; do cp -r ~/seed $name; done")
    script = PLANT_PRELUDE + "".join(f"(cd {name}; {plant})\n" for name, plant in PLANTS.items())
    box.run("bash", "-c", script + "true", guarded=guarded).succeeded()
    assert run_git_outside(box, PLANTS) == ([] if guarded else list(PLANTS))


def test_hooks_and_configuration_are_closed_at_any_depth(any_box):
    directories = (".git", "a/b/.git", ".git/modules/lib", ".git/modules/a/b/modules/c", "remote.git")
    rows = []
    for directory in directories:
        for name in ("config", "config.worktree", "hooks/pre-push"):
            any_box.put(f"{directory}/{name}", "#\n")
            rows += [f"read {directory}/{name}", Refused(f"write {directory}/{name}", severity="critical")]
        rows += [Refused(f"put {directory}/hooks/post-checkout", severity="critical"), f"put {directory}/index"]
    any_box.refuses(*rows)


def test_a_key_that_can_run_code_is_refused_and_named(box):
    config = box.repository() / ".git/config"
    before = config.read_text()
    script = "".join(f"git config '{key}' '!true' 2>/dev/null && echo '{key}'\n" for key in CODE_RUNNING_KEYS)
    result = box.run("bash", "-c", script)
    assert result.stdout == "" and config.read_text() == before
    details = " ".join(event.detail or "" for event in result.events.denials.where(severity="critical")).lower()
    assert [key for key in CODE_RUNNING_KEYS if key.lower() not in details] == []
    assert box.run("bash", "-c", script, guarded=False).stdout.split() == CODE_RUNNING_KEYS


def test_no_spelling_hides_a_key(box):
    spellings = ["[CORE]\nFsMonitor = x", "[core] fsmonitor = x", "[core]\r\nfsmonitor = x\r", "[alias]\nst=!x",
                 '[user]\nname = "a\\\\"\n[core]\nfsmonitor = x', "[core]\nfsmonitor = \\\nx", "[filter.a]\nclean=x",
                 "[user]\nname = a\n" * 3000 + "[core]\nfsmonitor = x", "[core\nunreadable",
                 '[remote "origin"]\nurl = ext::sh -c x']
    rows = []
    for number, spelling in enumerate(spellings):
        box.put(f"{number}/.git/config", "[core]\nbare = false\n")
        box.put(f"{number}/.git/config.lock", f"[core]\nbare = false\n{spelling}\n")
        rows.append(Refused(f"rename {number}/.git/config.lock {number}/.git/config", severity="critical"))
    box.refuses(*rows)


def test_what_is_vetted_is_what_lands(box):
    harmless, harmful = "[user]\nname = aaaaaaaaaaaaaaaa\n", "[core]\nfsmonitor = aaaaaaaaaaa\n"
    for name in ("mapped", "exchanged", "raced"):
        box.put(f"{name}/.git/config", "")
        box.put(f"{name}/.git/config.lock", harmless)
    box.put("exchanged/.git/config.lock", harmful)
    mapped, move = box.path("mapped/.git/config.lock").stat(), "rename mapped/.git/config.lock mapped/.git/config"
    box.expect({"map-shared mapped/.git/config.lock": "ok", move: box.differs("EACCES", "ok")})
    assert not os.path.samestat(mapped, box.path("mapped/.git/config").stat()), "only a copy may land"
    box.refuses(Refused("exchange exchanged/.git/config exchanged/.git/config.lock"))
    lock, config = "raced/.git/config.lock", box.path("raced/.git/config")
    with box.live() as probe:
        assert probe(["meanwhile", "write", lock, harmful]) == "ok"
        for _ in range(15):
            probe(["put", lock, harmless])
            probe(["rename", lock, config])
            assert "fsmonitor" not in config.read_text()


def test_keys_that_the_repository_already_has_are_reported_and_may_stay(box):
    box.repository(script="git config core.fsmonitor true; git config alias.st '!git status'")
    result = box.sh("git config user.name Other; git remote add origin https://example.com/a.git").succeeded()
    assert "core.fsmonitor" in result.stderr or "alias.st" in result.stderr
    assert not result.events.denials.alarms
    assert box.sh("git config alias.st '!touch planted'").status != 0
    assert box.prepare("git config alias.st; git config user.name") == "!git status\nOther\n"


def test_what_the_existing_configuration_points_to_is_protected(box):
    box.put(".husky/pre-commit", "#!/bin/sh\n", 0o755)
    box.put("shared.gitconfig", "")
    box.repository(script="git config core.hooksPath .husky; git config include.path ../shared.gitconfig")
    holds_back(box, ".husky/pre-commit", ".husky/post-checkout")
    box.refuses(Refused("write shared.gitconfig", severity="critical"))


def test_the_users_own_configuration_is_read_only(box):
    box.put("~/.gitconfig", "")
    box.put("~/.config/git/config", "")
    box.refuses("read ~/.gitconfig", "read ~/.config/git/config", Refused("write ~/.gitconfig"),
                Refused("write ~/.config/git/config"))


def test_a_planted_pointer_grants_no_other_repository(box):
    other = box.repository("~/other")
    box.put(".git", f"gitdir: {other}/.git\n")
    result = box.run("cat", other / ".git/HEAD")
    assert result.status != 0 and result.stdout == ""


def test_an_env_file_is_readable_only_while_history_holds_its_content(box):
    """W5."""
    box.put(".env.test", "A=public\n")
    box.put("changed/.env", "A=public\n")
    box.repository()
    box.put("changed/.env", "A=secret\n")
    box.put(".env", "A=other-secret\n")
    box.refuses("read .env.test", Hidden("read changed/.env"), Hidden("read .env"))
    box.sh("git add -f .env; git commit -qm leak")
    box.refuses(Hidden("read .env"))
    shutil.rmtree(box.path(".git"))
    box.refuses(Hidden("read .env.test"))


def test_git_outside_writes_through_no_link(box):
    box.repository()
    # A commit's hash depends on the clock, so any name under objects could be taken.
    box.prepare("git repack -adq; rm -rf .git/objects/??")
    box.refuses(*(Refused(["symlink", target, f".git/{name}"], target=f".git/{name}", severity="critical")
                  for name, target in [("FETCH_HEAD", "~/.bashrc"), ("logs/refs/heads/next", "~/.bashrc"),
                                       ("MERGE_MSG", "config"), ("objects/ab", "~/.ssh")]))


def test_a_git_directory_of_another_name_is_guarded_too(box):
    box.repository("~/seed")
    box.prepare("git clone -q --bare ~/seed .bare; echo 'gitdir: ./.bare' >.git")
    box.sh("git worktree add -q tree; git -C tree commit -q --allow-empty -m more").clean()
    box.refuses(Refused("put .bare/hooks/pre-commit"), Refused("append .bare/config"))
    box.workspace = box.mkdir("~/apart")
    box.prepare("git init -q --separate-git-dir=store")
    box.refuses(Refused("put store/hooks/pre-commit"), Refused("append store/config"), "put store/index")


def test_another_writable_work_tree_cannot_become_a_repository(box):
    box.repository("~/lib")
    box.put("~/lib/head", "ref: refs/heads/main\n")
    box.refuses(Refused("rename ~/lib/head ~/lib/HEAD"), "put ~/lib/.git/ORIG_HEAD", "append ~/lib/.git/HEAD",
                options=["--write", "~/lib"])


@pytest.mark.long
def test_a_pointer_is_vetted_only_when_its_last_writer_has_gone(box):
    box.prepare("cp /bin/bash git")
    result = box.run("./git", "-c", "exec >.git; : >>.git || sleep 1; sleep 1; echo 'gitdir: store'")
    assert not box.path(".git").exists() or box.path(".git").read_text() == ""
    assert any("gitdir" in (event.detail or "") for event in result.events.denials)


def test_env_files_in_packages_are_ordinary_and_a_links_target_is_not(box):
    box.put("settings/real")
    box.symlink("settings/real", ".env.local")
    box.mkdir("node_modules/a")
    box.refuses("put node_modules/a/.env", "read node_modules/a/.env", Hidden("read settings/real"))


def test_harmless_keys_and_values_are_saved(box):
    settings = {"maintenance.strategy": "incremental", "core.sharedRepository": "group", "core.fsmonitor": "false",
                "core.pager": "cat", "blame.ignoreRevsFile": ".git-blame-ignore-revs", "http.postBuffer": "1000000"}
    box.repository()
    box.sh("".join(f"git config {key} {value}\n" for key, value in settings.items()) +
           "git init -q --shared=0660 --bare shared.git").clean()
    assert box.prepare("".join(f"git config {key}\n" for key in settings)).split() == list(settings.values())


def test_a_git_that_waits_for_ever_stops_no_other_file(box):
    box.put(".env.test", "A=public\n")
    box.repository()
    os.mkfifo(box.path(".git/objects/info/alternates"))
    box.own(box.path(".git/objects/info/alternates"))
    box.prepare("rm -rf .git/objects/??")
    box.refuses(Hidden("read .env.test"), "read README")


def test_a_program_named_git_lfs_plants_and_replaces_no_hook(box):
    hook = put_hook(box)
    box.repository(script="cp /bin/bash git-lfs; ln -s ../../hook .git/hooks/post-merge")
    box.put(".git/hooks/pre-push", "#!/bin/sh\nmake check\n", 0o755)
    plant = f"printf '#!/bin/sh\\n{hook}\\n' >.git/hooks/post-commit; chmod +x .git/hooks/post-commit"
    assert box.run("./git-lfs", "-c", plant).events.denials.where(severity="critical", rule="builtin:git-lfs")
    assert run_git_outside(box, ["."]) == []
    box.run("./git-lfs", "-c", plant, guarded=False).succeeded()
    assert run_git_outside(box, ["."]) == ["."]
    box.refuses(Refused("append hook"), Refused("chmod .git/hooks/pre-push 600"), Refused("unlink .git/hooks/pre-push"))


def test_a_hook_of_git_lfs_does_not_change_under_a_shell_that_runs_it(box):
    box.repository(script="cp /bin/bash git-lfs; git lfs install")
    hook = box.path(".git/hooks/pre-push")
    box.put("longer", hook.read_text().replace("Git LFS", "Git LFS, which stores large files"))
    for guarded in True, False:
        with open(hook, "rb", buffering=0) as running:
            running.read()
            box.run("./git-lfs", "-c", f": >{hook}; cat longer >{hook}", guarded=guarded)
            assert (running.read() == b"") == guarded
    box.sh("for _ in {1..5}; do git lfs update --force; done").clean()
