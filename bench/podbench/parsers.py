"""CPU for one large input to each parser, against ten inputs of a tenth of its size. Linear is a ratio of 1.

Each function here takes a size and a directory, prepares an input, and returns the work that is timed.
"""

import asyncio
import contextlib
import gc
import json
import tempfile
import time
from pathlib import Path

import yaml

from podbench.results import Recorder
from podwright.config.load import load_settings
from podwright.cri.log_files import CHUNK_BYTES
from podwright.cri.log_format import LogDecoder, LogOptions
from podwright.dockershim.checkpoints import Checkpoint, Checkpoints, Stage
from podwright.dockershim.hijack import Hijacked
from podwright.dockershim.log_copy import LogCopy
from podwright.host.mounts import parse_mounts
from podwright.manifests.reading import read_manifests
from podwright.manifests.static import Origin
from podwright.model.layout import Layout
from podwright.pods.record import read_records, write_record
from podwright.policy.expand import expand
from podwright.resources import checkpoints
from podwright.streams import spdy_frames
from podwright.upgrade.draft import Change
from podwright.upgrade.journal import Journal
from podwright.upgrade.root import NodeRoot
from podwright.upgrade.units import service_directives
from podwright.upgrade.variables import read_assignments
from podwright.upgrade.words import Source, split_words
from podwright.wire.deviceplugin_pb2 import ContainerAllocateResponse
from support.node_files import HEAD

_SAMPLES_A_TURN = 2
_TIME = "2025-01-31T08:00:00.123456789Z"


def measure(record: Recorder, pods: int, turns: int) -> None:
    for name, (prepare, size) in _PARSERS.items():
        with record.attempt(name), tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
            works = {"theirs": [prepare(size // 10, Path(small))] * 10, "ours": [prepare(size, Path(large))]}
            for _ in range(turns * _SAMPLES_A_TURN):
                for who, calls in works.items():
                    gc.collect()
                    began = time.process_time()
                    accepted = all(call() for call in calls)
                    took_s = time.process_time() - began
                    assert accepted, f"the input to {name} was refused"
                    record.add(f"parse_{name}_10x", who, took_s)


def _chunks(data):
    return [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]


def _manifest(dump):
    def prepare(size, _):
        names = [f"n{index}" for index in range(size)]
        containers = [
            {"name": name, "image": "a", "volumeMounts": [{"name": name, "mountPath": "/a"}]}
            | {"ports": [{"containerPort": 1, "hostPort": port}], "resources": {"limits": {"cpu": f"{port}m"}}}
            for port, name in enumerate(names, start=1)
        ]
        spec = {"containers": containers, "volumes": [{"name": name, "emptyDir": {}} for name in names]}
        data = dump({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}).encode()
        return lambda: read_manifests(data, "a", Origin("node", "file", "/a")).manifests

    return prepare


def _configuration(size, directory):
    path = directory / "config.yaml"
    taints = "".join(f"- {{key: k{n}, effect: NoSchedule}}\n" for n in range(size))
    path.write_text(f"{HEAD}registerWithTaints:\n{taints}")
    return lambda: load_settings(["--config", str(path)])


def _flags(size, _):
    argv = [f"--node-labels=k{index}=v" for index in range(size)]
    return lambda: load_settings(argv)


def _flag_file(size, _):
    source = Source("a", 'A="' + "--v='a b' \\\n" * size + '"\n' + "# c\nB=b\n" * size)
    return lambda: [split_words(source, each.chars) for each in read_assignments(source)]


def _unit_file(size, _):
    source = Source("a", "[Service]\nExecStart=a " + "--v='a b' \\\n" * size + "\n" + "# c\nB=b\n" * size)
    return lambda: [split_words(source, each.chars) for each in service_directives(source)]


def _cri_log(size, _):
    chunks = _chunks(f"{_TIME} stdout F {'x' * 80}\n".encode() * size)
    return lambda: sum(map(len, map(LogDecoder(LogOptions(timestamps=True)).feed, chunks)))


def _docker_log(size, directory):
    """A whole copy, and then a restart that finds its place."""
    source, target = directory / "json.log", directory / "0.log"
    records = ({"log": "x" * 80 + "\n", "stream": "stdout", "time": f"{_TIME[:20]}{n:09}Z"} for n in range(size))
    source.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))

    def work():
        target.unlink(missing_ok=True)
        for _ in range(2):
            with contextlib.closing(LogCopy(source, target)) as copy:
                while copy.advance():
                    pass
        return target.stat().st_size

    return work


def _spdy(size, _):
    pairs = ((spdy_frames.SynStream(n, {"port": "80"}), spdy_frames.Data(n, b"x" * 500)) for n in range(size))
    encoder = spdy_frames.Encoder()
    chunks = _chunks(b"".join(encoder.encode(frame) for pair in pairs for frame in pair))

    def work():
        decoder = spdy_frames.Decoder()
        return sum(1 for chunk in chunks for _ in decoder.feed(chunk))

    return work


def _docker_stream(size, _):
    data = (b"\1\0\0\0\0\0\0\x50" + b"x" * 0x50) * size

    async def work():
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        return sum([len(text) async for _, text in Hijacked(reader, None, tty=False).output()])

    return lambda: asyncio.run(work())


def _status(size, directory):
    layout, state = Layout(directory), {"terminated": {"exitCode": 0, "startedAt": _TIME}}
    layout.pod_dir("a").mkdir(parents=True)
    write_record(layout, "a", {"containerStatuses": [{"name": f"n{n}", "state": state} for n in range(size)]})
    return lambda: read_records(layout)["a"]


def _cpus(size, _):
    state = checkpoints.CpuState("static", frozenset(), {f"u{n}": {"app": frozenset([n])} for n in range(size)})
    text = json.dumps(checkpoints.encode_cpus(state))
    return lambda: checkpoints.decode_cpus(json.loads(text))


def _devices(size, _):
    response = ContainerAllocateResponse(envs={"A": "b"})
    grants = [checkpoints.Grant(f"u{n}", "app", "a/b", {0: [str(n)]}, response) for n in range(size)]
    text = json.dumps(checkpoints.encode_devices(checkpoints.DeviceState(grants, {})))
    return lambda: checkpoints.decode_devices(json.loads(text))


def _shim(size, directory):
    ports = [{"hostPort": n, "containerPort": n, "protocol": "tcp", "hostIP": ""} for n in range(size)]
    checkpoint = Checkpoint(name="a", namespace="b", stage=Stage.UP, ports=ports)
    asyncio.run(Checkpoints(directory, directory / "none").write("a" * 64, checkpoint))

    def work():
        (found := Checkpoints(directory, directory / "none")).load()
        return found.by_id

    return work


def _journal(size, directory):
    journal = Journal(NodeRoot(directory), "a")
    journal.begin("a", [Change(f"/f{n}", None, b"x" * 1000) for n in range(size)])
    return journal.latest


def _mounts(size, _):
    table = b"36 35 98:0 / /var/lib/kubelet/pods/a\\040b rw shared:1 - tmpfs tmpfs rw\n" * size
    return lambda: parse_mounts(table)


def _references(size, _):
    text = "$(A) $$ " * size + "$(" * size
    return lambda: expand(text, {"A": "b"})


_PARSERS = {  # With the larger size, which is near the parser's limit where it has one.
    "yaml": (_manifest(yaml.safe_dump), 3000),
    "json": (_manifest(json.dumps), 3000),
    "configuration": (_configuration, 6000),
    "flags": (_flags, 30_000),
    "flag_file": (_flag_file, 3000),
    "unit_file": (_unit_file, 3000),
    "cri_log": (_cri_log, 100_000),
    "docker_log": (_docker_log, 100_000),
    "spdy": (_spdy, 20_000),
    "docker_stream": (_docker_stream, 50_000),
    "status": (_status, 5000),
    "cpus": (_cpus, 8000),
    "devices": (_devices, 3000),
    "shim": (_shim, 30_000),
    "journal": (_journal, 3000),
    "mounts": (_mounts, 20_000),
    "references": (_references, 100_000),
}
