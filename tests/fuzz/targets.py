"""What must hold for each parser, whatever its input. A target that raises has found a fault.

`make fuzz` searches with these, and tests/unit/parsers runs them on a fixed set of inputs.
"""

import asyncio
import contextlib
import io
import json
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import yaml

from podwright.config.load import load_settings
from podwright.cri.log_format import LogDecoder, LogOptions
from podwright.dockershim.checkpoints import Checkpoints
from podwright.dockershim.hijack import Hijacked
from podwright.dockershim.log_copy import LogCopy
from podwright.host.cpusets import format_cpus, parse_cpus
from podwright.host.files import BadStateError
from podwright.host.mounts import parse_mounts
from podwright.images.credentials import from_node
from podwright.images.provider import CredentialProviders
from podwright.kube.kubeconfig import load_kubeconfig
from podwright.manifests.quantities import Quantity
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.errors import ConfigError, PodwrightError
from podwright.model.image_names import full_image_name, parse_image_name
from podwright.model.layout import Layout
from podwright.model.observed import Observed
from podwright.model.quantity import parse_quantity
from podwright.model.times import format_duration, parse_duration, parse_time
from podwright.pods import record
from podwright.policy.history import with_forgotten
from podwright.resources import checkpoints
from podwright.streams import spdy_frames
from podwright.streams.exec_client import exit_code
from podwright.streams.exec_server import Client
from podwright.upgrade.draft import Draft
from podwright.upgrade.findings import Findings
from podwright.upgrade.findings import Target as Version
from podwright.upgrade.journal import Journal
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.report import Plan, plan_as_text
from podwright.upgrade.root import NodeRoot
from podwright.upgrade.rules import fit_to_target
from podwright.wire import cri_pb2
from support import node_files, static_pods

_FIXTURES = Path(__file__).parents[1] / "fixtures"
_FORMATS = _FIXTURES / "formats"
_CONFIGS = [path.read_bytes() for path in sorted((_FIXTURES / "config").iterdir())]


class Target(NamedTuple):
    check: Callable[[bytes, Path], None]  # The input, and an empty directory at the first call.
    seeds: list[bytes]
    is_tree: bool


TARGETS: dict[str, Target] = {}


def scratch(directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


def _target(*seeds, is_tree=False):
    def register(check):
        TARGETS[check.__name__] = Target(check, [_as_bytes(seed) for seed in seeds], is_tree)
        return check

    return register


def _as_bytes(seed):
    if isinstance(seed, dict):
        return json.dumps(seed).encode()
    return seed.read_bytes() if isinstance(seed, Path) else seed.encode() if isinstance(seed, str) else seed


def _put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def _pieces(data):
    size = 1 + sum(data) % 23
    return [data[start : start + size] for start in range(0, len(data), size)]


def _run(coroutine):
    """`asyncio.run` would replace the fuzzer's signal handlers."""
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        return loop.run_until_complete(coroutine)


@contextlib.contextmanager
def _quietly():
    logging.disable()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


@_target(
    *static_pods.FILES,
    *(yaml.safe_load(file.read_bytes()) for file in static_pods.FILES if file.suffix == ".yaml"),
    static_pods.URL_BODY,
    "apiVersion: v1\nkind: Secret\nmetadata: &m {name: a}\ndata: {<<: *m, b: !!binary WVE9PQ==}\n---\nkind: List\n",
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "b"}, "binaryData": {"c": ""}},
    is_tree=True,
)
def manifest(data, _):
    reading = read_manifests(data, "a.yaml", Origin("node", "file", "/m/a.yaml"))
    assert not (reading.failed and reading.manifests)
    assert all(str(problem).isprintable() and problem.remedy for problem in reading.problems)
    for each in reading.manifests:
        json.dumps(each.obj, ensure_ascii=False, allow_nan=False).encode()


@_target("100m", "-1.5Gi", "2e3", "1h0m1.5s", "2025-01-31T08:00:00.5+02:00", "0-3,8")
def number(data, _):
    """Quantities, durations, times and lists of CPUs."""
    text = data.decode(errors="surrogateescape")

    def parsed(parse):
        with contextlib.suppress(ValueError):
            return [parse(text)]
        return []

    for value in parsed(parse_quantity):
        amount = Quantity.parse(text)
        assert amount.value == value
        assert abs(value) > 2**62 or parse_quantity(str(amount)) == value
    for seconds in parsed(parse_duration):
        assert abs(seconds) < 1e10
        assert abs(seconds) > 9e9 or abs(parse_duration(format_duration(seconds)) - seconds) < 0.001
    for seconds in parsed(parse_time):
        assert abs(seconds) < 1e12
    for cpus in parsed(parse_cpus):
        assert parse_cpus(format_cpus(cpus)) == cpus


@_target("busybox", "example.com:5000/a/b_c:1.2", "[::1]:5000/a", "index.docker.io/a@sha256:" + "ab" * 32)
def image_name(data, _):
    text = data.decode(errors="surrogateescape")
    try:
        parse_image_name(text)
    except ValueError:
        return
    full = full_image_name(text)
    assert full == full_image_name(full) and full.isascii() and full.isprintable()
    assert not {"", ".", ".."} & set(full.split("/"))  # The Docker shim puts it into a URL's path.


def _load(argv):
    try:
        with _quietly():
            settings, warnings = load_settings(argv)
    except SystemExit as leaving:
        assert leaving.code == 0
    except ConfigError as error:
        assert len(str(error)) < 2000
    else:
        json.dumps([settings.configz, warnings], allow_nan=False)


@_target(
    *_CONFIGS,
    *map(yaml.safe_load, _CONFIGS),
    yaml.safe_load(node_files.HEAD)
    | {"evictionHard": {"memory.available": "5%"}, "kubeReserved": {"cpu": "1"}, "reservedSystemCPUs": "0-1"}
    | {"registerWithTaints": [{"key": "a", "effect": "NoSchedule"}], "featureGates": {"NodeSwap": True}}
    | {"staticPodURL": "http://a/b", "staticPodURLHeader": {"a": ["b"]}, "podCIDR": "10.0.0.0/24", "maxPods": 3},
    node_files.HEAD + "kubeReserved: &a {cpu: 1}\nsystemReserved: {<<: *a, memory: !!str 1Gi}\nport: 0x10\n",
    is_tree=True,
)
def configuration(data, directory):
    _load(["--config", str(_put(directory / "config.yaml", data))])


@_target(
    "--node-labels=a=b,c/d=e\0--eviction-hard\0memory.available<5%\0-v=2\0--register-with-taints=a=b:NoSchedule",
    "--feature-gates=NodeSwap=true\0--cluster-dns=10.0.0.1,::1\0--kube-reserved=cpu=1\0--max_pods=0x10\0--fail-swap-on",
    "--manifest-url=http://a/b\0--manifest-url-header=a:b\0--reserved-cpus=0-1\0--sync-frequency=1m\0--node-ip=::1",
)
def flags(data, _):
    argv = os.fsdecode(data).split("\0")
    if not any(word.startswith("--config") for word in argv):  # Those would name files of this machine.
        _load(argv)


def _plan(directory, name, data):
    """An edit for a newer kubelet is refused, or leaves files that need no further edit."""
    usual = {node_files.CONFIG: node_files.HEAD, node_files.FLAGS: node_files.flags_file("--one-output")}
    node_files.write_files(directory, {**node_files.UNIT_FILES, **usual, name: data})
    draft, findings = Draft(NodeRoot(directory)), Findings()
    try:
        fit_to_target(draft, Version(34), findings, keeps_dockershim=False)
    except (PodwrightError, OSError):  # The command reports a file that it cannot read.
        return
    changes = draft.changes()
    plan_as_text(Plan("plan", changes, findings))
    KubeletSetup(draft)  # The edited files can still be read.
    fit_to_target(draft, Version(34), findings, keeps_dockershim=False)
    assert draft.changes() == changes


@_target(
    node_files.flags_file("--network-plugin=cni --log-dir '/a b' --feature-gates=CSIMigration=true,NodeSwap=true"),
    "#\nexport A=b\nKUBELET_EXTRA_ARGS=--v 2 \\\r\n --logtostderr\nKUBELET_KUBEADM_ARGS='--config-dir=/etc' \"\\$\"\n",
)
def flag_file(data, directory):
    _plan(directory, node_files.FLAGS, data)


@_target(
    node_files.UNIT_FILES[node_files.DROP_IN],
    '[Service]\nEnvironment="A=--one-output --v=2" B=\\"\nExecStart=-/bin/kubelet \\\n# c\n $A --log-dir=${B}\n',
)
def unit_file(data, directory):
    _plan(directory, node_files.DROP_IN, data)


@_target(
    node_files.HEAD + "featureGates:\n  CSIMigration: true # c\n  NodeSwap: &a true\nlogging: {sanitization: *a}\n",
    yaml.safe_load(node_files.HEAD) | {"featureGates": {"CSIMigration": True}, "logging": {"sanitization": True}},
    is_tree=True,
)
def configuration_edit(data, directory):
    _plan(directory, node_files.CONFIG, data)


_USER = {"client-certificate-data": "YQ==", "client-key": "k", "token": "t"}
_USER["exec"] = {"command": "c", "apiVersion": "v", "args": ["a"], "env": [{"name": "a", "value": "b"}]}
_KUBECONFIG = {
    "current-context": "a",
    "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    "clusters": [{"name": "a", "cluster": {"server": "https://a:1", "certificate-authority": "c"}}],
    "users": [{"name": "a", "user": _USER}],
}
_PROVIDER = {"name": "p", "matchImages": ["*.a"], "defaultCacheDuration": "1m", "args": ["a"], "env": [{"name": "a"}]}
_PROVIDERS = {"apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig"}
_PROVIDERS["providers"] = [_PROVIDER | {"apiVersion": "credentialprovider.kubelet.k8s.io/v1"}]


@_target(
    _KUBECONFIG,
    yaml.safe_dump(_KUBECONFIG),
    _PROVIDERS,
    yaml.safe_dump(_PROVIDERS) + "a: &a [!!int 1, !!bool y, !!timestamp 2025-01-31]\nb: {<<: {c: *a}}\n",
    {"auths": {"https://*.a/v1/": {"auth": "YTpi"}, "b.a": {"username": "a", "identitytoken": "b"}}},
    is_tree=True,
)
def credentials(data, directory):
    """Kubeconfigs, credential providers' configuration and Docker's. Nothing that they name is read or run."""
    path = _put(directory / "config.json", data)
    _put(directory / "p", b"").chmod(0o700)
    with contextlib.suppress(ConfigError):
        load_kubeconfig(path)
    with contextlib.suppress(ConfigError):
        CredentialProviders(path, directory)
    with _quietly():
        from_node([directory], "b.a/c")


_CRI_LINES = "2025-01-31T08:00:00.5Z stdout P a\n2025-01-31T10:00:01+02:00 stderr F:x b\n"
_JSON_LINE = {"log": "a\n", "stream": "stdout", "time": "2025-01-31T08:00:00.5Z"}


@_target(_CRI_LINES + json.dumps(_JSON_LINE) + "\n", _JSON_LINE, is_tree=True)
def cri_log(data, _):
    def decoded(pieces, **options):
        decoder = LogDecoder(LogOptions(timestamps=True, since=1, **options))
        return b"".join(map(decoder.feed, pieces)) + decoder.finish()

    whole = decoded([data])
    assert decoded(_pieces(data)) == whole
    assert decoded(_pieces(data), limit_bytes=40) == whole[:40]


@_target((json.dumps(_JSON_LINE, separators=",:") + "\n") * 2, _JSON_LINE, is_tree=True)
def docker_log(data, directory):
    """The copy has only whole lines, and a restart can go on from it."""
    target = _put(directory / "0.log", b"")
    for _ in range(2):
        with contextlib.closing(LogCopy(_put(directory / "json.log", data + b"\n"), target)) as copy:
            while copy.advance():
                pass
        assert target.read_bytes()[-1:] in (b"", b"\n")


def _spdy_seed():
    frames = [spdy_frames.SynStream(1, {"streamType": "error"}), spdy_frames.SynReply(1, {"a": "b"})]
    frames += [spdy_frames.Data(1, b"abc", True), spdy_frames.Reset(1), spdy_frames.Ping(1), spdy_frames.GoAway(1)]
    return b"".join(map(spdy_frames.Encoder().encode, frames))


# The second seed's header block is stored, not deflated, so that a changed byte is a changed header.
@_target(_spdy_seed(), bytes.fromhex("800300080000001900000001780100 0e00f1ff 00000001 0000000161 0000000162"))
def spdy(data, _):
    def decoded(pieces):
        decoder, frames = spdy_frames.Decoder(), []
        try:
            for piece in pieces:
                for frame in decoder.feed(piece):
                    frames.append(frame)
        except spdy_frames.SpdyError:
            frames.append("refused")
        return frames

    assert decoded([data]) == decoded(_pieces(data)) or len(data) > spdy_frames.MAX_DATA_BYTES


@_target(
    b"\1\0\0\0\0\0\0\2ab\2\0\0\0\0\0\0\1c",
    '{"Width":80,"Height":24}\n{"width": 1, "height": 2}',
    {"status": "Failure", "message": "a", "details": {"causes": [{"reason": "ExitCode", "message": "3"}]}},
    is_tree=True,
)
def exec_stream(data, _):
    """Docker's multiplexed output, a terminal's sizes, and the status that ends a session."""

    async def output(pieces):
        reader, found = asyncio.StreamReader(), []

        async def feed():
            for piece in pieces:
                reader.feed_data(piece)
                await asyncio.sleep(0)
            reader.feed_eof()

        feeding = asyncio.create_task(feed())
        with contextlib.suppress(PodwrightError):
            async for stream, text in Hijacked(reader, None, tty=False).output():
                found += [(stream, byte) for byte in text]
        await feeding
        return found

    async def sizes(pieces):
        source = asyncio.Queue()
        for piece in [*pieces, b""]:
            source.put_nowait(piece)
        return [size async for size in Client({"resize": source.get}, {}).sizes()]

    async def compare():
        assert await output([data]) == await output(_pieces(data))
        assert await sizes([data]) == await sizes(_pieces(data)) or len(data) > 256

    _run(compare())
    with contextlib.suppress(PodwrightError):
        assert isinstance(exit_code(data), int)


@_target(_FORMATS / "pod-status-v1.json", _FORMATS / "pod-ports-v1.json", is_tree=True)
def pod_record(data, directory):
    """What is accepted has the types that its users rely on, and can be written again."""
    layout = Layout(directory)
    _put(layout.pod_dir("a") / record.FILE_NAME, data)
    _put(layout.pod_dir("a") / record.PORTS_FILE_NAME, data)
    with _quietly():
        status = record.read_records(layout)["a"]
    json.dumps([status, record.read_ports(layout, "a")], allow_nan=False)
    for attempt in with_forgotten(Observed(), status).attempts:
        assert all(isinstance(text, str) for text in (attempt.name, attempt.reason, attempt.message, attempt.image))
        assert isinstance(attempt.number, int) and isinstance(attempt.exit_code, int)


@_target(
    *sorted((_FORMATS / "go-kubelet-1.34-resources").iterdir()),
    {"policyName": "static", "defaultCpuSet": "0,2-3", "entries": {"a": {"b": "1"}}, "checksum": 0},
    is_tree=True,
)
def resource_checkpoint(data, directory):
    """A checkpoint is set aside with an Event, or reads the same after it is written again."""
    kinds = (checkpoints.decode_cpus, checkpoints.encode_cpus), (checkpoints.decode_devices, checkpoints.encode_devices)
    for decode, encode in kinds:
        path, events = _put(directory / "state", data), []
        reporter = SimpleNamespace(node=lambda *event, events=events: events.append(event))
        state = _run(checkpoints.CheckpointFile(path, dict, reporter).load(decode))
        if state is None:
            assert events and (directory / "state.bad").read_bytes() == data
        else:
            assert decode(json.loads(json.dumps(encode(state)))) == state


@_target(
    *(_FORMATS / "docker-shim-v1/sandboxes").iterdir(),
    {"version": "v1", "name": "a", "namespace": "b"}
    | {"data": {"port_mappings": [{"protocol": "tcp", "container_port": 1, "host_port": 2}], "host_network": False}},
    is_tree=True,
)
def shim_checkpoint(data, directory):
    own, inherited = _put(directory / "own" / f"{'a' * 64}.json", data), _put(directory / "old" / ("b" * 64), data)
    own.with_suffix(".json.bad").unlink(missing_ok=True)
    found = Checkpoints(own.parent, inherited.parent)
    with _quietly():
        found.load()
    assert sorted([*found.by_id, *found.damaged]) == ["a" * 64, "b" * 64]
    for each in found.by_id.values():
        cri_pb2.PodSandboxMetadata(name=each.name, namespace=each.namespace, uid=each.uid, attempt=each.attempt)


@_target(_FORMATS / "upgrade-journal-1.json", is_tree=True)
def journal(data, directory):
    """A rollback writes what an entry says, so all of an entry that is accepted must make sense."""
    _put(directory / "var/lib/podwright/upgrade/1.json", data)
    try:
        entry = Journal(NodeRoot(directory), "upgrade").latest()
    except BadStateError:
        return
    assert isinstance(entry.title, str) and isinstance(entry.settled, bool)
    for path in [*entry.new_directories, *(change.path for change in entry.changes)]:
        assert path.startswith("/") and b"\0" not in os.fsencode(path)
    assert all(0 <= saved.mode <= 0o7777 and 0 <= min(saved.owner or [0]) < 2**32 for saved in entry.files)


@_target("/var/lib/kubelet/pods/a/b c", "/a - b\n\\040\t\x85")
def mount_table(data, _):
    """The kernel writes the table, but a pod chooses names in it."""
    spelled = b"".join(b"\\%03o" % byte if byte in b" \t\n\\" else bytes([byte]) for byte in b"/" + data)
    (mount,) = parse_mounts(b"36 35 98:0 %b %b rw shared:1 - tmpfs %b rw\n" % (spelled, spelled, spelled))
    assert mount.point == mount.root == mount.source == os.fsdecode(b"/" + data)
