"""A real image registry on the lab's loopback, behind a proxy that records requests and can stall layers.

with running_registry(tmp_path) as registry:
    image = registry.push_busybox("team/app:1")   # "127.0.0.1:PORT/team/app:1"
    with registry.stalled("team/app"):
        ...                                       # Pulls get half a layer, then nothing.
"""

import base64
import contextlib
import gzip
import hashlib
import http.client
import http.server
import json
import socket
import subprocess
import tarfile
import threading
import time
import urllib.parse

import yaml

from support import lab
from support.ports import reserved_port

USER, PASSWORD = "puller", "lab-password"
_PASSWORD_BCRYPT = "$2b$04$podwrightlabregistry0OUxaQjaLfjw6Z.XjNetCPu7G4g.Pf6Q6"
_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
_CONFIG = "application/vnd.docker.container.image.v1+json"
_LAYER = "application/vnd.docker.image.rootfs.diff.tar.gzip"


@contextlib.contextmanager
def running_registry(directory, auth=False):
    """Serve from `directory`. With `auth`, every request needs USER and PASSWORD."""
    with reserved_port() as port:
        yield from _run_registry(directory, port, auth)


def _run_registry(directory, port, auth):
    home = directory / f"registry-{port}"
    home.mkdir()
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(home)}},
        "http": {"addr": f"127.0.0.1:{port}", "relativeurls": True},
    }
    if auth:
        (home / "htpasswd").write_text(f"{USER}:{_PASSWORD_BCRYPT}\n")
        config["auth"] = {"htpasswd": {"realm": "lab", "path": str(home / "htpasswd")}}
    (home / "config.yaml").write_text(yaml.safe_dump(config))
    with open(f"{lab.env('LAB_LOGS')}/registry.log", "ab") as log:
        process = subprocess.Popen(["docker-registry", "serve", home / "config.yaml"], stdout=log, stderr=log)
    try:
        lab.wait_for(lambda: _listens(port), "the registry")
        with Registry(home, port) as registry:
            threading.Thread(target=registry.serve_forever, args=[0.05], daemon=True).start()
            try:
                lab.run("lab-forward", "to-host", registry.server_port)
                yield registry
            finally:
                registry.shutdown()
    finally:
        process.kill()
        process.wait()


def _listens(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


class Registry(http.server.ThreadingHTTPServer):
    """The front that runtimes talk to. Pushes go round it, so `requests` holds only pulls."""

    def __init__(self, home, backend_port):
        super().__init__(("127.0.0.1", 0), _Front)
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests = []  # (monotonic time, method, path)
        self.layer_requests = []  # The repository of each layer download that began.
        self.layer_bytes_per_s = None  # Set it for a slow but healthy download.
        self.layers = set()
        self.stalls = {}
        self._home = home
        self._backend_port = backend_port

    def docker_config(self, password=PASSWORD):
        """The content of a Docker config.json, or of a pull secret, for this registry."""
        return json.dumps({"auths": {self.address: {"auth": _basic(password)}}})

    def push_busybox(self, name, files=None, **settings):
        """Push busybox plus `files` as `name`. Its layer is its own, so no runtime has it already."""
        archive = self._home / "push.tar"
        unique = {"/image-name": f"{self.address}/{name}".encode()}
        lab.busybox_archive(archive, name, {**unique, **(files or {})}, **settings)
        return self.push(archive, name)

    def push(self, archive, name):
        """Push a `docker save` archive as `name` ("repository:tag"), and return the reference to pull."""
        repository, tag = name.rsplit(":", 1)
        with tarfile.open(archive) as members:
            (image,) = json.load(members.extractfile("manifest.json"))
            config = self._upload(repository, _CONFIG, members.extractfile(image["Config"]).read())
            packed = [gzip.compress(members.extractfile(each).read(), 1, mtime=0) for each in image["Layers"]]
        layers = [self._upload(repository, _LAYER, layer) for layer in packed]
        self.layers.update(layer["digest"] for layer in layers)
        manifest = {"schemaVersion": 2, "mediaType": _MANIFEST, "config": config, "layers": layers}
        self._write("PUT", f"/v2/{repository}/manifests/{tag}", json.dumps(manifest), _MANIFEST)
        return f"{self.address}/{name}"

    @contextlib.contextmanager
    def stalled(self, repository):
        """Hold this repository's layer downloads half way, until the block ends."""
        self.stalls[repository] = threading.Event()
        try:
            yield
        finally:
            self.stalls.pop(repository).set()

    def ask_backend(self, method, path, body, headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._backend_port)) as backend:
            backend.request(method, path, body, headers)
            response = backend.getresponse()
            return response, response.read()

    def _upload(self, repository, media_type, blob):
        digest = f"sha256:{hashlib.sha256(blob).hexdigest()}"
        location = self._write("POST", f"/v2/{repository}/blobs/uploads/", b"")
        self._write("PUT", f"{location}&{urllib.parse.urlencode({'digest': digest})}", blob)
        return {"mediaType": media_type, "size": len(blob), "digest": digest}

    def _write(self, method, path, body, content_type="application/octet-stream"):
        headers = {"Authorization": f"Basic {_basic(PASSWORD)}", "Content-Type": content_type}
        response, answer = self.ask_backend(method, path, body, headers)
        assert response.status in (201, 202), answer
        return response.headers["Location"]


def _basic(password):
    return base64.b64encode(f"{USER}:{password}".encode()).decode()


class _Front(http.server.BaseHTTPRequestHandler):
    # containerd 2 tries TLS first, and falls back only when the refusal begins with a status line.
    default_request_version = "HTTP/1.0"

    def do_GET(self):
        self.server.requests.append((time.monotonic(), self.command, self.path))
        # Docker sends one Accept header for each type, in no fixed order.
        headers = {name: ", ".join(self.headers.get_all(name)) for name in self.headers}
        response, body = self.server.ask_backend(self.command, self.path, None, headers)
        repository, _, digest = self.path.removeprefix("/v2/").partition("/blobs/")
        with contextlib.suppress(ConnectionError):  # A cancelled pull hangs up.
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.end_headers()
            if body and response.status < 300 and digest in self.server.layers:
                self._send_layer(repository, body)
            else:
                self.wfile.write(body)

    do_HEAD = do_GET

    def _send_layer(self, repository, body):
        self.server.layer_requests.append(repository)
        chunk_bytes = 16384
        for offset in range(0, len(body), chunk_bytes):
            if offset + chunk_bytes > len(body) // 2 and (stall := self.server.stalls.get(repository)):
                stall.wait()
            self.wfile.write(body[offset : offset + chunk_bytes])
            if rate := self.server.layer_bytes_per_s:
                time.sleep(chunk_bytes / rate)
