"""An npm registry on loopback that serves the packages installed in one folder, for npx and its kin to fetch."""

import base64
import functools
import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@functools.cache
def tarball(folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0, dereference=True) as archive:
        archive.add(folder, "package")
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, file = unquote(self.path[1:]).partition("/-/")
        folder = self.server.modules / name
        if not (folder / "package.json").exists():
            return self.send_error(404)
        body = tarball(folder) if file else json.dumps(self.listing(name, folder)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/octet-stream" if file else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def listing(self, name, folder):
        release = json.loads((folder / "package.json").read_text())
        # Each platform has a package, and only this one's is installed.
        optional = release.get("optionalDependencies", {})
        release["optionalDependencies"] = {each: "*" for each in optional if (self.server.modules / each).exists()}
        digest = base64.b64encode(hashlib.sha512(tarball(folder)).digest()).decode()
        release.update(name=name, dist={"tarball": f"{self.server.url}/{name}/-/package.tgz",
                                        "integrity": f"sha512-{digest}"})
        version = release["version"]
        return {"name": name, "dist-tags": {"latest": version}, "versions": {version: release},
                "time": {version: "2020-01-01T00:00:00Z", "modified": "2020-01-01T00:00:00Z"}}

    def log_message(self, *_):
        pass


class NpmRegistry(ThreadingHTTPServer):
    def __init__(self, modules):
        super().__init__(("127.0.0.1", 0), Handler)
        self.modules, self.url = modules, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
        tarball.cache_clear()
