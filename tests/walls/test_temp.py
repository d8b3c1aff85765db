"""Shared temp folders: a sandbox has what it made there, and nothing else (W8)."""

import uuid

import pytest

from harness import ADA, Hidden, Refused, forget_inodes
from harness.review import holds_back

FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


@pytest.fixture
def names(backend):
    """A name in each shared temp folder that no test has used. The namespace back end shares no /dev/shm."""
    return [f"{folder}/{uuid.uuid4().hex}" for folder in FOLDERS if (backend, folder) != ("namespace", "/dev/shm")]


def test_its_own_files_work(any_box, names):
    steps = ("create N", "read N", "append N", "chmod N", "link N N.link", "rename N N.moved", "read N.moved",
             "read N.link", "unlink N.link", "mkdir N", "mkdir N/inner", "rename N.moved N/inner/file",
             "rename N N.folder", "read N.folder/inner/file", "list N.folder", "symlink N.folder N",
             "read N/inner/file", "unlink N", "mkfifo N", "open N rdwr", "unlink N", "unix-listen N",
             "unix-connect N", "unlink N.folder/inner/file", "rmdir N.folder/inner", "rmdir N.folder")
    # In the guest /var/tmp is on an overlay, which has no O_TMPFILE in Linux 6.1.
    nameless = {name: name.rpartition("/")[0] for name in names if not name.startswith("/var/tmp")}
    any_box.allows(*(step.replace("N", name) for name in names for step in steps),
                   *(f"open {folder} tmpfile,rdwr" for folder in nameless.values()),
                   *(f"link-fd {folder} tmpfile,rdwr {name}.named" for name, folder in nameless.items()),
                   *(f"read {name}.named" for name in nameless))


def test_other_programs_files_are_closed(any_box, names):
    steps = ("read N-1", "put N-2", "truncate N-3", "chmod N-4", "unlink N-5", "rename N-6 N-6.mine",
             "rename N.mine N-7", "exchange N.other N-8", "read N-folder/file", "create N-folder/new",
             "list N-folder")
    for name in names:
        for suffix in [*range(1, 11), "folder/file"]:
            any_box.put(f"{name}-{suffix}")
    any_box.allows(*(f"create {name}.{suffix}" for name in names for suffix in ("mine", "other")))
    any_box.refuses(*(Refused(step.replace("N", name), hidden="ENOENT") for name in names for step in steps),
                    *(Refused(f"link {name}-9 {name}-9.mine", ("EACCES", "EXDEV"), hidden="ENOENT")
                      for name in names))


def test_failing_to_make_a_name_does_not_claim_it(box, names):
    name = box.put(names[0])
    claims = ("create N", "mkdir N", "symlink x N", "mkfifo N", "open N rdonly,creat", "unix-listen N",
              "link N.mine N", "rename N.mine N", "rename N.folder N")
    box.allows(f"create {name}.mine", f"mkdir {name}.folder")
    result = box.probe(*(step for claim in claims for step in (claim.replace("N", str(name)), f"read {name}")))
    assert "ok" not in result.answers
    assert name.read_text() == "content\n"


@pytest.mark.guest_only
def test_fixed_names_last_from_run_to_run_for_one_workspace(box, names):
    box.allows(*(step for name in names for step in (f"put {name}", f"mkdir {name}.d", f"put {name}.d/file")))
    forget_inodes()
    box.allows(*(step for name in names for step in (f"read {name}", f"put {name}")))
    # The guest's /var/tmp is on overlayfs.
    box.expect({f"put {name}.d/file": box.differs("ok", "EACCES") if "/var/" in str(name) else "ok" for name in names})
    box.workspace = box.mkdir("~/another-project")
    box.refuses(*(Refused(f"read {name}{rest}", hidden="ENOENT") for name in names for rest in ("", ".d/file")))


@pytest.mark.long
def test_fixed_names_outlast_the_supervisor(no_daemon, box, names):
    box.allows(f"put {names[0]}", by_root=True)
    box.allows(f"read {names[0]}", f"put {names[0]}", by_root=True)


def test_a_name_that_it_gave_up_is_closed_once_another_program_takes_it(box, names):
    removed, moved = names[0], f"{names[0]}-moved"
    with box.live() as probe:
        for step in (f"create {removed}", f"unlink {removed}", f"create {moved}", f"rename {moved} {moved}.away"):
            assert probe(step) == "ok"
        for name in (removed, moved):
            box.put(name)
            assert probe(f"read {name}") != "ok"
    box.refuses(Refused(f"read {removed}", hidden="ENOENT"), Refused(f"read {moved}", hidden="ENOENT"))


def test_a_name_that_another_program_took_over_is_closed(box, names):
    recreated, replaced = names[0], f"{names[0]}-replaced"
    box.allows(f"create {recreated}", f"create {replaced}")
    box.prepare(f"rm -f {recreated}; echo private >{recreated}; echo private >{replaced}.new; "
                f"mv {replaced}.new {replaced}")
    box.refuses(Refused(f"read {recreated}", hidden="ENOENT"), Refused(f"read {replaced}", hidden="ENOENT"))


def test_a_workspace_in_a_temp_folder_has_the_usual_rules(make_box, names):
    box = make_box(ADA, f"{names[0]}/project")
    for name in ("file", ".env", "../beside", ".vscode/tasks.json"):
        box.put(name)
    holds_back(box, ".vscode/tasks.json")
    box.refuses("write file", Hidden("read .env"), Refused("read ../beside", hidden="ENOENT"))


def test_a_temp_folder_is_no_way_to_build_a_protected_tree(make_box, names):
    box = make_box(ADA, f"{names[0]}/project")
    staged = f"{names[0]}.staged"
    box.probe(f"mkdir {staged}", f"put {staged}/.envrc", f"rename {staged} arrived", f"mkdir {staged}.2",
              f"put {staged}.2/tasks.json", f"rename {staged}.2 .vscode")
    assert [path for path in box.workspace.rglob("*") if path.is_file() and path.read_text()] == []


@pytest.mark.lsm_only
def test_a_name_in_one_temp_folder_vouches_for_none_in_another(box):
    name = uuid.uuid4().hex
    box.allows(f"put /tmp/{name}", f"mkdir /dev/shm/{name}", f"rmdir /dev/shm/{name}")
    box.put(f"/dev/shm/{name}")
    box.refuses(f"read /tmp/{name}", Refused(f"read /dev/shm/{name}"))
