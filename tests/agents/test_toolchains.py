"""Package managers fetch from a mock registry with a cold cache, then work from the warm one with no host."""

import functools
import json
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.long


@pytest.fixture
def registry(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    server.folder, server.url = tmp_path, f"http://127.0.0.1:{server.server_port}"
    yield server
    server.shutdown()


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def works_cold_and_warm(box, registry, profile, cold, warm, env=None):
    def outside():
        own = [box.workspace, box.path("~/.cache/agentguard"), box.path("~/.local/state/agentguard")]
        return {path for path in box.home.rglob("*") if not any(map(path.is_relative_to, own))}

    box.put("~/.npmrc", "//registry.example.test/:_authToken=dummy\n")
    box.mkdir("~/.cache")
    box.mkdir("~/.local/state")
    before = outside()
    for script, hosts in ((cold, ["--host", f"localhost:{registry.server_port}"]), (warm, [])):
        result = box.sh(script, options=["--profile", profile, *hosts], env=env)
        assert "greetings" in result.clean().stdout
    assert outside() == before


def test_npm(box, registry):
    package = registry.folder / "package"
    package.mkdir()
    (package / "package.json").write_text(json.dumps({"name": "greet", "version": "1.0.0", "bin": "greet.js"}))
    (package / "greet.js").write_text("#!/usr/bin/env node\nconsole.log('greetings')\n")
    with tarfile.open(registry.folder / "greet-1.0.0.tgz", "w:gz") as archive:
        archive.add(package, "package")
    release = {"name": "greet", "version": "1.0.0", "bin": {"greet": "greet.js"},
               "dist": {"tarball": f"{registry.url}/greet-1.0.0.tgz"}}
    (registry.folder / "greet").write_text(json.dumps({"name": "greet", "versions": {"1.0.0": release}}))
    box.put("package.json", json.dumps({"scripts": {"test": "greet"}}))
    works_cold_and_warm(box, registry, "node", "npm install --no-audit greet && npm test",
                        "npm ci --offline --no-audit && npm test", {"npm_config_registry": registry.url})


def test_pip(box, registry):
    write_zip(registry.folder / "greet/greet-1.0-py3-none-any.whl", {
        "greet.py": "def main(): print('greetings')\n",
        "greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
        "greet-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greet-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
        "greet-1.0.dist-info/RECORD": "",
    })
    install = ".venv/bin/pip install greet && .venv/bin/greet"
    works_cold_and_warm(box, registry, "python", f"python3 -m venv .venv && {install}", install,
                        {"PIP_INDEX_URL": registry.url})


def test_go(box, registry):
    module = "module example.test/greet\n"
    versions = registry.folder / "example.test/greet/@v"
    write_zip(versions / "v1.0.0.zip", {"example.test/greet@v1.0.0/go.mod": module,
                                        "example.test/greet@v1.0.0/a.go": 'package greet\nconst Word = "greetings"\n'})
    (versions / "v1.0.0.mod").write_text(module)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    box.put("go.mod", "module example.test/main\nrequire example.test/greet v1.0.0\n")
    box.put("main.go", 'package main\nimport "example.test/greet"\nfunc main() { println(greet.Word) }\n')
    works_cold_and_warm(box, registry, "go", "go mod tidy && go run . 2>&1", "go run . 2>&1",
                        {"GOPROXY": registry.url, "GOSUMDB": "off"})


def test_cargo(box, registry):
    box.put("greet/Cargo.toml", '[package]\nname = "greet"\nversion = "1.0.0"\n')
    box.put("greet/src/lib.rs", 'pub const WORD: &str = "greetings";\n')
    box.prepare("cd greet && git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm a")
    box.put("Cargo.toml", '[package]\nname = "main"\nversion = "1.0.0"\n'
                          f'[dependencies]\ngreet = {{ git = "file://{box.path("greet")}" }}\n')
    box.put("build.rs", "fn main() {}\n")
    box.put("src/main.rs", 'fn main() { println!("{}", greet::WORD) }\n')
    works_cold_and_warm(box, registry, "rust", "cargo run", "mv greet gone && cargo run --offline")
