import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.volumes.atomic_writer import File, clean_path
from podwright.volumes.base import VolumeError
from podwright.volumes.content import gather_content
from support.fakes import make_pod
from support.volumes import StoredObjects

TOKEN = {"sources": [{"serviceAccountToken": {"path": "t", "audience": "vault"}}]}


async def files(kind, source, **spec):
    objects = StoredObjects()
    objects.config_map("c", {"a": "1", "b": "ü"}, binaryData={"bin": base64.b64encode(b"\0\xff").decode()})
    objects.secret("s", {"a": b"hush"})
    objects.secret("big", {"a": bytes(100_000)})
    objects.put("Secret", "broken", "default", data={"a": "x"})
    pod = make_pod(metadata={"labels": {"tier": "web"}}, **spec)
    return (await gather_content(pod, kind, source, objects, {"cpu": 4000})).files


CONTENTS = {
    "all keys, text and binary": (
        "configMap",
        {"name": "c"},
        {"a": File(b"1", 0o644), "b": File("ü".encode(), 0o644), "bin": File(b"\0\xff", 0o644)},
    ),
    "items choose keys, paths and modes": (
        "configMap",
        {
            "name": "c",
            "defaultMode": 0o400,
            "items": [{"key": "a", "path": "./x//y"}, {"key": "a", "path": "z", "mode": 0}],
        },
        {"x/y": File(b"1", 0o400), "z": File(b"1", 0)},
    ),
    "an optional object may be missing": ("secret", {"secretName": "none", "optional": True}, {}),
    "an optional key may be missing": (
        "secret",
        {"secretName": "s", "optional": True, "items": [{"key": "no", "path": "no"}, {"key": "a", "path": "a"}]},
        {"a": File(b"hush", 0o644)},
    ),
    "fields, and a limit that falls back to the node's": (
        "downwardAPI",
        {
            "items": [
                {"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}},
                {"path": "cpu", "resourceFieldRef": {"containerName": "app", "resource": "limits.cpu"}},
            ]
        },
        {"labels": File(b'tier="web"', 0o644), "cpu": File(b"4", 0o644)},
    ),
    "an item's owner goes before the volume's": (
        "configMap",
        {"name": "c", "defaultUser": 7, "items": [{"key": "a", "path": "x"}, {"key": "a", "path": "y", "user": 0}]},
        {"x": File(b"1", 0o644, 7), "y": File(b"1", 0o644, 0)},
    ),
    "the later source wins": (
        "projected",
        {"sources": [{"configMap": {"name": "c", "items": [{"key": "a", "path": "a"}]}}, {"secret": {"name": "s"}}]},
        {"a": File(b"hush", 0o644)},
    ),
}


@pytest.mark.parametrize("kind, source, expected", CONTENTS.values(), ids=list(CONTENTS))
async def test_content(kind, source, expected):
    assert await files(kind, source) == expected


def running_as(*users):
    return [{"name": f"c{n}", "securityContext": {"runAsUser": user}} for n, user in enumerate(users)]


TOKEN_ACCESS = {
    "readable by all when the user is unknown": ({}, 0o644, None),
    "private to the pod's user": ({"securityContext": {"runAsUser": 7}}, 0o600, 7),
    "private to root when that is named": ({"containers": running_as(0, 0)}, 0o600, 0),
    "readable by all when users differ": ({"containers": running_as(7, 8)}, 0o644, None),
    "left to fsGroup": ({"securityContext": {"fsGroup": 5}}, 0o600, None),
}


@pytest.mark.parametrize("spec, mode, owner", TOKEN_ACCESS.values(), ids=list(TOKEN_ACCESS))
async def test_who_may_read_a_token(spec, mode, owner):
    assert await files("projected", TOKEN, **spec) == {"t": File(b"token-1-for-vault", mode, owner)}


@pytest.mark.parametrize("default_user, user, owner", [(8, None, 8), (8, 9, 9), (None, 0, 0)])
async def test_a_tokens_own_user_goes_before_the_volumes_and_the_pods(default_user, user, owner):
    source = {"defaultUser": default_user, "sources": [{"serviceAccountToken": {"path": "t", "user": user}}]}
    assert (await files("projected", source, securityContext={"runAsUser": 7}))["t"][1:] == (0o600, owner)


REFUSALS = {
    'configmap "none" not found': ("configMap", {"name": "none"}),
    'secret "none" not found': ("projected", {"sources": [{"secret": {"name": "none"}}]}),
    "non-existent config key: no": ("configMap", {"name": "c", "items": [{"key": "no", "path": "p"}]}),
    "non-existent secret key: no": ("secret", {"secretName": "s", "items": [{"key": "no", "path": "p"}]}),
    'key "a" of Secret broken is not base64': ("secret", {"secretName": "broken"}),
    "projected source clusterTrustBundle needs an API server": ("projected", {"sources": [{"clusterTrustBundle": {}}]}),
    "exceed 64 MiB": ("secret", {"secretName": "big", "items": [{"key": "a", "path": f"{n}"} for n in range(999)]}),
    "both a file and the directory": (
        "configMap",
        {"name": "c", "items": [{"key": "a", "path": "p"}, {"key": "b", "path": "p/q/r"}]},
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
async def test_refusal_names_the_cause(message):
    with pytest.raises(VolumeError, match=message):
        await files(*REFUSALS[message])


BAD_PATHS = ["", ".", "/etc/x", "..", "../x", "a/../../x", "..data", "./..data/x", "a\0b", "x" * 256, "a/" * 65 + "b"]


@pytest.mark.parametrize("path", BAD_PATHS, ids=lambda path: json.dumps(path[:16]))
def test_a_path_that_could_escape_or_clash_is_refused(path):
    with pytest.raises(VolumeError, match="invalid path"):
        clean_path(path)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["/", ".", "..", "a", "..data", " "]), max_size=8).map("".join))
def test_an_accepted_path_stays_below_the_volume(path):
    try:
        parts = clean_path(path).split("/")
    except VolumeError:
        return
    assert not {"", ".", ".."} & set(parts) and not parts[0].startswith("..")
