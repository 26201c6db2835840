"""Inputs just past each stated limit, or far past it. `python -m support.excess` prints what becomes of each.

Each runs in a process of its own, with little more memory than its input needs. The bound on CPU only ends one that
would never finish.
"""

import asyncio
import contextlib
import json
import os
import resource
import struct
import sys
import tempfile
import zlib
from pathlib import Path

from podwright.config.load import load_settings
from podwright.cri.log_format import LogDecoder, LogOptions
from podwright.cri.logs import read_tail
from podwright.dockershim.hijack import Hijacked
from podwright.dockershim.log_copy import LogCopy
from podwright.host.cpusets import parse_cpus
from podwright.host.store import Format
from podwright.images.provider import CredentialProviders
from podwright.kube.kubeconfig import load_kubeconfig
from podwright.manifests.reading import read_manifests
from podwright.model.command_line import bounded
from podwright.model.errors import PodwrightError
from podwright.model.image_names import parse_image_name
from podwright.model.observed import Attempt, State
from podwright.model.quantity import parse_quantity
from podwright.model.times import parse_duration
from podwright.policy.env import Surroundings, container_env
from podwright.policy.expand import expand
from podwright.runtime.termination import termination_message
from podwright.sources.local_files import read_whole
from podwright.streams import spdy_frames
from podwright.upgrade.draft import Draft
from podwright.upgrade.node import KubeletSetup
from podwright.upgrade.root import NodeRoot
from podwright.volumes.atomic_writer import clean_path
from podwright.volumes.container_mounts import sub_path_of
from podwright.volumes.content import gather_content
from podwright.volumes.subpaths import open_beneath
from support import node_files
from support.fakes import make_pod
from support.volumes import StoredObjects

SPARE_BYTES = 128 * 2**20
_CPU_S = 20
_MIB = 2**20
_HUGE = 160 * _MIB
_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
_MERGES = "a0: &a0 {x: y}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(30))
_LONG_ALIASES = f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 10_000}]\n"
_CRI_HEAD = b"2025-01-31T08:00:00Z stdout F "


def _file(content="", *, size=0, tail=b""):
    """In the working directory. `size` adds a hole, which costs no disk."""
    path = Path("input").absolute()
    with path.open("wb") as file:
        file.write(content.encode())
        file.truncate(max(size, file.tell()))
        file.seek(0, os.SEEK_END)
        file.write(tail)
    return path


def _manifest(*content, **size):
    reading = read_manifests(read_whole(_file(*content, **size)), "a.yaml")
    return "\n".join(map(str, reading.problems))


def _configuration(content="", **size):
    return load_settings(["--config", str(_file(node_files.HEAD + content, **size))]) and "accepted"


def _unit(command, variable=""):
    drop_in = f"[Service]\nEnvironmentFile=/{node_files.EXTRA}\n" + command
    node_files.write_files(".", {node_files.DROP_IN: drop_in, node_files.EXTRA: f"A={variable}\n"})
    return KubeletSetup(Draft(NodeRoot(Path.cwd()))) and "accepted"


def _log(start):
    decoder = LogDecoder(LogOptions())
    total = len(decoder.feed(start)) + sum(len(decoder.feed(b"x" * _MIB)) for _ in range(_HUGE // _MIB))
    end = decoder.feed(b"\n" + _CRI_HEAD + b"next\n")
    return f"gave {(total + len(end)) // _MIB} MiB, then {end[-5:]}"


def _resumed_copy():
    """Docker's file is huge, and its last record has been copied."""
    record = b'\n{"log":"a\\n","stream":"stdout","time":"t"}\n'
    Path("0.log").write_text("t stdout F a\n")
    with contextlib.closing(LogCopy(_file(size=_HUGE, tail=record), Path("0.log"))) as copy:
        return f"more to copy: {copy.advance()}"


def _spdy_headers(plain):
    deflate = zlib.compressobj(zdict=spdy_frames.DICTIONARY)
    body = bytes(10) + deflate.compress(plain) + deflate.flush(zlib.Z_SYNC_FLUSH)
    return list(spdy_frames.Decoder().feed(struct.pack(">HHI", 0x8003, 1, len(body)) + body))


async def _docker_frame():
    reader = asyncio.StreamReader()
    reader.feed_data(b"\1\0\0\0\xff\xff\xff\xff" + bytes(_MIB))
    reader.feed_eof()
    return f"a piece of {len((await anext(Hijacked(reader, None, tty=False).output()))[1])} bytes"


def _environment(count):
    env = [{"name": "A", "value": "x" * 100_000}, *({"name": f"V{n}", "value": "$(A)"} for n in range(count))]
    pod = make_pod(containers=[{"name": "app", "env": env}])
    return container_env(pod, pod.containers[0], Surroundings())


def _repeated_key():
    objects = StoredObjects()
    objects.config_map("c", {"a": "x" * _MIB})
    source = {"sources": [{"configMap": {"name": "c", "items": [{"key": "a", "path": f"{n}"}]}} for n in range(1000)]}
    return asyncio.run(gather_content(make_pod(), "projected", source, objects, {}))


def _chain_of_links():
    for number in range(41):
        Path(str(number)).symlink_to(str(number + 1))
    return open_beneath(".", "0")


def _last_words():
    attempt = Attempt(id="a", name="a", sandbox_id="", state=State.EXITED, message_file=str(_file(size=_HUGE)))
    return f"{len(termination_message(attempt))} characters"


_CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
_POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"

CASES = {  # What is tried, and words of its refusal or of its bounded result.
    "manifest: size": (lambda: _manifest(size=_HUGE), "larger than 10 MiB"),
    "manifest: YAML values": (lambda: _manifest("- a\n" * 2 * _MIB), "over 100,000 values"),
    "manifest: JSON values": (lambda: _manifest("[" + "[]," * 3 * _MIB + "1]"), "over 100,000 values"),
    "manifest: YAML nesting": (lambda: _manifest("a: " + "[" * 9 * _MIB), "nested too deeply"),
    "manifest: JSON nesting": (lambda: _manifest("[" * 4 * _MIB + "]" * 4 * _MIB), "nested too deeply"),
    "manifest: aliases": (lambda: _manifest(_ALIASES), "counting what aliases repeat"),
    "manifest: merges": (lambda: _manifest(_MERGES), "counting what aliases repeat"),
    "manifest: aliases of a long text": (lambda: _manifest(_LONG_ALIASES), "counting what aliases repeat"),
    "manifest: digits": (lambda: _manifest(f"{_POD}spec: {{priority: {'9' * 9 * _MIB}}}"), "must be a whole number"),
    "manifest: data": (lambda: _manifest(f"{_CONFIG_MAP}data: {{a: {'x' * (_MIB + 1)}}}"), "larger than 1 MiB"),
    "manifest: problems": (lambda: _manifest("a\n---\n" * 20_000), "more than 50 errors"),
    "manifest: lines before a fault": (lambda: _manifest("##\n" * 3 * _MIB + "a: b: c"), f":{3 * _MIB + 1}: error"),
    "quantity: exponent": (lambda: parse_quantity("1e999999999"), "from -100 to 100"),
    "quantity: length": (lambda: parse_quantity("1" * _MIB), "longer than 64 characters"),
    "duration: length": (lambda: parse_duration("1s" * _MIB), "longer than 64 characters"),
    "duration: value": (lambda: parse_duration("2562048h"), "at most 2562047h"),
    "image name: length": (lambda: parse_image_name("a-" * _MIB), "more than 255 characters"),
    "image name: tag": (lambda: parse_image_name("a:" + "b" * 129), "longer than 128 characters"),
    "manifest: quantity": (lambda: _manifest(f"{_POD}spec: {{overhead: {{cpu: '{'1' * 65}'}}}}"), "than 64 characters"),
    "manifest: key": (lambda: _manifest(f"{_CONFIG_MAP}data: {{{'a' * 254}: b}}"), "longer than 253 characters"),
    "CPUs: number": (lambda: parse_cpus("0-65536"), "from 0 to 65535"),
    "CPUs: repeated ranges": (lambda: f"{len(parse_cpus('0-65535,' * 100_000 + '0'))} CPUs", "65536 CPUs"),
    "configuration: size": (lambda: _configuration(size=_HUGE), "over 1024 KiB"),
    "configuration: values": (lambda: _configuration("a: [" + "[]," * 340_000 + "]"), "over 100,000 values"),
    "configuration: nesting": (lambda: _configuration("a: " + "[" * 1_000_000), "over 64 levels"),
    "configuration: aliases": (lambda: _configuration(_ALIASES), "over 100,000 values"),
    "configuration: merges": (lambda: _configuration(_MERGES), "over 100,000 values"),
    "configuration: aliases of a long text": (lambda: _configuration(_LONG_ALIASES), "or 10 MiB"),
    "configuration: base 60": (lambda: _configuration("maxPods: 1" + ":1" * 400_000), "expected a whole number"),
    "configuration: zeros": (lambda: _configuration(f"nodeStatusUpdateFrequency: {'0' * 60}x"), "not a duration"),
    "configuration: URL": (lambda: _configuration(f"staticPodURL: http://{'a' * 300_000} b"), "expected a URL"),
    "configuration: CPU number": (lambda: _configuration("reservedSystemCPUs: 0-8192"), "up to 8191"),
    "kubeconfig: size": (lambda: load_kubeconfig(_file(size=_HUGE)), "larger than 4194304 bytes"),
    "kubeconfig: nesting": (lambda: load_kubeconfig(_file("- " * 2000)), "over 64 levels"),
    "kubeconfig: merges": (lambda: load_kubeconfig(_file(_MERGES)), "over 100,000 values"),
    "credential providers: size": (lambda: CredentialProviders(_file(size=_HUGE), Path()), "over 1024 KiB"),
    "credential providers: merges": (lambda: CredentialProviders(_file(_MERGES), Path()), "over 100,000 values"),
    "unit: size": (lambda: _unit("#" * 65_536), "over 64 KiB"),
    "environment file: size": (lambda: _unit("", "a" * 65_536), "over 64 KiB"),
    "unit: words": (lambda: _unit("ExecStart=a $A", "--v=1 " * 1001), "over 1000 words"),
    "unit: a variable's words, repeated": (lambda: _unit("ExecStart=a" + " $A" * 20_000, "a " * 30_000), "256 KiB"),
    "unit: a variable's text, repeated": (lambda: _unit("ExecStart=a " + "${A}" * 15_000, "a" * 60_000), "256 KiB"),
    "state file: nesting": (lambda: Format(dict).read(_file("[" * _MIB)), "is damaged"),
    "log: an endless CRI line": (lambda: _log(_CRI_HEAD), "160 MiB, then b'next"),
    "log: an endless JSON line": (lambda: _log(b'{"log":"'), "gave 0 MiB, then b'next"),
    "log: the tail of an endless line": (
        lambda: f"{len(read_tail(_file(_CRI_HEAD.decode(), size=_HUGE, tail=bytes([10])), 80, 2048))} bytes",
        "2048 bytes",
    ),
    "log: resuming a copy of Docker's": (_resumed_copy, "more to copy: False"),
    "termination message: size": (_last_words, "4096 characters"),
    "SPDY: control frame": (lambda: list(spdy_frames.Decoder().feed(b"\x80\3\0\1\0\xff\xff\xff")), "is over 65536"),
    "SPDY: inflated headers": (lambda: _spdy_headers(bytes(50 * _MIB)), "header block is over 65536"),
    "SPDY: count of headers": (lambda: _spdy_headers(b"\xff" * 4), "is damaged"),
    "SPDY: length of a header": (lambda: _spdy_headers(b"\0\0\0\1" + b"\xff" * 4), "is damaged"),
    "Docker stream: frame": (lambda: asyncio.run(_docker_frame()), "a piece of 32768 bytes"),
    "references: growth": (lambda: expand("$(A)" * 100_000, {"A": "x" * 100_000}), "more than 128 KiB"),
    "references: environment": (lambda: _environment(10_000), "larger than 6 MiB"),
    "references: command": (lambda: bounded("x" * 100_000 + str(n) for n in range(10_000)), "longer than 6 MiB"),
    "references: never closed": (lambda: sub_path_of({"subPathExpr": "$(A)" + "$(" * _MIB}, {}), "missing value for A"),
    "volume: size": (_repeated_key, "exceed 64 MiB"),
    "volume: path": (lambda: clean_path("a" * 4097), "at most 4096 bytes"),
    "volume: depth": (lambda: clean_path("a/" * 65), "64 names deep"),
    "subPath: depth": (lambda: open_beneath(".", "a/" * 257), "more than 256 directories"),
    "subPath: links": (_chain_of_links, "more than 40 symbolic links"),
}


def _outcome(attempt):
    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_S,) * 2)
    try:
        return str(attempt())
    except (PodwrightError, ValueError, OSError) as refusal:
        return str(refusal)
    except Exception as error:
        return f"crashed with {type(error).__name__}"


def _in_a_child(attempt):
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as outcome:
        if not (child := os.fork()):
            try:
                os.chdir(directory)
                print(_outcome(attempt), file=outcome, flush=True)
            finally:
                os._exit(0)
        _, status, usage = os.wait4(child, 0)
        outcome.seek(0)
        return {
            "said": outcome.read(10_000) or f"ended with status {status}",
            "cpu_s": round(usage.ru_utime + usage.ru_stime, 2),
        }


if __name__ == "__main__":
    json.dump({name: _in_a_child(attempt) for name, (attempt, _) in CASES.items()}, sys.stdout, indent=1)
