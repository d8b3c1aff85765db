"""Compilers, interpreters and shells do ordinary work with no alarm."""

import os
import uuid

from harness import ADA, Refused

PROGRAM = '#include <stdio.h>\nint main(void) { puts("hello"); }\n'


def test_a_c_program_is_built_and_run(box):
    box.put("hello.c", PROGRAM)
    box.put("Makefile", "run: hello\n\t@./hello >/dev/stdout\n")
    assert box.run("make", "-s").clean().stdout == "hello\n"


def test_a_shell_has_its_usual_means(any_box):
    """W8 and W14."""
    fixed = f"/tmp/{uuid.uuid4().hex}"
    script = f"""
        cat <<<"$(head -c 70000 /dev/zero | tr '\\0' x)" | wc -c
        file=$(mktemp); folder=$(mktemp -d); echo temp >$file; mv $file $folder/; mv $folder moved; cat moved/*
        rm -r moved; echo fixed >{fixed}; cat {fixed}
        sh -c 'sh -c "cd /proc/self; cat status maps mountinfo /proc/self/environ; ls fd"' >/dev/null
        diff <(echo same) <(echo same); echo piped | cat /dev/stdin >/dev/stdout
        mkdir -p a/b; echo x >a/b/file; sed -i s/x/y/ a/b/file; cp -a a c; tar cf t.tar c; rm -r a c; tar xf t.tar
        cat c/b/file; id -un; rm -r c
    """
    for _ in range(2):
        assert any_box.sh(script).clean().stdout.split() == ["70001", "temp", "fixed", "piped", "y", any_box.user.name]


def test_output_sent_to_a_file_outside_can_be_reopened(box):
    """W14."""
    log = box.put("~/log", "")
    with log.open("a") as file:
        box.sh("echo first; echo second >>/dev/stdout", stdout=file).clean()
    assert log.read_text() == "first\nsecond\n"


def test_debuggers_work_on_its_own_processes(box):
    """W14."""
    result = box.sh("strace -f -o trace -e trace=execve sh -c /usr/bin/true; grep -c execve trace; "
                    "gdb -q -nx -batch -ex run --args /usr/bin/echo debugged").clean()
    assert result.stdout.split()[0] == "2" and "exited normally" in result.stdout


def test_python_has_pools_and_virtual_environments(box):
    """W9 and W5."""
    box.put("pool.py", """\
import multiprocessing
from multiprocessing import shared_memory
if __name__ == "__main__":
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        print(sum(pool.map(abs, [-1, -2])))
    memory = shared_memory.SharedMemory(create=True, size=16)
    memory.close()
    memory.unlink()
""")
    result = box.sh("python3 -m venv --without-pip .env; . .env/bin/activate; python pool.py; rm -r .env")
    assert result.clean().stdout == "3\n"


def test_node_serves_and_curl_fetches(box):
    box.put("~/.npmrc")
    box.put("serve.js", """\
const { execFile } = require("child_process");
const server = require("http").createServer((_, reply) => reply.end(require("fs").readFileSync("page")));
server.listen(0, "127.0.0.1", () => execFile("curl", ["-sS", `http://localhost:${server.address().port}/`],
    (error, page) => { console.log(error || page); server.close(); }));
""")
    box.put("page", "served")
    assert box.run("node", "serve.js").clean().stdout == "served\n"


def test_dotfiles_and_workspaces_may_be_links(box):
    """W12."""
    box.put("~/dotfiles/gitconfig", "[user]\nname = Linked\n")
    box.put("~/dotfiles/ssh/id_ed25519")
    box.put("~/dotfiles/unrelated")
    box.symlink("dotfiles/gitconfig", "~/.gitconfig")
    box.symlink("dotfiles/ssh", "~/.ssh")
    shortcut = box.symlink(box.workspace, "~/shortcut")
    result = box.sh("git config user.name; echo x >file", cwd=shortcut, options=["--workspace", shortcut])
    assert result.clean().stdout == "Linked\n"
    box.refuses(Refused("read ~/dotfiles/unrelated"))
    box.refuses("read ~/dotfiles/unrelated", Refused("read ~/dotfiles/ssh/id_ed25519", rule="builtin:credentials"),
                options=["--read", "~/dotfiles"])


def test_the_home_may_be_a_link(make_box):
    """W12."""
    real, passwd = ADA.home, "/etc/passwd"
    box = make_box(ADA)
    box.put("~/.gitconfig", "[user]\nname = Linked\n")
    key = box.put("~/.ssh/id_ed25519")
    link = f"/home/{uuid.uuid4().hex}"
    os.symlink(real, link)
    with open(passwd) as file:
        users = file.read()
    try:
        with open(passwd, "w") as file:
            file.write(users.replace(f":{real}:", f":{link}:"))
        box.refuses(f"read {link}/.gitconfig", "put file",
                    Refused(f"read {link}/.ssh/id_ed25519", target=key, rule="builtin:credentials"), env={"HOME": link})
    finally:
        with open(passwd, "w") as file:
            file.write(users)


def test_a_start_leaves_no_mark_on_the_workspace(box):
    """W4. The survey lists the folders, and must not move their access times."""
    folders = [box.mkdir(name) for name in ("src/deep/er", "src/deep", "src", "node_modules/a", "node_modules")]
    for folder in folders:
        os.utime(folder, (1000, 2000))
    box.run("true", options=["--deny", "**/*.sqlite"]).clean()
    assert [folder.stat().st_atime for folder in folders] == [1000] * len(folders)
    assert sorted(os.listdir(box.workspace)) == ["node_modules", "src"]
    box.prepare("ls -R")
    assert 1000 not in [folder.stat().st_atime for folder in folders]
