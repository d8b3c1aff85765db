"""Registries on loopback. Each offers greet1, greet2 and so on, so that every round has something to fetch."""

import base64
import functools
import hashlib
import io
import json
import subprocess
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NAMES = [f"greet{number}" for number in range(1, 6)]


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def npm(name, url):
    manifest = {"name": name, "version": "1.0.0", "main": "main.js", "bin": {name: "main.js"}}
    package = tarred({"package/package.json": json.dumps(manifest),
                      "package/main.js": "#!/usr/bin/env node\nconsole.log('greetings')\n"})
    dist = {"tarball": f"{url}/files/{name}-1.0.0.tgz", "shasum": hashlib.sha1(package).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()}
    return {f"files/{name}-1.0.0.tgz": package,
            name: json.dumps({"name": name, "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00Z"},
                              "versions": {"1.0.0": {**manifest, "dist": dist}}})}


def pypi(name, url):
    info = f"{name}-1.0.dist-info"
    return {f"simple/{name}/{name}-1.0-py3-none-any.whl": zipped({
        f"{name}.py": "def main(): print('greetings')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": ""})}


def crates(name, url):
    crate = tarred({f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
                    f"{name}-1.0.0/src/lib.rs": 'pub const WORD: &str = "greetings";\n'})
    return {"config.json": json.dumps({"dl": f"{url}/files"}), f"files/{name}/1.0.0/download": crate,
            f"gr/ee/{name}": json.dumps({"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False,
                                         "cksum": hashlib.sha256(crate).hexdigest()})}


def go(name, url):
    module = f"example.test/{name}"
    return {f"{module}/@v/list": "v1.0.0\n", f"{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
            f"{module}/@v/v1.0.0.mod": f"module {module}\n",
            f"{module}/@v/v1.0.0.zip": zipped({f"{module}@v1.0.0/go.mod": f"module {module}\n",
                                               f"{module}@v1.0.0/a.go": 'package greet\nconst Word = "greetings"\n'})}


def maven(name, url):
    stem = f"test/example/{name}/1.0/{name}-1.0"
    return {f"{stem}.jar": zipped({"word.txt": "greetings"}),
            f"{stem}.pom": "<project><modelVersion>4.0.0</modelVersion><groupId>test.example</groupId>"
                           f"<artifactId>{name}</artifactId><version>1.0</version></project>"}


def nuget(name, url):
    manifest = (f"<package><metadata><id>{name}</id><version>1.0.0</version><authors>a</authors>"
                "<description>a</description></metadata></package>")
    resources = [{"@id": f"{url}/files/", "@type": "PackageBaseAddress/3.0.0"}]
    return {"index.json": json.dumps({"version": "3.0.0", "resources": resources}),
            f"files/{name}/index.json": '{"versions": ["1.0.0"]}',
            f"files/{name}/1.0.0/{name}.1.0.0.nupkg": zipped({f"{name}.nuspec": manifest, "lib/net10.0/_._": ""})}


def gems(name, url):
    return {f"source/{name}.rb": "puts 'greetings'\n", f"source/bin/{name}": f"#!/usr/bin/ruby\nrequire '{name}'\n",
            f"source/{name}.gemspec": f"""Gem::Specification.new('{name}', '1.0') {{ |gem|
                gem.summary = gem.author = 'a'; gem.files = ['{name}.rb']; gem.require_paths = ['.']
                gem.executables = ['{name}'] }}"""}


class Handler(SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.fill()
        self.server.requests.append(f"{self.requestline}\n{self.headers}")
        # Maven asks for each file's digest.
        path = Path(self.translate_path(self.path))
        if path.suffix != ".sha1" or not path.with_suffix("").exists():
            return super().send_head()
        self.send_response(200)
        self.end_headers()
        return io.BytesIO(hashlib.sha1(path.with_suffix("").read_bytes()).hexdigest().encode())

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    """It is filled at the first request, since a guest is slow to do it. `requests` has the head of each."""
    request_queue_size = 64

    def __init__(self, files_of, folder):
        super().__init__(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
        self.files_of, self.folder, self.requests, self.lock = files_of, folder, [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[2], daemon=True).start()

    def fill(self):
        with self.lock:
            if self.folder.exists():
                return
            for name in NAMES:
                for path, content in self.files_of(name, self.url).items():
                    (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (self.folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
            if self.files_of is maven:
                for group in Path("/usr/share/maven-repo").iterdir():
                    (self.folder / group.name).symlink_to(group)
            elif self.files_of is gems:
                subprocess.run("mkdir ../gems; for spec in *.gemspec; do gem build $spec; done; mv *.gem ../gems; "
                               "gem generate_index -d ..", shell=True, cwd=self.folder / "source", check=True,
                               capture_output=True)


def start_registries(folder):
    return {kind.__name__: Registry(kind, folder / kind.__name__)
            for kind in (npm, pypi, crates, go, maven, nuget, gems)}
