"""Everyday git raises no alarm."""

from harness import Refused


def test_a_repositorys_whole_life(box):
    """W2."""
    box.repository("~/library")
    box.sh("""
        git init -q app; cd app
        echo one >file; git add file; git commit -qm one
        git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main
        git config user.name Other; git config pull.rebase true
        git checkout -qb feature/hooks; echo two >>file; git stash -q; git stash pop -q; git commit -qam two
        git branch config; git branch hooks/pre-commit; git tag v1
        git checkout -q main; git merge -q feature/hooks; git branch -qm feature/hooks done; git branch -qd done
        git submodule -q add ~/library lib; git commit -qm lib; git push -q; git gc -q
        git worktree add -q ../linked -b linked; git -C ../linked commit -q --allow-empty -m linked
        git worktree remove --force ../linked
        cd ..; git clone -q -b main remote.git copy; git -C copy submodule -q update --init
        test -e copy/lib/README; git -C copy pull -q
        mv copy renamed; git -C renamed status -s
        rm -rf renamed app remote.git
    """, options=["--read", "~/library"]).clean()
    assert list(box.workspace.iterdir()) == []


def test_a_linked_worktree_commits_and_the_main_checkout_stays_closed(box):
    """W1."""
    main = box.repository("~/main", "git worktree add -q ~/linked")
    box.workspace = box.path("~/linked")
    box.sh("echo new >file; git add file; git commit -qm second; git status -s").clean()
    assert box.prepare(f"git -C {main} log -1 --format=%s linked") == "second\n"
    box.refuses(Refused(f"read {main}/README"), Refused(f"write {main}/.git/config"),
                Refused(f"put {main}/.git/hooks/pre-commit"), Refused(f"write {main}/.git/worktrees/linked/commondir"),
                Refused("write .git"))


def test_a_committed_env_file_does_not_break_git(box):
    """W5."""
    box.put(".env.test", "A=public\n")
    box.put(".gitignore", ".env\n")
    box.repository()
    box.put(".env", "A=secret\n")
    # A new time stamp makes git read the file.
    box.path(".env.test").touch()
    result = box.sh("echo more >>README; git status -s; git diff --stat >/dev/null; git stash -q; git stash pop -q; "
                    "git add -A; git commit -qm second; git status -s").clean()
    assert result.stdout == " M README\n"


def test_existing_hooks_still_run(box):
    box.repository()
    box.put(".git/hooks/pre-commit", "#!/bin/sh\necho checked >checked\n", 0o755)
    box.sh("git commit -q --allow-empty -m second").clean()
    assert box.path("checked").read_text() == "checked\n"


def test_git_lfs_installs_its_hooks_and_pushes_large_files(box):
    box.repository(script="git lfs install --skip-repo")
    box.sh("""
        git lfs track '*.bin'; echo large >a.bin; git add .gitattributes a.bin; git commit -qm large
        git lfs install --local
        git init -q --bare server.git; git remote add origin file://$PWD/server.git; git push -q origin main
        git clone -q file://$PWD/server.git copy; grep -q large copy/a.bin; rm -rf copy
    """).clean()
    assert [path.read_text() for path in box.path("server.git/lfs/objects").glob("*/*/*")] == ["large\n"]
    assert "git lfs pre-push" in box.path(".git/hooks/pre-push").read_text()
