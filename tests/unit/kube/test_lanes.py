"""Hundreds of ConfigMaps on the real client: the order and the number of its requests, not their time."""

import asyncio
import contextlib
import functools
import json

import pytest
from aiohttp import web

from podwright.aio.rate import RateLimit
from podwright.kube import lanes
from podwright.kube.lanes import AT_ONCE, Turns
from podwright.sources import api_objects
from podwright.sources.api_objects import ApiObjects
from support.api_client import client_with, credentials_for, http1_server, server_tls, until
from support.fakes import make_pod
from support.http2_server import Http2Server

TOKEN = {"spec": {"expirationSeconds": 3600}, "status": {"token": "t"}}


def user(name, config_maps, phase="Pending"):
    volumes = [{"name": each, "configMap": {"name": each}} for each in config_maps]
    return make_pod(name, volumes=volumes, status={"phase": phase})


def name_in(path, query):
    return query.get("fieldSelector", "").removeprefix("metadata.name=") or path.rpartition("/")[2]


def answer_to(path, query, version="1"):
    found = {"metadata": {"name": name_in(path, query), "resourceVersion": version}, "data": {"a": version}}
    if path.endswith("/token"):
        return TOKEN
    if "fieldSelector" in query:
        return {"metadata": {"resourceVersion": version}, "items": [] if path.endswith("/services") else [found]}
    return found


async def serve(exchange):
    if "watch" in exchange.query:
        exchange.begin()
    else:
        await exchange.answer(answer_to(exchange.path, exchange.query))


@contextlib.asynccontextmanager
async def following(client, most_watch_connections=400):
    objects = ApiObjects(client, new_lane=functools.partial(client.lane, most_watch_connections))
    task = asyncio.create_task(objects.run())
    try:
        yield objects
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.mark.parametrize("phase", ["Running", "Pending"], ids=["after a restart", "for one new pod"])
async def test_nothing_waits_behind_the_lists_of_500_objects(tmp_path, monkeypatch, phase):
    monkeypatch.setattr(api_objects, "FIRST_READ_S", 0.01)
    monkeypatch.setattr(api_objects, "_MOST_QUEUED_S", 1000)
    server, names = Http2Server(serve), [f"old-{each:03}" for each in range(500)]
    async with (
        server.listening(server_tls()) as port,
        client_with(credentials_for(tmp_path, port), per_s=50, burst=10) as client,
        following(client) as objects,
    ):
        objects.hold(user("many", names, phase), lambda: None)
        volumes = [asyncio.create_task(objects.get("ConfigMap", "default", each)) for each in names[::10]]
        await until(lambda: len(server.exchanges) > 40)
        pod = user("new", ["own", names[-1]])
        objects.hold(pod, lambda: None)
        steps = {
            "its own object": objects.get("ConfigMap", "default", "own"),
            "an object that it shares": objects.get("ConfigMap", "default", names[-1]),
            "its token": objects.token(pod, None, None),
            "a status": client.request("PATCH", "/status", {}),
            "the Lease": client.sibling(probes=True).request("PATCH", "/lease", {}),
        }
        assert all(await asyncio.gather(*steps.values()))
        reads = [each for each in server.exchanges if "watch" not in each.query]
        assert len(reads) < len(names)
        assert [each.path for each in reads if "/old-" in each.path] == [
            f"/api/v1/namespaces/default/configmaps/{names[-1]}"
        ]
        for each in volumes:
            each.cancel()


async def test_watches_are_reopened_a_few_at_a_time_and_other_watches_pass_them(tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "_SLOW_S", 1000)
    answering = asyncio.Event()

    async def hold_back(exchange):
        if exchange.path.endswith("/configmaps"):
            await answering.wait()
        await serve(exchange)

    def watches(plural):
        return [each for each in server.exchanges if "watch" in each.query and each.path.endswith(plural)]

    server, count = Http2Server(serve), 450
    async with (
        server.listening(server_tls()) as port,
        client_with(credentials_for(tmp_path, port)) as client,
        following(client) as objects,
    ):
        objects.hold(user("many", [f"c{each}" for each in range(count)], "Running"), lambda: None)
        await until(lambda: len(watches("/configmaps")) == count)
        assert len(server.peers) == 5
        server.handle, server.exchanges = hold_back, []
        for peer in server.peers:
            peer.transport.abort()
        await until(lambda: len(watches("/configmaps")) >= AT_ONCE and watches("/services"))
        await asyncio.sleep(0.2)
        assert len(watches("/configmaps")) == AT_ONCE
        answering.set()
        await until(lambda: len(watches("/configmaps")) == count)
        assert len(server.peers) == 10 and all("watch" in each.query for each in server.exchanges)


async def test_over_http1_the_objects_past_the_limit_are_polled_until_a_connection_is_free(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(api_objects, "POLL_S", 0.05)
    watched, told, version = set(), set(), "1"

    async def handle(request):
        if "watch" not in request.query or request.path.endswith("/services"):
            return web.Response(text=json.dumps(answer_to(request.path, request.query, version)))
        await web.StreamResponse().prepare(request)
        watched.add(name := name_in(request.path, request.query))
        try:
            await asyncio.Future()
        finally:
            watched.remove(name)

    async with (
        http1_server(handle, server_tls()) as port,
        client_with(credentials_for(tmp_path, port)) as client,
        following(client, most_watch_connections=3) as objects,
    ):
        for name in "abcde":
            objects.hold(user(name, [name]), functools.partial(told.add, name))
            await objects.get("ConfigMap", "default", name)
        await until(lambda: len(watched) == 3)
        version = "2"
        await until(lambda: len(told) == 2)
        assert told | watched == set("abcde") and caplog.text.count("further objects are polled") == 1
        for name in list(watched):
            objects.release(f"uid-{name}")
        await until(lambda: watched == told)


@pytest.mark.looptime
async def test_a_request_waits_for_one_call_of_each_lane_and_lanes_alternate():
    rate, order = RateLimit(10, burst=1), []

    async def call(name, turns):
        async with turns.take(rate):
            order.append(name)

    async with asyncio.TaskGroup() as group:
        for name, turns in (("a", Turns()), ("b", Turns())):
            for _ in range(50):
                group.create_task(call(name, turns))
        await asyncio.sleep(1.05)
        passed = len(order)
        await rate.wait()
        assert len(order) - passed == 2
    assert "aaa" not in "".join(order) and "bbb" not in "".join(order)


@pytest.mark.looptime
async def test_calls_that_hang_or_are_cancelled_neither_stop_a_lane_nor_widen_it():
    turns, rate, begun = Turns(), RateLimit(0, 1), []

    async def hang():
        async with turns.take(rate):
            begun.append(asyncio.current_task())
            await asyncio.Future()

    for _ in range(2):
        begun.clear()
        calls = [asyncio.create_task(hang()) for _ in range(100)]
        await asyncio.sleep(0.5)
        assert len(begun) == AT_ONCE
        await asyncio.sleep(1)
        assert len(begun) == 2 * AT_ONCE
        for each in calls:
            each.cancel()
        await asyncio.wait(calls)
