"""What containers find in their volumes. A few pods hold every volume at once, and the tests read their listings."""

import base64
import functools
import itertools
import math
from typing import NamedTuple

import pytest

from podwright.model.quantity import amount_of
from support import cluster, lab
from support.cluster import container

USERS = {"root": {}, "user": {"runAsUser": 1000}, "group": {"runAsUser": 1000, "fsGroup": 1001}}
RESOURCES = {"requests": {"cpu": "25m", "memory": "32Mi"}, "limits": {"cpu": "1250m", "memory": "64Mi"}}
CONFIG_MAPS, SECRETS = ("config-map", "projected-config-map"), ("secret", "projected-secret")
DOWNWARD = ("downward", "projected-downward")
BINARY = bytes(range(256))
TMPFS_MAGIC = "1021994"
LISTING = """
cd /v; find -L . -type f ! -path '*/..*' | while read -r file; do
  echo "${file#./} $(stat -L -c '%a %g' "$file") $(base64 -w0 "$file")"
done
"""


class File(NamedTuple):
    content: bytes
    mode: int = 0o644
    group: int = 0


def source(kind, name=None, default_mode=None, **fields):
    """A volume of a ConfigMap, a Secret or the downward API: by itself, or as a projection."""
    plain = kind.removeprefix("projected-")
    key = {"config-map": "configMap", "secret": "secret", "downward": "downwardAPI"}[plain]
    if name:
        fields["secretName" if kind == "secret" else "name"] = name
    if kind == plain:
        return {key: {**fields, "defaultMode": default_mode}}
    return {"projected": {"sources": [{key: fields}], "defaultMode": default_mode}}


def field(path, **more):
    return [{"path": "f", "fieldRef": {"fieldPath": path}, **more}]


def resource(name, of="app"):
    return [{"path": "f", "resourceFieldRef": {"containerName": of, "resource": name}}]


def cases():
    """Each volume's name, the pod that mounts it, its source and the files that it must hold."""
    moved = {"key": "key", "path": "deep/down"}
    for kind in (*CONFIG_MAPS, *SECRETS):
        value = b"configured" if kind in CONFIG_MAPS else b"hidden"
        of = functools.partial(source, kind, "fixed")
        yield kind, "root", of(), {"key": File(value)}
        yield f"{kind}-again", "root", of(), {"key": File(value)}
        yield f"{kind}-default-mode", "root", of(0o400), {"key": File(value, 0o400)}
        yield f"{kind}-item", "root", of(items=[moved]), {"deep/down": File(value)}
        yield f"{kind}-item-mode", "root", of(items=[moved | {"mode": 0o400}]), {"deep/down": File(value, 0o400)}
        if kind in CONFIG_MAPS:
            yield f"{kind}-non-root", "user", of(), {"key": File(value)}
            yield f"{kind}-item-non-root", "user", of(items=[moved]), {"deep/down": File(value)}
        else:
            yield f"{kind}-fs-group", "group", of(0o440), {"key": File(value, 0o440, 1001)}
    yield "config-map-binary", "root", source("config-map", "mixed"), {"text": File(b"words"), "raw": File(BINARY)}
    for kind in DOWNWARD:
        of, name = functools.partial(source, kind, None), "metadata.name"
        yield f"{kind}-name", "root", of(items=field(name)), {"f": File(b"root")}
        yield f"{kind}-default-mode", "root", of(0o400, items=field(name)), {"f": File(b"root", 0o400)}
        yield f"{kind}-item-mode", "root", of(items=field(name, mode=0o400)), {"f": File(b"root", 0o400)}
        values = {"limits.cpu": 2, "requests.cpu": 1, "limits.memory": 64 << 20, "requests.memory": 32 << 20}
        for name, value in values.items():
            yield f"{kind}-{name.replace('.', '-')}", "root", of(items=resource(name)), {"f": File(b"%d" % value)}
    sources = [
        {"configMap": {"name": "fixed", "items": [{"key": "key", "path": "c"}]}},
        {"secret": {"name": "fixed", "items": [{"key": "key", "path": "s"}]}},
        {"downwardAPI": {"items": field("metadata.name")}},
    ]
    files = {"c": File(b"configured"), "s": File(b"hidden"), "f": File(b"root")}
    yield "projected-together", "root", {"projected": {"sources": sources}}, files


CASES = {name: rest for name, *rest in cases()}


def put_object(ns, kind, name, value, verb="create"):
    plural, field_name = ("configmaps", "data") if kind in CONFIG_MAPS else ("secrets", "stringData")
    getattr(ns, verb)(plural, name, **{field_name: {"key": value}})


def put_pod(ns, name, sources, metadata=None, **fields):
    mounts = [{"name": volume, "mountPath": f"/v/{volume}"} for volume in sources]
    volumes = [{"name": volume, **each} for volume, each in sources.items()]
    app = container(volumeMounts=mounts, **fields)
    ns.pod(name, metadata=metadata, containers=[app], volumes=volumes, securityContext=USERS.get(name))


def run_in(ns, pod, script):
    ns.running(pod)
    return ns.kubectl("exec", pod, "--", "sh", "-ec", script)


def listing(ns, pod):
    """The files that the pod's user reads, by volume and path."""
    volumes = {}
    for line in run_in(ns, pod, LISTING).splitlines():
        path, mode, group, content = line.split(" ")
        volume, _, inside = path.partition("/")
        volumes.setdefault(volume, {})[inside] = File(base64.b64decode(content), int(mode, 8), int(group))
    return volumes


first_listing = functools.cache(listing)


@pytest.fixture(scope="module")
def ns():
    with cluster.Namespace() as ns:
        put_object(ns, "config-map", "fixed", "configured")
        put_object(ns, "secret", "fixed", "hidden")
        ns.create("configmaps", "mixed", data={"text": "words"}, binaryData={"raw": base64.b64encode(BINARY).decode()})
        for pod in USERS:
            sources = {name: each for name, (user, each, _) in CASES.items() if user == pod}
            sources |= {"disk": {"emptyDir": {}}, "memory": {"emptyDir": {"medium": "Memory"}}}
            put_pod(ns, pod, sources, resources=RESOURCES)

        sources = {}
        for kind in (*CONFIG_MAPS, *SECRETS):
            sources[f"{kind}-required"] = source(kind, f"{kind}-edited")
            for fate in ("edited", "created", "deleted"):
                sources[f"{kind}-{fate}"] = source(kind, f"{kind}-{fate}", optional=True)
                if fate != "created":
                    put_object(ns, kind, f"{kind}-{fate}", "old")
        for kind in DOWNWARD:
            for part in ("labels", "annotations"):
                sources[f"{kind}-{part}"] = source(kind, items=field(f"metadata.{part}"))
            for name in ("cpu", "memory"):
                sources[f"{kind}-{name}"] = source(kind, items=resource(f"limits.{name}"))
        put_pod(ns, "changing", sources, {"labels": {"labels": "old"}, "annotations": {"annotations": "old"}})
        yield ns


@pytest.fixture(scope="module")
def before(ns):
    """The volumes of the pod `changing` as they were, before everything that feeds them was changed."""
    volumes = first_listing(ns, "changing")
    for kind in (*CONFIG_MAPS, *SECRETS):
        put_object(ns, kind, f"{kind}-edited", "new", "patch")
        put_object(ns, kind, f"{kind}-created", "new")
        ns.delete("configmaps" if kind in CONFIG_MAPS else "secrets", f"{kind}-deleted")
    ns.patch("pods", "changing", metadata={part: {"more": part} for part in ("labels", "annotations")})
    return volumes


def comes_to(ns, check):
    def look():
        volumes = listing(ns, "changing")
        assert check(volumes), volumes
        return True

    lab.wait_for(look, "the volumes to change")


@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith("-again")])
def test_files(ns, name):
    pod, _, files = CASES[name]
    assert first_listing(ns, pod)[name] == files


@pytest.mark.parametrize("kind", [*CONFIG_MAPS, *SECRETS])
def test_one_object_in_two_volumes(ns, kind):
    volumes = first_listing(ns, "root")
    assert volumes[kind] == volumes[f"{kind}-again"] == CASES[kind][2]


def test_a_secret_comes_from_the_pods_own_namespace(ns):
    ns.running("root")
    with cluster.Namespace() as other:
        put_object(other, "secret", "fixed", "another's")
        put_pod(other, "neighbour", {"secret": source("secret", "fixed")})
        assert listing(other, "neighbour") == {"secret": {"key": File(b"another's")}}
        assert run_in(ns, "root", "cat /v/secret/key") == "hidden"


@pytest.mark.parametrize(("kind", "name"), list(itertools.product(DOWNWARD, ("cpu", "memory"))))
def test_a_missing_limit_is_the_nodes(ns, kind, name):
    allocatable = amount_of(name, cluster.node()["status"]["allocatable"][name])
    content = b"%d" % math.ceil(allocatable / amount_of(name, "1"))
    assert first_listing(ns, "changing")[f"{kind}-{name}"] == {"f": File(content)}


@pytest.mark.parametrize("kind", CONFIG_MAPS)
def test_an_edit_arrives(ns, before, kind):
    assert before[f"{kind}-required"] == {"key": File(b"old")}
    comes_to(ns, lambda now: now[f"{kind}-required"] == {"key": File(b"new")})


@pytest.mark.parametrize("kind", [*CONFIG_MAPS, *SECRETS])
def test_optional_objects_come_change_and_go(ns, before, kind):
    def held(volumes):
        return [volumes.get(f"{kind}-{fate}") for fate in ("created", "edited", "deleted")]

    old, new = {"key": File(b"old")}, {"key": File(b"new")}
    assert held(before) == [None, old, old]
    comes_to(ns, lambda now: held(now) == [new, new, None])


@pytest.mark.parametrize(("kind", "part"), list(itertools.product(DOWNWARD, ("labels", "annotations"))))
def test_new_metadata_arrives(ns, before, kind, part):
    def lines(volumes):
        return set(volumes[f"{kind}-{part}"]["f"].content.decode().splitlines())

    assert f'{part}="old"' in lines(before)
    comes_to(ns, lambda now: lines(now) - lines(before) == {f'more="{part}"'})


@pytest.mark.parametrize("medium", ["disk", "memory"])
def test_an_empty_dir_is_open_to_all(ns, medium):
    mode, filesystem = run_in(ns, "root", f"stat -c %a /v/{medium}; stat -f -c %t /v/{medium}").split()
    of_node = lab.on_node("stat", "-f", "-c", "%t", "/var/lib/kubelet/pods").strip()
    assert (mode[-3:], filesystem) == ("777", TMPFS_MAGIC if medium == "memory" else of_node)


@pytest.mark.parametrize(
    ("medium", "user", "mode"), list(itertools.product(("disk", "memory"), ("root", "user"), ("644", "666", "777")))
)
def test_a_file_in_an_empty_dir(ns, medium, user, mode):
    file = f"/v/{medium}/{mode}"
    seen = run_in(ns, user, f"echo written > {file}; chmod {mode} {file}; stat -c '%a %u' {file}; cat {file}")
    assert seen.split() == [mode, str(USERS[user].get("runAsUser", 0)), "written"]
