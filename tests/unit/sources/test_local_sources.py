"""The file and URL sources, on real directories, real inotify and a real HTTP server."""

import asyncio
import contextlib
import errno
import os
import shutil
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from podwright.manifests.precedence import is_backup
from podwright.model.documents.events import MAX_BYTES
from podwright.model.errors import ConfigError
from podwright.sources import files, local_files
from podwright.sources.files import FileSource
from podwright.sources.local_objects import LocalObjects
from podwright.sources.url import UrlSource
from support.bad_manifests import POD
from support.lab import eventually

NEVER_S = 3600  # So that only an event can pass a test.


def pod(name="web", version="1"):
    return POD.replace("name: web", f"name: {name}").replace("busybox:1", f"busybox:{version}")


def config_map(value, name="settings"):
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{key: {value}}}\n"


class Node:
    """Runs one source at a time and notes all that it gives."""

    def __init__(self, root):
        self.directory = root / "etc" / "manifests"
        self.directory.mkdir(parents=True)
        self.state_file = root / "state" / "static-pods.json"
        self.task = None

    def publish(self, source, pods):
        self.pods = pods
        self.sets.append({each.name.removesuffix("-node"): each.containers[0].image[8:] for each in pods})

    async def start(self, *paths, url=None, **options):
        await self.stop()
        self.sets, self.problems, self.objects = [], [], LocalObjects()
        options |= {"state_file": self.state_file, "on_problem": lambda problem: self.problems.append(str(problem))}
        if url:
            source = UrlSource(url, {"X-Key": ["a", "b"]}, "node", self, self.objects, interval_s=0.01, **options)
        else:
            options.setdefault("rescan_s", NEVER_S)
            source = FileSource(paths or [self.directory], "node", self, self.objects, **options)
        self.task = asyncio.create_task(source.run())

    async def stop(self):
        if self.task:
            self.task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self.task

    def write(self, name, text):
        (self.directory / name).write_text(text)

    async def runs(self, **versions):
        await eventually(lambda: self.sets[-1:] == [versions], f"{versions} after {self.sets}", 20)

    async def reports(self, words):
        await eventually(lambda: any(words in problem for problem in self.problems), words, 20)

    async def has_saved(self):
        await eventually(self.state_file.exists)

    async def looks_again(self):
        """Return once the source has seen everything done so far, by way of a new object."""
        marker = f"marker-{len(os.listdir(self.directory))}"
        self.write(f"{marker}.yaml", config_map("a", marker))
        await eventually(lambda: self.objects.get("ConfigMap", "default", marker), marker, 20)


@pytest.fixture
async def node(tmp_path):
    node = Node(tmp_path)
    yield node
    await node.stop()


@pytest.fixture
async def running(node):
    node.write("web.yaml", pod())
    await node.start()
    await node.runs(web="1")
    return node


@pytest.fixture
def slow_saves(monkeypatch):
    """However loaded the machine is, a save ends in time."""
    monkeypatch.setattr(files, "WRITING_S", NEVER_S)
    monkeypatch.setattr(local_files, "WRITING_S", NEVER_S)
    monkeypatch.setattr(files, "GONE_S", NEVER_S)


async def test_pods_follow_their_files_and_an_unchanged_pod_stays_the_same_value(running):
    (first,) = running.pods
    assert (first.source, first.spec["nodeName"], first.namespace) == ("file", "node", "default")
    assert first.annotations.keys() == {f"kubernetes.io/config.{name}" for name in ("hash", "seen", "source")}
    running.write("web.yaml", "# A comment.\n" + pod())
    running.write("db.yaml", pod("db"))
    await running.runs(web="1", db="1")
    assert first in running.pods
    running.write(".new", pod(version="2"))
    (running.directory / ".new").rename(running.directory / "web.yaml")
    await running.runs(web="2", db="1")
    assert first.uid not in [each.uid for each in running.pods]
    (running.directory / "web.yaml").unlink()
    await running.runs(db="1")
    assert (len(running.sets), running.problems) == (4, [])


async def test_a_save_that_moves_the_old_file_away_first_stops_nothing(running, slow_saves):
    running.write("web copy.yaml", pod(version="copy"))
    (running.directory / "web.yaml").rename(running.directory / "web.yaml~")
    await running.looks_again()
    running.write("web.yaml", pod())
    await running.looks_again()
    assert running.sets == [{"web": "1"}]


async def test_a_file_that_is_deleted_and_written_again_unchanged_restarts_its_pods(running, slow_saves):
    (running.directory / "web.yaml").unlink()
    running.write("web.yaml", pod())
    await eventually(lambda: running.sets == [{"web": "1"}, {}, {"web": "1"}])
    (running.directory / "web.yaml").unlink()
    await running.looks_again()
    running.write("web.yaml", "# Only a comment is new.\n" + pod())
    await running.looks_again()
    assert len(running.sets) == 3


async def test_a_file_is_not_read_while_it_is_half_written(running, slow_saves):
    with open(running.directory / "web.yaml", "w") as file:
        print(pod(version="half"), flush=True, file=file)
        await running.looks_again()
        print("---\n" + pod("db"), file=file)
    await running.runs(web="half", db="1")
    assert (len(running.sets), running.problems) == (2, [])


async def test_the_first_set_waits_for_a_file_that_is_being_written(node, slow_saves):
    node.write("bad.yaml", "notes")
    with open(node.directory / "web.yaml", "w") as file:
        print(pod()[:30], end="", flush=True, file=file)
        await node.start()
        await node.reports("bad.yaml")
        print(pod()[30:], file=file)
    await node.runs(web="1")
    assert len(node.sets) == 1


async def test_a_directory_may_appear_later_and_be_replaced(node, tmp_path):
    shutil.rmtree(tmp_path / "etc")
    await node.start()
    await node.runs()
    await node.reports("does not exist")
    for version in "1", "2":
        (tmp_path / "new" / "manifests").mkdir(parents=True)
        (tmp_path / "new" / "manifests" / "web.yaml").write_text(pod(version=version))
        with contextlib.suppress(FileNotFoundError):
            (tmp_path / "etc").rename(tmp_path / "old")
        (tmp_path / "new").rename(tmp_path / "etc")
        await node.runs(web=version)
        node.write("web.yaml", pod(version=version + "-edited"))
        await node.runs(web=version + "-edited")


async def test_a_link_is_followed_when_its_target_is_edited_or_a_link_on_the_way_is_swapped(node, tmp_path):
    for version in "1", "2":
        (tmp_path / version).mkdir()
        (tmp_path / version / "pod").write_text(pod(version=version))
    (tmp_path / "current").symlink_to("1")
    (node.directory / "web.yaml").symlink_to("../../current/pod")
    (node.directory / "loop.yaml").symlink_to("loop.yaml")
    await node.start()
    await node.runs(web="1")
    (tmp_path / "1" / "pod").write_text(pod(version="edited"))
    await node.runs(web="edited")
    (tmp_path / "next").symlink_to(tmp_path / "2")
    (tmp_path / "next").rename(tmp_path / "current")
    await node.runs(web="2")
    (tmp_path / "2" / "pod").unlink()
    await node.reports("link to nothing")
    (tmp_path / "2" / "pod").write_text(pod(version="back"))
    await node.runs(web="back")
    assert len(node.sets) == 4


async def test_without_inotify_it_says_so_and_rescans(node, monkeypatch):
    def refuse(**_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("podwright.aio.changes.Inotify", refuse)
    await node.start(rescan_s=0.02)
    await node.reports("cannot be watched")
    node.write("web.yaml", pod())
    await node.runs(web="1")


async def test_copies_never_win_and_each_problem_is_reported_once_by_name(running):
    for name in "web.yaml.bak", ".web.yaml.swp", "a.yaml", "web-old.yaml", "web":
        running.write(name, pod(version="copy"))
    running.write("junk.yaml", "a: [")
    os.mkfifo(running.directory / "pipe")
    running.write("web.yaml", pod(version="2"))
    for _ in "before", "after a restart":
        await running.runs(web="2")
        await running.looks_again()
        assert {"web": "copy"} not in running.sets
        named = sorted(Path(problem.partition(":")[0]).name for problem in running.problems)
        assert named == ["a.yaml", "junk.yaml", "pipe", "web", "web-old.yaml", "web.yaml.bak"]
        assert sum(f"{running.directory}/web.yaml:1 has the same name" in each for each in running.problems) == 3
        await running.start()


@pytest.mark.parametrize("name", ["a.yaml~", "#a.yaml#", "a.yaml.orig", "a.bak2", "a.yaml.dpkg-new", "web.yaml.2025"])
def test_a_backup_is_known_by_its_name(name):
    assert is_backup(name, {"web.yaml"})


@pytest.mark.parametrize("name", ["backup.yaml", "etcd-backup.json", "etcd.manifest", "web", "scaffold", "etcd-backup"])
def test_other_names_are_manifests(name):
    assert not is_backup(name, {"web.yaml"})


async def test_an_earlier_path_wins_and_no_two_pods_share_a_uid(node, tmp_path):
    (tmp_path / "first.bak").write_text(pod(version="first"))
    node.write("web.yaml", pod())
    for name in "a", "b":
        node.write(f"{name}.yaml", pod(f"{name}\n  uid: same"))
    await node.start(tmp_path / "first.bak", node.directory, node.directory / "a.yaml")
    await node.runs(web="first", a="1")
    assert [each.name for each in node.pods] == ["web-node", "a-node"]
    assert len(node.problems) == 2


@pytest.mark.parametrize("broken", [pod() + "\ta", pod().replace("image", "imaeg"), pod().replace("Pod", "Pdo"), "\n"])
async def test_a_broken_edit_keeps_the_last_good_pod_also_across_a_restart(running, broken):
    uid = running.pods[0].uid
    await running.has_saved()
    running.write("web.yaml", broken)
    for _ in "before", "after a restart":
        await running.reports("last good version stays")
        await running.looks_again()
        assert (running.sets, running.pods[0].uid) == ([{"web": "1"}], uid)
        await running.start()
    assert running.state_file.stat().st_mode & 0o777 == 0o600


async def test_a_file_removed_while_the_agent_was_down_is_forgotten(running):
    await running.has_saved()
    await running.stop()
    (running.directory / "web.yaml").unlink()
    await running.start()
    await eventually(lambda: "web.yaml" not in running.state_file.read_text())
    assert running.sets == [{}]


async def test_a_directory_that_cannot_be_read_is_not_an_empty_one(running, tmp_path):
    await running.has_saved()
    await running.stop()
    running.directory.rename(tmp_path / "away")
    running.directory.symlink_to(running.directory)
    await running.start()
    await running.reports("cannot be read")
    await running.runs(web="1")
    await running.stop()
    running.state_file.unlink()
    await running.start()
    await running.reports("cannot be read")
    assert running.sets == []


async def test_state_of_version_1_is_read(node, monkeypatch):
    node.state_file.parent.mkdir()
    shutil.copy(Path(__file__).parents[2] / "fixtures" / "formats" / "static-pods-v1.json", node.state_file)
    monkeypatch.chdir(node.directory.parent)
    node.write("web.yaml", "broken")
    await node.start(Path("manifests"))
    await node.runs(web="1")


@pytest.mark.parametrize("content", ["{", '{"version": 2}', '{"version": 1, "files": {"a": 1}}'])
async def test_bad_state_is_set_aside(node, content):
    node.state_file.parent.mkdir()
    node.state_file.write_text(content)
    node.write("web.yaml", pod())
    await node.start()
    await node.runs(web="1")
    await node.reports("static-pods.json.bad")
    assert node.state_file.with_suffix(".json.bad").read_text() == content


async def test_an_edited_config_map_wakes_its_holders_and_leaves_the_pod_alone(node):
    user = pod() + "    envFrom: [{configMapRef: {name: settings}}]\n---\n"
    node.write("web.yaml", user + config_map("a"))
    await node.start()
    await node.runs(web="1")
    woken = []
    node.objects.hold(node.pods[0], lambda: woken.append(True))
    await node.looks_again()
    assert not woken
    node.write("web.yaml", user + config_map("b"))
    await eventually(lambda: woken)
    assert (await node.objects.get("ConfigMap", "default", "settings"))["data"] == {"key": "b"}
    assert await node.objects.get("ConfigMap", "other", "settings") is None
    node.objects.release(node.pods[0].uid)
    node.write("web.yaml", user)
    await node.looks_again()
    assert await node.objects.get("ConfigMap", "default", "settings") is None
    assert (len(woken), len(node.sets)) == (1, 1)


@pytest.fixture
async def server():
    async def answer(request):
        server.keys = request.headers.getall("X-Key")
        if server.answer is None:
            await asyncio.Event().wait()
        if isinstance(server.answer, int):
            return web.Response(status=server.answer)
        return web.Response(text=server.answer, headers=[("Link", "x" * 100_000), *[("Set-Cookie", "a=b")] * 200])

    async with RawTestServer(answer) as server:
        server.answer = pod()
        server.address = f"http://user:hunter2@127.0.0.1:{server.port}/pods?token=hunter2"
        yield server


async def test_a_url_is_followed_and_an_empty_body_means_no_pods(node, server):
    await node.start(url=server.address)
    await node.runs(web="1")
    assert (server.keys, node.pods[0].source, "tolerations" in node.pods[0].spec) == (["a", "b"], "http", False)
    server.answer = pod(version="2")
    await node.runs(web="2")
    server.answer = ""
    await node.runs()
    assert (len(node.sets), node.problems) == (3, [])


async def test_a_failing_url_keeps_its_pods_also_across_a_restart_and_shows_no_secret(node, server):
    await node.start(url=server.address)
    await node.runs(web="1")
    for server.answer, words in (503, "answered 503"), ("<html>", "not a Kub"), ("#" * (MAX_BYTES + 9), "larger than"):
        await node.reports(words)
    assert node.sets == [{"web": "1"}]
    await server.close()
    await node.start(url=server.address)
    await node.runs(web="1")
    await node.reports("cannot be fetched")
    assert "hunter2" not in "".join(node.problems) + node.state_file.read_text()


async def test_a_url_that_never_answered_is_not_synced(node, server):
    server.answer = None
    await node.start(url=server.address, timeout_s=0.05)
    await node.reports("no whole answer")
    assert node.sets == []


@pytest.mark.parametrize("url", ["pods.yaml", "ftp://127.0.0.1/a", "http://["])
async def test_what_is_not_a_web_address_is_refused(node, url):
    with pytest.raises(ConfigError, match="staticPodURL"):
        await node.start(url=url)
