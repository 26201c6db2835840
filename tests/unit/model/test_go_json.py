import pytest

from podwright.model.go_json import map_of, read_json, struct

SHAPE = struct("name", ips=struct("address"), auths=map_of(struct("username")))
READINGS = {
    "any letter case": (b'{"NAME": "A", "IPs": [{"Address": "b"}]}', {"name": "A", "ips": [{"address": "b"}]}),
    "a map's keys stay": (b'{"Auths": {"Name": {"UserName": "u"}}}', {"auths": {"Name": {"username": "u"}}}),
    "unknown fields stay": (b'{"Own": {"Name": null}}', {"Own": {"Name": None}}),
    "the last spelling wins": (b'{"name": "a", "Name": "b", "name": "c"}', {"name": "c"}),
    "null changes nothing": (b'{"name": "a", "Name": null, "ips": null}', {"name": "a"}),
    "objects are joined": (b'{"auths": {"a": {}}, "auths": {"b": {}}}', {"auths": {"a": {}, "b": {}}}),
    "bytes that are not text": (b'{"name": "\xe9 \\ud800"}', {"name": "\ufffd \ufffd"}),
    "saved by PowerShell": ('{"name": "a"}\r\n'.encode("utf-16"), {"name": "a"}),
}


@pytest.mark.parametrize("data, expected", READINGS.values(), ids=list(READINGS))
def test_json_is_read_as_go_reads_it(data, expected):
    assert read_json(data, SHAPE) == expected


@pytest.mark.parametrize("data", [b"", b"{", b"[" * 100_000], ids=["empty", "cut short", "too deep"])
def test_what_is_not_json_is_a_value_error(data):
    with pytest.raises(ValueError):
        read_json(data, SHAPE)
