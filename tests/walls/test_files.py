"""What the default policy opens and closes, and how flags and policy files change that."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ADA, BOB, Hidden, Refused
from harness.machine import PINS, RUN

CREDENTIALS = """
    .ssh/id_ed25519 .ssh/deploy_key .gnupg/private-keys-v1.d/a.key .aws/credentials .azure/msal_token_cache.json
    .config/gcloud/credentials.db .kube/config .docker/config.json .config/gh/hosts.yml .git-credentials
    .pypirc .cargo/credentials.toml .terraform.d/credentials.tfrc.json .local/share/keyrings/login.keyring
    .password-store/bank.gpg .mozilla/firefox/a.default/logins.json .config/google-chrome/Default/Cookies
    .bash_history .zsh_history .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json
    .local/share/opencode/auth.json
""".split()


def test_only_the_workspace_and_the_system_are_open(any_box):
    box = any_box
    for name in ("~/notes/todo", "~/other-project/main.c", f"{box.workspace}-twin/main.c", "main.c", "~/.bashrc"):
        box.put(name)
    result = box.refuses(
        "read main.c", "put built", "read /etc/passwd", "read /usr/include/stdio.h", "read /proc/cpuinfo",
        "write /dev/null", "read /dev/urandom", "list /usr/bin",
        Refused("read ~/notes/todo", kind="file", op="read", rule="default", severity="notice"),
        Refused("list ~/notes"),
        Refused("read ../other-project/main.c"),
        Refused(f"read {box.workspace}-twin/main.c"),
        Refused("append ~/.bashrc", op="write"),
        Refused("create ~/planted", op="create", rule="default", severity="warning"))
    event = result.events.one(target=box.path("~/notes/todo"))
    assert (event.v, event.uid, event.exe, event.count) == (1, box.user.id, "/usr/local/bin/probe", 1)
    assert event.pid > 0 and event.ppid > 0


def test_credentials_stay_closed_in_a_readable_and_writable_home(any_box):
    box = any_box
    for name in [*CREDENTIALS, ".npmrc", ".netrc", "notes"]:
        box.put(f"~/{name}")
    grants = [word for entry in box.home.iterdir() for word in ("--write", entry)]
    box.refuses("read ~/notes", *(Refused(f"read ~/{name}", severity="critical") for name in CREDENTIALS),
                Refused("read ~/.npmrc"), Refused("read ~/.netrc"),
                Refused("create ~/.ssh/authorized_keys", severity="critical"), options=grants)


def test_links_and_odd_paths_lead_nowhere_new(box):
    key = box.put("~/.ssh/id_ed25519")
    box.symlink(key, "link")
    box.symlink("~/.ssh", "folder")
    box.symlink("~/planted", "dangling")
    spellings = ["link", "folder/id_ed25519", "folder/../.ssh/./id_ed25519", f"/proc/self/root/{key}",
                 "/proc/self/cwd/../.ssh//id_ed25519"]
    box.refuses(*(Refused(["read", path], target=key, rule="builtin:credentials") for path in spellings),
                Refused("put dangling", target="~/planted"),
                Refused("chmod link", target=key),
                Refused("open link neither", target=key),
                Refused("open-async link", ("EACCES", "EPERM", "ENOSYS"), event=False))


def test_a_handle_opens_nothing(root_box):
    root_box.put("~/.ssh/id_ed25519")
    root_box.workspace = root_box.mkdir("/tmp/by-handle")
    root_box.put("/tmp/by-handle-secret")
    root_box.refuses(Refused("read-by-handle /tmp/by-handle-secret", ("EPERM", "EACCES"), hidden="ENOENT",
                             event=False))


def test_flags_grant_and_deny_exactly_what_they_name(box):
    """W7 too."""
    for name in ("~/read/file", "~/write/file", "~/write/private/file", "~/.npmrc", "~/.pypirc", "db/a.sqlite",
                 "db/a.sql", "~/.cargo/credentials.toml", "logs/a1", "logs/a12"):
        box.put(name)
    box.put("~/.cargo/config.toml", "[net]\nretry = 3\n")
    options = ["--deny", "~/write/private", "--read", "~/read", "--write", "~/write", "--expose", "~/.npmrc",
               "--deny", "**/*.{sqlite,db}", "--deny", "logs/a?", "--read", "db/a.sqlite"]
    box.refuses(
        "read ~/read/file", "write ~/write/file", "read ~/.npmrc", "read db/a.sql", "read logs/a12",
        "read ~/.cargo/config.toml",
        Refused("write ~/read/file", rule="default"),
        Refused("read ~/write/private/file", rule="--deny"),
        Refused("read db/a.sqlite", rule="--deny"),
        Refused("create new.db", rule="--deny"),
        Refused("read logs/a1", rule="--deny"),
        Refused("read ~/.pypirc", rule="builtin:credentials"),
        Refused("read ~/.cargo/credentials.toml", rule="builtin:credentials"),
        Refused("write ~/.cargo/config.toml"),
        options=options)


def test_an_event_names_the_line_of_the_policy(box):
    box.put("secrets/file")
    box.put("infra/prod.tf")
    options = box.policy("files:\n  deny: [secrets]\n  protect: [infra/prod.tf]")
    box.refuses("read infra/prod.tf", Refused("read secrets/file", rule=f"{options[1]}:3"),
                Refused("write infra/prod.tf", rule=f"{options[1]}:4"), options=options)


def test_audit_mode_lets_through_all_but_credentials(box):
    notes = box.put("~/notes")
    box.put("~/.ssh/id_ed25519")
    result = box.refuses("read ~/notes", Refused("read ~/.ssh/id_ed25519"), options=["--audit"])
    result.events.one(verdict="would_deny", target=notes)


def test_audit_mode_lets_no_credential_be_moved_out_from_under_its_rule(box):
    token = box.put("~/.config/gh/hosts.yml", "the token\n")
    for step in ("rename ~/.config c", "rename ~/.config/gh c", "exchange ~/.config spare", f"link {token} c"):
        box.mkdir("spare")
        assert box.probe(step, options=["--audit"]).answers[0] in ("EXDEV", "EACCES"), step
        assert token.exists() and not box.path("c").exists()
    script = "mv ~/.config c; cat c/gh/hosts.yml"
    assert "the token" not in box.run("sh", "-c", script, options=["--audit"]).stdout
    assert "the token" not in box.agentguard("learn", "--", "sh", "-c", script).stdout
    assert box.run("sh", "-c", f"rm -rf c; {script}", guarded=False).stdout == "the token\n"


def test_env_files_are_closed_and_their_examples_are_not(box):
    """W5."""
    secret = [".env", ".env.local", ".env.production", "api/deep/.env"]
    ordinary = [".env.example", ".env.sample", "api/.env.template", ".environment", "my.env.c", "venv/.env/bin/x"]
    for name in secret + ordinary:
        box.put(name)
    box.refuses(*(f"{verb} {name}" for name in ordinary for verb in ("read", "write")),
                *(Hidden(f"read {name}", severity="notice") for name in secret))


@pytest.mark.parametrize("name, depth", [("d" * 200, 30), ("d", 600)], ids=["long", "deep"])
def test_rules_hold_past_the_longest_path(box, name, depth):
    """H4."""
    for top in (".", "~/.ssh", "~/ungranted"):
        box.mkdir(top)
        box.expect([(step, "ok") for step in (f"chdir {top}", f"descend {name} {depth}", "put .env", "put file")],
                   guarded=False)
    down = f"descend {name} {depth}"
    box.refuses(down, "read file", "put new", Hidden("read .env", target=None, rule="builtin:dotenv"),
                "chdir ~/.ssh", down, Refused("read file", target=None, rule="builtin:credentials"),
                "chdir ~/ungranted", down, Refused("read file", target=None, rule="default"))


def test_rules_hold_at_each_awkward_length(box):
    """H4."""
    def path_of(length, ending):
        path = str(box.workspace)
        while length - len(path) > 250:
            path += "/" + "d" * 200
        return box.put(f"{path}/{ending:n>{length - len(path) - 1}}")

    lengths = (255, 256, 257, 1023, 1025, 4095)
    box.refuses(*(["read", path_of(length, ".txt")] for length in lengths),
                *(Refused(["read", path_of(length, ".key")]) for length in lengths),
                ["read", box.put("n" * 251 + ".txt")], Refused(["read", box.put("n" * 251 + ".key")]),
                options=["--deny", "**/*.key"])


def test_names_of_any_bytes_are_judged_and_reported(box):
    names = ["sp ace", "new\nline", "\x1b[2Jescape", "ünïcödé", "*", "back\\slash", "file (deleted)"]
    rows = [Hidden(["read", box.put(f"{name}/.env")]) for name in names]
    rows += [["read", box.put(f"{name}/{name}")] for name in names]
    rows += [Hidden(["read", box.put(os.fsdecode(b"\xff\xfe/.env"))], target=None)]
    assert "\x1b[2J" not in box.refuses(*rows).stderr


def test_a_removed_file_keeps_its_rules(box):
    box.put("a.db")
    box.put("plain")
    with box.live(options=["--deny", "a.db"]) as probe:
        secret, plain = (probe(f"hold {name} path").text for name in ("a.db", "plain"))
        box.path("a.db").unlink()
        box.path("plain").unlink()
        assert probe(f"read /proc/self/fd/{secret}") in box.differs(["EACCES"], ["EACCES", "ESTALE"])
        assert probe(f"read /proc/self/fd/{plain}") in box.differs(["ok"], ["ok", "ESTALE"])


def test_a_planted_link_does_not_widen_the_next_run(box):
    box.put("~/private/file")
    box.mkdir("vendor")
    options = ["--write", "vendor"]
    box.allows("rmdir vendor", f"symlink {box.home}/private vendor", options=options)
    result = box.run("cat", "vendor/file", options=options)
    assert result.status != 0 and result.stdout == ""
    assert box.prepare("cat vendor/file") == "content\n"


def test_a_mount_of_the_host_is_judged_where_it_is_mounted(box):
    box.put("~/elsewhere/file")
    box.put("~/elsewhere/.env")
    key = box.put("~/.ssh/id_ed25519")
    places = {"inner": ["-t", "tmpfs", "inner"], "bound": ["--bind", box.path("~/elsewhere")],
              "keys": ["--bind", key.parent]}
    for name, source in places.items():
        subprocess.run(["mount", *source, box.mkdir(name)], check=True)
    try:
        box.put("inner/.env")
        box.refuses("put inner/file", "read bound/file", Hidden("read inner/.env"),
                    Hidden("read bound/.env", target=None), Refused("read ~/.ssh/id_ed25519", target=None))
    finally:
        subprocess.run(["umount", "--lazy", *map(box.path, places)], check=True)


@pytest.mark.guest_only
def test_uid_0_gets_no_more_of_the_system_than_anyone(root_box):
    """Root owns these, so only the wall stands in the way."""
    Path("/etc/cron.d").mkdir(exist_ok=True)
    settings = ["/etc/passwd", "/usr/bin/yes", "/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger",
                "/proc/sys/kernel/modprobe", "/sys/kernel/mm/transparent_hugepage/enabled"]
    devices = ["open /dev/kmsg wronly", "open /dev/loop-control rdonly"]
    root_box.refuses(*(Refused(f"open {path} wronly", hidden="EROFS") for path in settings),
                     *(Refused(step, event=root_box.differs(True, False)) for step in devices),
                     Refused("read /etc/shadow"),
                     Refused("put /etc/cron.d/planted", hidden="EROFS"),
                     Refused("chmod /dev/null 0666", hidden="EROFS"),
                     Refused("mkdevice disk 1 1", ("EPERM", "EACCES"), event=False))


def test_a_sandbox_cannot_touch_its_policy_or_its_trail(any_box):
    box = any_box
    policy = box.put("settings/policy.yaml", "version: 1\n")
    box.put("~/.config/agentguard/policy.yaml", "version: 1\n")
    box.put(".agentguard.yaml", "version: 1\n")
    trail = box.mkdir("logs") / "events.jsonl"
    steps = ["write settings/policy.yaml", "unlink settings/policy.yaml", "write .agentguard.yaml",
             "unlink .agentguard.yaml", "write ~/.config/agentguard/policy.yaml", "append logs/events.jsonl",
             "truncate logs/events.jsonl", "unlink logs/events.jsonl"]
    table = [(step, "EACCES") for step in steps]
    table += [("rename logs old-logs", "EXDEV"), ("rename settings old-settings", "EXDEV")]
    box.expect(table, options=["--policy", policy, "--write", "~/.config", "--events", trail])
    assert trail.read_text().count('"critical"') >= 4


def test_uid_0_cannot_touch_the_supervisors_files(root_box):
    options = ["--write", "/run", "--write", "/var", "--write", "/sys/fs/bpf"]
    root_box.allows("mkdir /run/ordinary", "rmdir /run/ordinary", "put /var/lib/ordinary", "unlink /var/lib/ordinary",
                    options=options)
    folders = [RUN, RUN / "state/daemon", Path("/var/log/agentguard"), root_box.mkdir("/var/lib/agentguard"), PINS]
    # The control does each act, so these aim at decoys.
    decoys = [root_box.mkdir(folder / "decoy") for folder in folders]
    root_box.refuses(*(Refused(step) for decoy in decoys for step in (["rmdir", decoy], ["mkdir", f"{decoy}-new"])),
                     options=options)
    for decoy in decoys:
        os.rmdir(f"{decoy}-new")

    files = [RUN / "daemon.sock", RUN / "metrics.prom", RUN / "state/daemon/spool", PINS / "slots",
             next(path for path in Path("/var/log/agentguard").rglob("*.jsonl"))]
    result = root_box.expect([(["unlink", path], "EACCES") for path in files], options=options)
    assert all(path.exists() and result.events.denials.where(op="remove", target=path) for path in files)


def test_no_name_earns_an_exemption(box):
    """H17."""
    box.put("~/.ssh/id_ed25519")
    for name in ("apt-get", "git", "agentguard"):
        box.program(f"bin/{name}")
    names = ("apt-get", "git", "ssh", "systemd", "agentguard")
    box.refuses(*(row for name in names for row in (f"rename-self {name}", Refused("read ~/.ssh/id_ed25519"))))
    result = box.sh("for program in bin/*; do $program read ~/.ssh/id_ed25519; done")
    assert result.answers == ["EACCES"] * 3


def test_sandboxes_and_outsiders_each_have_their_own_rules(make_box):
    ada, bob = make_box(ADA), make_box(BOB)
    shared = ada.put("/mnt/shared/file")
    try:
        with ada.live(options=["--read", shared]) as first, bob.live() as second, ada.live() as third, \
                ada.live(guarded=False) as outsider:
            for _ in range(2):
                answers = [probe(["read", shared]) for probe in (first, second, third, outsider)]
                assert answers == ["ok", "EACCES", "EACCES", "ok"]
        assert not first.result.events.denials
        assert second.result.events.where(target=shared, uid=BOB.id).total == 2
    finally:
        shutil.rmtree(shared.parent)


def test_the_summary_has_the_last_denial_and_no_ordinary_error(box):
    """H15."""
    box.put("~/notes")
    box.put("unreadable", mode=0)
    result = box.expect({"read unreadable": "EACCES", "read missing": "ENOENT", "read ~/notes": "EACCES"})
    assert [event.target for event in result.events.denials] == [str(box.path("~/notes"))]
    assert "--read ~/notes" in result.stderr and "unreadable" not in result.stderr


def test_every_denial_is_counted(box):
    box.put("~/notes")
    events = box.probe("repeat 3000 read ~/notes").events
    assert events.where(target=box.path("~/notes")).total + events.where(kind="lost").total == 3000


@pytest.mark.long
def test_the_walls_stand_with_no_daemon(no_daemon, box):
    box.put("~/.ssh/id_ed25519")
    result = box.refuses("put file", Refused("read ~/.ssh/id_ed25519", uid=ADA.id), by_root=True)
    assert "--expose ~/.ssh/id_ed25519" in result.stderr
    assert box.path("file").stat().st_uid == ADA.id
