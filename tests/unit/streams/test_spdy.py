import asyncio
import contextlib
import socket
import struct
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podwright.streams import spdy_frames as frames
from podwright.streams.spdy import SpdyError, over_streams, spdy_session

IDS = st.integers(1, 2**31 - 1)
HEADERS = st.dictionaries(st.text("abc-"), st.text(), max_size=3)
FRAMES = st.lists(
    st.builds(frames.SynStream, IDS, HEADERS, st.booleans())
    | st.builds(frames.SynReply, IDS, HEADERS, st.booleans())
    | st.builds(frames.Data, IDS, st.binary(), st.booleans())
    | st.builds(frames.Reset, IDS, st.integers(1, 11))
    | st.builds(frames.Ping, IDS)
    | st.builds(frames.GoAway, IDS),
    max_size=6,
)


def encode(sent):
    return b"".join(map(frames.Encoder().encode, sent))


def decode(data, size=65536):
    decoder = frames.Decoder()
    return [frame for at in range(0, len(data), size) for frame in decoder.feed(data[at : at + size])]


def test_the_dictionary_has_the_checksum_that_peers_expect():
    assert zlib.adler32(frames.DICTIONARY) == 0xE3C6A7C2


@settings(derandomize=True, max_examples=60, deadline=None)
@given(FRAMES, st.integers(1, 40))
def test_frames_survive_being_cut_anywhere(sent, size):
    assert decode(encode(sent), size) == sent


@settings(derandomize=True, max_examples=100, deadline=None)
@given(FRAMES, st.integers(0, 80), st.binary(min_size=1, max_size=4))
def test_damage_gives_frames_or_a_protocol_error(sent, at, noise):
    data = encode(sent)
    with contextlib.suppress(SpdyError):
        assert all(isinstance(f, frames.Frame) for f in decode(data[:at] + noise + data[at + len(noise) :]))


def test_a_long_data_frame_comes_out_in_pieces():
    pieces = decode(encode([frames.Data(1, b"x" * 1_000_000, fin=True)]))
    assert sum(len(piece.data) for piece in pieces) == 1_000_000
    assert max(len(piece.data) for piece in pieces) <= 65536
    assert [piece.fin for piece in pieces] == [False] * (len(pieces) - 1) + [True]


@pytest.mark.parametrize(
    "data", [struct.pack(">HHI", 0x8003, 1, 1 << 20), encode([frames.SynStream(1, {"a": "x" * 100_000})])]
)
def test_oversized_control_frames_are_refused(data):
    with pytest.raises(SpdyError, match="over 65536"):
        decode(data)


@contextlib.asynccontextmanager
async def connected():
    ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    async with (
        spdy_session(*over_streams(*ends[0]), client=True) as client,
        spdy_session(*over_streams(*ends[1]), client=False) as server,
    ):
        yield client, server, ends[0][1]
    for _, writer in ends:
        writer.close()


async def test_each_half_of_a_stream_ends_by_itself():
    async with connected() as (client, server, _):
        ours = await client.open({"streamType": "stdin"})
        theirs = await server.accept()
        assert theirs.headers == {"streamtype": "stdin"}
        await ours.write(b"ask")
        await ours.close()
        assert (await theirs.read(), await theirs.read()) == (b"ask", b"")
        await theirs.write(b"answer")
        await theirs.reset()
        assert (await ours.read(), await ours.read()) == (b"answer", b"")


async def test_a_slow_reader_holds_the_writer_back():
    async with connected() as (client, server, _):
        ours = await client.open({})
        theirs = await server.accept()
        writing = asyncio.create_task(ours.write(b"x" * 4_000_000))
        await asyncio.sleep(0.1)
        assert not writing.done()
        received = 0
        while received < 4_000_000:
            received += len(await theirs.read())
        await writing


async def test_a_lost_connection_ends_everything():
    async with connected() as (client, server, writer):
        await client.open({})
        theirs = await server.accept()
        writer.close()
        assert await theirs.read() == b""
        assert await server.accept() is None
        with pytest.raises(ConnectionError):
            await theirs.write(b"late")
