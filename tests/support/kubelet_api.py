"""Calling a node's own API, as monitoring agents and the API server do."""

import contextlib
import http.client
import json
import os
import re
import select
import ssl
import subprocess
import termios
import time
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from podwright.config.settings import Settings
from podwright.server import routes
from support import lab
from support.cluster import holds


def every_route(namespace="default", pod="web", uid="uid-web", container="app"):
    """A (method, path) for each route of the HTTPS API and each method that it takes."""
    names = {"namespace": namespace, "pod": pod, "uid": uid, "container": container}
    return [
        (method, route.path.replace("{path:.+}", "pods/").format(**names, check="ping", page=page))
        for route in routes.secure(Settings())
        for page in (("resource", "probes", "cadvisor") if "{page}" in route.path else ("",))
        for method in route.methods
    ]


def client_tls(*pair):
    """It checks no server: a node's certificate is self-signed unless the cluster has issued one."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if pair:
        context.load_cert_chain(*pair)
    return context


def admin_tls():
    return client_tls(*(f"{lab.env('LAB_PKI')}/admin.{kind}" for kind in ("crt", "key")))


def connect(tls):
    return http.client.HTTPSConnection(lab.env("LAB_NODE_IP"), 10250, context=tls, timeout=lab.PATIENCE_S)


def call(method, path, tls, token=None):
    """The status and text of the lab node's answer."""
    with contextlib.closing(connect(tls)) as connection:
        connection.request(method, path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def get(path):
    status, text = call("GET", path, admin_tls())
    assert status == 200, text
    return text


class Scrape:
    """A metrics page as Prometheus' own parser reads it."""

    def __init__(self, text):
        families = list(text_string_to_metric_families(text))
        declared = re.findall(r"^# TYPE (\S+)", text, re.MULTILINE)  # The parser's own names lack _total.
        self.samples = [sample for family in families for sample in family.samples]
        assert len(set(declared)) == len(declared), "a family appears twice"
        series = {(sample.name, *sorted(sample.labels.items())) for sample in self.samples}
        assert len(series) == len(self.samples), "a series appears twice"

    def all(self, metric, **labels):
        return [each for each in self.samples if each.name == metric and labels.items() <= each.labels.items()]

    def one(self, metric, **labels):
        found = self.all(metric, **labels)
        assert len(found) == 1, f"{metric} {labels}: {found}"
        return found[0]


class Terminal:
    """A command on a pseudo-terminal of its own."""

    def __init__(self, *argv, rows=30, columns=100, env=None):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(self._master, (rows, columns))
        # A shell starts its background jobs with Ctrl-C ignored, and their children would inherit that.
        command = ["env", "--default-signal", "setsid", "--ctty", "--wait", *map(str, argv)]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=env)
        os.close(slave)
        self.seen = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def type(self, text):
        os.write(self._master, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._master, (rows, columns))

    def expect(self, text, typing=""):
        """Wait for `text`, typing `typing` again and again meanwhile."""
        deadline = time.monotonic() + lab.PATIENCE_S
        while text.encode() not in self.seen:
            assert time.monotonic() < deadline, f"no {text!r} in {self.seen!r}"
            if not select.select([self._master], [], [], 0.2)[0]:
                self.type(typing)
                continue
            try:
                self.seen += os.read(self._master, 65536)
            except OSError:
                raise AssertionError(f"it ended with no {text!r} in {self.seen!r}") from None

    def status(self):
        return self.process.wait(lab.PATIENCE_S)


def local_pods():
    """The node's pods, by their names without the node's."""
    listed = json.loads(lab.run("podwright", "pods", "-o", "json"))["items"]
    return {pod["metadata"]["name"].removesuffix(f"-{lab.env('LAB_NODE')}"): pod for pod in listed}


@contextlib.contextmanager
def static_pods(**specs):
    """Run a static pod for each spec. The block begins once all are ready, and ends once all are gone."""
    files = {name: Path(lab.env("LAB_MANIFESTS"), f"{name}.yaml") for name in specs}
    for name, file in files.items():
        file.write_text(
            json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": specs[name]})
        )
    try:
        lab.wait_for(lambda: all(holds(local_pods().get(name), "Ready") for name in specs), "static pods to be ready")
        yield
    finally:
        for file in files.values():
            file.unlink()
        lab.wait_for(lambda: not local_pods().keys() & specs.keys(), "static pods to go")


def piped(*argv, stdin=b""):
    """A command's result, in bytes, whatever its status."""
    lab.env("LAB_NODE")
    return subprocess.run(argv, input=stdin, capture_output=True, timeout=lab.PATIENCE_S * 2, check=False)


def check_interactive_shell(terminal):
    """A shell in a container sees the terminal's size, its changes and Ctrl-C, and its exit code comes back."""
    terminal.expect("30 100", typing="stty size\r")
    terminal.resize(40, 120)
    terminal.expect("40 120", typing="stty size\r")
    terminal.type("sh -c 'echo began-$((1+1)); sleep 999'\r")
    terminal.expect("began-2")
    terminal.type("\x03")
    terminal.expect("back-4", typing="echo back-$((2+2))\r")
    terminal.type("exit 5\r")
    assert terminal.status() == 5
