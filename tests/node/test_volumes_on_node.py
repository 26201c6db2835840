"""Volumes in real containers of static pods, whose ConfigMaps and Secrets are files too."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from support import lab
from support.cluster import agent_down, container, pod_spec
from support.volume_cluster import ROOT, mounted_under_root, scratch_on_node


def put(file, kind, name, **fields):
    path = Path(lab.env("LAB_MANIFESTS"), f"{file}.json")
    draft = path.with_name(f".{path.name}")
    draft.write_text(json.dumps({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}))
    return draft.replace(path)


def shell(pod, script):
    return lab.run("podwright", "exec", f"{pod}-{lab.env('LAB_NODE')}", "--", "sh", "-c", script)


@contextlib.contextmanager
def running(name, sources, mounts, *, env=(), wait=True, **spec):
    """Yields the pod's directory, and at the end checks that it goes."""
    before = lab.find(ROOT, "pods/*/volumes/*/*")
    volumes = [{"name": each, **source} for each, source in sources.items()]
    app = container(volumeMounts=mounts, env=list(env))
    manifest = put(name, "Pod", name, spec=pod_spec(containers=[app], volumes=volumes, **spec))
    try:
        made = lab.wait_for(lambda: lab.find(ROOT, f"pods/*/volumes/*/{next(iter(sources))}") - before)
        pod_dir = made.pop().parents[2]
        if wait:
            lab.wait_for(lambda: shell(name, "echo up"))
        yield pod_dir
    finally:
        manifest.unlink()
    lab.wait_for(lambda: not pod_dir.exists(), "the pod's directory to go")
    assert pod_dir.name not in str(mounted_under_root())


@pytest.fixture(scope="module")
def host():
    """One pod with every kind of volume. Yields the directory that it has as a hostPath."""
    files = [
        put("volumes-config", "ConfigMap", "settings", data={"key": "one"}),
        put("volumes-secret", "Secret", "login", stringData={"password": "hush"}),
    ]
    name = {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}
    secret = {"name": "login", "items": [{"key": "password", "path": "in/password"}]}
    with scratch_on_node() as scratch:
        scratch.chmod(0o777)
        sources = {
            "disk": {"emptyDir": {}},
            "memory": {"emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}},
            "host": {"hostPath": {"path": str(scratch), "type": "Directory"}},
            "config": {"configMap": {"name": "settings"}},
            "secret": {"secret": {"secretName": "login", "defaultMode": 0o400}},
            "facts": {"downwardAPI": {"items": [name]}},
            "all": {"projected": {"sources": [{"secret": secret}, {"downwardAPI": {"items": [name]}}]}},
        }
        mounts = [
            *({"name": each, "mountPath": f"/{each}"} for each in sources),
            {"name": "host", "mountPath": "/following", "readOnly": True, "mountPropagation": "HostToContainer"},
            {"name": "config", "mountPath": "/etc/pinned", "subPath": "key"},
            {"name": "disk", "mountPath": "/config/nested", "subPathExpr": "by/$(WHO)"},
        ]
        user = {"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 2000}
        with running("volumes", sources, mounts, env=[{"name": "WHO", "value": "me"}], securityContext=user):
            yield scratch
    for file in files:
        file.unlink()


def test_a_user_in_the_fs_group_reads_and_writes_every_kind(host):
    name = f"volumes-{lab.env('LAB_NODE')}"
    assert shell("volumes", "cat /secret/password /all/in/password /facts/name /all/name") == f"hushhush{name}{name}"
    shell("volumes", "touch /memory/a /host/a /config/nested/a")
    assert shell("volumes", "stat -c %g /memory/a /host/a /disk/by/me/a").split() == ["2000", "1000", "2000"]
    assert (host / "a").exists()


def test_read_only_mounts_and_the_size_of_a_memory_volume_hold(host):
    for directory in ("config", "secret", "facts", "all", "following"):
        assert "Read-only file system" in shell("volumes", f"touch /{directory}/x 2>&1; true")
    assert "No space left" in shell("volumes", "dd if=/dev/zero of=/memory/big bs=1M count=2 2>&1; rm /memory/big")


def test_a_mount_on_the_node_reaches_only_the_container_mount_that_asks_for_it(host):
    (host / "late").mkdir()
    lab.on_node("mount", "-t", "tmpfs", "tmpfs", host / "late")
    try:
        lab.on_node("touch", host / "late/file")
        assert shell("volumes", "find /following/late /host/late -type f") == "/following/late/file\n"
    finally:
        lab.on_node("umount", host / "late")


def test_an_edited_file_reaches_the_volume_but_not_a_sub_path_also_after_a_restart(host):
    shell("volumes", "echo kept > /memory/state")
    for value in ("two", "three"):
        put("volumes-config", "ConfigMap", "settings", data={"key": value})
        lab.wait_for(lambda value=value: shell("volumes", "cat /config/key /etc/pinned") == f"{value}one")
        if value == "two":
            lab.run("lab-agent", "kill")
            lab.run("lab-agent", "start")
    assert shell("volumes", "cat /memory/state") == "kept\n"


def test_a_link_that_an_init_container_plants_does_not_become_a_mount_of_the_node():
    planter = container("ln -s /etc /trap/way", "plant", volumeMounts=[{"name": "trap", "mountPath": "/trap"}])
    mounts = [{"name": "trap", "mountPath": "/loot", "subPath": "way"}]
    with running("planted", {"trap": {"emptyDir": {}}}, mounts, initContainers=[planter], wait=False) as pod_dir:
        explain = ("podwright", "explain", f"planted-{lab.env('LAB_NODE')}")
        lab.wait_for(lambda: "leads outside the volume" in lab.run(*explain, check=False))
        assert pod_dir.name not in str(mounted_under_root())


def test_directories_of_pods_that_went_while_the_agent_was_down_go_too_but_no_mounts_source():
    with scratch_on_node() as source:
        (source / "empty").mkdir()
        (source / "file").touch()
        plain, bound = (ROOT / f"pods/orphan-{n}/volumes/kubernetes.io~empty-dir/v" for n in "ab")
        lab.run("lab-agent", "stop")
        for directory in (plain, bound):
            directory.mkdir(parents=True)
        (plain / "file").touch()
        lab.on_node("mount", "--bind", source, bound)
        lab.run("lab-agent", "start")
        lab.wait_for(lambda: not list(ROOT.glob("pods/orphan-*")), "the orphans to go")
        assert sorted(os.listdir(source)) == ["empty", "file"]


def test_the_directories_that_node_plugins_mount_exist_on_a_shared_mount():
    for name in ("plugins", "plugins_registry", "pod-resources", "pods"):
        assert "shared" in lab.on_node("findmnt", "--noheadings", "--output=PROPAGATION", "--target", ROOT / name)


def test_a_mount_in_a_pods_log_directory_keeps_its_files_and_does_not_hold_the_pod():
    with scratch_on_node() as source:
        (source / "archive").write_text("kept")
        with running("logger", {"v": {"emptyDir": {}}}, [{"name": "v", "mountPath": "/v"}]) as pod_dir:
            logs = lab.on_node("find", "/var/log/pods", "-maxdepth", 1, "-name", f"*_{pod_dir.name}").strip()
            lab.on_node("mkdir", f"{logs}/shipped")
            lab.on_node("mount", "--bind", source, f"{logs}/shipped")
        lab.on_node("umount", f"{logs}/shipped")
        assert (source / "archive").read_text() == "kept"


def test_the_modes_and_owners_that_a_pod_asks_for_hold_also_after_a_restart():
    def owned(value):
        return put("owned-secret", "Secret", "owned", stringData={"a": value, "b": value})

    items = [{"key": "a", "path": "a"}, {"key": "b", "path": "b", "user": 1001}]
    name = {"path": "name", "fieldRef": {"fieldPath": "metadata.name"}}
    sources = {
        "sticky": {"emptyDir": {"mode": 0o1777}},
        "private": {"emptyDir": {"medium": "Memory", "mode": 0o750}},
        "secret": {"secret": {"secretName": "owned", "items": items, "defaultUser": 1000, "defaultMode": 0o400}},
        "all": {"projected": {"sources": [{"downwardAPI": {"items": [name]}}], "defaultUser": 1002}},
    }
    look = "stat -L -c %a:%u /sticky /private /secret/a /secret/b /all/name"
    expected, file = ["1777:0", "750:0", "400:1000", "400:1001", "644:1002"], owned("one")
    with running("owned", sources, [{"name": each, "mountPath": f"/{each}"} for each in sources]):
        assert shell("owned", look).split() == expected
        with agent_down("kill"):
            owned("two")
        lab.wait_for(lambda: shell("owned", "cat /secret/a") == "two")
        assert shell("owned", look).split() == expected
    file.unlink()
