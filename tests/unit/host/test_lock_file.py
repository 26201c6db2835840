"""Waiting for --lock-file."""

import fcntl
import threading

import pytest

from podwright.host.lock_file import LockFile
from support.lab import wait_for


def test_it_waits_for_the_holder_and_then_holds_the_lock(tmp_path, caplog):
    caplog.set_level("INFO")
    path = tmp_path / "lock"
    agent = threading.Thread(target=lambda: LockFile(str(path), yields=False), daemon=True)
    with path.open("w") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        agent.start()
        wait_for(lambda: "waiting for the lock file" in caplog.text)
        assert agent.is_alive()
    agent.join()
    with path.open() as third, pytest.raises(BlockingIOError):
        fcntl.flock(third, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_file_that_cannot_be_made_does_not_stop_the_start(tmp_path, caplog):
    LockFile(str(tmp_path / "absent/lock"), yields=True)
    assert "--lock-file does not work" in caplog.text and "absent/lock" in caplog.text
