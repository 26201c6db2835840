"""Every format of our own reads what earlier releases stored, and writes the same bytes again."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from podwright.dockershim import checkpoints, legacy_records, network
from podwright.host.files import BadStateError
from podwright.host.store import Format
from podwright.machine import controller
from podwright.pods import hooks, record
from podwright.resources import device_records
from podwright.sources import adoption, local_set, remembered
from podwright.upgrade import journal
from podwright.volumes import claims

FIXTURES = Path(__file__).parents[2] / "fixtures/formats"
FORMATS = {
    "claims-v1.json": claims.FORMAT,
    f"docker-shim-v1/legacy/{'b' * 64}.json": legacy_records.FORMAT,
    f"docker-shim-v1/legacy-static/{'d' * 64}.json": legacy_records.FORMAT,
    "docker-shim-v1/network.json": network.FORMAT,
    f"docker-shim-v1/sandboxes/{'a' * 64}.json": checkpoints.FORMAT,
    "one-machine-v1.json": controller.FORMAT,
    "pod-devices-v1.json": device_records.FORMAT,
    "pod-ports-v1.json": record.PORTS_FORMAT,
    "pod-status-v1.json": record.STATUS_FORMAT,
    "post-start-v1.json": hooks.FORMAT,
    "remembered-pod-v1.json": remembered.FORMAT,
    "static-pod-adoption-v1.json": adoption.FORMAT,
    "static-pods-v1.json": local_set.FORMAT,
    "upgrade-journal-1.json": journal.FORMAT,
}


@pytest.mark.parametrize(("name", "stored_as"), FORMATS.items(), ids=[name[:30] for name in FORMATS])
def test_a_fixture_is_written_back_unchanged(name, stored_as, tmp_path):
    on_one_line = json.dumps(json.loads((FIXTURES / name).read_text()))  # Some are indented for their readers.
    stored_as.write(tmp_path / "file", stored_as.read(FIXTURES / name))
    assert (tmp_path / "file").read_text() == on_one_line
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


@dataclass
class Note:
    text: str
    data: bytes = b""


NOTES = Format(Note, version=2, check=lambda note: note.text[0])
UNUSABLE = {
    "cut short": ('{"version": 2, "te', "is damaged"),
    "not an object": ("[]", "has format version None"),
    "from a later release": ('{"version": 3, "text": "a"}', "has format version 3; this podwright reads up to 2"),
    "a missing field": ('{"version": 2}', "is damaged: Object missing required field `text`"),
    "a wrong type": ('{"version": 2, "text": 1}', "is damaged: Expected `str`"),
    "bad base64": ('{"version": 2, "text": "a", "data": "!"}', "is damaged: Invalid base64"),
    "an infinite number": ('{"version": 2, "text": "a", "more": 1e999}', "is damaged: 1e999 is not a finite number"),
    "refused by the check": ('{"version": 2, "text": ""}', "is damaged"),
}


@pytest.mark.parametrize(("content", "cause"), UNUSABLE.values(), ids=list(UNUSABLE))
def test_an_unusable_file_is_refused_ignored_or_set_aside(content, cause, tmp_path, caplog):
    (path := tmp_path / "note").write_text(content)
    with pytest.raises(BadStateError, match=f"{path} {cause}"):
        NOTES.read(path)
    assert (NOTES.read_or_warn(path, "so be it"), path.exists()) == (None, True)
    assert (NOTES.read_or_set_aside(path, "so be it"), path.exists()) == (None, False)
    assert (tmp_path / "note.bad").read_text() == content
    assert [cause in message and message.endswith("so be it") for message in caplog.messages] == [True, True]


def test_an_earlier_version_and_a_name_that_is_not_utf_8_are_read(tmp_path):
    (tmp_path / "old").write_text('{"version": 1, "text": "a"}')
    assert (NOTES.read(tmp_path / "old"), NOTES.read(tmp_path / "absent")) == (Note("a"), None)
    NOTES.write(tmp_path / "new/note", Note("caf\udce9", b"\xff"))
    assert NOTES.read(tmp_path / "new/note") == Note("caf\udce9", b"\xff")
