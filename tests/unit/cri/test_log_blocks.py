"""Logs are read in blocks. The output must be that of reading them line by line, for far less work."""

import asyncio
import gzip
import json
import os
import random
import threading
from datetime import UTC, datetime, timedelta, timezone

import pytest

from podwright.aio.threads import in_thread
from podwright.cri import log_format, log_search, logs
from podwright.cri.log_files import CHUNK_BYTES
from podwright.cri.log_format import STDERR, STDOUT, LogDecoder, parse_line
from podwright.cri.logs import LogOptions, follow_log, read_log

BEGAN_S = 1_750_000_000
ODD_LINES = (
    b"",
    b"not a log line",
    b"{",
    b'{"log":"no time\\n","stream":"stdout"}',
    b"%b.1234567890Z stdout F ten digits",
    b"%b.Z stdout F no digits",
    b"%b.12x4Z stdout F a letter",
    b"%b.1.2Z stdout F two points",
    b"%bZ stdout F no fraction",
    b"%b.5-23:00 stdout F another zone",
    b"%b.123456789-23:00 stdout F another zone, with every digit",
    b"%b.5+99:99 stdout F no such zone",
    b"%b.5Z stdin F no such stream",
    b"%b.5Z stdout F",
    b"%b.5Z stdout  no tags",
    b"%b.5Z stdout F:x more tags",
    b"%b.5Z stdout P:x more tags",
    b" %b.5Z stdout F indented",
    b"2025-02-31T00:00:00.5Z stdout F no such day",
    b"2999-01-01T00:00:00.5Z stdout F far ahead",
)
TEXTS = (b"", b" ", b"a\rb\r", b"\xff\0", b"{", b"2025-06-15T15:06:40.1Z stdout F quoted", b"x" * 256, b"y" * 5000)


def line_by_line(data, options):
    *lines, unfinished = data.split(b"\n")
    tail = options.tail_lines
    lines = lines[len(lines) - tail :] if tail is not None and tail <= len(lines) else [*lines, unfinished]
    parts, at_line_start = [], True
    for entry in filter(None, map(parse_line, lines)):
        if entry.stream in options.streams and (options.since is None or entry.unix_ns >= options.since_ns):
            parts += [entry.stamp] * (options.timestamps and at_line_start) + [entry.text]
            at_line_start = entry.text.endswith(b"\n")
    return b"".join(parts)[: options.limit_bytes]


def random_log(rng, count):
    """The lines, and the times of some. Most logs are regular for long stretches, as the quick paths need."""
    zone = rng.choice((UTC, UTC, timezone(timedelta(hours=-7)), timezone(timedelta(hours=5, minutes=30))))
    odd, gap_ns = rng.choice((0, 0.0005, 0.005, 0.2)), rng.choice((10**5, 2 * 10**6, 10**9))
    at_ns, lines, times = BEGAN_S * 10**9, [], [BEGAN_S]
    for number in range(count):
        at_ns += rng.randrange(gap_ns) - (rng.random() < odd) * rng.randrange(200 * gap_ns)  # The clock may step back.
        stamp = datetime.fromtimestamp(at_ns // 10**9, zone).isoformat().replace("+00:00", "Z").encode()
        time = b"%b.%b%b" % (stamp[:19], (b"%09d" % (at_ns % 10**9)).rstrip(b"0") or b"0", stamp[19:])
        stream, tag = (STDERR if rng.random() < odd else STDOUT), (b"P" if rng.random() < odd else b"F")
        line = b" ".join([time, stream, tag, rng.choice(TEXTS) if rng.random() < odd else b"%d" % number])
        if rng.random() < odd:
            line = rng.choice(ODD_LINES).replace(b"%b", stamp[:19])
        elif rng.random() < odd:
            record = {"log": "fünf" + "\n" * (tag == b"F"), "stream": stream.decode(), "time": time.decode()}
            line = json.dumps(record).encode()
        lines.append(line + b"\n")
        times.append(at_ns / 1e9)
    return lines, times


def random_options(rng, times, *, tail=True):
    def sometimes(value):
        return value if rng.random() < 0.3 else None

    return LogOptions(
        tail_lines=sometimes(rng.choice((0, 1, rng.randrange(len(times) + 9)))) if tail else None,
        since=rng.choice((None, None, rng.choice(times), int(rng.choice(times)), max(times) + rng.randrange(3))),
        timestamps=rng.random() < 0.3,
        limit_bytes=sometimes(rng.randint(1, 8 * len(times))),
        streams=rng.choice([(STDOUT, STDERR)] * 6 + [(STDOUT,), (STDERR,)]),
    )


def regular(numbers, lines_a_second=10_000):
    def line(number):
        second = datetime.fromtimestamp(BEGAN_S + number // lines_a_second, UTC).isoformat()[:19]
        return f"{second}.{number + 1}Z {'stdout' if lines_a_second > 1 or number % 2 else 'stderr'} F {number}\n"

    return "".join(map(line, numbers)).encode()


async def collect(chunks):
    return b"".join([chunk async for chunk in chunks])


def recording(monkeypatch, module, name):
    """The arguments of each call of a function from now on."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or function(*args))
    return calls


@pytest.fixture
def path(tmp_path):
    return tmp_path / "0.log"


@pytest.mark.parametrize("seed", range(40))
async def test_reading_a_growing_log_gives_what_reading_line_by_line_does(path, seed):
    rng = random.Random(seed)
    lines, times = random_log(rng, rng.choice((30, 3000, 5000)))
    data = b"".join(lines)
    for size in (rng.randrange(len(data)), len(data)):  # Later reads meet the marks of earlier ones.
        with path.open("ab") as file:
            file.write(data[file.tell() : size])
        for options in [LogOptions(), *(random_options(rng, times) for _ in range(3))]:
            assert await collect(read_log(path, options)) == line_by_line(data[:size], options), options


@pytest.mark.parametrize("line", [*ODD_LINES, *(b"%b.5Z stdout F " + text for text in TEXTS[:6])])
@pytest.mark.parametrize("point", [b".", b".0000000"], ids=["few digits", "most digits"])
def test_one_unusual_line_among_regular_ones_is_read_as_it_is_alone(line, point):
    usual = regular(range(70)).replace(b".", point)
    data = usual + line.replace(b"%b", regular([0])[:19]) + b"\n" + usual
    for fields in ({}, {"timestamps": True}, {"since": BEGAN_S}, {"since": BEGAN_S + 1}):
        assert LogDecoder(LogOptions(**fields)).feed(data) == line_by_line(data, LogOptions(**fields)), fields


@pytest.mark.parametrize("seed", range(12))
async def test_following_across_rotations_gives_what_reading_line_by_line_does(path, seed):
    rng = random.Random(seed)
    lines, times = random_log(rng, 4000)
    options, ended = random_options(rng, times, tail=False), asyncio.Event()
    cuts = [0, *sorted(rng.sample(range(4000), 2)), 4000]
    # A file's place among the rotated ones is told by its first line.
    first, second, third = (regular([n]) + b"".join(lines[cuts[n] : cuts[n + 1]]) for n in range(3))
    path.write_bytes(first[: (written := rng.randrange(50, len(first)))])
    with path.open("ab") as file:
        following = asyncio.create_task(collect(follow_log(path, options, ended)))
        await asyncio.sleep(0)
        await logs.in_log_thread(int)  # Behind the follower's opening of the file.
        file.write(first[written:])
    path.with_name("0.log.1.gz").write_bytes(gzip.compress(second, 1))
    path.with_name("new").write_bytes(third)
    path.with_name("new").rename(path)
    ended.set()
    assert await following == line_by_line(first + second + third, options)


@pytest.mark.parametrize("lines_a_second", [1, 10_000])
@pytest.mark.parametrize("fields", [{}, {"timestamps": True}, {"since": BEGAN_S + 1}, {"tail_lines": 15_000}], ids=str)
async def test_regular_lines_are_not_parsed_one_by_one(path, monkeypatch, fields, lines_a_second):
    path.write_bytes(data := regular(range(20_000), lines_a_second))
    parsed, steps = recording(monkeypatch, log_format, "parse_line"), recording(monkeypatch, logs, "in_log_thread")
    assert await collect(read_log(path, LogOptions(**fields))) == line_by_line(data, LogOptions(**fields))
    assert len(parsed) < 200
    assert len(steps) < 10


async def test_a_second_search_for_a_time_reads_only_the_end(path, monkeypatch):
    path.write_bytes(regular(range(60_000), 100))
    checked, decoded = recording(monkeypatch, log_search, "time_span_ns"), recording(monkeypatch, LogDecoder, "feed")
    for second in (598, 599):
        del checked[:], decoded[:]
        output = await collect(read_log(path, LogOptions(since=BEGAN_S + second)))
        assert output.split() == [b"%d" % number for number in range(second * 100, 60_000)]
        assert len(decoded) <= 2
    assert len(checked) <= 2 < path.stat().st_size / CHUNK_BYTES / 10


@pytest.mark.parametrize("kept_lines", [0, 10])
async def test_a_log_that_was_cut_back_is_searched_anew(path, kept_lines):
    options = LogOptions(since=BEGAN_S + 1)
    path.write_bytes(regular(range(5000)))
    assert await collect(read_log(path, options)) == b""
    path.write_bytes(regular([*range(kept_lines), *range(10_000, 16_000)]))
    assert (await collect(read_log(path, options))).count(b"\n") == 6000


async def test_marks_are_kept_for_a_bounded_number_of_files(tmp_path):
    for number in range(log_search.MARKED_FILES + 5):
        (tmp_path / f"{number}.log").write_bytes(regular([number]))
        await collect(read_log(tmp_path / f"{number}.log", LogOptions(since=BEGAN_S + 1)))
    assert len(log_search._marks) == log_search.MARKED_FILES


async def test_a_follower_of_single_lines_takes_them_in_batches(path, monkeypatch):
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    looks, began = recording(monkeypatch, logs, "_look"), loop.time()
    with path.open("wb", buffering=0) as file:
        following = asyncio.create_task(collect(follow_log(path, LogOptions(), ended)))
        for number in range(200):
            file.write(regular([number]))
            await asyncio.sleep(0.001)
        looked, batches = len(looks), (loop.time() - began) / logs.BATCH_S
    ended.set()
    assert (await following).count(b"\n") == 200
    assert looked <= 2 * batches + 3  # A look may find nothing, if the one before took the lines that it was told of.


async def test_sixty_readers_take_neither_the_loop_nor_the_file_threads(path, monkeypatch):
    path.write_bytes(regular(range(10)))
    feed, release, threads = LogDecoder.feed, threading.Event(), set()

    def held_feed(*args):
        threads.add(threading.get_ident())
        assert release.wait(30)
        return feed(*args)

    monkeypatch.setattr(LogDecoder, "feed", held_feed)
    readers = asyncio.gather(*(collect(read_log(path, LogOptions())) for _ in range(60)))
    while not threads:
        await asyncio.sleep(0.001)
    assert await in_thread(os.path.getsize, path)
    assert not readers.done()
    release.set()
    assert len(set(await readers)) == len(threads) == 1


async def test_a_short_read_ends_before_a_long_one_that_began_first(path):
    path.write_bytes(regular(range(10_000)) * 10)
    long = asyncio.create_task(collect(read_log(path, LogOptions(timestamps=True))))
    await asyncio.sleep(0)
    assert await collect(read_log(path, LogOptions(tail_lines=1))) == b"9999\n"
    assert not long.done()
    await long


async def test_a_line_from_before_the_clock_stepped_back_is_found_whatever_was_searched_for_earlier(path):
    path.write_bytes(regular([50_000, *range(5000)]))
    assert await collect(read_log(path, LogOptions(since=BEGAN_S + 9))) == b""
    assert await collect(read_log(path, LogOptions(since=BEGAN_S + 2))) == b"50000\n"
