"""What `podwright cp` sends to a container, and takes from the archive that one sends."""

import io
import tarfile

import pytest

from podwright.cli import cp
from podwright.cli.cp import unpack
from podwright.model.errors import PodwrightError


def archive(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, kind, link in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, link, 0o4755
            tar.addfile(member)
    packed.seek(0)
    return packed


@pytest.mark.parametrize("name", ["../beside", "./data/../../beside", "{root}/beside", "./other"])
@pytest.mark.parametrize("asked", ["data", "."])
def test_nothing_is_written_outside_the_destination(tmp_path, name, asked):
    (destination := tmp_path / "to").mkdir()
    sent = archive((name.format(root=tmp_path), tarfile.REGTYPE, ""))
    if (asked, name) == (".", "./other"):
        unpack(sent, asked, destination)
    else:
        with pytest.raises(PodwrightError, match="was not asked for"):
            unpack(sent, asked, destination)
    assert list(tmp_path.iterdir()) == [destination]


def test_links_and_the_set_user_id_bit_are_left_out(tmp_path, capsys):
    members = [("./data", tarfile.DIRTYPE, ""), ("./data/up", tarfile.SYMTYPE, ".."), ("./data/a", tarfile.REGTYPE, "")]
    unpack(archive(*members, ("./data/b", tarfile.LNKTYPE, "./data/absent")), "data", tmp_path / "to")
    assert [(each.name, each.stat().st_mode & 0o7000) for each in (tmp_path / "to").iterdir()] == [("a", 0)]
    assert capsys.readouterr().err.count("is left out") == 2


def test_a_link_goes_into_a_directory_under_its_own_name(tmp_path, monkeypatch):
    (tmp_path / "v2.conf").write_text("new")
    (tmp_path / "current.conf").symlink_to("v2.conf")
    sent = {}

    def run(options, command, stdin=None, may_fail=False):
        if stdin:
            with tarfile.open(fileobj=stdin) as tar:
                sent.update({each.name: tar.extractfile(each).read() for each in tar})
        return 0

    monkeypatch.setattr(cp, "_run", run)
    assert cp.main([str(tmp_path / "current.conf"), "web:/etc"]) == 0
    assert sent == {"current.conf": b"new"}


@pytest.mark.parametrize("ending", ["/", "/."])
@pytest.mark.parametrize("inwards", [True, False], ids=["in", "out"])
def test_a_file_does_not_take_the_name_of_a_directory_that_is_missing(tmp_path, monkeypatch, inwards, ending):
    (file := tmp_path / "x").touch()

    def run(options, command, stdin=None, stdout=None, may_fail=False):
        assert not stdin
        if stdout:
            stdout.write(archive(("./x", tarfile.REGTYPE, "")).read())
        return int(command[0] == "test")

    monkeypatch.setattr(cp, "_run", run)
    with pytest.raises(PodwrightError, match="new is not a directory"):
        cp.main([str(file), f"web:/new{ending}"] if inwards else ["web:/x", f"{tmp_path}/new{ending}"])
    assert list(tmp_path.iterdir()) == [file]
