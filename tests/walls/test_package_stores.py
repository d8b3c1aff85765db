"""pnpm and uv fill a project with hard links into a store, from which the user's other projects run."""

import os

import pytest

FOLDERS = ["node_modules/.pnpm/a", ".venv/lib/python3.11/site-packages/a"]
NAMES = ["written", "cut", "mode", "moved", "linked", "swapped", "removed", "kept"]


def install(box, folder):
    box.prepare(f"rm -rf ~/store {folder} out; mkdir -p {folder} out; echo other >out/other")
    for name in NAMES:
        os.link(box.put(f"~/store/{name}", "original\n"), box.path(f"{folder}/{name}"))


def changed_in_store(box):
    files = [box.path(f"~/store/{name}") for name in NAMES]
    return [file.name for file in files if file.read_text() != "original\n" or file.stat().st_mode & 1]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_change_to_a_package_stays_in_the_project(box, folder):
    script = f"""out=$PWD/out; cd {folder}; echo patch >>written; truncate -s 2 cut; chmod 755 mode
                 mv moved $out; echo patch >>$out/moved; mv kept renamed; ln renamed second
                 cat written cut $out/moved second; test -x mode"""
    install(box, folder)
    inside = box.sh(script).clean().stdout
    assert changed_in_store(box) == []
    install(box, folder)
    assert box.prepare(script) == inside and changed_in_store(box) == ["written", "cut", "mode", "moved"]


def test_no_other_name_or_descriptor_leads_to_the_store(box):
    folder, cache = FOLDERS[0], box.sh("echo $XDG_CACHE_HOME").stdout.strip()

    def attempt(**how):
        install(box, folder)
        with box.live(**how) as probe:
            kept = probe(f"hold {folder}/removed rdonly").text
            steps = [f"link {folder}/linked out/linked", f"exchange out/other {folder}/swapped",
                     f"unlink {folder}/removed", f"write /proc/self/fd/{kept}",
                     f"link {folder}/kept {cache}/file", f"rename {folder} {cache}/folder"]
            return [probe(step) for step in steps]

    assert attempt() == ["EXDEV", "EXDEV", "ok", "ESTALE", "EXDEV", "EXDEV"] and changed_in_store(box) == []
    assert attempt(guarded=False) == ["ok"] * 6 and changed_in_store(box) == ["removed"]
