import hashlib
import json
import tarfile
from pathlib import Path

import pytest

from podwright.host.image_archive import Directory, Symlink, with_libraries, write_image
from podwright.model.errors import PodwrightError


def test_an_archive_holds_its_files_under_digests_that_match(tmp_path):
    program = tmp_path / "program"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o750)
    files = {"/a/b/program": program, "/link": Symlink("a/b"), "/tmp": Directory(0o1777), "/text": b"hi"}
    image_id = write_image(tmp_path / "image.tar", "example.test/app:1", files, ["/a/b/program"], "7")

    with tarfile.open(tmp_path / "image.tar") as archive:
        (manifest,) = json.load(archive.extractfile("manifest.json"))
        config = archive.extractfile(manifest["Config"]).read()
        layer_digest = hashlib.sha256(archive.extractfile(manifest["Layers"][0]).read()).hexdigest()
        with tarfile.open(fileobj=archive.extractfile(manifest["Layers"][0])) as layer:
            modes = [(member.name, member.mode) for member in layer]
    assert image_id == f"sha256:{hashlib.sha256(config).hexdigest()}"
    assert json.loads(config)["rootfs"]["diff_ids"] == [f"sha256:{layer_digest}"]
    assert modes == [
        ("a", 0o755),
        ("a/b", 0o755),
        ("a/b/program", 0o750),
        ("link", 0o777),
        ("text", 0o644),
        ("tmp", 0o1777),
    ]


def test_the_id_depends_on_content_and_not_on_order(tmp_path):
    def image_id(files):
        return write_image(tmp_path / "image.tar", "app:1", files)

    assert image_id({"/a": b"1", "/b": b"2"}) == image_id({"/b": b"2", "/a": b"1"}) != image_id({"/a": b"1"})


def test_a_missing_file_is_named_and_no_archive_is_left(tmp_path):
    with pytest.raises(PodwrightError, match=r"absent .*No such file"):
        write_image(tmp_path / "image.tar", "app:1", {"/a": tmp_path / "absent"})
    assert list(tmp_path.iterdir()) == []


def test_a_dynamic_binary_brings_its_loader_and_the_c_library():
    files = with_libraries(Path("/bin/bash"), "/shell")
    assert {"/shell", "/lib/libc.so.6"} <= files.keys()
    assert any("/ld-linux" in name for name in files)
