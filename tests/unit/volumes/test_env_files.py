"""Variables from a file in an emptyDir."""

import os

import pytest

from podwright.model.errors import BlockedError
from podwright.model.layout import Layout
from podwright.policy.env import Surroundings, container_env
from podwright.volumes.env_files import MAX_FILE_BYTES, read_env_files
from support.fakes import make_pod


@pytest.fixture
def volume(tmp_path):
    path = Layout(tmp_path).volume_dir("uid-web", "kubernetes.io/empty-dir", "config")
    path.mkdir(parents=True)
    return path


def env(volume, **ref):
    source = {"fileKeyRef": {"volumeName": "config", "path": "env", "key": "A", **ref}}
    variables = [{"name": "A", "valueFrom": source}, {"name": "B", "value": "<$(A)>"}]
    pod = make_pod(containers=[{"name": "app", "env": variables}], volumes=[{"name": "config", "emptyDir": {}}])
    found = read_env_files(Layout(volume.parents[4]), pod, pod.containers[0])
    return container_env(pod, pod.containers[0], Surroundings(from_files=found))


VALUES = {
    "plain": ("A='1'", "1"),
    "comments and indents": ("# A='0'\n\n \t\n  B='2' # two\n\tA='1'#one\n", "1"),
    "nothing is special within quotes": ("A=' $B \\n \"=\" # é '\n", ' $B \\n "=" # é '),
    "several lines": ("B='\nA=0\n'\nA='1\n# 2\n'\n", "1\n# 2\n"),
    "the first counts, and the rest is not read": ("A='1'\nA='2'\nnonsense", "1"),
    "as Windows saves it": ("\ufeffA='1\r\n2'\r\n", "1\n2"),
}


@pytest.mark.parametrize("text, value", VALUES.values(), ids=list(VALUES))
def test_a_value(volume, text, value):
    (volume / "env").write_bytes(text.encode())
    assert env(volume) == {"A": value, "B": f"<{value}>"}


@pytest.mark.parametrize("text", ["", "B='1'", "A=''", "A= '1'", "# no newline"])
def test_a_key_with_no_value_is_an_error_unless_it_is_optional(volume, text):
    (volume / "env").write_text(text)
    assert env(volume, optional=True) == {"B": "<$(A)>"}
    with pytest.raises(BlockedError, match='key "A" not found in file "env" of volume "config"'):
        env(volume)


FAULTS = {
    "B='1'\n\nA=hush": "line 3 has a value that is not in single quotes",
    'A="hush"': "line 1 has a value that is not in single quotes",
    "hush": "line 1 does not begin with a name",
    "A ='hush'": "line 1 does not begin with a name",
    "='hush'": "line 1 does not begin with a name",
    "\nA='hush\n\n": "line 2 opens a quote that is never closed",
    "A='it''s hush'": "line 1 has more than a comment",
    "A='hush\0'": "line 1 has a NUL",
    "A='hush'".ljust(MAX_FILE_BYTES + 1): "larger than 1 MiB",
}


@pytest.mark.parametrize("text, cause", FAULTS.items(), ids=list(FAULTS.values()))
def test_a_fault_is_named_by_its_line_and_not_quoted(volume, text, cause):
    (volume / "env").write_text(text)
    with pytest.raises(BlockedError, match=f'"env" of volume "config": .*{cause}') as raised:
        env(volume, optional=True)
    assert "hush" not in raised.value.message


def test_only_a_regular_file_within_the_volume_is_read(volume):
    for directory, value in ((volume, "inside"), (volume.parent, "outside")):
        (directory / "real").write_text(f"A='{value}'")
    for name, target in {"env": "real", "up": "../real", "absolute": volume.parent / "real"}.items():
        (volume / name).symlink_to(target)
    os.mkfifo(volume / "pipe")
    assert env(volume)["A"] == "inside"
    causes = {"up": "outside the volume", "absolute": "outside the volume", "pipe": "not a regular", "a/b": "No such"}
    for path, cause in causes.items():
        with pytest.raises(BlockedError, match=cause):
            env(volume, path=path)
    assert not (volume / "a").exists()
