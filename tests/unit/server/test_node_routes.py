"""/logs/, /checkpoint, /debug/flags/v and /metrics/slis, with stand-ins for journalctl and the runtime."""

import json
import logging
import os
import re

import pytest

from podwright.rpc.calls import Code, RpcError
from podwright.server import node_logs
from podwright.server.checkpoint import CHECKPOINT_CONTAINER
from podwright.wire import cri_pb2 as pb
from support.kubelet_api import Scrape

JOURNALCTL = """#!/bin/sh
case $* in
--field=_SYSTEMD_UNIT) echo kubelet.service; echo slow.service ;;
*=slow*) echo begun; exec sleep 600 ;;
*) printf '[%s]' "$@" ;;
esac
"""
JOURNAL = "[--utc][--no-pager][--output=short-precise]"
QUERIES = {
    "query=kubelet": (200, f"{JOURNAL}[--unit=kubelet]"),
    "query=kubelet&tailLines=0&boot=-1": (200, "[--lines=0][--boot=-1][--unit=kubelet]"),
    "query=kubelet&pattern=--file%3D$(a)+{0}": (200, "[--grep=--file=$(a) {0}][--unit=kubelet]"),
    "query=kubelet&sinceTime=1970-01-01T01:00:05%2B01:00&untilTime=1970-01-01T00:01:00Z": (200, "=@5][--until=@60]"),
    "query=kubelet&query=app": (200, "[--unit=kubelet]from app"),
    "query=let": (200, "log not found for let"),
    "query=..": (200, "log not found for .."),
    "query=/sys.log": (200, "0123456789"),
    "query=app&tailLines=1": (200, "files take no options"),
    "query": (400, "query cannot be empty"),
    "query=kubelet&sinceTime=today": (400, "sinceTime must be a time"),
    "query=kubelet&boot=last": (400, "boot must be a whole number"),
    "query=kubelet&boot=1": (406, "boot: must be 0"),
    "query=kubelet&tailLines=100001": (406, "tailLines: must be between"),
    "query=kubelet&pattern=%00": (406, "pattern: must have"),
    "query=kubelet&sinceTime=2025-01-02T00:00:00Z&untilTime=2025-01-01T00:00:00Z": (406, "must be after"),
    "query=a&query=b&query=c&query=d&query=e": (406, "at most 4 services"),
    "query=a*": (406, "a service's name"),
    "query=/sys.log&query=kubelet": (406, "cannot be combined"),
    "query=/sys.log&tailLines=1": (406, "need a service"),
    "query=/../outside": (406, "no such file"),
}


@pytest.fixture
def logs(node, monkeypatch):
    (root := node.directory / "log").joinpath("app").mkdir(parents=True)
    (root / "app/app.log").write_text("from app")
    (root / "sys.log").write_text("0123456789")
    (node.directory / "outside").write_text("private")
    (program := node.directory / "journalctl").write_text(JOURNALCTL)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{node.directory}:{os.environ['PATH']}")
    return root


async def send(node, method, path, body=None, **headers):
    url, headers["Authorization"] = f"https://127.0.0.1:{node.settings.port}{path}", "Bearer of-ann"
    async with node.session.request(method, url, data=body, headers=headers, ssl=False) as response:
        return response.status, await response.text()


async def test_the_log_directory_is_listed_and_its_names_stay_text(node, logs):
    (logs / os.fsdecode(b'<b>"\xff')).touch()
    await node.start()
    links = re.findall(r'<a href="(.*)">(.*)</a>', (await node.call("/logs/"))[1])
    assert links == [("%3Cb%3E%22%FF", "&lt;b&gt;&quot;\ufffd"), ("app/", "app/"), ("sys.log", "sys.log")]
    assert '<a href="app.log">' in (await node.call("/logs/app"))[1]


async def test_a_file_is_sent_whole_or_in_part(node, logs):
    (logs / "big").write_text(big := "line\n" * 100_000)
    await node.start()
    assert await node.call("/logs/big") == (200, big)
    assert await send(node, "GET", "/logs/sys.log", Range="bytes=-3") == (206, "789")
    assert await send(node, "GET", "/logs/sys.log", Range="bytes=2-3") == (206, "23")
    assert (await send(node, "GET", "/logs/sys.log", Range="bytes=10-"))[0] == 416


async def test_only_ordinary_files_within_the_log_directory_are_served(node, logs):
    (logs / "near").symlink_to(logs / "app/app.log")
    (logs / "far").symlink_to(node.directory)
    os.mkfifo(logs / "pipe")
    await node.start()
    assert await node.call("/logs/near") == (200, "from app")
    for name in ("far/", "far/outside", "..%2Foutside", "pipe", "absent", "a%00b", "x" * 5000):
        assert (await node.call(f"/logs/{name}"))[0] == 404, name


async def test_queries(node, logs):
    await node.start(enable_system_log_query=True)
    for query, (status, words) in QUERIES.items():
        answer = await node.call(f"/logs/?{query}")
        assert (answer[0], words in answer[1]) == (status, True), (query, answer)


async def test_a_query_that_takes_too_long_says_that_it_was_cut(node, logs, monkeypatch):
    async def units():
        return ["slow.service"]

    monkeypatch.setattr(node_logs, "JOURNAL_TIMEOUT_S", 0.2)
    monkeypatch.setattr(node_logs, "_journal_units", units)
    await node.start(enable_system_log_query=True)
    assert (await node.call("/logs/?query=slow"))[1].endswith("narrow the query\n")


SWITCHES = [
    ({}, "GET", "/logs/?query=kubelet", 405, "Set enableSystemLogQuery"),
    ({"enable_system_log_handler": False}, "GET", "/logs/", 405, "logs endpoint is disabled"),
    ({"enable_debug_flags_handler": False}, "PUT", "/debug/flags/v", 405, "flags endpoint is disabled"),
    ({"enable_debugging_handlers": False}, "GET", "/logs/sys.log", 405, "Debug endpoints are disabled"),
    ({"feature_gates": {"ContainerCheckpoint": False}}, "POST", "/checkpoint/default/web/app", 404, "page not found"),
]


@pytest.mark.parametrize("settings, method, path, status, words", SWITCHES)
async def test_a_route_that_is_off_says_so(node, logs, settings, method, path, status, words):
    await node.start(**settings)
    answer = await node.call(path, method)
    assert (answer[0], words in answer[1]) == (status, True)


async def test_a_checkpoint_has_the_go_kubelets_name_and_timeout(node):
    asked = []

    async def save(request):
        asked.append(request)
        if request.timeout == 999:
            raise RpcError(Code.INTERNAL, "criu failed")
        return pb.CheckpointContainerResponse()

    node.handlers[CHECKPOINT_CONTAINER] = save
    await node.start()
    answers = [await node.call(f"/checkpoint/default/web/app{query}", "POST") for query in ("", "?timeout=999")]
    assert json.loads(answers[0][1]) == {"items": [asked[0].location]}
    assert re.fullmatch(rf"{node.directory}/checkpoints/checkpoint-web_default-app-[-0-9T:]+Z\.tar", asked[0].location)
    assert (asked[0].container_id, asked[0].timeout) == ("web-app", 120)
    assert answers[1] == (
        500,
        "checkpointing of default/web/app failed (rpc error: code = Internal desc = criu failed)\n",
    )
    for path in ("db/app", "web/db", "web/app?timeout=soon"):
        assert (await node.call(f"/checkpoint/default/{path}", "POST"))[0] == 404


async def test_the_verbosity_of_a_running_agent_is_changed(node, caplog):
    caplog.set_level(logging.INFO, "podwright")  # It also puts the level back afterwards.
    await node.start()
    for body, status, detailed in (("4", 200, True), ("-1", 400, True), ("much", 400, True), ("2\n", 200, False)):
        assert (await send(node, "PUT", "/debug/flags/v", body))[0] == status
        assert logging.getLogger("podwright.pods").isEnabledFor(logging.DEBUG) == detailed


async def test_health_checks_are_metrics_too(node):
    await node.start()
    well = Scrape((await node.call("/metrics/slis"))[1])
    node.trouble = "stuck"
    await node.call("/healthz")
    unwell = Scrape((await node.call("/metrics/slis"))[1])
    assert [page.one("kubernetes_healthcheck", name="syncloop", type="healthz").value for page in (well, unwell)] == [
        1,
        0,
    ]
    runs = [page.one("kubernetes_healthchecks_total", name="ping", status="success").value for page in (well, unwell)]
    assert runs[1] - runs[0] == 2
