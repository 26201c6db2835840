import asyncio
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.cri.log_format import MAX_LINE_BYTES, STDERR, LogDecoder
from podwright.cri.logs import LogError, LogOptions, follow_log, read_log, read_tail, when_ended
from podwright.model.observed import State
from support.directory import FakeDirectory, running_state
from support.fakes import make_pod

LOG = (
    b"1970-01-01T00:00:01.5Z stdout F one\n"
    b"1970-01-01T00:00:02Z stderr F two\n"
    b"not a log line\n"
    b"1970-01-01T01:00:03.000000001+01:00 stdout P thr\n"
    b"1970-01-01T00:00:04Z stdout F ee\n"
    b'{"log":"f\\u00fcnf\\n","stream":"stdout","time":"1970-01-01T00:00:05.25Z"}\n'
    b"1970-01-01T00:00:06Z stdout F \n"
)
FIVE = "fünf\n".encode()
READS = {
    "everything": ({}, b"one\ntwo\nthree\n" + FIVE + b"\n"),
    "a tail": ({"tail_lines": 2}, FIVE + b"\n"),
    "an empty tail": ({"tail_lines": 0}, b""),
    "a tail longer than the file": ({"tail_lines": 99, "limit_bytes": 4}, b"one\n"),
    "since a time, whatever the zone": ({"since": 3}, b"three\n" + FIVE + b"\n"),
    "one stream": ({"streams": (STDERR,)}, b"two\n"),
    "a limit in the middle of a line": ({"limit_bytes": 6}, b"one\ntw"),
    "one timestamp for a line in parts": (
        {"timestamps": True, "since": 2, "limit_bytes": 77},
        b"1970-01-01T00:00:02.000000000Z two\n1970-01-01T01:00:03.000000001+01:00 three\n",
    ),
}


def lines(numbers):
    return b"".join(b"2025-01-01T00:00:00.%09dZ stdout F %d\n" % (n, n) for n in numbers)


def plain(numbers):
    return b"".join(b"%d\n" % n for n in numbers)


async def collect(chunks):
    return b"".join([chunk async for chunk in chunks])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "0.log"


@pytest.mark.parametrize("options, expected", READS.values(), ids=list(READS))
async def test_reading(path, options, expected):
    path.write_bytes(LOG)
    assert await collect(read_log(path, LogOptions(**options))) == expected


@pytest.mark.parametrize("count", [1, 3000])
async def test_a_tail_of_a_growing_log_has_no_more_lines_than_were_asked_for(path, count):
    path.write_bytes(lines(range(5000)))
    with path.open("ab", buffering=0) as log:

        async def write():
            while True:
                log.write(lines([7]))
                await asyncio.sleep(0)

        writer = asyncio.create_task(write())
        tails = [await collect(read_log(path, LogOptions(tail_lines=count))) for _ in range(5)]
        writer.cancel()
    assert [tail.count(b"\n") for tail in tails] == [count] * 5


def test_a_tail_is_cut_to_lines_and_then_to_bytes(path):
    assert read_tail(path, 80, 2048) == b""
    path.write_bytes(lines(range(9000)))
    assert read_tail(path, 5000, 1 << 20) == plain(range(4000, 9000))
    assert read_tail(path, 80, 7) == b"8\n8999\n"


async def test_a_missing_log_is_named(path):
    with pytest.raises(LogError, match=r"0\.log: No such file"):
        await collect(read_log(path, LogOptions()))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.text(), st.booleans())), st.integers(1, 50))
def test_the_output_does_not_depend_on_where_the_file_is_cut(written, size):
    data = expected = b""
    for text, as_json in written:
        text = text.replace("\n", "")
        expected += text.encode() + b"\n"
        record = {"log": text + "\n", "stream": "stdout", "time": "2025-01-01T00:00:00Z"}
        data += (json.dumps(record) if as_json else f"2025-01-01T00:00:00Z stdout F {text}").encode() + b"\n"
    decoder = LogDecoder(LogOptions())
    assert b"".join(decoder.feed(data[at : at + size]) for at in range(0, len(data), size)) == expected


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(0, len(LOG)), st.integers(0, 8), st.binary(max_size=8))
def test_damage_costs_only_the_lines_it_touches(at, length, noise):
    decoder = LogDecoder(LogOptions(since=0, timestamps=True))
    output = decoder.feed(LOG[:at] + noise + LOG[at + length :] + b"\n" + lines([7]))
    assert output.endswith(b"7\n")


def test_an_endless_line_is_passed_on_in_pieces():
    decoder = LogDecoder(LogOptions())
    assert decoder.feed(b"2025-01-01T00:00:00Z stdout F " + b"x" * MAX_LINE_BYTES) == b"x" * MAX_LINE_BYTES
    assert decoder.feed(b"y\n") == b"y\n"
    assert decoder.feed(b"{" * (MAX_LINE_BYTES + 1)) + decoder.feed(lines([1, 2])) == b"2\n"


async def test_following_waits_for_the_last_writes_to_a_rotated_file(path):
    ended = asyncio.Event()
    with path.open("wb", buffering=0) as old:
        old.write(lines([1]))
        chunks = follow_log(path, LogOptions(), ended)
        assert await anext(chunks) == b"1\n"
        rest = asyncio.create_task(collect(chunks))
        path.rename(f"{path}.20250101-000000")
        path.write_bytes(lines([3]))
        await asyncio.sleep(0.05)
        old.write(lines([2]))
    ended.set()
    assert await rest == b"2\n3\n"


async def test_a_slow_follower_reads_the_files_it_fell_behind_on(path):
    path.with_name("0.log.20250101-000000").write_bytes(lines([0]))
    path.write_bytes(lines([1]))
    ended = asyncio.Event()
    chunks = follow_log(path, LogOptions(), ended)
    assert await anext(chunks) == b"1\n"
    path.unlink()
    for second in (1, 2):
        path.with_name(f"0.log.20250101-00000{second}.gz").write_bytes(gzip.compress(lines([second])))
    path.with_name("0.log.20250101-000003").write_bytes(lines([3]))
    path.write_bytes(lines([4]))
    ended.set()
    assert await collect(chunks) == b"2\n3\n4\n"


async def test_following_starts_before_the_file_and_ends_with_the_container(path):
    pod = make_pod()
    pods = FakeDirectory(running_state(pod))
    with when_ended(pods, pod.uid, "web-app") as ended:
        chunks = follow_log(path, LogOptions(), ended)
        first = asyncio.ensure_future(anext(chunks))
        await asyncio.sleep(0.01)
        path.write_bytes(lines([1]))
        assert await first == b"1\n"
        rest = asyncio.create_task(collect(chunks))
        await asyncio.sleep(0.01)
        assert not rest.done()
        pods.put(running_state(pod, state=State.EXITED))
        assert await rest == b""
    assert not pods.listeners


async def test_following_survives_truncation_and_stops_at_the_limit(path):
    path.write_bytes(lines([1, 2]))
    chunks = follow_log(path, LogOptions(limit_bytes=5), asyncio.Event())
    assert await anext(chunks) == b"1\n2\n"
    path.write_bytes(lines([3]))
    assert await collect(chunks) == b"3"
