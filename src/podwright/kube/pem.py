"""Reading and making certificates, and loading them for TLS."""

import functools
import json
import os
import re
import ssl
import subprocess
import sys
from typing import Any

import msgspec

from podwright.host.commands import CommandError
from podwright.model.errors import ConfigError

_BLOCK = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")
_TOOL_TIMEOUT_S = 120
_TOOL_REFUSED = 2


class Certificate(msgspec.Struct, frozen=True):
    not_before: float
    not_after: float
    names: frozenset[str]  # DNS names and IP addresses.


def run_certificate_tool(job: str, **arguments: object) -> Any:
    """The result of a function of certificate_tool.py. Blocks, and raises CommandError."""
    argv = [sys.executable, "-Pm", "podwright.kube.certificate_tool", job]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        done = subprocess.run(
            argv, input=json.dumps(arguments), env=env, capture_output=True, text=True, timeout=_TOOL_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommandError(f"cannot run the certificate tool: {error}") from error
    if done.returncode:
        raise CommandError(f"the certificate tool failed: {done.stderr.strip()[-1000:]}", done.returncode)
    return json.loads(done.stdout)


def read_certificate(pem: bytes, origin: str) -> Certificate:
    """The first certificate in `pem`. Blocks for one that it has not seen lately."""
    certificate = _describe(block[0]) if (block := _BLOCK.search(pem)) else None
    if certificate is None:
        raise ConfigError(f"{origin} holds no PEM certificate. Replace it with one.")
    return certificate


@functools.lru_cache(maxsize=8)
def _describe(block: bytes) -> Certificate | None:
    try:
        found = run_certificate_tool("describe", pem=block.decode(errors="replace"))
    except CommandError as error:
        if error.returncode != _TOOL_REFUSED:  # No fault of the certificate, which must not be replaced for it.
            raise
        return None
    return Certificate(found["not_before"], found["not_after"], frozenset(found["names"]))


def without_keys(pem: bytes) -> bytes:
    """The certificates alone. One file often holds a certificate and a key, and the key may be another's."""
    return b"".join(block[0] + b"\n" for block in _BLOCK.finditer(pem))


def load_pair(context: ssl.SSLContext, pair: bytes, origin: str) -> None:
    """Give a new context a certificate and its key, which never touches a disk. An error leaves it unfit for use."""
    with open(os.memfd_create("pair"), "wb") as file:
        file.write(pair)
        file.flush()
        try:
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}", password="")
        except ssl.SSLError as error:
            raise ConfigError(
                f"cannot use {origin}: {error.reason or 'not PEM'}. "
                "Supply a PEM certificate and the unencrypted key that belongs to it."
            ) from None
