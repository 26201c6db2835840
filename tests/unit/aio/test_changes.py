"""Waiting for changes, on real inotify. A wait with no time limit that hangs has missed one."""

import pytest

from podwright.aio.changes import ANY_VISIBLE, Changes, Names


@pytest.fixture
async def changes():
    async with Changes() as changes:
        yield changes


async def test_each_write_is_told_with_its_directory(changes, tmp_path):
    busy, quiet = tmp_path / "busy", tmp_path / "quiet"
    busy.mkdir()
    quiet.mkdir()
    changes.watch([busy, quiet])
    with open(busy / "log", "wb", buffering=0) as log:
        for _ in range(3):
            log.write(b"a")
            log.write(b"b")
            assert await changes.wait() == {busy}
        assert await changes.wait(0.01) == set()


async def test_a_write_is_not_lost_when_the_set_is_replaced(changes, tmp_path):
    changes.watch([tmp_path])
    (tmp_path / "file").touch()
    changes.watch([tmp_path])
    assert await changes.wait() == {tmp_path}
    changes.watch([])
    (tmp_path / "other").touch()
    assert await changes.wait(0.01) == set()


async def test_pokes_do_not_hide_a_write(changes, tmp_path):
    changes.watch([tmp_path])
    (tmp_path / "file").touch()
    changes.poke()
    assert await changes.wait() == {tmp_path}


async def test_two_paths_to_one_directory_are_both_told(changes, tmp_path):
    (tmp_path / "link").symlink_to(".")
    changes.watch([tmp_path, tmp_path / "link"])
    for name in "ab":
        (tmp_path / name).mkdir()
        assert await changes.wait() == {tmp_path, tmp_path / "link"}


async def test_a_missing_directory_is_polled_until_it_can_be_watched(changes, tmp_path):
    late = tmp_path / "late"
    changes.watch([late])
    late.mkdir()
    assert await changes.wait() == {late}
    assert await changes.wait(0.01) == set()
    late.rmdir()
    assert await changes.wait() == {late}
    assert changes.failure is None


NAMES = {  # Each is tried by writing to a file that exists.
    "its content": (Names({"a"}, content=True), "a", True),
    "only its entry": (Names({"a"}), "a", False),
    "another name": (Names({"a"}, content=True), "b", False),
    "any visible name": (Names({ANY_VISIBLE}, content=True), "b", True),
    "a hidden name": (Names({ANY_VISIBLE}, content=True), ".b", False),
}


@pytest.mark.parametrize("names, written, told", NAMES.values(), ids=list(NAMES))
async def test_only_the_given_names_matter(changes, tmp_path, names, written, told):
    (tmp_path / written).touch()
    assert changes.watch_names({tmp_path: names})
    assert not changes.watch_names({tmp_path: names})
    (tmp_path / written).write_text("new")
    assert await changes.wait(None if told else 0.01) == ({tmp_path} if told else set())
