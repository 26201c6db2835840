"""Hooks and fixtures for the suites that run on both kinds of host. Their conftest.py imports them."""

import os
import sys
from pathlib import Path

import pytest

from podwright.cli.local import DEFAULT_SOCKET
from support import lab

_SOCKET = f"/run/lab/guest-podwright-{os.getpid()}.sock"  # Several pytests may share a host.
_CLIENTS = "pods|logs|exec|explain|resources|retry|gc"


def pytest_itemcollected(item):
    if lab.GUEST and not item.get_closest_marker("timeout"):
        item.add_marker(pytest.mark.timeout(lab.PATIENCE_S * 5))


@pytest.fixture(scope="session", autouse=True)
def _clients_outside_the_guest(tmp_path_factory):
    """The tests poll with podwright's commands, and each start of one would cost the guest seconds of CPU."""
    if lab.GUEST:
        lab.forward_socket("-L", _SOCKET, DEFAULT_SOCKET)
        wrapper = tmp_path_factory.mktemp("bin") / "podwright"
        outside = f'PODWRIGHT_SOCKET={_SOCKET} exec {Path(sys.executable).with_name("podwright")} "$@"'
        wrapper.write_text(f'#!/bin/sh\ncase $1 in {_CLIENTS}) {outside};; esac\nexec lab-node podwright "$@"\n')
        wrapper.chmod(0o755)
        os.environ["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"
