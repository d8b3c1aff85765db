"""What a sandbox gets of package managers' settings and of certificates. tests/daily runs the tools themselves."""

import socket
from pathlib import Path

import pytest

from harness import Refused

# These turn on how the policy is made, which is the same on both back ends.
pytestmark = pytest.mark.slow_in_guest

TOKEN = "decoy-7c41d09e"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
KEY = f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n-----END PRIVATE KEY-----\n"
NODE = ["--profile", "node"]


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def reaches(box, port, **how):
    result = box.run("bash", "-c", f"echo >/dev/tcp/127.0.0.1/{port}", **how)
    assert bool(result.status) == bool(result.events.denials.where(target=f"localhost:{port}")), result
    return result.status == 0


def test_the_profile_allows_the_users_registry(box, port):
    box.put("~/.npmrc", f"fund=false\n@corp:registry=http://127.0.0.1:{port}/\n")
    assert reaches(box, port, options=NODE)
    assert not reaches(box, port, options=["--profile", "python"])
    assert not reaches(box, port, options=[*NODE, "--profile", "reader"])
    assert f"{box.home}/.npmrc:2" in box.agentguard("why", *NODE, "connect", f"127.0.0.1:{port}").succeeded().stdout
    assert f"{box.home}/.npmrc:2" in box.agentguard("check", *NODE).succeeded().stdout


def test_a_file_of_the_workspace_allows_nothing(box, port):
    own = box.put(".npmrc", f"registry=http://127.0.0.1:{port}/\n")
    box.symlink(own, "~/.config/pnpm/rc")
    assert not reaches(box, port, options=NODE, env={"npm_config_userconfig": str(own)})
    assert reaches(box, port, guarded=False)


@pytest.mark.parametrize("granted, name", [("~/.config", "pip/pip.conf"), ("~/.npm-global", "etc/npmrc"),
                                           ("~/.nvm", "versions/node/v1/etc/npmrc")])
def test_a_sandbox_cannot_name_a_registry_for_the_next(box, granted, name):
    box.mkdir(box.path(f"{granted}/{name}").parent)
    box.refuses(Refused(f"create {granted}/{name}", rule="builtin:registries"), options=["--write", granted])


def test_a_file_in_an_earlier_workspace_allows_nothing(box, port):
    moved = {"NPM_CONFIG_USERCONFIG": str(box.put("~/other/rc", f"registry=http://127.0.0.1:{port}/\n"))}
    assert reaches(box, port, options=NODE, env=moved)
    box.run("true", cwd=box.path("~/other")).clean()
    assert not reaches(box, port, options=NODE, env=moved)
    assert not reaches(box, port, options=[*NODE, *box.policy("files: {protect: [~/other/rc]}")], env=moved)


def test_a_file_that_a_sandbox_can_write_gets_only_the_certificates_that_it_names(box):
    box.put("~/vpn", f"{TOKEN}\n{CERTIFICATE}")
    how = {"options": ["--write", "~/other"],
           "env": {"NPM_CONFIG_USERCONFIG": str(box.put("~/other/rc", "cafile=~/vpn\n"))}}
    box.refuses(Refused("read ~/vpn"), **how)
    assert box.sh('cat "$(cut -d= -f2 "$npm_config_userconfig")"', **how).clean().stdout == CERTIFICATE


@pytest.mark.parametrize("name", ["settings/preload.cjs", "node/pnpm.cjs"])
def test_a_sandbox_cannot_change_what_node_loads_in_the_next(box, name):
    script = Path(box.run("printenv", "npm_config_cache").clean().stdout).parent / name
    assert box.run("mv", script.parent, f"{script.parent}.old").status and script.exists()
    box.refuses(Refused(f"put {script}", rule="builtin:registries"))


@pytest.mark.parametrize("name", ["opencode-note.json", "aider-commands"])
def test_a_sandbox_cannot_change_what_an_agent_runs_in_the_next(box, name):
    settings = Path(box.run("printenv", "npm_config_cache").clean().stdout).parent / name
    box.refuses(Refused(f"put {settings}", rule="builtin:registries"))


def test_the_token_stays_out_and_is_told_of_once(box):
    box.put("~/.npmrc", f"registry=https://npm.corp.test/\n//npm.corp.test/:_authToken={TOKEN}\n")
    first, second = (box.sh('cat "$npm_config_userconfig"', options=NODE).clean() for _ in range(2))
    assert first.stdout == second.stdout == "registry=https://npm.corp.test/\n"
    assert f"--expose {box.home}/.npmrc" in first.stderr and len(second.stderr.splitlines()) == 1
    box.refuses(Refused("read ~/.npmrc", severity="critical"), options=NODE)


def test_expose_gives_the_real_file_and_leaves_nothing_behind(box):
    box.put("~/.npmrc", f"_authToken={TOKEN}\n")
    box.put("~/.gradle/gradle.properties", f"org.gradle.caching=true\npassword={TOKEN}\n")
    script = 'cat "$GRADLE_USER_HOME/gradle.properties"; cat "$npm_config_userconfig" || true'
    exposed = box.sh(script, options=["--expose", "~/.npmrc", "--expose", "~/.gradle/gradle.properties"])
    assert exposed.clean().stdout.count(TOKEN) == 2
    later = box.sh(script).clean().stdout
    assert "org.gradle.caching=true\n" in later and TOKEN not in later


def test_cargos_settings_look_absent_only_if_they_hold_more(box):
    box.put("~/.cargo/config.toml", "[build]\njobs = 2\n")
    box.allows("read ~/.cargo/config.toml")
    box.put("~/.cargo/config.toml", f'[build]\njobs = 2\n[registry]\ntoken = "{TOKEN}"\n')
    box.refuses(Refused("read ~/.cargo/config.toml", "ENOENT", rule="builtin:registries", severity="critical"))


def test_a_password_in_the_systems_file_stays_out(box):
    system = Path("/etc/pip.conf")
    before = system.read_bytes() if system.exists() else b""
    system.write_text(f"[global]\nindex-url = https://ada:{TOKEN}@pypi.corp.test/simple\n")
    try:
        box.refuses(Refused("read /etc/pip.conf", "ENOENT"))
        assert "= https://pypi.corp.test/simple" in box.sh('cat "$PIP_CONFIG_FILE"').clean().stdout
    finally:
        system.write_bytes(before)


def test_a_token_in_an_installation_stays_out(box):
    npm = f"registry=https://corp.test/\n//corp.test/:_authToken={TOKEN}\n"
    files = {"~/.npm-global/etc/npmrc": npm, "~/.nvm/versions/node/v1/etc/npmrc": npm,
             "~/miniconda3/pip.conf": f"[global]\nindex-url = https://ada:{TOKEN}@corp.test/\n"}
    for name, text in files.items():
        box.put(name, text)
    box.put("~/.nvm/versions/node/v2/etc/npmrc", "fund=false\n")
    first = box.sh('cat "$npm_config_userconfig"').clean()
    assert first.stdout == "registry=https://corp.test/\n"
    assert f"--expose {box.home}/miniconda3/pip.conf" in first.stderr
    box.refuses(*(Refused(f"read {name}", "ENOENT") for name in files), "read ~/.nvm/versions/node/v2/etc/npmrc")


def test_a_running_sandbox_keeps_the_registries_of_its_start(box, daemon):
    box.put("~/.npmrc", "registry=https://first.test/\n")
    with box.live(options=[*NODE, "--name", "kept"]):
        box.put("~/.npmrc", "registry=https://second.test/\n")
        box.agentguard("allow", "kept", "--host", "other.test").succeeded()
        answers = [box.agentguard("why", "--name", "kept", "connect", host).status
                   for host in ("first.test", "second.test")]
        assert answers == [0, 1]
        box.agentguard("reload").succeeded()
        box.agentguard("why", "--name", "kept", "connect", "second.test").succeeded()


def test_named_certificates_are_readable_and_nothing_beside_them(box):
    for name in ("~/certs/corp.pem", "~/trusted/corp.pem"):
        box.put(name, CERTIFICATE)
    box.symlink("corp.pem", "~/trusted/1a2b3c4d.0")
    box.put("~/trusted/notes")
    box.put("~/certs/corp.key", KEY)
    env = {"NODE_EXTRA_CA_CERTS": f"{box.home}/certs/corp.pem", "SSL_CERT_DIR": f"/etc/ssl/certs:{box.home}/trusted",
           "SSL_CERT_FILE": f"{box.home}/certs/corp.key"}
    box.refuses("read ~/certs/corp.pem", "read ~/trusted/1a2b3c4d.0", "list ~/trusted",
                Refused("read ~/certs/corp.key"), Refused("read ~/trusted/notes"), env=env)


def test_a_certificate_beside_a_secret_is_copied(box):
    box.put("~/both.pem", KEY + CERTIFICATE)
    box.put("~/.aws/corp.pem", CERTIFICATE)
    env = {"SSL_CERT_FILE": f"{box.home}/both.pem", "AWS_CA_BUNDLE": f"{box.home}/.aws/corp.pem",
           "SSL_CERT_DIR": str(box.home)}
    script = 'cat "$SSL_CERT_FILE" "$AWS_CA_BUNDLE" "$SSL_CERT_DIR"/*'
    assert box.sh(script, env=env).clean().stdout == 3 * CERTIFICATE
    box.refuses(Refused("read ~/both.pem"), Refused("read ~/.aws/corp.pem"), Refused("list ~"), env=env)


def test_the_certificate_that_the_users_git_names_is_readable(box):
    box.repository(script="git config --global http.https://git.corp.test.sslCAInfo '~/corp.pem'; "
                          "git config http.sslCAInfo '~/other.pem'")
    for name in ("~/corp.pem", "~/other.pem"):
        box.put(name, CERTIFICATE)
    box.refuses("read ~/corp.pem", Refused("read ~/other.pem"))


def test_a_scopes_registry_in_a_variable_applies_without_its_password(box):
    name = "npm_config_@corp:registry"
    assert box.run("printenv", name, env={name: "https://ada:decoy@corp.test/"}).stdout == "https://corp.test/\n"
