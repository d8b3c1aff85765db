"""A file that is used inside and outside at once behaves as one file."""

import fcntl
import mmap
import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness.machine import cgroup_of, keeps_one_copy, sandbox_cgroup, until
from harness.sharer import Sharer

# The file server caches nothing of a file that changed less than this long ago.
SETTLING_SECONDS = 3


@pytest.fixture
def sides(box):
    return Sharer(box), Sharer(box, guarded=False)


@pytest.fixture
def scale(pytestconfig):
    """An emulated processor is slow, and interleaves the two sides more."""
    return lambda rounds: rounds if pytestconfig.option.native else rounds // 10


def at_once(sides, *step):
    for side in sides:
        side.send(step)
    return [side.receive() for side in sides]


def make_database(box, journal):
    with closing(sqlite3.connect(box.put("db", b""))) as database:
        database.executescript(f"pragma journal_mode = {journal}; create table rows (text)")


def rows_in_database(box):
    with closing(sqlite3.connect(box.path("db"))) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        return database.execute("select count(*) from rows").fetchone()[0]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_keeps_every_row_of_both_sides(box, sides, scale, journal):
    make_database(box, journal)
    results = at_once(sides, "insert", "db", scale(1500))
    assert rows_in_database(box) == sum(committed for committed, _ in results) >= scale(1500)
    if journal == "delete" or keeps_one_copy(box):
        assert results == [[scale(1500), []]] * 2


def test_a_write_ahead_log_works_for_one_side_after_the_other(box, sides):
    make_database(box, "wal")
    insert = "import sqlite3; d = sqlite3.connect('db', 200); d.execute('insert into rows values (1)'); d.commit()"
    box.sh(f'for each in 1 2 3; do python3 -c "{insert}" & done; wait').clean()
    assert [side("insert", "db", 20) for side in sides * 2] == [[20, []]] * 4
    assert rows_in_database(box) == 83


@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_a_lock_guards_a_counter(box, sides, scale, lock):
    counter = box.put("counter", f"{0:10}")
    assert at_once(sides, "count", "counter", lock, scale(2000)) == [None, None]
    assert int(counter.read_text()) == 2 * scale(2000)


@pytest.mark.parametrize("lock", ["flock", "lockf"])
def test_each_side_sees_the_others_locks(box, sides, lock):
    box.put("lock")
    for holder, other in (sides, sides[::-1]):
        assert at_once(sides, "hold", "key", "lock") == [None, None]
        assert holder("try_lock", "key", lock, fcntl.LOCK_SH) is None
        assert [other("try_lock", "key", lock, how) for how in (fcntl.LOCK_EX, fcntl.LOCK_SH)] == ["EAGAIN", None]
        assert other("try_lock", "key", lock, fcntl.LOCK_UN) is None
        assert holder("try_lock", "key", lock, fcntl.LOCK_EX) is None
        assert other("try_lock", "key", lock, fcntl.LOCK_SH) == "EAGAIN"
        # The kernel tells the file server of a last close without waiting, but before any later request.
        assert [holder("let_go", "key"), holder("listing", ".", "lock")] == [None, ["lock"]]
        assert other("try_lock", "key", lock, fcntl.LOCK_EX) is None


def test_mappings_are_one_copy_or_fail(box, sides):
    inside, outside = sides
    data = box.put("data", bytes(8192))
    assert at_once(sides, "hold", "key", "data") == [None, None]
    assert outside("map_held", "key") is None
    if not keeps_one_copy(box):
        assert inside("map_held", "key") == "ENODEV"
        assert outside("swap_mapped", "key", 7) == 0 and inside("read_held", "key") == outside("read_held", "key")
        return
    assert inside("map_held", "key") is None
    assert [sides[turn % 2]("swap_mapped", "key", turn + 1) for turn in range(100)] == list(range(100))
    assert data.read_bytes()[0] == 100


def test_a_mapping_takes_turns_with_an_outsider_that_opens_the_file(box, sides):
    inside, outside = sides
    data = box.put("data", bytes(8192))
    assert [inside("hold", "key", "data"), inside("map_held", "key")] == [None, None]
    for turn in range(0, 20, 2):
        assert inside("swap_mapped", "key", turn + 1) == turn
        assert data.read_bytes()[0] == turn + 1
        assert outside("write", "data", 0, chr(turn + 2)) == 1


@pytest.mark.parametrize("quiet", [False, True], ids=["fresh", "quiet"])
def test_an_outside_write_shows_at_once(box, sides, scale, quiet):
    inside, outside = sides
    box.put("held")
    time.sleep(quiet * SETTLING_SECONDS)
    assert inside("read", "held") == inside("read", "held") and inside("hold", "key", "held", os.O_RDONLY) is None
    time.sleep(quiet / 2)
    for number in range(scale(500)):
        assert inside("read", f"new-{number}") == "ENOENT"
        box.put(f"new-{number}", str(number))
        assert inside("read", f"new-{number}") == outside("read", f"new-{number}")
        box.put("held", "x" * (number * 37 % 9000))
        assert inside("read_held", "key") == inside("read", "held") == outside("read", "held")


def test_a_quiet_file_is_opened_as_it_is_now(box, sides):
    """Each is one that the kernel has cached, and that changes in a way of its own."""
    inside, outside = sides
    changes = {
        "rewritten": lambda path: path.write_text("longer than it was\n"),
        "replaced": lambda path: box.put("next", "another\n").rename(path),
        "removed": Path.unlink,
        "closed": lambda path: path.chmod(0),
        "linked": lambda path: (os.link(path, box.path("~/link")), box.path("~/link").write_text("elsewhere\n")),
        "folder/moved": lambda path: path.parent.rename(box.path("moved")),
    }
    for name in changes:
        box.put(name)
    time.sleep(SETTLING_SECONDS)
    for name, change in changes.items():
        assert [inside("read", name) for _ in range(3)] == [outside("read", name)] * 3
        change(box.path(name))
        assert inside("read", name) == outside("read", name), name


def test_no_write_goes_to_a_file_that_a_checkout_outside_has_replaced(box, sides, scale):
    inside, _ = sides
    rounds = [[f"{folder}/{number}" for number in range(20)] for folder in range(scale(30))]
    for name in sum(rounds, []):
        box.put(name, "old\n")
    time.sleep(SETTLING_SECONDS)
    for names in rounds:
        assert all(inside("read", name) == inside("read", name) for name in names)
        for name in names:
            box.put(f"{name}.new", "new\n")
        for name in names:
            box.path(f"{name}.new").rename(box.path(name))
        inside.send(*(["append", name, "added\n"] for name in reversed(names)))
        assert [inside.receive() for _ in names] == [6] * len(names)
        assert {box.path(name).read_text() for name in names} == {"new\nadded\n"}


def test_a_quiet_file_that_has_grown_is_copied_whole(box, sides):
    inside, outside = sides
    box.put("log", "first\n")
    time.sleep(SETTLING_SECONDS)
    assert inside("read", "log") == inside("read", "log") and outside("append", "log", "second\n") == 7
    assert inside("copy", "log", "copy") is None and box.path("copy").read_text() == "first\nsecond\n"


def test_a_held_file_outlasts_an_editors_save(box, sides):
    inside, _ = sides
    path = box.put("page", "old\n")
    assert inside("hold", "key", "page") is None
    # Frozen, the file server learns of the move only when the file is gone.
    freezer = sandbox_cgroup(inside.process.pid) / "cgroup.freeze"
    freezer.write_text("1")
    path.rename(box.path("page~")).unlink()
    box.put("page", "new\n")
    freezer.write_text("0")
    assert inside("use_held", "key") == "old\n"


def test_a_mapped_file_can_be_read_while_an_outsider_appends(box, sides):
    inside, outside = sides
    box.put("log")
    assert [inside("hold", "key", "log", os.O_RDONLY), inside("map_held", "key", mmap.ACCESS_READ)] == [None, None]
    assert [outside("hold", "key", "log"), outside("write_held", "key", 8, "more\n")] == [None, 5]
    assert inside("read", "log") == outside("read", "log")


def test_a_moved_folder_is_gone_from_its_old_place(box, sides, scale):
    inside, outside = sides
    files = [box.put(f"{number}/old/file") for number in range(scale(200))]
    time.sleep(SETTLING_SECONDS)
    for file in files:
        assert inside("read", str(file)) == inside("read", str(file)) != "ENOENT"
        new = file.parent.rename(file.parent.with_name("new")) / "file"
        assert inside("read", str(file)) == "ENOENT"
        assert inside("read", str(new)) == outside("read", str(new))


def test_the_current_directory_follows_its_folder(box, sides):
    inside, _ = sides
    box.put("old/inner/file")
    box.mkdir("other")
    assert inside("enter", "old/inner") is None
    moves = [("old", "new", "new/inner"), ("new", "other/new", "other/new/inner"), ("other", "last", "last/new/inner"),
             ("last/new/inner", "inner", "inner")]
    for old, new, place in moves:
        box.path(old).rename(box.path(new))
        assert inside("listing", ".", "") == ["file"]
        until(lambda: inside("place") == str(box.path(place)))


def test_a_link_that_was_pointed_elsewhere_leads_there(box, sides, scale):
    inside, outside = sides
    box.put("old/file", "old")
    box.put("new/file", "newer")
    links = [box.symlink("old", f"link-{number}") for number in range(scale(200))]
    time.sleep(SETTLING_SECONDS)
    old, new = outside("read", "old/file"), outside("read", "new/file")
    for link in links:
        assert [inside("read", f"{link}/file") for _ in range(2)] == [old, old]
        box.symlink("new", "next").rename(link)
        assert inside("read", f"{link}/file") == new


def test_a_file_that_keeps_being_replaced_always_opens(box, sides, scale):
    inside, outside = sides
    box.put("config", " " * 8)
    assert inside("read", "config") == outside("read", "config")
    inside.send(["sizes_until", "config", scale(5000) - 1])
    assert outside("replace_often", "config", scale(5000)) is None
    assert inside.receive() == [8]


def test_a_held_folder_follows_an_outside_move(box):
    box.put("before/file")
    with box.live() as probe:
        assert [probe("chdir before"), probe("read file")] == ["ok", "ok"]
        box.path("before").rename(box.path("after"))
        assert [probe("read file"), probe("create new")] == ["ok", "ok"]
    assert box.path("after/new").exists()


def test_an_outside_edit_wakes_a_watcher(box, sides):
    inside, _ = sides
    box.put("site/page")
    time.sleep(SETTLING_SECONDS)
    assert inside("status", "site/page") == inside("status", "site/page") and inside("watch", "site") > 0
    inside.send(["await_change", "page"])
    box.path("site/page").write_text("x" * 100)
    assert inside.receive() == 100
    inside.send(["await_change", "page"])
    box.put("site/.page.swp", "x" * 200).rename(box.path("site/page"))
    assert inside.receive() == 200


@pytest.mark.namespace_only
def test_nothing_closed_can_be_watched(box):
    box.put("~/.ssh/id_ed25519")
    inside = Sharer(box)
    inside("watch", str(box.path("~/.ssh")))
    pids = pids_in(sandbox_cgroup(inside.process.pid))
    own = [pid for pid in pids if b"python3" in Path(f"/proc/{pid}/comm").read_bytes()]
    device = box.path("~/.ssh").stat().st_dev
    on_the_real_one = f" sdev:{os.major(device) << 20 | os.minor(device):x} "
    assert own and not [line for line in watches_of(own) if on_the_real_one in line]
    assert inside("watch", ".") > 0 and [line for line in watches_of(own) if on_the_real_one in line]


def pids_in(cgroup):
    return (cgroup / "cgroup.procs").read_text().split()


def watches_of(pids):
    lines = []
    for info in (info for pid in pids for info in Path(f"/proc/{pid}/fdinfo").iterdir()):
        # The file server closes descriptors as they age.
        with suppress(FileNotFoundError):
            lines += info.read_text().splitlines()
    return [line for line in lines if line.startswith("inotify ")]


@pytest.mark.namespace_only
def test_a_walk_takes_a_bounded_share_of_the_users_watches(box, sysctl):
    sysctl("fs.inotify.max_user_watches", 800)
    for number in range(1000):
        box.put(f"tree/{number // 30}/{number}/file")
    with box.live() as probe:
        assert {probe(f"read tree/{number // 30}/{number}/file") for number in range(1000)} == {"ok"}
        assert 0 < len(watches_of(pids_in(cgroup_of(probe.pid)))) <= 50
        box.put("tree/33/999/file", "changed outside\n").rename(box.path("tree/33/999/moved"))
        assert [probe("read tree/33/999/file"), probe("read tree/33/999/moved")] == ["ENOENT", "ok"]
